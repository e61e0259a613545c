"""The posterior over goals, from two rows of Z (Ziebart 2010, algorithm 11.2)."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np

from procab._util import Floats, Ints, LRUCache
from procab.core.paths import TargetSums, Walks
from procab.model import DEFAULT_CACHE_SIZE, FittedModel
from procab.predict.forecast import _posterior
from procab.predict.forecast.destination_features import (
    DestinationFeatures,
    DestinationWeights,
    add_weighted_sum,
)
from procab.predict.forecast.goals import Goals
from procab.predict.forecast.places import geometric_medians
from procab.predict.forecast.position import PositionColumns, TripPosition
from procab.predict.forecast.prior import DestinationPrior

# Arrays with a value for each goal are cached for the states that vehicles were last on, and for
# the trips under way. These limit the number of values in one cache.
MAX_STATE_CACHE_VALUES = 6_000_000
MAX_TRIP_CACHE_VALUES = 3_000_000
# Trips are forecast in blocks, whose arrays have about this many values and so stay in the CPU's
# last cache. The size of a block is a multiple of the trips that the kernels take at once.
BLOCK_VALUES = 450_000
BLOCK_MULTIPLE = 8
MAX_BLOCK_TRIPS = 256


class PointEstimate(StrEnum):
    """The ways to summarise a posterior as one point.

    Attributes:
        MEDIAN: The geometric median, which has the least expected distance to the trip's end.
        MAP: The likeliest goal (maximum a posteriori).
        MEAN: The centre of mass.
    """

    MEDIAN = "median"
    MAP = "map"
    MEAN = "mean"


class DestinationPredictor:
    """Infers a trip's goal by Bayes' rule, with the route model as the likelihood.

    If the model has destination weights, the log prior and the log-likelihood are two among the
    features of a log-linear model.

    Methods take a block of trips and give a row for each, which does not depend on the others.

    Args:
        model: The fitted model.
        maxsize: The number of sets of costs for which prepared sums are cached.
    """

    def __init__(self, model: FittedModel, maxsize: int = DEFAULT_CACHE_SIZE) -> None:
        self.model = model
        self.cache_size = maxsize
        self.goals = Goals(model)
        self.prior = DestinationPrior(model, self.goals)
        self._weights: DestinationWeights | None = None
        if model.destination_weights:
            self._weights = DestinationWeights.from_keys(model.destination_weights)
        self._target_cache = LRUCache[TargetSums](maxsize)
        self._log_sum_cache = LRUCache[Floats](MAX_STATE_CACHE_VALUES // len(self.goals))
        self._departure_score_cache = LRUCache[Floats](MAX_TRIP_CACHE_VALUES // len(self.goals))

    @cached_property
    def features(self) -> DestinationFeatures:
        return DestinationFeatures(self.model, self.goals, self.prior)

    def blocks(self, trips: Ints) -> Iterator[Ints]:
        """Split trips into blocks of the size that is quickest."""
        multiples = max(BLOCK_VALUES // (BLOCK_MULTIPLE * len(self.goals)), 1)
        size = min(BLOCK_MULTIPLE * multiples, MAX_BLOCK_TRIPS)
        return (trips[start : start + size] for start in range(0, len(trips), size))

    def predict(self, positions: Sequence[TripPosition], walks: Walks) -> Floats:
        """Compute the posterior probability of each goal."""
        columns = PositionColumns.of(positions)
        rows = self.log_likelihoods(positions, walks)
        departure_scores = cached_rows(
            self._departure_score_cache,
            [position.departure for position in positions],
            lambda missing: self._departure_scores([positions[trip] for trip in missing]),
        )
        scores = np.array(departure_scores)
        if self._weights:
            self.features.add_progress_scores(scores, self._weights, columns, rows)
        # A vehicle beyond the map may come back, and the goals on the map share that probability.
        goal_counts = np.where(columns.off_map, self.goals.on_map.stop, len(self.goals))
        totals = np.where(columns.off_map, self.model.trip_ends.return_probability, 1.0)
        _posterior.softmax(rows, 0 if self._weights else 1, scores, goal_counts, totals)
        return rows

    def targets(self, walks: Walks) -> TargetSums:
        """Prepare the sums over walks to all goals, or fetch them from the cache."""
        return self._target_cache.get(walks.serial, lambda: TargetSums(walks, self.goals.state))

    def log_sums(self, states: Ints, walks: Walks) -> list[Floats]:
        """Give `log Z[state, G]` for each of these states and each goal."""
        return cached_rows(
            self._log_sum_cache,
            [(walks.serial, state) for state in states.tolist()],
            lambda missing: self.targets(walks).log_rows(states[missing]),
        )

    def log_likelihoods(self, positions: Sequence[TripPosition], walks: Walks) -> Floats:
        """Compute each goal's `log(Z[state, G] / Z[first_state, G])`, less the largest of them."""
        states = np.array([(position.state, position.first_state) for position in positions])
        log_sums = self.log_sums(states.ravel(), walks)
        return _posterior.log_likelihoods(log_sums[::2], log_sums[1::2], self.goals.on_map.stop)

    def estimates(
        self, goal_probabilities: Floats, kind: PointEstimate = PointEstimate.MEDIAN
    ) -> Floats:
        """Estimate the point at which each trip ends, given that it ends on the map."""
        points = self.goals.points[self.goals.on_map]
        probabilities = goal_probabilities[:, self.goals.on_map]
        if kind is PointEstimate.MAP:
            likeliest: Floats = points[probabilities.argmax(axis=1)]
            return likeliest
        if kind is PointEstimate.MEAN:
            moments = [(probabilities * coordinate).sum(axis=1) for coordinate in points.T]
            means: Floats = np.column_stack(moments) / probabilities.sum(axis=1, keepdims=True)
            return means
        return geometric_medians(points, goal_probabilities)

    def off_map_probabilities(
        self, positions: Sequence[TripPosition], goal_probabilities: Floats
    ) -> Floats:
        """Compute the probability that each trip ends beyond the map."""
        by_exits = goal_probabilities[:, self.goals.on_map.stop :].sum(axis=1)
        stays_away = 1 - self.model.trip_ends.return_probability
        is_off_map = [position.off_map for position in positions]
        return np.where(is_off_map, stays_away, by_exits).round(12)

    def _departure_scores(self, positions: Sequence[TripPosition]) -> Floats:
        """Compute the part of each goal's score that stays the same throughout a trip."""
        columns = PositionColumns.of(positions)
        if self._weights is None:
            return np.log(
                self.prior.given_departures(columns.origin, columns.hour, columns.vehicle)
            )
        scores = self._static_score.repeat(len(positions), axis=0)
        values = self.features.at_departure(columns)
        return add_weighted_sum(scores, self._weights.at_departure, values)

    @cached_property
    def _static_score(self) -> Floats:
        assert self._weights is not None
        zeros = np.zeros((1, len(self.goals)), np.float32)
        return add_weighted_sum(zeros, self._weights.static, self.features.static)


def cached_rows(
    cache: LRUCache[Floats], keys: Sequence[Hashable], compute: Callable[[list[int]], Floats]
) -> list[Floats]:
    """Give the row of each key, not to be changed. `compute` gives those that are not cached."""
    # A view would keep the other rows of its matrix alive.
    return cache.get_many(keys, lambda missing: _posterior.copy_rows(compute(missing)))
