"""Join the lines and the roads that a map has cut at the antimeridian."""

from dataclasses import replace

import numpy as np
import shapely
from shapely import MultiLineString

from procab._util import wrap_degrees
from procab.network.roads import UNITS_PER_DEGREE, Roads

# Such a node may be this far from the antimeridian: about 10 cm.
MAX_GAP_UNITS = 10


def merge_parts(lines: MultiLineString) -> shapely.Geometry:
    """Join the parts of a line in degrees, even if they meet on the antimeridian."""
    lon = shapely.get_coordinates(lines)[:, 0]
    if not len(lon) or np.ptp(lon) <= 180:
        return shapely.line_merge(lines)
    continuous = shapely.transform(lines, lambda lonlat: np.where([1, 0], lonlat % 360, lonlat))
    merged = shapely.line_merge(continuous)
    return shapely.transform(merged, lambda lonlat: wrap_degrees(lonlat).astype(np.float64))


def join_at_antimeridian(roads: Roads) -> Roads:
    """Make one node of the two, at 180 and at -180, with which OSM takes a road across."""
    end_points = np.column_stack([roads.shape_indptr[:-1], roads.shape_indptr[1:] - 1])
    lon, lat = roads.shape_points[end_points.ravel()].T
    node = roads.start_node.ravel().copy()
    limit = 180 * UNITS_PER_DEGREE - MAX_GAP_UNITS
    at_minus_180 = np.flatnonzero(lon <= -limit)
    for end in np.flatnonzero(lon >= limit):
        twins = at_minus_180[np.abs(lat[at_minus_180] - lat[end]) <= MAX_GAP_UNITS]
        node[twins] = node[end]
    return replace(roads, start_node=node.reshape(-1, 2)) if len(at_minus_180) else roads
