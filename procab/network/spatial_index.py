"""The spatial index, which finds the roads that pass near a point."""

from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, group_ids
from procab.network._grid import Grid
from procab.network.shapes import Shapes

MAX_SEARCH_RADIUS_M = 5_000.0


class NearbyRoads(NamedTuple):
    """The projections of some points onto the roads near them.

    There is a row for each local minimum of the distance along a road, so a road that winds past a
    point twice is listed twice.

    Attributes:
        indptr: The rows of point `i` are `indptr[i]:indptr[i + 1]`.
        road: The road of each projection.
        offset: The projection's offset along the road's forward segment, in metres.
        distance: The distance from the projection to the point, in metres.
        error: The vector from the projection to the point, in metres east and north.
    """

    indptr: Ints
    road: Ints
    offset: Floats
    distance: Floats
    error: Floats


class SpatialIndex:
    """A spatial hash of the roads. Points are given in the projection of `Shapes`."""

    def __init__(self, shapes: Shapes) -> None:
        self._grid = Grid(shapes.xy, shapes.cumulative_m, shapes.indptr, group_ids(shapes.indptr))

    def near(self, xy: Floats, radius: Floats | float) -> NearbyRoads:
        """Project each point onto the roads in its radius, capped at `MAX_SEARCH_RADIUS_M`."""
        radii = np.minimum(radius, MAX_SEARCH_RADIUS_M, out=np.empty(len(xy)))
        return NearbyRoads(*self._grid.near(np.ascontiguousarray(xy, np.float64), radii))

    def distance_to_road(self, xy: Floats, limit: float) -> Floats:
        """Measure the distance from each point to the nearest road; infinite beyond the limit."""
        points = np.ascontiguousarray(xy, np.float64)
        return self._grid.distance_to_road(points, min(limit, MAX_SEARCH_RADIUS_M))
