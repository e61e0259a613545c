"""The forecasts of trips that are computed together, with a row or a group for each trip."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints
from procab.core.paths import safe_log
from procab.predict.forecast import _posterior
from procab.predict.forecast.forecast import Forecast
from procab.predict.forecast.inference import GoalInference
from procab.predict.forecast.turn import TurnOptions


class ChosenGoals(NamedTuple):
    """Some goals: the state and the offset of each, and whether it takes a circuit to reach."""

    state: Ints
    offset: Floats
    is_circuit: Bools


class ForecastBlock(NamedTuple):
    """Some trips with unknown destinations, or one with a known one.

    The methods raise `UnanswerableError` if that one cannot be reached.

    Attributes:
        trips: The number by which the caller knows each trip.
        inference: Their positions and costs, and what follows if their destinations are unknown.
        known: The forecast of the only trip, if its destination is known.
    """

    trips: list[int]
    inference: GoalInference
    known: Forecast | None = None

    def forecasts(self) -> list[Forecast]:
        if self.known:
            return [self.known]
        return [Forecast(self.inference, row) for row in range(len(self.trips))]

    def etas(self) -> Floats:
        """Give the fields of `Eta` for each trip; NaN for a vehicle that is beyond the map."""
        return np.array([self.known.eta() or [np.nan] * 3]) if self.known else self.inference.etas

    def options(self) -> TurnOptions:
        return self.known.known_options() if self.known else self.inference.options

    def log_values(self, trips: Ints, states: Ints) -> Floats:
        """Give the soft value of each pair of a trip and a state. The trips must be in order."""
        return (
            self.known.log_values[states]
            if self.known
            else self.inference.log_values(trips, states)
        )

    def likeliest_goals(self, trips: Ints, via: Ints) -> ChosenGoals:
        """Find the likeliest goal of each of these trips, given that it passes its state `via`."""
        inference = self.inference
        from_via: Sequence[Floats]
        if self.known:
            state, offset, probability, log_sum, _ = self.known.posterior
            circuits = self.known.posterior.circuits
            probabilities = probability[None]
            from_here = [log_sum]
            from_via = list(np.ascontiguousarray(inference.walks.log_table(via, state)))
        else:
            destinations = inference.predictors.destinations
            state = destinations.goals.state
            offset = destinations.goals.offset
            circuits = np.zeros(0, np.int64)
            probabilities = inference.probabilities_ahead
            from_here = inference.log_sums
            from_via = destinations.log_sums(via, inference.walks)
        goal = _posterior.likeliest_goals(safe_log(probabilities), from_here, trips, from_via)
        return ChosenGoals(state[goal], offset[goal], (goal[:, None] == circuits).any(axis=1))
