"""Find the added roads that run beside a drawn road, and so may be that road, misdrawn."""

from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, concat_ranges, group_ids, run_starts, wrap_degrees
from procab.network.network import Network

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
    """Pair each open added segment with the nearest open drawn ones that run in its direction."""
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
    nearby = network.spatial_index.near(points, MAX_DISTANCE_M)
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
    rows = rows[np.lexsort((np.tile(nearby.distance, 2)[rows], point[rows]))]
    rows = rows[run_starts(point[rows])]

    point = point[rows]
    drawn = drawn[rows]
    _, pair = np.unique(added[point] * network.segment_count + drawn, return_inverse=True)
    together_m = np.bincount(pair, step_m[point])[pair]
    is_kept = together_m >= MIN_SHARE * np.minimum(length[added[point]], length[drawn])
    point = point[is_kept]
    return Duplicates(
        added[point], added_offset[point], drawn[is_kept], drawn_offset[rows[is_kept]]
    )


def _bearing(network: Network, segment: Ints, offset: Floats) -> Floats:
    return network.shapes.bearing(segment, offset - SPACING_M, offset + SPACING_M)
