"""Compute the features of a log-linear model that corrects the posterior over goals.

`procab.model.DESTINATION_FEATURES` lists them, and a model keeps their weights by key. A feature's
kind says what it depends on: the goal alone, the departure, or how far the trip has come. So each
is computed no more often than it must be. Values and weights are both looked up by key, and
arranged by the same tuples of keys below.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from procab._util import Floats, Ints, LRUCache, distances, rows_by_value
from procab.io import HOURS_PER_WEEK
from procab.model import (
    AT_DEPARTURE,
    AT_FIX,
    BY_PACE,
    DESTINATION_FEATURES,
    ON_STATE,
    STATIC,
    FittedModel,
)
from procab.predict.forecast import _features
from procab.predict.forecast.goals import Goals
from procab.predict.forecast.position import PositionColumns
from procab.predict.forecast.prior import DestinationPrior
from procab.predict.forecast.similarity import UNKNOWN

# With these weights, and zero for all others, the posterior is Bayes' rule.
BAYES_WEIGHTS = {"log_prior": 1.0, "log_likelihood": 1.0}


def _keys_of(kind: str) -> tuple[str, ...]:
    return tuple(feature.key for feature in DESTINATION_FEATURES if feature.kind == kind)


STATIC_KEYS = _keys_of(STATIC)
DEPARTURE_KEYS = _keys_of(AT_DEPARTURE)
# Of the features that change on the way, some count the ends of the trips that passed the present
# state. The others are computed for each goal.
FIX_KEYS = _features.FIX_FEATURE_KEYS
PASSING_KEYS = tuple(key for key in _keys_of(ON_STATE) + _keys_of(AT_FIX) if key not in FIX_KEYS)
# A feature such as `is_close*speed` is the product of a base, which has a value for each goal, and
# of a factor that measures the trip's pace. The empty suffix stands for a factor of 1.
PACE_SUFFIXES = tuple(
    dict.fromkeys(key.removeprefix(key.partition("*")[0]) for key in _keys_of(BY_PACE))
)


class GoalValues(NamedTuple):
    """A feature's value for each trip and goal, which is `values[:, cell]`.

    A feature that is constant within grid cells has a value for each cell, which is cheaper.
    Single precision is ample, and twice as fast.

    Attributes:
        values: A row for each trip, with the value of each cell or of each goal.
        cell: The cell of each goal; or None, if each goal has a value of its own.
    """

    values: Floats
    cell: Ints | None = None

    def at(self, trips: Ints, goals: Ints) -> Floats:
        """Look up the values of some trips, each at its own row of goals."""
        return self.values[trips[:, None], goals if self.cell is None else self.cell[goals]]


class DestinationWeights(NamedTuple):
    """A model's weights, in the order of the values that `DestinationFeatures` gives.

    Attributes:
        static: The weights of `STATIC_KEYS`.
        at_departure: The weights of `DEPARTURE_KEYS`.
        passing: The weights of `PASSING_KEYS`.
        at_fix: A row for each of `FIX_KEYS`, and a column for each of `PACE_SUFFIXES`.
    """

    static: Floats
    at_departure: Floats
    passing: Floats
    at_fix: Floats

    @classmethod
    def from_keys(cls, weights: Mapping[str, float]) -> Self:
        at_fix = [[weights.get(key + pace, 0.0) for pace in PACE_SUFFIXES] for key in FIX_KEYS]
        return cls(
            static=np.array([weights[key] for key in STATIC_KEYS], np.float32),
            at_departure=np.array([weights[key] for key in DEPARTURE_KEYS], np.float32),
            passing=np.array([weights[key] for key in PASSING_KEYS], np.float32),
            at_fix=np.array(at_fix),
        )


def add_weighted_sum(scores: Floats, weights: Floats, features: Sequence[GoalValues]) -> Floats:
    """Add the weighted features to the scores, and return those.

    Features on the same grid are summed by cell first, and only then expanded to the goals.
    """
    for rows in rows_by_value(id(feature.cell) for feature in features).values():
        values = [features[row].values for row in rows]
        _features.add_weighted(scores, weights[rows], values, features[rows[0]].cell)
    return scores


class _SomeEnds(NamedTuple):
    """For each trip, the rows `ends[first:stop]` of the model's `trip_ends`, and how they weigh.

    Attributes:
        origins: Where each trip began, if ends weigh less the further from there their trips began.
        scale_m: Their weight falls by a factor of e over this distance.
        max_distance_m: From this distance on it is zero.
        hour_weights: For each trip, a factor for each hour in which those trips may have begun.
    """

    ends: Ints
    first: Ints
    stop: Ints
    origins: Floats | None = None
    scale_m: float = math.inf
    max_distance_m: float = math.inf
    hour_weights: Floats | None = None


class _EndCounts:
    """Counts the training trips' ends in the cells of one grid."""

    def __init__(
        self, goal_cell: Ints, goals: Goals, prior: DestinationPrior, ends_per_pseudocount: float
    ) -> None:
        self._goal_cell = goal_cell
        is_by_goal = (goal_cell == np.arange(len(goals))).all()
        self._expansion = None if is_by_goal else goal_cell.astype(np.int32)
        end_cell = goal_cell[goals.of_end]
        self._counts = np.bincount(end_cell, minlength=goal_cell.max() + 1)
        pseudocount = 1 + len(end_cell) / ends_per_pseudocount
        smoothed = self._counts + np.bincount(goal_cell, prior.base_distribution) * pseudocount
        self._counter = _features.EndCounter(
            end_cell,
            prior.similarity.origins.astype(np.float32),
            prior.similarity.hour.astype(np.int64) % (HOURS_PER_WEEK + 1),
            (smoothed.sum() / smoothed).astype(np.float32),
        )

    def log_count(self) -> Floats:
        """Compute `log(1 + count)` of the ends in each goal's cell."""
        log_counts: Floats = np.log1p(self._counts)[self._goal_cell]
        return log_counts

    def log_ratio(self, some: _SomeEnds, pseudocount: float) -> GoalValues:
        """Compute the log ratio of each cell's share of some weighted ends to its share of all.

        The ratio is shrunk towards 1 by `pseudocount` more trips that end as trips do overall.
        """
        return GoalValues(self._counter.log_ratios(*some, pseudocount), self._expansion)


