"""Compute the features of a log-linear model that corrects the posterior over goals.

`procab.model.DESTINATION_FEATURES` lists them, and a model keeps their weights by key. A feature's
kind says what it depends on: the goal alone, the departure, the present state, the present fix, or
the trip's pace. So each is computed no more often than it must be. Values and weights are both
looked up by key, and arranged by the same tuples of keys below.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple, Self

import numpy as np

from procab._util import Floats, Ints, LRUCache, rows_by_value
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
from procab.predict.forecast.goals import Goals
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.prior import DestinationPrior

# With these weights, and zero for all others, the posterior is Bayes' rule.
BAYES_WEIGHTS = {"log_prior": 1.0, "log_likelihood": 1.0}


def _keys_of(kind: str) -> tuple[str, ...]:
    return tuple(feature.key for feature in DESTINATION_FEATURES if feature.kind == kind)


STATIC_KEYS = _keys_of(STATIC)
DEPARTURE_KEYS = _keys_of(AT_DEPARTURE)
STATE_KEYS = _keys_of(ON_STATE)
FIX_KEYS = _keys_of(AT_FIX)
# A feature such as `is_close*speed` is the product of a base, which has a value for each goal, and
# of a factor that measures the trip's pace. The empty suffix stands for a factor of 1.
PACE_BASE_KEYS = tuple(key for key in _keys_of(BY_PACE) if "*" not in key)
PACE_SUFFIXES = tuple(
    dict.fromkeys(key.removeprefix(key.partition("*")[0]) for key in _keys_of(BY_PACE))
)


class GoalValues(NamedTuple):
    """A feature's value for each goal, which is `values[cell]`.

    A feature that is constant within grid cells has a value for each cell, which is cheaper.

    Attributes:
        values: The value of each cell, or of each goal.
        cell: The cell of each goal; or the full slice, if each goal has a value of its own.
    """

    values: Floats
    cell: Ints | slice = slice(None)

    def at(self, goals: Ints) -> Floats:
        return self.values[goals if isinstance(self.cell, slice) else self.cell[goals]]


class DestinationWeights(NamedTuple):
    """A model's weights, in the order of the values that `DestinationFeatures` gives.

    Attributes:
        static: The weights of `STATIC_KEYS`.
        at_departure: The weights of `DEPARTURE_KEYS`.
        on_state: The weights of `STATE_KEYS`.
        at_fix: The weights of `FIX_KEYS`.
        by_pace: A row for each of `PACE_BASE_KEYS`, and a column for each of `PACE_SUFFIXES`.
    """

    static: Floats
    at_departure: Floats
    on_state: Floats
    at_fix: Floats
    by_pace: Floats

    @classmethod
    def from_keys(cls, weights: Mapping[str, float]) -> Self:
        by_pace = [[weights[base + pace] for pace in PACE_SUFFIXES] for base in PACE_BASE_KEYS]
        return cls(
            static=np.array([weights[key] for key in STATIC_KEYS]),
            at_departure=np.array([weights[key] for key in DEPARTURE_KEYS]),
            on_state=np.array([weights[key] for key in STATE_KEYS]),
            at_fix=np.array([weights[key] for key in FIX_KEYS]),
            by_pace=np.array(by_pace),
        )

    def at_each_fix(self, pace_factors: Floats) -> Floats:
        """Give the weights of `FIX_KEYS`, and then those of `PACE_BASE_KEYS` at this pace."""
        return np.append(self.at_fix, self.by_pace @ pace_factors)


def weighted_sum(weights: Floats, features: Sequence[GoalValues]) -> Floats:
    """Compute each goal's weighted sum of features, in single precision: ample, and twice as fast.

    Features on the same grid are summed by cell first, and only then expanded to the goals.
    """
    by_grid: dict[int, GoalValues] = {}
    for weight, (values, cell) in zip(weights.tolist(), features, strict=True):
        so_far = by_grid.get(id(cell))
        by_grid[id(cell)] = GoalValues(weight * values + (so_far.values if so_far else 0), cell)
    return reduce(np.add, (values.astype(np.float32)[cell] for values, cell in by_grid.values()))


class _EndCounts:
    """Counts the training trips' ends in the cells of one grid."""

    def __init__(
        self, goal_cell: Ints, goals: Goals, base_distribution: Floats, ends_per_pseudocount: float
    ) -> None:
        self._goal_cell = goal_cell
        self._end_cell = goal_cell[goals.of_end]
        self._cell_count = int(goal_cell.max()) + 1
        self._counts = np.bincount(self._end_cell, minlength=self._cell_count)
        pseudocount = 1 + len(self._end_cell) / ends_per_pseudocount
        smoothed = self._counts + np.bincount(goal_cell, base_distribution) * pseudocount
        self._inverse_share = (smoothed.sum() / smoothed).astype(np.float32)

    def log_count(self) -> Floats:
        """Compute `log(1 + count)` of the ends in each goal's cell."""
        log_counts: Floats = np.log1p(self._counts)[self._goal_cell]
        return log_counts

    def log_ratio(self, weight: Floats, ends: Ints | slice, pseudocount: float) -> GoalValues:
        """Compute the log ratio of each cell's share of some weighted ends to its share of all.

        `ends` are rows of the model's `trip_ends`. The ratio is shrunk towards 1 by `pseudocount`
        more trips that end as trips do overall.
        """
        counts = np.bincount(self._end_cell[ends], weight, self._cell_count).astype(np.float32)
        ratio = (counts * self._inverse_share + pseudocount) / float(weight.sum() + pseudocount)
        return GoalValues(np.log(ratio), self._goal_cell)


