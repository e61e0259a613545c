"""Find the added roads that run beside a drawn road, and so may be that road, misdrawn."""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, concat_ranges, group_ids, run_starts, wrap_degrees
from procab.network.network import Network
from procab.network.spatial_index import NearbyRoads
from procab.network.streets import MAX_SWERVE_M, Streets

# Two segments run together where they are this close, and their bearings differ by less than this.
MAX_DISTANCE_M = 50.0
MAX_ANGLE_DEGREES = 35.0
# They must do so along this share of the shorter one.
MIN_SHARE = 0.5
SPACING_M = 5.0


class Duplicates(NamedTuple):
    """Pairs of positions, a few metres apart, on added segments and those they duplicate."""

    added: Ints
    added_offset: Floats
    drawn: Ints
    drawn_offset: Floats


def find_duplicates(network: Network) -> Duplicates:
    """Pair each open added segment with the nearest open drawn ones that run in its direction.

    They must be close, unless the added roads only swerve from the drawn one's street.
    """
    length = network.shapes.length
    is_added = network.provenance.whole_road.repeat(2) < 0
    is_open = network.segment_state >= 0
    segments = np.flatnonzero(is_added & is_open)
    if not len(segments):
        return Duplicates(segments, np.zeros(0), segments, np.zeros(0))
    counts = np.ceil(length[segments] / SPACING_M).astype(np.int64)
    added = segments.repeat(counts)
    step_m = length[added] / counts.repeat(counts)
    added_offset = (concat_ranges(np.zeros_like(counts), counts) + 0.5) * step_m

    points = network.shapes.point_at(added, added_offset)
    nearby = network.spatial_index.near(points, MAX_SWERVE_M)
    point = np.tile(group_ids(nearby.indptr), 2)
    drawn = np.append(2 * nearby.road, 2 * nearby.road + 1)
    drawn_offset = np.append(nearby.offset, length[2 * nearby.road] - nearby.offset)
    added_bearing = _bearing(network, added, added_offset)[point]
    angle = wrap_degrees(_bearing(network, drawn, drawn_offset) - added_bearing)
    # A point beyond the end of a road projects onto that end, and is not beside it.
    is_beside = np.minimum(drawn_offset, length[drawn] - drawn_offset) > 0.01
    rows = np.flatnonzero(
        is_beside & is_open[drawn] & ~is_added[drawn] & (np.abs(angle) < MAX_ANGLE_DEGREES)
    )
    distance = np.tile(nearby.distance, 2)
    rows = rows[np.lexsort((distance[rows], point[rows]))]
    rows = rows[run_starts(point[rows])]
    is_together = distance[rows] <= MAX_DISTANCE_M
    far = rows[~is_together]
    is_together[~is_together] = _are_swerves(network, added[point[far]], drawn[far], added, nearby)
    rows = rows[is_together]

    point = point[rows]
    drawn = drawn[rows]
    _, pair = np.unique(added[point] * network.segment_count + drawn, return_inverse=True)
    together_m = np.bincount(pair, step_m[point])[pair]
    is_kept = together_m >= MIN_SHARE * np.minimum(length[added[point]], length[drawn])
    point = point[is_kept]
    return Duplicates(
        added[point], added_offset[point], drawn[is_kept], drawn_offset[rows[is_kept]]
    )


def _are_swerves(
    network: Network, added: Ints, drawn: Ints, sampled: Ints, nearby: NearbyRoads
) -> Bools:
    """Flag the pairs whose added roads leave the drawn one's street, keep near it, and rejoin it.

    Args:
        network: The network.
        added: The added segment of each pair.
        drawn: Its drawn segment.
        sampled: The segment of each of the points along all added roads.
        nearby: The roads near each of those points.
    """
    is_swerve = np.zeros(len(added), bool)
    if not len(added):
        return is_swerve
    is_added = network.provenance.whole_road < 0
    streets = Streets(network, ~is_added.repeat(2))
    start_node = network.roads.start_node
    point = group_ids(nearby.indptr)
    for segment, beside in set(zip(added.tolist(), drawn.tolist(), strict=True)):
        roads = _connected_roads(segment >> 1, np.flatnonzero(is_added), start_node)
        reach_m = network.shapes.length[2 * roads].sum()
        halves = [np.fromiter(streets.ahead(way, reach_m), int) for way in (beside, beside ^ 1)]
        if all(np.isin(start_node.ravel()[half ^ 1], start_node[roads]).any() for half in halves):
            near_street = point[np.isin(nearby.road, np.concatenate(halves) >> 1)]
            keeps_near = np.isin(np.flatnonzero(np.isin(sampled >> 1, roads)), near_street).all()
            is_swerve[(added == segment) & (drawn == beside)] = keeps_near
    return is_swerve


def _connected_roads(road: int, among: Ints, start_node: Ints) -> Ints:
    """Find the roads that a chain of those `among` joins to this one, which is one of them."""
    roads = np.array([road])
    while True:
        joined: Ints = among[np.isin(start_node[among], start_node[roads]).any(axis=1)]
        if len(joined) == len(roads):
            return joined
        roads = joined


def _bearing(network: Network, segment: Ints, offset: Floats) -> Floats:
    return network.shapes.bearing(segment, offset - SPACING_M, offset + SPACING_M)
