"""The probability that a vehicle was on its matched route, and not on none of the map's roads.

The filter only compares routes, so its best may be bad. Here that route is tested against the null
hypothesis that the fixes are unrelated to these roads, as with a shifted log, a wrong map or a
drive off the roads. A trip may pass from one to the other, so they form a hidden Markov chain.
"""

import numpy as np

from procab._util import Bools, Floats, group_medians, run_starts
from procab.matching._forward_backward import posterior_odds
from procab.matching.motion import Motion

# On the route, a fix's distance from it is exponential, with a mean in this range. The least allows
# for the width of roads and for errors of the map.
MIN_MEAN_ERROR_M = 10.0
MAX_MEAN_ERROR_M = 30.0
# The mean is at most this many lower quartiles of the jitter, which are those of straight roads.
# Distances from the route cannot excuse themselves: a smooth track is not a noisy one.
MAX_ERROR_PER_JITTER = 2.5
JITTER_SPACING_S = 4.0
# Under the null hypothesis the filter still finds a route nearby. The mean distance is then this
# many mean errors.
NULL_DISTANCE_RATIO = 3.0
# A fix near a road is left unmatched this many times as often under the null hypothesis.
NULL_UNMATCHED_RATIO = 2.5
# This share of the fixes on the route are outliers, and distributed as under the null hypothesis.
OUTLIER_PROBABILITY = 0.05
# The prior odds of being on the route at a trip's start. Large errors are rare, so the odds fall
# with the square of the mean error.
PRIOR_ODDS = 30.0
# The probabilities of leaving the roads and of returning to them, at an independent fix.
LEAVE_PROBABILITY = 0.003
RETURN_PROBABILITY = 0.02


def on_route_probability(route_distance: Floats, motion: Motion) -> Floats:
    """Compute each fix's posterior probability that the vehicle was on the route.

    Args:
        route_distance: Each fix's distance from its matched position; NaN if it is unmatched.
        motion: The fixes.
    """
    distance = np.where(np.isnan(route_distance), motion.nearest_road_m, route_distance)
    distance = distance / motion.relative_error
    distance[_are_beyond_edge(np.isnan(route_distance), np.isinf(distance), motion)] = np.nan
    mean_error = _mean_errors(distance, motion)
    error = distance / mean_error[motion.trip]
    density_ratio = NULL_DISTANCE_RATIO * np.exp(error / NULL_DISTANCE_RATIO - error)
    ratio = OUTLIER_PROBABILITY + (1 - OUTLIER_PROBABILITY) * np.nan_to_num(density_ratio, nan=1)
    ratio[np.isnan(route_distance) & np.isfinite(distance)] /= NULL_UNMATCHED_RATIO
    weight = motion.independence
    odds = posterior_odds(
        motion.indptr,
        ratio**weight,
        LEAVE_PROBABILITY * weight,
        RETURN_PROBABILITY * weight,
        PRIOR_ODDS * (MIN_MEAN_ERROR_M / mean_error) ** 2,
    )
    return odds / (1 + odds)


def _are_beyond_edge(is_unmatched: Bools, is_off_map: Bools, motion: Motion) -> Bools:
    """Flag the runs of unmatched fixes that reach off the map. They say nothing about its roads."""
    run = np.cumsum(run_starts(motion.trip, is_unmatched)) - 1
    is_beyond: Bools = (np.bincount(run, is_off_map) > 0)[run]
    return is_beyond


def _mean_errors(distance: Floats, motion: Motion) -> Floats:
    """Estimate each trip's mean GPS error from its median distance, capped by its jitter."""
    from_distance = group_medians(distance, motion.indptr) / np.log(2)
    jitter = motion.jitter(motion.xy + motion.noise, JITTER_SPACING_S)
    lower_half = np.where(jitter <= motion.trip_median(jitter), jitter, np.nan)
    lower_quartile = group_medians(lower_half, motion.indptr)
    estimate: Floats = np.fmin(from_distance, MAX_ERROR_PER_JITTER * lower_quartile)
    return np.nan_to_num(estimate).clip(MIN_MEAN_ERROR_M, MAX_MEAN_ERROR_M)
