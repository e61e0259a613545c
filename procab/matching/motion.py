"""The movement from each fix to the next, as far as it is known before matching."""

from functools import cached_property

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    distances,
    group_ids,
    group_medians,
    group_sums,
    wrap_degrees,
)
from procab.matching.crossings import onto_ferries
from procab.matching.smoothing import smooth_positions
from procab.network import Network
from procab.traces import Tracks

# Distances are averaged over this long, to tell progress from jitter.
SMOOTHING_S = 8.0
# Over a longer interval, the logged speeds at its ends say little about the distance.
MAX_LOGGED_SPEED_INTERVAL_S = 5.0
# GPS error alone can put two fixes this far apart.
SAME_PLACE_M = 150.0
# Jitter is measured only across three fixes that span more than this.
MIN_JITTER_SPAN_M = 50.0
# A fix this far from every road is off the map, not merely on a lane that the map lacks.
OFF_MAP_DISTANCE_M = 200.0
# A silence is longer than this many of the trip's typical intervals, and than this many seconds.
MIN_SILENCE_INTERVALS = 3
MIN_SILENCE_S = 30
# Errors of the GPS and of the map persist, so a fix is independent evidence only after this long
# or this far.
ERROR_CORRELATION_S = 40.0
ERROR_CORRELATION_M = 300.0
# Below this speed a receiver's heading is noise.
MIN_HEADING_SPEED_MPS = 2.0
# A trip's headings are ignored if they typically differ from its course by this much.
MAX_HEADING_ERROR_DEGREES = 45


