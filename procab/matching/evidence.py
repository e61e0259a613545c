"""The observation and transition models, as the costs that the particle filter adds up.

A cost is a negative log probability, in nats.
"""

from dataclasses import dataclass

import numpy as np

from procab._util import Floats, Ints, group_ids
from procab.matching.calibration import typical_speed_change
from procab.matching.crossings import are_crossings
from procab.matching.motion import SAME_PLACE_M, Motion
from procab.network import NearbyRoads, Network

# Candidates are sought within this many error scales of a fix, and within this many metres.
SEARCH_RADIUS_SCALES = 8.0
MIN_SEARCH_RADIUS_M = 50.0
# The GPS error is Laplace: one nat for each error scale. Further out, the tail is flatter.
TAIL_START_SCALES = 4.0
TAIL_COST_PER_SCALE = 0.5
# As far as a fix is not independent of the previous one, it is the change in the error that counts.
ERROR_CHANGE_COST_PER_SCALE = 0.5
# Over less time than this, a change in speed is mostly the effect of projecting onto the road.
SPEED_CORRELATION_S = 8.0
# The cost of a logged heading that is at right angles to the road, or worse.
MAX_HEADING_COST = 4.0
# A road's bearing at a candidate is measured from this far before it to this far after it.
BEARING_HALF_SPAN_M = 5
# A route costs one nat for each detour scale by which it differs from the straight distance. That
# scale is the sum of the error scale, this constant, and the profile's `detour_mps` per second.
BASE_DETOUR_M = 5.0
# The cost of an independent fix that is skipped as an outlier, or taken while on no road.
OUTLIER_COST = 11.0
LOST_FIX_COST = 7.0
# Any unmatched fix costs this as well, since leaving it out saves the detours to reach it.
UNMATCHED_COST = 1.5
UNMATCHED_COST_PER_S = 0.25
# Travel off the roads must cost somewhat more than an ordinary drive of that straight distance.
LOST_COST_PER_M = 0.025
LOST_DETOUR_FACTOR = 1.3
# A run of outliers may be this many fixes, or this long, whichever is more.
MAX_SKIPPED_FIXES = 2
MAX_SKIPPED_S = 12.0
# The beam is wider for dense fixes, whose detour scale is small: a wrong road can lead for many of
# them, and their searches are short.
BASE_BEAM_COST = 5.0
# The beam also admits a detour of this length.
BEAM_DETOUR_M = 200.0
# A long silence is bridged only at the profile's `min_bridge_speed_mps` or more, up to a limit.
LONG_SILENCE_S = 180.0
MAX_BRIDGED_SILENCE_S = 900.0


@dataclass(frozen=True)
class Evidence:
    """The input of the particle filter. Arrays have a value for each fix, except where noted.

    Attributes:
        indptr: Which fixes belong to each trip.
        time: The Unix time; NaN in a trip without times.
        xy: The position in the network's plane.
        candidates: The points on roads that are proposed for each fix.
        error_cost: For each candidate and each direction, the cost of the GPS error.
        outlier_cost: The cost of skipping the fix.
        lost_cost: The cost of the fix if the vehicle is on no road.
        off_road_cost: The cost of coming from the previous fix without using the roads.
        earliest_predecessor: The earliest fix from which this one may be reached by road.
        min_travel: The least distance that the vehicle seems to have come since the previous fix.
        detour_weight: The cost of each metre of route since the previous fix, beside the prior's.
            As the two fixes are given, this penalises detours.
        backward_weight: The further cost of each metre that the fix falls back along its segment.
        drift_weight: The cost of each metre of change in the GPS error since the previous fix.
        beam: Particles that cost this much more than the best are dropped.
        speed_unit: The change in speed that is one step in `speed_cost`.
        speed_weight: How far the change in speed is to be trusted, from 0 to 1.
        speed_cost: For each trip, the table of costs of changes in speed.
    """

    indptr: Ints
    time: Floats
    xy: Floats
    candidates: NearbyRoads
    error_cost: Floats
    outlier_cost: Floats
    lost_cost: Floats
    off_road_cost: Floats
    earliest_predecessor: Ints
    min_travel: Floats
    detour_weight: Floats
    backward_weight: Floats
    drift_weight: Floats
    beam: Floats
    speed_unit: Floats
    speed_weight: Floats
    speed_cost: Floats


