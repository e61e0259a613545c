"""Snap points to the network: find the positions on nearby states that each may stand for."""

import math
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids
from procab.network import Network
from procab.predict._snap import nearest_positions

MAX_SNAP_DISTANCE_M = 500.0
# If the roads near a point are cut off, a route may begin or end this far from it.
MAX_CUT_OFF_DISTANCE_M = 1000.0
# Roads up to this much further away than the nearest are candidates too.
SNAP_MARGIN_M = 40.0
# The margin of a second attempt, if the nearest roads do not connect, as in a gated estate.
WIDE_SNAP_MARGIN_M = 250.0
# Most points lie this near a road, so a first search within this plus the margin is enough.
FIRST_SEARCH_M = 25
# A candidate's weight falls by a factor of e over this distance from the point.
DEFAULT_SNAP_SCALE_M = 6.0
# The limit for each point at `SNAP_MARGIN_M`. It grows in proportion to the margin.
MAX_CANDIDATES = 16
# A road's bearing at a point is measured from this far before the point to this far after it.
BEARING_REACH_M = 5
# A coordinate far beyond any map. It stands in for NaN in the spatial index.
OFF_MAP_COORDINATE = 1e10
SWAP_ADVICE = "; with latitude and longitude swapped it would be on the map"


class Search(NamedTuple):
    """One attempt to find the candidates near a point. See `snap_points` and `CutOffStates`."""

    margin_m: float
    limit_m: float = MAX_SNAP_DISTANCE_M
    skips_cut_off_roads: bool = False


# A point that one search leaves without a route goes on to the next.
SEARCHES = (
    Search(SNAP_MARGIN_M),
    Search(WIDE_SNAP_MARGIN_M),
    Search(SNAP_MARGIN_M, MAX_CUT_OFF_DISTANCE_M, skips_cut_off_roads=True),
)


class SnapCandidates(NamedTuple):
    """Candidate positions on the network for one or more points, each point's nearest first.

    Attributes:
        state: The state that each candidate lies on.
        offset: Its position in metres along the state's segment.
        log_weight: The log of its unnormalised weight.
        distance: Its distance from the point, in metres.
    """

    state: Ints
    offset: Floats
    log_weight: Floats
    distance: Floats

    def take(self, rows: Ints) -> "SnapCandidates":
        return SnapCandidates._make([column.take(rows) for column in self])


def snap_points(
    network: Network,
    xy: Floats,
    margin_m: float = SNAP_MARGIN_M,
    avoided: Bools | None = None,
    scale_m: float = DEFAULT_SNAP_SCALE_M,
    limit_m: float = MAX_SNAP_DISTANCE_M,
) -> tuple[SnapCandidates, Ints]:
    """Find each point's candidates on segments that may be driven. Return them and their indptr.

    `avoided` marks states to leave out. A point has no candidates if it is NaN, or more than
    `limit_m` from all the other states.
    """
    radius = np.full(len(xy), margin_m + FIRST_SEARCH_M, np.float64)
    segments = network.segment_state, network.shapes.length
    max_count = math.ceil(MAX_CANDIDATES * margin_m / SNAP_MARGIN_M)
    # The first search shows how far the second must reach, if any is needed.
    for _ in range(2):
        near = network.spatial_index.near(xy, radius)
        state, offset, distance, indptr, has_grown = nearest_positions(
            near, radius, *segments, avoided, margin_m, limit_m + margin_m, max_count
        )
        if not has_grown:
            break
    return SnapCandidates(state, offset, distance / -scale_m, distance), indptr


def bearings(network: Network, segment: Ints, offset: Floats) -> Floats:
    """Compute the direction of travel at each position, in degrees clockwise from north."""
    return network.shapes.bearing(segment, offset - BEARING_REACH_M, offset + BEARING_REACH_M)


def states_without_ends(network: Network, shut: Bools | None) -> Bools:
    """Mark the states on which no route begins or ends: ferries, and those that are shut."""
    is_ferry = network.is_ferry[network.state_segment]
    return is_ferry if shut is None else is_ferry | shut


def expand_to_all_states(
    network: Network, candidates: SnapCandidates, indptr: Ints
) -> tuple[SnapCandidates, Ints]:
    """Repeat each candidate for every state of its segment. Return them and the new indptr.

    Turn restrictions give some segments several states, and a trip may arrive by any of them.
    """
    state, state_indptr = network.states_of(network.state_segment[candidates.state])
    if len(state) == len(candidates.state):
        return SnapCandidates(state, *candidates[1:]), indptr
    expanded = candidates.take(group_ids(state_indptr))._replace(state=state)
    return expanded, state_indptr[indptr]


def describe_snap_failures(network: Network, xy: Floats, point_name: str) -> list[str]:
    """Say why each of some points has no candidates."""
    lon, lat = network.shapes.unproject(xy).T
    is_on_map = are_on_map(network, lat, lon)
    is_swapped = are_on_map(network, lat=lon, lon=lat)
    reasons = []
    for row, point in enumerate(xy):
        if np.isnan(point).any():
            reason = "is not a latitude and longitude in degrees"
        elif is_on_map[row] and len(snap_points(network, point[None])[0].state):
            reason = "is near only a ferry, or roads that are closed at that time"
        else:
            advice = SWAP_ADVICE if is_swapped[row] else ""
            reason = f"is more than {MAX_SNAP_DISTANCE_M:.0f} m from every road on the map{advice}"
        reasons.append(f"the {point_name} {reason}")
    return reasons


def are_among_forbidden_roads(network: Network, xy: Floats) -> Bools:
    """Mark the points that are on the map, but only near roads that the profile may never use."""
    distance = network.spatial_index.distance_to_road(_replace_missing(xy), MAX_SNAP_DISTANCE_M)
    is_forbidden = np.isfinite(distance)
    is_forbidden[is_forbidden] = np.diff(snap_points(network, xy[is_forbidden])[1]) == 0
    return is_forbidden


def are_on_map(network: Network, lat: Floats, lon: Floats) -> Bools:
    """Test which points lie within `MAX_SNAP_DISTANCE_M` of a road."""
    xy = _replace_missing(project(network, lat, lon))
    return np.isfinite(network.spatial_index.distance_to_road(xy, MAX_SNAP_DISTANCE_M))


def project(network: Network, lat: Floats, lon: Floats) -> Floats:
    """Project degrees onto the map's plane, with NaN where they are missing or out of range."""
    is_valid = (np.abs(lat) <= 90) & (np.abs(lon) <= 180)
    return np.where(is_valid[:, None], network.shapes.project(lat, lon), np.nan)


def _replace_missing(xy: Floats) -> Floats:
    return np.where(np.isfinite(xy), xy, OFF_MAP_COORDINATE)