class Motion:
    """Arrays with a value for each fix. Those that look back are NaN at a trip's first fix.

    A log's accuracy and speed are used only relative to its own, so their units do not matter.

    Attributes:
        trips: The tracks that the fixes belong to.
        thresholds: The speeds and distances of the network's profile.
        indptr: Which fixes belong to each trip.
        trip: The index of each fix's trip.
        time: The Unix time; NaN in a trip without times.
        xy: The position in the network's plane; on board a ferry, the nearest point of its line.
        noise: The vector of white noise that `smooth` has taken off the position.
        off_course_m: The distance by which the fix was moved onto a ferry's line.
        seconds: The time since the previous fix; NaN in a trip without times.
        metres: The straight distance from the previous fix.
        speed: The mean speed in a straight line from the previous fix.
        nearest_road_m: The distance to the nearest road; infinite off the map or off course.
    """

    def __init__(self, trips: Tracks, network: Network, *, smooth: bool = False) -> None:
        self.trips = trips
        self.thresholds = network.thresholds
        self.indptr = trips.indptr
        self.trip = group_ids(trips.indptr)
        self.time = trips.column("time")
        xy = network.shapes.project(trips.column("lat"), trips.column("lon"))
        xy = np.nan_to_num(xy, posinf=1e10, neginf=-1e10)  # at the map's antipode
        smoothed = smooth_positions(xy, self.time, trips.indptr) if smooth else xy
        self.noise = xy - smoothed
        self.xy = onto_ferries(smoothed, trips.indptr, network)
        self.off_course_m = distances(smoothed, self.xy)
        self.seconds = self.time - self.previous(self.time)
        self.metres = distances(self.xy, self.previous(self.xy))
        self.speed = self.metres / self.seconds
        self.nearest_road_m = network.spatial_index.distance_to_road(self.xy, OFF_MAP_DISTANCE_M)
        self.nearest_road_m[self.off_course_m > 0] = np.inf

    def previous(self, values: Floats) -> Floats:
        """Return, for each fix, the value of the previous fix of its trip."""
        shifted = np.empty_like(values)
        shifted[1:] = values[:-1]
        shifted[self.indptr[:-1]] = np.nan
        return shifted

    def trip_median(self, values: Floats) -> Floats:
        """Return, for each fix, the median of its trip's values."""
        return group_medians(values, self.indptr)[self.trip]

    def earlier_by(self, seconds: float) -> Ints:
        """Find the last fix of the trip that is at least this much older, or else its first."""
        clock = self._clock_ms
        fix = np.searchsorted(clock, clock - int(1000 * seconds), side="right") - 1
        return np.maximum(fix, self.indptr[self.trip], dtype=np.int64)

    @cached_property
    def interval(self) -> Floats:
        """The seconds since the previous fix, estimated from the distance if there is no time."""
        estimate = self.metres / self.thresholds.typical_speed_mps
        return np.where(np.isnan(self.time), estimate, self.seconds)

    @cached_property
    def follows_silence(self) -> Bools:
        """Whether the vehicle moved before the fix while the log was silent for unusually long."""
        limit = np.maximum(MIN_SILENCE_INTERVALS * self.trip_median(self.interval), MIN_SILENCE_S)
        return (self.interval > limit) & (self.metres > SAME_PLACE_M)

    @cached_property
    def min_travel(self) -> Floats:
        """`metres`, capped by what the logged speeds allow, so that drift is not travel."""
        logged = np.maximum(self._logged_speed, self.previous(self._logged_speed)) * self.seconds
        is_recent = self.seconds <= MAX_LOGGED_SPEED_INTERVAL_S
        return np.fmin(self.metres, np.where(is_recent, logged, np.nan))

    @cached_property
    def progress(self) -> Floats:
        """`min_travel`, capped by the smoothed distance, so that jitter is not travel either."""
        return np.minimum(self.min_travel, self._smoothed_metres)

    @cached_property
    def independence(self) -> Floats:
        """From 0 for a fix that repeats the previous one's error, to 1 for an independent fix."""
        independence: Floats = -np.expm1(
            -self.interval / ERROR_CORRELATION_S - self.progress / ERROR_CORRELATION_M
        )
        independence[self.indptr[:-1]] = 1
        return independence

    def jitter(self, xy: Floats, spacing_s: float = SMOOTHING_S) -> Floats:
        """Measure roughness: how far a recent fix lies from the line through its neighbours.

        The three fixes are at `xy`, `spacing_s` apart, and end with this one. It is NaN at rest.
        """
        middle = self.earlier_by(spacing_s)
        first = middle[middle]
        chord = xy - xy[first]
        arm = xy[middle] - xy[first]
        span = np.hypot(*chord.T)
        is_moving = (middle != first) & (span > MIN_JITTER_SPAN_M)
        cross_product = np.abs(chord[:, 0] * arm[:, 1] - chord[:, 1] * arm[:, 0])
        jitter: Floats = cross_product / np.where(is_moving, span, np.nan)
        return jitter

    @cached_property
    def relative_error(self) -> Floats:
        """The error that the logger states for the fix, as a multiple of its trip's median."""
        accuracy = self.trips.column("accuracy")
        is_stated = accuracy > 0
        if not is_stated.any():
            return np.ones(len(accuracy))
        accuracy = np.where(is_stated, accuracy, np.nan)
        return np.nan_to_num(accuracy / self.trip_median(accuracy), nan=1).clip(0.7, 8)

    @cached_property
    def heading(self) -> Floats:
        """The logged heading; NaN at low speed, or if the trip's headings contradict its course."""
        heading = self.trips.column("heading")
        if np.isnan(heading).all():
            return heading
        # Loggers write 0 or -1 when they have no heading.
        heading = np.where((heading > 0) & (heading <= 360), heading, np.nan)
        course = np.degrees(np.arctan2(*(self.xy - self.previous(self.xy)).T))
        seems_moving = self._smoothed_metres > MIN_HEADING_SPEED_MPS * self.interval
        error = np.where(seems_moving, np.abs(wrap_degrees(heading - course)), np.nan)
        is_reliable = self.trip_median(error) < MAX_HEADING_ERROR_DEGREES
        speed = self._logged_speed
        is_moving = np.where(np.isnan(speed), seems_moving, speed > MIN_HEADING_SPEED_MPS)
        return np.where(is_reliable & is_moving, heading, np.nan)

    @cached_property
    def _clock_ms(self) -> Ints:
        """A rising clock over the batch. Whole milliseconds add up exactly in any batch."""
        steps = np.round(1000 * np.nan_to_num(self.interval).clip(0.05, 60))
        return np.cumsum(steps.astype(np.int64))

    @cached_property
    def _smoothed_metres(self) -> Floats:
        """The straight distance per fix over the last `SMOOTHING_S`, if less than `metres`."""
        earlier = self.earlier_by(SMOOTHING_S)
        steps = np.maximum(np.arange(len(earlier)) - earlier, 1)
        smoothed: Floats = np.minimum(distances(self.xy, self.xy[earlier]) / steps, self.metres)
        return smoothed

    @cached_property
    def _logged_speed(self) -> Floats:
        """The logged speed in metres a second. Its unit is inferred from each trip's length."""
        speed = self.trips.column("speed")
        is_stated = np.isfinite(speed * self.seconds) & (speed >= 0)
        if not is_stated.any():
            return np.full(len(speed), np.nan)
        logged_length = group_sums(np.where(is_stated, speed * self.seconds, 0), self.indptr)
        seen_length = group_sums(np.where(is_stated, self._smoothed_metres, 0), self.indptr)
        unit = seen_length / np.where(logged_length > 0, logged_length, np.nan)
        return np.where(speed >= 0, speed * unit[self.trip], np.nan)