def compute_evidence(
    motion: Motion, network: Network, scale: Floats, speed_cost: Floats, speed_bin_width: float
) -> Evidence:
    """Find each fix's candidates and compute its costs, given the error `scale` of each fix."""
    radius = np.maximum(SEARCH_RADIUS_SCALES * scale, MIN_SEARCH_RADIUS_M)
    candidates = network.spatial_index.near(motion.xy, radius)
    fix = group_ids(candidates.indptr)

    independence = motion.independence
    error = candidates.distance / scale[fix]
    tail_cost = TAIL_START_SCALES + TAIL_COST_PER_SCALE * (error - TAIL_START_SCALES)
    distance_cost = np.minimum(error, tail_cost)
    heading_cost = _heading_costs(motion, network, candidates)

    interval = np.nan_to_num(motion.interval)
    unmatched_cost = UNMATCHED_COST + UNMATCHED_COST_PER_S * np.minimum(interval, LONG_SILENCE_S)
    detour_weight = 1 / (scale + BASE_DETOUR_M + motion.thresholds.detour_mps * interval)
    off_road_cost_per_m = LOST_COST_PER_M + LOST_DETOUR_FACTOR * detour_weight
    larger_scale = np.fmax(scale, motion.previous(scale))
    return Evidence(
        indptr=motion.indptr,
        time=motion.time,
        xy=motion.xy,
        candidates=candidates,
        error_cost=independence[fix, None] * (distance_cost[:, None] + heading_cost),
        outlier_cost=OUTLIER_COST * independence + unmatched_cost,
        lost_cost=LOST_FIX_COST * independence + unmatched_cost,
        off_road_cost=np.nan_to_num(motion.metres) * off_road_cost_per_m,
        earliest_predecessor=_earliest_predecessors(motion, network),
        min_travel=motion.min_travel,
        detour_weight=detour_weight,
        backward_weight=1 / scale,
        drift_weight=ERROR_CHANGE_COST_PER_SCALE * (1 - independence) / larger_scale,
        beam=BASE_BEAM_COST + BEAM_DETOUR_M * detour_weight,
        speed_unit=speed_bin_width * typical_speed_change(motion.seconds),
        speed_weight=-np.expm1(-np.nan_to_num(motion.seconds) / SPEED_CORRELATION_S),
        speed_cost=speed_cost,
    )


def _heading_costs(motion: Motion, network: Network, candidates: NearbyRoads) -> Floats:
    """Compute the cost of the logged heading at each candidate, forward and backward."""
    cost = np.zeros((len(candidates.road), 2))
    heading = np.repeat(motion.heading, np.diff(candidates.indptr))
    known = np.isfinite(heading)
    if known.any():
        offset = candidates.offset[known]
        bearing = network.shapes.bearing(
            2 * candidates.road[known], offset - BEARING_HALF_SPAN_M, offset + BEARING_HALF_SPAN_M
        )
        cosine = np.cos(np.radians(bearing - heading[known]))
        cost[known] = MAX_HEADING_COST * np.minimum(1 - np.outer(cosine, [1, -1]), 1)
    return cost


def _earliest_predecessors(motion: Motion, network: Network) -> Ints:
    """Find the earliest fix from which each may be reached: past outliers, but not an outage."""
    # A tunnel is bridged, since the vehicle kept going. In an outage it could have been anywhere.
    is_slow = motion.speed < motion.thresholds.min_bridge_speed_mps
    follows_outage = (motion.seconds > MAX_BRIDGED_SILENCE_S) & (motion.metres > SAME_PLACE_M)
    follows_outage |= motion.follows_silence & (motion.seconds > LONG_SILENCE_S) & is_slow
    # A ferry is slow, and its car deck hides the sky.
    resumed = np.flatnonzero(follows_outage)
    follows_outage[resumed] = ~are_crossings(motion.xy[resumed - 1], motion.xy[resumed], network)
    follows_outage[motion.indptr[:-1]] = True
    fix = np.arange(len(follows_outage))
    first_since_outage = np.maximum.accumulate(np.where(follows_outage, fix, 0))
    before_outliers = np.minimum(motion.earlier_by(MAX_SKIPPED_S), fix - 1 - MAX_SKIPPED_FIXES)
    return np.maximum(before_outliers, first_since_outage, dtype=np.int64)
