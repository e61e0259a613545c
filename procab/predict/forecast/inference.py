"""Infer the goals of a block of trips at once, and what follows from them: places, turns, times."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, lazy_property
from procab.core.paths import TargetSums, Walks, safe_log
from procab.model import ContextCosts, CostCache, FittedModel
from procab.predict.cut_off import CutOffStates, find_cut_off_states
from procab.predict.forecast import _posterior
from procab.predict.forecast.arrival import ArrivalPredictor
from procab.predict.forecast.destination import DestinationPredictor
from procab.predict.forecast.places import Places, likeliest_places
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import DestinationPosterior, near_goal_weights
from procab.predict.forecast.turn import TurnOptions, TurnPredictor


class ChosenGoals(NamedTuple):
    """Some goals: the state and the offset of each, and whether it takes a circuit to reach."""

    state: Ints
    offset: Floats
    is_circuit: Bools


class Predictors:
    """The predictors that all forecasts of one model share. The costly ones are built on demand."""

    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.turns = TurnPredictor(model.network)
        self.costs_without_incidents = CostCache(model)

    @cached_property
    def destinations(self) -> DestinationPredictor:
        return DestinationPredictor(self.model)

    @cached_property
    def arrivals(self) -> ArrivalPredictor:
        return ArrivalPredictor(self.destinations)

    @cached_property
    def cut_off(self) -> CutOffStates:
        return find_cut_off_states(self.model)


class GoalInference:
    """The predictions for trips that share their costs, if their destinations are unknown.

    Each is computed for all the trips when one first needs it, and has a row or an item for each.

    Args:
        predictors: The model's predictors.
        positions: Where each trip began and where it is.
        walks: The walks under the costs of the road ahead.
        past_walks: The walks under the costs that held for the trips so far, if they differ.

    Attributes:
        errors: The reason for each trip whose destination is known, but gives it no goals.
    """

    def __init__(
        self,
        predictors: Predictors,
        positions: Sequence[TripPosition],
        walks: Walks,
        past_walks: Walks | None = None,
    ) -> None:
        self.predictors = predictors
        self.positions = positions
        self.walks = walks
        self.states = np.array([position.state for position in positions])
        self.past_walks = past_walks or walks
        self.errors: dict[int, str] = {}

    def under(self, costs: ContextCosts) -> "GoalInference":
        """Set up the same trips as if these costs had held throughout."""
        return GoalInference(self.predictors, self.positions, costs.walks)

    @lazy_property
    def goal_probabilities(self) -> Floats:
        return self.predictors.destinations.predict(self.positions, self.past_walks)

    @lazy_property
    def places(self) -> Places:
        return likeliest_places(self.predictors.destinations.goals, self.goal_probabilities)

    @lazy_property
    def off_map_probabilities(self) -> Floats:
        return self.predictors.destinations.off_map_probabilities(
            self.positions, self.goal_probabilities
        )

    @lazy_property
    def etas(self) -> Floats:
        """Each trip's low, median and high seconds to go; NaN for a vehicle beyond the map."""
        probabilities = self.probabilities_ahead
        if self.past_walks is not self.walks:
            # A vehicle that a new closure has shut in ends on its own road, as in a dead end.
            on_map = self.predictors.destinations.goals.on_map
            has_goal = probabilities[:, on_map].any(axis=1, keepdims=True)
            probabilities = np.where(has_goal, probabilities, self.goal_probabilities)
        etas = self.predictors.arrivals.etas(self.positions, self.walks, probabilities)
        etas[[position.off_map for position in self.positions]] = np.nan
        return etas

    @lazy_property
    def options(self) -> TurnOptions:
        return self.predictors.turns.options(self.positions, self.walks, self.log_values)

    def posterior(self, trip: int) -> DestinationPosterior:
        """Give the goals that one trip's road ahead leads to."""
        goals = self.predictors.destinations.goals
        probability = self.probabilities_ahead[trip]
        return DestinationPosterior(goals.state, goals.offset, probability, self.log_sums[trip])

    def log_values(self, trips: Ints, states: Ints) -> Floats:
        """Compute `DestinationPosterior.log_values` for pairs that are in order of their trips."""
        targets, weights, far_trips = self._near_goals()
        log_values = targets.log_mixtures(weights, trips, states)
        for trip in far_trips.tolist():
            pairs = np.flatnonzero(trips == trip)
            if len(pairs) and not self.positions[trip].off_map:
                posterior = self.posterior(trip)
                log_values[pairs] = posterior.with_far_goals(
                    log_values[pairs], self.walks, states[pairs]
                )
        return log_values

    def likeliest_goals(self, trips: Ints, via: Ints) -> ChosenGoals:
        """Find the likeliest goal of each of these trips, given that it passes its state `via`."""
        destinations = self.predictors.destinations
        goal = _posterior.likeliest_goals(
            safe_log(self.probabilities_ahead),
            self.log_sums,
            trips,
            destinations.log_sums(via, self.walks),
        )
        goals = destinations.goals
        return ChosenGoals(goals.state[goal], goals.offset[goal], np.zeros(len(goal), bool))

    def _near_goals(self) -> tuple[TargetSums, Floats, Ints]:
        """Give the sums to the goals, their `near_goal_weights`, and the trips with far goals."""
        weights, far_counts = near_goal_weights(self.probabilities_ahead, self.log_sums)
        return self.predictors.destinations.targets(self.walks), weights, np.flatnonzero(far_counts)

    @lazy_property
    def log_sums(self) -> list[Floats]:
        """`log Z[present state, G]` for each trip."""
        return self.predictors.destinations.log_sums(self.states, self.walks)

    @lazy_property
    def probabilities_ahead(self) -> Floats:
        """The goals' probabilities, less those that a closure during the trip has cut off."""
        if self.past_walks is self.walks:
            return self.goal_probabilities
        is_reachable = np.array(self.log_sums) > -np.inf
        probabilities = np.where(is_reachable, self.goal_probabilities + 1e-300, 0)
        probabilities /= np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-300)
        return probabilities
