"""Infer the goals of a block of trips at once, and what follows from them: places, turns, times."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely

from procab._util import Floats, Ints, group_ids, lazy_property
from procab.core.paths import Walks
from procab.model import FittedModel
from procab.predict.cut_off import CutOffStates, find_cut_off_states
from procab.predict.forecast.arrival import ArrivalPredictor, Eta
from procab.predict.forecast.destination import DestinationPredictor, PointEstimate
from procab.predict.forecast.places import Place, likeliest_places
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import DestinationPosterior, near_goal_weights
from procab.predict.forecast.turn import Junction, TurnPredictor


class Predictors:
    """The predictors that all forecasts of one model share. The costly ones are built on demand."""

    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.turns = TurnPredictor(model.network)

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
        self._past_walks = past_walks or walks
        self._points: dict[PointEstimate, list[shapely.Point]] = {}

    @lazy_property
    def goal_probabilities(self) -> Floats:
        return self.predictors.destinations.predict(self.positions, self._past_walks)

    @lazy_property
    def places(self) -> list[list[Place]]:
        return likeliest_places(self.predictors.destinations.goals, self.goal_probabilities)

    @lazy_property
    def off_map_probabilities(self) -> list[float]:
        probabilities = self.predictors.destinations.off_map_probabilities(self.goal_probabilities)
        return list(probabilities.tolist())

    def estimate_points(self, kind: PointEstimate) -> list[shapely.Point]:
        if kind not in self._points:
            xy = self.predictors.destinations.estimates(self.goal_probabilities, kind)
            lonlat = self.predictors.model.network.shapes.unproject(xy)
            self._points[kind] = np.asarray(shapely.points(lonlat)).tolist()
        return self._points[kind]

    @lazy_property
    def etas(self) -> list[Eta]:
        probabilities = self._probabilities_ahead
        if self._past_walks is not self.walks:
            # A vehicle that a new closure has shut in ends on its own road, as in a dead end.
            on_map = self.predictors.destinations.goals.on_map
            has_goal = probabilities[:, on_map].any(axis=1, keepdims=True)
            probabilities = np.where(has_goal, probabilities, self.goal_probabilities)
        return self.predictors.arrivals.etas(self.positions, self.walks, probabilities)

    @lazy_property
    def junctions(self) -> list[Junction]:
        return self.predictors.turns.junctions(self.states.tolist(), self.walks)

    @lazy_property
    def turn_log_values(self) -> list[list[float]]:
        """The soft value of the state that each turn of a trip's junction enters."""
        entered = [junction.entered for junction in self.junctions]
        indptr = np.cumsum([0, *map(len, entered)])
        states = np.fromiter(itertools.chain(*entered), np.int64)
        log_values = self.log_values(group_ids(indptr), states).tolist()
        return [log_values[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]

    def posterior(self, trip: int) -> DestinationPosterior:
        """Give the goals that one trip's road ahead leads to."""
        goals = self.predictors.destinations.goals
        probability = self._probabilities_ahead[trip]
        return DestinationPosterior(goals.state, goals.offset, probability, self._log_sums[trip])

    def log_values(self, trips: Ints, states: Ints) -> Floats:
        """Compute `DestinationPosterior.log_values` for pairs that are in order of their trips."""
        targets = self.predictors.destinations.targets(self.walks)
        weights, far_counts = near_goal_weights(self._probabilities_ahead, self._log_sums)
        log_values = targets.log_mixtures(weights, trips, states)
        for trip in np.flatnonzero(far_counts).tolist():
            pairs = np.flatnonzero(trips == trip)
            if len(pairs) and not self.positions[trip].off_map:
                posterior = self.posterior(trip)
                log_values[pairs] = posterior.with_far_goals(
                    log_values[pairs], self.walks, states[pairs]
                )
        return log_values

    @lazy_property
    def _log_sums(self) -> list[Floats]:
        return self.predictors.destinations.log_sums(self.states, self.walks)

    @lazy_property
    def _probabilities_ahead(self) -> Floats:
        """The goals' probabilities, less those that a closure during the trip has cut off."""
        if self._past_walks is self.walks:
            return self.goal_probabilities
        is_reachable = np.array(self._log_sums) > -np.inf
        probabilities = np.where(is_reachable, self.goal_probabilities + 1e-300, 0)
        probabilities /= np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-300)
        return probabilities