class DestinationFeatures:
    """Computes the features of all goals for some trips, one kind at a time.

    Attributes:
        static: The values of `STATIC_KEYS`, with one row for all trips.
    """

    def __init__(self, model: FittedModel, goals: Goals, prior: DestinationPrior) -> None:
        self._prior = prior
        self._constants = model.destination_constants
        self._hour_similarity = _hour_similarities(model)
        self._speed_limit_kmh = model.network.free_flow_kmh[model.network.state_segment]
        self._goals_km = np.ascontiguousarray(goals.points.T, np.float32) / 1000
        self._fix_features = _features.FixFeatures(self._goals_km, self._constants)

        # Trip ends are counted at three resolutions.
        small_cell = goals.cells(self._constants.small_cell_m)
        large_cell = goals.cells(self._constants.large_cell_m)
        smoothing = self._constants.ends_per_pseudocount
        self._by_goal = _EndCounts(np.arange(len(goals)), goals, prior, smoothing)
        self._by_small_cell = _EndCounts(small_cell, goals, prior, smoothing)
        self._by_large_cell = _EndCounts(large_cell, goals, prior, smoothing)

        # A trip's "end" below is its row in `model.trip_ends`.
        training = model.training
        self._hour_cache = LRUCache[dict[str, GoalValues]](HOURS_PER_WEEK + 1)
        vehicle = prior.similarity.vehicle
        self._ends_by_vehicle = np.argsort(vehicle, kind="stable")
        self._sorted_vehicles = vehicle[self._ends_by_vehicle]
        self._passing_ends, self._passing_indptr = training.trips_by_state(
            model.network.turns, model.trip_ends.trip
        )

        passes = np.diff(self._passing_indptr)
        if model.is_shared:
            passes = training.segment_counts[model.network.state_segment]
        # Each state's traffic, relative to its geometric mean over all that was driven.
        log_passes = np.log1p(passes)
        self._log_traffic = log_passes - np.average(log_passes, weights=passes + 1e-9)

        start_cell = small_cell[goals.of_state[model.trip_ends.first_state]]
        start_counts = np.bincount(start_cell, minlength=len(goals))
        static = {
            "log_size": np.log(np.where(goals.is_exit, 1, prior.base_distribution * len(goals))),
            "is_exit": 1.0 * goals.is_exit,
            "ends_goal": self._by_goal.log_count(),
            "ends_small_cell": self._by_small_cell.log_count(),
            "ends_large_cell": self._by_large_cell.log_count(),
            "starts_small_cell": np.log1p(start_counts)[small_cell],
        }
        self.static = [GoalValues(static[key][None].astype(np.float32)) for key in STATIC_KEYS]

    def at_departure(self, positions: PositionColumns) -> list[GoalValues]:
        """Compute the values of `DEPARTURE_KEYS`, from each trip's origin, hour and vehicle."""
        constants = self._constants
        prior = self._prior.given_departures(positions.origin, positions.hour, positions.vehicle)
        km_from_origin = self._km_from(positions.origin)
        log_km_from_origin = np.log(km_from_origin + constants.from_origin_shift_km)

        # The training trips that began near each one, weighted at two scales.
        origins = positions.origin.astype(np.float32)
        nearby = self._all_ends(len(origins))._replace(
            origins=origins,
            scale_m=constants.nearby_origin_m,
            max_distance_m=constants.max_origin_scales * constants.nearby_origin_m,
        )
        same_spot = nearby._replace(scale_m=constants.same_origin_m)

        # Each vehicle's own training trips: all alike, by origin, and by origin and hour.
        own = self._ends_of(positions.vehicle)
        own_nearby = own._replace(origins=origins, scale_m=constants.nearby_origin_m)
        own_nearby_hour = own_nearby._replace(hour_weights=self._hour_similarity[positions.hour])

        values = {
            "log_prior": GoalValues(np.log(prior, dtype=np.float32)),
            "km_from_origin": GoalValues(km_from_origin),
            "log_km_from_origin": GoalValues(log_km_from_origin),
        }
        values |= self._at_hours(positions.hour.tolist())
        values |= self._log_ratios(
            same_origin=(self._by_large_cell, same_spot),
            nearby_origin=(self._by_small_cell, nearby),
            vehicle_large_cell=(self._by_large_cell, own),
            vehicle_goal=(self._by_goal, own),
            vehicle_origin=(self._by_small_cell, own_nearby),
            vehicle_origin_hour=(self._by_small_cell, own_nearby_hour),
        )
        return [values[key] for key in DEPARTURE_KEYS]

    def of_passing_trips(self, positions: PositionColumns) -> list[GoalValues]:
        """Compute the values of `PASSING_KEYS`, from the training trips that drove each state."""
        indptr = self._passing_indptr
        passed = _SomeEnds(self._passing_ends, indptr[positions.state], indptr[positions.state + 1])
        from_nearby = passed._replace(
            origins=positions.origin.astype(np.float32), scale_m=self._constants.nearby_origin_m
        )
        values = self._log_ratios(
            passed_large_cell=(self._by_large_cell, passed),
            passed_small_cell=(self._by_small_cell, passed),
            passed_origin=(self._by_large_cell, from_nearby),
        )
        return [values[key] for key in PASSING_KEYS]

    def add_progress_scores(
        self,
        scores: Floats,
        weights: DestinationWeights,
        positions: PositionColumns,
        log_likelihoods: Floats,
    ) -> None:
        """Add the weighted sum of the features that depend on how far each trip has come."""
        add_weighted_sum(scores, weights.passing, self.of_passing_trips(positions))
        # The products with the pace are never formed: its factors go into the weights.
        at_pace = (self._pace_factors(positions)[:, None] * weights.at_fix).sum(axis=2)
        self._fix_features.add_weighted(
            scores, at_pace.astype(np.float32), log_likelihoods, _in_km(positions.point)
        )

    def progress_values(
        self, positions: PositionColumns, log_likelihoods: Floats, goals: Ints
    ) -> dict[str, Floats]:
        """Compute those features, by key, at each trip's own row of goals."""
        trips = np.arange(len(goals))
        passing = (feature.at(trips, goals) for feature in self.of_passing_trips(positions))
        at_fix = self._fix_features.values(log_likelihoods, _in_km(positions.point))
        values = dict(zip(PASSING_KEYS, passing, strict=True))
        values |= zip(FIX_KEYS, at_fix.swapaxes(0, 1)[:, trips[:, None], goals], strict=True)
        factors = dict(zip(PACE_SUFFIXES, self._pace_factors(positions).T, strict=True))
        for key in _keys_of(BY_PACE):
            base = key.partition("*")[0]
            values[key] = factors[key.removeprefix(base)][:, None] * values[base]
        return values

    def _pace_factors(self, positions: PositionColumns) -> Floats:
        """Give each trip's factors of `PACE_SUFFIXES`."""
        constants = self._constants
        default_mps = constants.default_speed_mps
        gone_m = distances(positions.origin, positions.point)
        speed_mps = np.where(np.isnan(positions.speed_mps), default_mps, positions.speed_mps)
        is_untimed = np.isnan(positions.elapsed_s)
        elapsed_s = np.where(is_untimed, gone_m / default_mps, positions.elapsed_s)
        speed_limit_kmh = self._speed_limit_kmh[positions.state]
        factors = {
            "": np.ones(len(gone_m)),
            "*speed": _pace_factor(speed_mps / default_mps),
            "*km_gone": _pace_factor(gone_m / constants.typical_gone_m),
            "*time_gone": _pace_factor(elapsed_s / constants.typical_elapsed_s),
            "*speed_limit": _pace_factor(speed_limit_kmh / constants.typical_limit_kmh),
            "*traffic": self._log_traffic[positions.state],
        }
        return np.column_stack([factors[suffix] for suffix in PACE_SUFFIXES])

    def _at_hours(self, hours: list[int]) -> dict[str, GoalValues]:
        by_trip = self._hour_cache.get_many(
            hours, lambda missing: [self._at_hour(hours[trip]) for trip in missing]
        )
        return {
            key: GoalValues(np.concatenate([values[key].values for values in by_trip]), cell)
            for key, (_, cell) in by_trip[0].items()
        }

    def _at_hour(self, hour: int) -> dict[str, GoalValues]:
        at_hour = self._all_ends(1)._replace(hour_weights=self._hour_similarity[[hour]])
        return self._log_ratios(
            hour_small_cell=(self._by_small_cell, at_hour),
            hour_large_cell=(self._by_large_cell, at_hour),
        )

    def _log_ratios(self, **features: tuple[_EndCounts, _SomeEnds]) -> dict[str, GoalValues]:
        """Compute a log ratio for each `key=(grid, ends)`, with that key's pseudocount."""
        pseudocounts = self._constants.pseudocounts
        return {
            key: grid.log_ratio(ends, pseudocounts[key]) for key, (grid, ends) in features.items()
        }

    def _all_ends(self, trip_count: int) -> _SomeEnds:
        ends = np.arange(len(self._ends_by_vehicle))
        return _SomeEnds(ends, np.zeros(trip_count, np.int64), np.full(trip_count, len(ends)))

    def _ends_of(self, vehicles: Sequence[str]) -> _SomeEnds:
        numbers = self._prior.similarity.vehicle_numbers(vehicles)
        first = self._sorted_vehicles.searchsorted(numbers)
        stop = self._sorted_vehicles.searchsorted(numbers, "right")
        return _SomeEnds(self._ends_by_vehicle, first, np.where(numbers == UNKNOWN, first, stop))

    def _km_from(self, points: Floats) -> Floats:
        """Measure the straight distance from each point to each goal."""
        points_km = _in_km(points)
        east = self._goals_km[0] - points_km[:, :1]
        north = self._goals_km[1] - points_km[:, 1:]
        km: Floats = np.sqrt(east * east + north * north)
        return km


def _in_km(points: Floats) -> Floats:
    return (points / 1000).astype(np.float32)


def _pace_factor(ratio_to_typical: Floats) -> Floats:
    factor: Floats = np.log((1 + ratio_to_typical) / 2)
    return factor


def _hour_similarities(model: FittedModel) -> Floats:
    """Compute how similar each two hours of the week are, by a von Mises kernel.

    The last row and column stand for a trip without a time, which is similar to none.
    """
    constants = model.destination_constants
    hours = np.arange(HOURS_PER_WEEK)
    cosine = np.cos((hours - hours[:, None]) * np.pi / 12)
    is_weekend = np.isin(hours // 24, model.periods.weekend)
    by_day = np.where(is_weekend == is_weekend[:, None], 1, constants.other_day_weight)
    similarity = np.exp(constants.hour_concentration * (cosine - 1)) * by_day
    return np.pad(similarity, (0, 1)).astype(np.float32)