class DestinationFeatures:
    """Computes the features of all goals for a trip, one kind at a time.

    Attributes:
        static: The values of `STATIC_KEYS`, which are the same for every trip.
    """

    def __init__(self, model: FittedModel, goals: Goals, prior: DestinationPrior) -> None:
        self._prior = prior
        self._constants = model.destination_constants
        self._weekend = model.periods.weekend
        self._speed_limit_kmh = model.network.free_flow_kmh[model.network.state_segment]
        self._goal_x_km, self._goal_y_km = np.ascontiguousarray(goals.points.T, np.float32) / 1000

        # Trip ends are counted at three resolutions.
        small_cell = goals.cells(self._constants.small_cell_m)
        large_cell = goals.cells(self._constants.large_cell_m)
        smoothing = self._constants.ends_per_pseudocount
        self._by_goal = _EndCounts(np.arange(len(goals)), goals, prior.base_distribution, smoothing)
        self._by_small_cell = _EndCounts(small_cell, goals, prior.base_distribution, smoothing)
        self._by_large_cell = _EndCounts(large_cell, goals, prior.base_distribution, smoothing)

        # A trip's "end" below is its row in `model.trip_ends`.
        training = model.training
        self._end_hour = prior.similarity.hour
        self._hour_cache = LRUCache[dict[str, GoalValues]](HOURS_PER_WEEK + 1)
        ends_by_number = rows_by_value(training.vehicle[model.trip_ends.trip].tolist())
        self._ends_by_vehicle = {
            training.vehicles[number]: ends for number, ends in ends_by_number.items()
        }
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
        self.static = [GoalValues(static[key]) for key in STATIC_KEYS]

    def at_departure(self, position: TripPosition) -> list[GoalValues]:
        """Compute the values of `DEPARTURE_KEYS`, from the trip's origin, hour and vehicle."""
        constants = self._constants
        distance_m = self._prior.similarity.origin_distances(position.origin)
        prior = self._prior.given_distances(distance_m, position.hour, position.vehicle)
        km_from_origin = self._km_from(position.origin)
        log_km_from_origin = np.log(km_from_origin + constants.from_origin_shift_km)

        # The training trips that began near this one, weighted at two scales.
        near = np.flatnonzero(distance_m < constants.max_origin_scales * constants.nearby_origin_m)
        same_spot = np.exp(-distance_m[near] / constants.same_origin_m)
        nearby = np.exp(-distance_m[near] / constants.nearby_origin_m)

        # This vehicle's own training trips: all alike, by origin, and by origin and hour.
        own = self._ends_by_vehicle.get(position.vehicle, np.zeros(0, np.int64))
        own_equal = np.ones(len(own))
        own_nearby = np.exp(-distance_m[own] / constants.nearby_origin_m)
        own_nearby_hour = own_nearby * self._hour_similarity(position.hour)[self._end_hour[own]]

        values = {
            "log_prior": GoalValues(np.log(prior.astype(np.float32))),
            "km_from_origin": GoalValues(km_from_origin),
            "log_km_from_origin": GoalValues(log_km_from_origin),
        }
        values |= self._hour_cache.get(position.hour, lambda: self._at_hour(position.hour))
        values |= self._log_ratios(
            same_origin=(self._by_large_cell, same_spot, near),
            nearby_origin=(self._by_small_cell, nearby, near),
            vehicle_large_cell=(self._by_large_cell, own_equal, own),
            vehicle_goal=(self._by_goal, own_equal, own),
            vehicle_origin=(self._by_small_cell, own_nearby, own),
            vehicle_origin_hour=(self._by_small_cell, own_nearby_hour, own),
        )
        return [values[key] for key in DEPARTURE_KEYS]

    def on_state(self, state: int) -> list[GoalValues]:
        """Compute the values of `STATE_KEYS`, from the training trips that drove this state."""
        passed = self._ends_passing(state)
        equal = np.ones(len(passed))
        values = self._log_ratios(
            passed_large_cell=(self._by_large_cell, equal, passed),
            passed_small_cell=(self._by_small_cell, equal, passed),
        )
        return [values[key] for key in STATE_KEYS]

    def at_each_fix(
        self, position: TripPosition, log_likelihood: Floats
    ) -> tuple[list[GoalValues], Floats]:
        """Compute the features that change with every fix.

        Returns:
            The values of `FIX_KEYS` followed by those of `PACE_BASE_KEYS`; and the factor of each
            of `PACE_SUFFIXES`. Their products are never formed: the factors go into the weights.
        """
        constants = self._constants
        floored = np.maximum(log_likelihood.astype(np.float32), constants.min_log_likelihood)
        with_detours = np.log(np.exp(floored) + constants.detour_probability)
        damped = -np.log(1 - floored)
        km_to_go = self._km_from(position.point)
        log_km_to_go = np.log(km_to_go + constants.to_go_shift_km)
        passed = self._ends_passing(position.state)
        distance_m = self._prior.similarity.origin_distances(position.origin, passed)
        nearby = np.exp(-distance_m / constants.nearby_origin_m)
        values = {
            "log_likelihood": GoalValues(floored),
            "detour_log_likelihood": GoalValues(with_detours),
            "km_to_go": GoalValues(km_to_go),
            "log_km_to_go": GoalValues(log_km_to_go),
            "damped_log_likelihood": GoalValues(damped),
            "damped_by_km_to_go": GoalValues(damped * log_km_to_go),
            "is_close": GoalValues(np.exp(km_to_go * (-1000 / constants.close_goal_m))),
        }
        values |= self._log_ratios(passed_origin=(self._by_large_cell, nearby, passed))
        return [values[key] for key in FIX_KEYS + PACE_BASE_KEYS], self._pace_factors(position)

    def _pace_factors(self, position: TripPosition) -> Floats:
        default_speed_mps = self._constants.default_speed_mps
        gone_m = math.dist(position.origin, position.point)
        speed_mps = position.speed_mps
        if math.isnan(speed_mps):
            speed_mps = default_speed_mps
        elapsed_s = position.elapsed_s
        if math.isnan(elapsed_s):
            elapsed_s = gone_m / default_speed_mps
        speed_limit_kmh = self._speed_limit_kmh[position.state]
        factors = {
            "": 1.0,
            "*speed": _pace_factor(speed_mps / default_speed_mps),
            "*km_gone": _pace_factor(gone_m / self._constants.typical_gone_m),
            "*time_gone": _pace_factor(elapsed_s / self._constants.typical_elapsed_s),
            "*speed_limit": _pace_factor(speed_limit_kmh / self._constants.typical_limit_kmh),
            "*traffic": self._log_traffic[position.state],
        }
        return np.array([factors[suffix] for suffix in PACE_SUFFIXES])

    def _at_hour(self, hour: int) -> dict[str, GoalValues]:
        similarity = self._hour_similarity(hour)[self._end_hour]
        all_ends = slice(None)
        return self._log_ratios(
            hour_small_cell=(self._by_small_cell, similarity, all_ends),
            hour_large_cell=(self._by_large_cell, similarity, all_ends),
        )

    def _log_ratios(
        self, **features: tuple[_EndCounts, Floats, Ints | slice]
    ) -> dict[str, GoalValues]:
        """Compute a log ratio for each `key=(grid, weight, ends)`, with that key's pseudocount."""
        pseudocounts = self._constants.pseudocounts
        return {
            key: grid.log_ratio(weight, ends, pseudocounts[key])
            for key, (grid, weight, ends) in features.items()
        }

    def _ends_passing(self, state: int) -> Ints:
        return self._passing_ends[self._passing_indptr[state] : self._passing_indptr[state + 1]]

    def _km_from(self, point: Floats) -> Floats:
        """Measure the straight distance from a point to each goal."""
        east = self._goal_x_km - float(point[0]) / 1000
        north = self._goal_y_km - float(point[1]) / 1000
        km: Floats = np.sqrt(east * east + north * north)
        return km

    def _hour_similarity(self, hour: int) -> Floats:
        constants = self._constants
        return _hour_similarity(
            hour, constants.hour_concentration, constants.other_day_weight, self._weekend
        )


def _pace_factor(ratio_to_typical: float) -> float:
    return math.log((1 + ratio_to_typical) / 2)


@cache
def _hour_similarity(
    hour: int, concentration: float, other_day_weight: float, weekend: tuple[int, ...]
) -> Floats:
    """Compute how similar each hour of the week is to this one, by a von Mises kernel.

    The hour -1 stands for a trip without a time, which is similar to none. It has the last entry.
    """
    hours = np.arange(HOURS_PER_WEEK)
    similarity = np.exp(concentration * (np.cos((hours - hour) * np.pi / 12) - 1))
    same_kind_of_day = np.isin(hours // 24, weekend) == (hour // 24 in weekend)
    similarity *= np.where(same_kind_of_day, 1, other_day_weight) * (hour >= 0)
    return np.append(similarity, 0)
