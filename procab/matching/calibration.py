"""The scale of the GPS error and the distribution of changes in speed, estimated from the data.

Each trip is calibrated on its own fixes, with a `GpsCalibration` as the prior. So a short trace
falls back on good defaults, and no trip's match depends on what else is in the file.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from procab._util import Floats, Ints, group_medians, group_sums
from procab.matching.motion import Motion
from procab.network import Network

if TYPE_CHECKING:
    from procab.traces import Trips

# Changes in speed are counted in a histogram, in units of `typical_speed_change`. Its last bin is
# open-ended.
SPEED_BIN_WIDTH = 0.5
SPEED_BINS = 16
# A change counts only if the speeds before and after it add up to more than this. A vehicle that
# stands for long would otherwise make all driving look unlikely.
MIN_SPEED_SUM_MPS = 2
# The weight of the prior calibration, as a number of fixes.
ERROR_PRIOR_FIXES = 20.0
SPEED_PRIOR_FIXES = 200.0
MIN_ERROR_SCALE_M = 4.0
MAX_ERROR_SCALE_M = 50.0
# A fix further than this from every road says nothing about the GPS error.
MAX_ERROR_M = 100.0
# The median of a Laplace distance is log 2 scales. The nearest road is not always the true one,
# so the scale is taken somewhat wider.
SCALES_PER_MEDIAN = 1.3 / np.log(2)
# A smooth track far from the roads is on an unmapped one: only a rough track can be that noisy.
SCALES_PER_JITTER = 2.0


def _default_speed_changes() -> Floats:
    """Return the prior histogram: an exponential distribution with a heavier tail mixed in."""
    changes = (np.arange(SPEED_BINS) + 0.5) * SPEED_BIN_WIDTH
    density = np.exp(-changes) + 0.02 * np.exp(-changes / 3)
    shares: Floats = density / density.sum()
    return shares


@dataclass(frozen=True, eq=False)
class GpsCalibration:
    """The GPS error and the changes in speed that are typical of a fleet's logs.

    Attributes:
        error_scale: The scale of the Laplace distribution of a fix's distance from its road.
        speed_changes: The share of changes in speed that falls in each bin.
        speed_bin_width: The width of those bins, in units of `typical_speed_change`.
    """

    error_scale: float = 6.0
    speed_changes: Floats = field(default_factory=_default_speed_changes)
    speed_bin_width: float = SPEED_BIN_WIDTH

    def __post_init__(self) -> None:
        shares = self.speed_changes
        if not (
            0 < self.error_scale < np.inf
            and shares.shape == (SPEED_BINS,)
            and ((shares > 0) & (shares < 1)).all()
        ):
            raise ValueError("the calibration is out of range")

    def error_scales(self, motion: Motion, indptr: Ints | None = None) -> Floats:
        """Estimate each trip's error scale from the median distance to the nearest road.

        The estimate is shrunk towards `error_scale`. `indptr` may give other groups than trips.
        """
        indptr = motion.indptr if indptr is None else indptr
        is_near = motion.nearest_road_m < MAX_ERROR_M
        distance = np.where(is_near, motion.nearest_road_m / motion.relative_error, np.nan)
        count = group_sums(is_near, indptr)
        from_distance = SCALES_PER_MEDIAN * np.nan_to_num(group_medians(distance, indptr))
        from_jitter = SCALES_PER_JITTER * group_medians(motion.jitter(motion.xy), indptr)
        estimate = np.fmin(from_distance, np.maximum(from_jitter, self.error_scale))
        weighted_sum = count * estimate + ERROR_PRIOR_FIXES * self.error_scale
        scale: Floats = weighted_sum / (count + ERROR_PRIOR_FIXES)
        return scale.clip(MIN_ERROR_SCALE_M, MAX_ERROR_SCALE_M)

    def speed_costs(self, motion: Motion) -> Floats:
        """Tabulate each trip's negative log density of a change in speed.

        There is a column for each bin but the last, and costs are relative to the first.
        """
        prior_counts = SPEED_PRIOR_FIXES * self.speed_changes
        counts = _count_speed_changes(motion, self.speed_bin_width) + prior_counts
        # A larger change is never likelier. The mean of the two monotone envelopes enforces that,
        # and irons out the noise of small counts.
        upper = np.maximum.accumulate(counts[:, -2::-1], axis=1)[:, ::-1]
        lower = np.minimum.accumulate(counts[:, :-1], axis=1)
        density = (upper + lower) / 2
        costs: Floats = np.log(density[:, :1] / density)
        return np.ascontiguousarray(costs)


def calibrate(trips: "Trips", network: Network) -> GpsCalibration:
    """Estimate the calibration of a whole fleet, from all its fixes together."""
    default = GpsCalibration()
    motion = Motion(trips, network)
    prior_counts = SPEED_PRIOR_FIXES * default.speed_changes
    counts = _count_speed_changes(motion, SPEED_BIN_WIDTH).sum(axis=0) + prior_counts
    scale = default.error_scales(motion, trips.indptr[[0, -1]])
    return GpsCalibration(scale.item(), counts / counts.sum())


def typical_speed_change(seconds: Floats) -> Floats:
    """Return the typical change in mean speed, in m/s, between intervals of this length.

    The first term is driving, which matters over long intervals. The second is GPS noise.
    """
    return 4 * seconds / (seconds + 8) + 2 / seconds


def _count_speed_changes(motion: Motion, bin_width: float) -> Floats:
    """Return a histogram of changes in speed, with a row for each trip."""
    previous_speed = motion.previous(motion.speed)
    change = np.abs(motion.speed - previous_speed) / typical_speed_change(motion.seconds)
    is_moving = np.isfinite(change) & (motion.speed + previous_speed > MIN_SPEED_SUM_MPS)
    bins = np.minimum(change[is_moving] / bin_width, SPEED_BINS - 1).astype(np.int64)
    cells = motion.trip[is_moving] * SPEED_BINS + bins
    counts = np.bincount(cells, minlength=len(motion.trips) * SPEED_BINS)
    return counts.reshape(-1, SPEED_BINS).astype(np.float64)
