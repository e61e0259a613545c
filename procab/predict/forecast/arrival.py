"""Predict when a trip will arrive, or pass a given point.

The expected time over all routes is minus the derivative of `log Z` by a cost for each second. It
is found as a finite difference between the trip's own walks and "timed" walks that have that cost.
"""

from collections.abc import Sequence

import numpy as np

from procab._util import Floats, Ints, LRUCache, group_ids, group_sums
from procab.core.paths import TargetSums, Walks
from procab.model import ANY_PERIOD, FittedModel
from procab.predict.circuits import log_circuit_sum
from procab.predict.forecast import _arrival
from procab.predict.forecast.destination import (
    MAX_STATE_CACHE_VALUES,
    DestinationPredictor,
    cached_rows,
)
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import KnownPosteriors

# The step of the finite difference.
COST_PER_SECOND = 1e-6
# The distribution of the arrival is a histogram of the log time, which reaches to about a day.
LOG_BIN_WIDTH = 0.04
BIN_COUNT = 200
# The error of a predicted time is added by a Gaussian kernel with this many bins on either side.
KERNEL_RADIUS_BINS = BIN_COUNT // 4


class ArrivalPredictor:
    """Averages travel times over all routes and, if the destination is unknown, over all goals.

    Attributes:
        calibration: How real times are distributed round the expected ones.
    """

    def __init__(self, destinations: DestinationPredictor) -> None:
        model = destinations.model
        network = model.network
        goals = destinations.goals
        self.calibration = model.arrival_calibration
        self._destinations = destinations
        self._goals = goals
        self._state_time_s = model.travel_time_s(ANY_PERIOD)[network.state_segment]
        self._state_length = network.shapes.length[network.state_segment]
        self._slowdown_by_hour = _slowdown_by_hour(model)
        self._beyond_goal_s = self._seconds_to_segment_end(goals.state, goals.offset)[goals.on_map]

        bin_steps = LOG_BIN_WIDTH * (np.arange(BIN_COUNT + 1) - 0.5)
        self._bin_edges = np.log(self.calibration.shift_s) + bin_steps
        kernel_bins = np.arange(-KERNEL_RADIUS_BINS, KERNEL_RADIUS_BINS + 1)
        z_scores = (LOG_BIN_WIDTH * kernel_bins - self.calibration.bias) / self.calibration.spread
        kernel = np.exp(-(z_scores**2) / 2) + 1e-12
        self._error_kernel = kernel / kernel.sum()

        self._timed_walks_cache = LRUCache[Walks](destinations.cache_size)
        self._timed_target_cache = LRUCache[TargetSums](destinations.cache_size)
        self._goal_time_cache = LRUCache[Floats](MAX_STATE_CACHE_VALUES // len(goals))

    def from_sums(
        self,
        positions: Sequence[TripPosition],
        trips: Ints,
        log_sums: Floats,
        timed_log_sums: Floats,
        states: Ints,
        offsets: Floats,
    ) -> Floats:
        """Compute the expected time of each pair of a trip and a position, from its two `log Z`."""
        rest_s, slowdown = self._rest_and_slowdown(positions)
        with np.errstate(invalid="ignore"):
            seconds = (log_sums - timed_log_sums) * (1 / COST_PER_SECOND)
        seconds -= self._seconds_to_segment_end(states, offsets)
        seconds += rest_s[trips]
        slowed: Floats = np.maximum(seconds, 0) * slowdown[trips]
        return slowed

    def seconds_to_known(
        self, positions: Sequence[TripPosition], walks: Walks, known: KnownPosteriors
    ) -> Floats:
        """Compute the expected time to each of the few goals of the trips' known destinations."""
        trip = group_ids(known.indptr)
        timed_walks = self.timed_walks(walks)
        states = np.array([position.state for position in positions])
        timed_log_sums = timed_walks.log_pairs(states[trip], known.state)
        circuits = known.state[known.is_behind]
        timed_log_sums[known.is_behind] = [log_circuit_sum(timed_walks, each) for each in circuits]
        return self.from_sums(
            positions, trip, known.log_sum, timed_log_sums, known.state, known.offset
        )

    def cdfs(
        self, positions: Sequence[TripPosition], walks: Walks, goal_probabilities: Floats
    ) -> Floats:
        """Compute each arrival's CDF at each bin edge, given that the trip ends on the map."""
        states = np.array([position.state for position in positions])
        seconds = cached_rows(
            self._goal_time_cache,
            [(walks.serial, state) for state in states.tolist()],
            lambda missing: self._states_to_goals(states[missing], walks),
        )
        return _arrival.cdfs(
            seconds,
            *self._rest_and_slowdown(positions),
            goal_probabilities,
            self.calibration.shift_s,
            self._bin_edges,
            self._error_kernel,
        )

    def cdf_at(self, cdf: Floats, seconds: float) -> float:
        """Read from one of the `cdfs` the probability of having arrived after this long."""
        return float(np.interp(np.log(seconds + self.calibration.shift_s), self._bin_edges, cdf))

    def etas(
        self, positions: Sequence[TripPosition], walks: Walks, goal_probabilities: Floats
    ) -> Floats:
        """Predict the arrivals at unknown destinations, in seconds from the last fix.

        A row has the low end of the 80% interval, the median, and the high end.
        """
        cdfs = self.cdfs(positions, walks, goal_probabilities)
        levels = self.calibration.levels
        # Each level is interpolated within the last bin that begins at or below it.
        bins = (cdfs[:, None, 1:-1] <= levels[:, None]).sum(axis=2)
        trips = np.arange(len(cdfs))[:, None]
        below = cdfs[trips, bins]
        mass = np.maximum(cdfs[trips, bins + 1] - below, 1e-300)
        share = np.minimum(np.maximum(levels - below, 0) / mass, 1)
        return self._to_seconds(self._bin_edges[bins] + share * LOG_BIN_WIDTH)

    def etas_to_known(
        self, positions: Sequence[TripPosition], walks: Walks, known: KnownPosteriors
    ) -> Floats:
        """Predict the arrivals at known destinations, as `etas` does; NaN without goals."""
        log_times = self.calibration.to_log_scale(self.seconds_to_known(positions, walks, known))
        mean_log_time = group_sums(log_times * known.probability, known.indptr)
        mean_log_time[np.diff(known.indptr) == 0] = np.nan
        return self._to_seconds(mean_log_time[:, None] + self.calibration.quantiles)

    def timed_walks(self, walks: Walks) -> Walks:
        """Give the same walks with a cost for each second."""

        def build() -> Walks:
            time_cost = COST_PER_SECOND * self._state_time_s[walks.graph.target]
            return Walks(walks.hierarchy, walks.cost + time_cost)

        return self._timed_walks_cache.get(walks.serial, build)

    def _to_seconds(self, log_times: Floats) -> Floats:
        return np.maximum(self.calibration.from_log_scale(log_times), 0)

    def _states_to_goals(self, states: Ints, walks: Walks) -> Floats:
        """Compute the seconds from each state's end to each goal on the map; 0 if out of reach."""
        on_map = self._goals.on_map
        timed_targets = self._timed_target_cache.get(
            walks.serial, lambda: TargetSums(self.timed_walks(walks), self._goals.state[on_map])
        )
        log_sums = self._destinations.log_sums(states, walks)
        timed_log_sums = timed_targets.log_rows(states)
        return _arrival.seconds_to_goals(
            log_sums, timed_log_sums, COST_PER_SECOND, self._beyond_goal_s
        )

    def _rest_and_slowdown(self, positions: Sequence[TripPosition]) -> tuple[Floats, Floats]:
        """Give the seconds to the end of each vehicle's segment, and the factor for its hour."""
        states = np.array([position.state for position in positions])
        offsets = np.array([position.offset for position in positions])
        slowdown = self._slowdown_by_hour[[position.hour for position in positions]]
        return self._seconds_to_segment_end(states, offsets), slowdown

    def _seconds_to_segment_end(self, states: Ints, offsets: Floats) -> Floats:
        seconds: Floats = self._state_time_s[states] * (1 - offsets / self._state_length[states])
        return seconds


def _slowdown_by_hour(model: FittedModel) -> Floats:
    """Compute how many times longer than overall the training trips would take in each hour.

    There is an entry for each hour of the week, and a last one for the unknown hour -1.
    """
    passes = model.training.segment_counts + 1e-9
    periods = [*range(len(model.periods.names)), ANY_PERIOD]
    total_s = np.array([(passes * model.travel_time_s(period)).sum() for period in periods])
    period_of_hour = np.append(model.periods.period_of_hour, ANY_PERIOD)
    slowdown: Floats = total_s[period_of_hour] / total_s[ANY_PERIOD]
    return slowdown
