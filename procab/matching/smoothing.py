"""The removal of white noise from dense tracks, before they are matched.

The filter takes the error of one fix to resemble that of the next. Where it does not, the track
zigzags, and the filter would straighten it by skipping good fixes as outliers.
"""

import numpy as np

from procab._util import Floats, Ints, group_ids, group_medians, group_sums

# Over longer intervals, a track bends more by driving than by noise.
MAX_INTERVAL_S = 6.0
# Fewer fixes cannot tell noise from a few outliers.
MIN_FIXES = 20
# Less noise than this does no harm, and the track is left as it is.
MIN_NOISE_M = 1.0
# The median of the absolute value of a normal variable, in standard deviations.
MEDIAN_DEVIATIONS = 0.6745
# The variance that a vehicle's velocity gains in a second, in m²/s³.
VELOCITY_DIFFUSION = 4.0
# A fix is averaged with at most this many on either side.
MAX_NEIGHBOURS = 5
# An offset of more than this many deviations of the noise is due to an outlier or a corner.
MAX_OFFSET_DEVIATIONS = 6.0


def smooth_positions(xy: Floats, time: Floats, indptr: Ints) -> Floats:
    """Smooth the noisy trips by a sigma filter (Lee 1983), a local mean that omits distant values.

    Neighbours count in pairs, one on either side, so steady motion is unchanged at any sampling.
    """
    deviation = noise_deviations(xy, time, indptr)[group_ids(indptr)]
    is_noisy = deviation > MIN_NOISE_M
    if not is_noisy.any():
        return xy
    deviation[~is_noisy] = np.nan
    _, interval = _offsets_from_chords(xy, time, indptr, 1)
    # Over about this time, the path bends by as much as averaging leaves of the noise.
    bandwidth_s = (deviation**2 * interval / VELOCITY_DIFFUSION) ** 0.25
    total_offset = np.zeros_like(xy)
    total_weight = np.ones(len(xy))
    for steps in range(1, MAX_NEIGHBOURS + 1):
        offset, seconds = _offsets_from_chords(xy, time, indptr, steps)
        is_noise = np.hypot(*offset.T) < MAX_OFFSET_DEVIATIONS * deviation
        weight = 2 * np.exp(-0.5 * (seconds[is_noise] / bandwidth_s[is_noise]) ** 2)
        total_offset[is_noise] += weight[:, None] * offset[is_noise]
        total_weight[is_noise] += weight
    return xy - total_offset / total_weight[:, None]


def noise_deviations(xy: Floats, time: Floats, indptr: Ints) -> Floats:
    """Estimate the standard deviation of each trip's white noise on one axis; 0 if it is unknown.

    A bend puts successive fixes on the same side of their neighbours' chord, and noise on opposite
    sides: the covariance of those offsets is minus its variance. That is estimated from medians
    (Gnanadesikan and Kettenring 1972), and across the track, since rounded times err along it.
    """
    offset, interval = _offsets_from_chords(xy, time, indptr, 1)
    is_dense = interval <= MAX_INTERVAL_S
    is_known = group_sums(is_dense, indptr) >= MIN_FIXES
    if not is_known.any():
        return np.zeros(len(is_known))
    offset[~is_dense] = np.nan
    previous_offset = np.roll(offset, 1, axis=0)
    east, north = (np.roll(xy, -1, axis=0) - np.roll(xy, 2, axis=0)).T
    length = np.hypot(east, north)
    length[length == 0] = np.nan

    def variance_across(vectors: Floats) -> Floats:
        across = np.abs(vectors[:, 0] * north - vectors[:, 1] * east) / length
        return (group_medians(across, indptr) / MEDIAN_DEVIATIONS) ** 2

    of_sum = variance_across(offset + previous_offset)
    of_difference = variance_across(offset - previous_offset)
    covariance = np.where(is_known, of_sum - of_difference, 0) / 4
    deviation: Floats = np.sqrt(np.fmax(-covariance, 0))
    return deviation


def _offsets_from_chords(
    xy: Floats, time: Floats, indptr: Ints, steps: int
) -> tuple[Floats, Floats]:
    """Compare each fix with steady motion between the two that are `steps` before and after it.

    Returns:
        The vector from that position to the fix, and the geometric mean of the seconds to those
        two. Both are NaN near the ends of a trip.
    """
    fix = np.arange(len(xy))
    trip = group_ids(indptr)
    has_both = (fix - steps >= indptr[trip]) & (fix + steps < indptr[trip + 1])
    since = np.where(has_both, time - np.roll(time, steps), np.nan)
    until = np.roll(time, -steps) - time
    before = np.roll(xy, steps, axis=0)
    after = np.roll(xy, -steps, axis=0)
    share = since / (since + until)
    return xy - before - share[:, None] * (after - before), np.sqrt(since * until)
