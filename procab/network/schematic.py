"""The stand-in for the geometry of a network whose links have no coordinates."""

import numpy as np

from procab._util import Floats, InputError, Ints
from procab.io import Lines
from procab.network.roads import Roads
from procab.network.shapes import Shapes

# The length of a link whose table gives none. Measures by length then count the links.
NOMINAL_LENGTH_M = 100.0
# Nodes are about this far apart, so that no place is near any other.
NODE_SPACING_M = 100_000.0


def no_coordinates_error(subject: str, remedy: str = "") -> InputError:
    """Make the error for something that a map without coordinates cannot serve."""
    remedy = remedy or "Give the links a geometry, and fit the model again."
    return InputError(f"The map's links have no coordinates, so {subject}. {remedy}")


class SchematicShapes(Shapes):
    """Straight links between nodes that are scattered over a plane which is nowhere on Earth.

    Two positions share a point only if they are the same place. No latitude or longitude leads
    onto the plane or off it, and there are no lines and no angles.
    """

    def __init__(self, roads: Roads, length_m: Floats) -> None:
        node_count = int(roads.start_node.max()) + 1
        side_m = NODE_SPACING_M * np.sqrt(node_count)
        node_xy = side_m * np.random.default_rng(0).random((node_count, 2))
        self.centre = (0.0, 0.0)
        self.xy = node_xy[roads.start_node.ravel()]
        self.indptr = 2 * np.arange(len(roads) + 1)
        self.length = length_m
        self.cumulative_m = np.cumsum(np.column_stack([np.ones(len(roads)), length_m[::2]]))

    def project(self, lat: Floats, lon: Floats) -> Floats:
        """Refuse any point. A missing one stays missing."""
        if np.isfinite(lat).any():
            raise no_coordinates_error("no point can be placed on them", "Name links instead.")
        return np.full((len(lat), 2), np.nan)

    def unproject(self, xy: Floats) -> Floats:
        return np.full(xy.shape, np.nan)

    def point_at(self, segment: Ints, offset: Floats) -> Floats:
        share = np.clip(offset / self.length[segment], 0, 1)[:, None]
        point: Floats = (1 - share) * self.xy[segment] + share * self.xy[segment ^ 1]
        return point

    def bearing(self, segment: Ints, start: Floats, end: Floats) -> Floats:
        return np.full(len(segment), np.nan)

    def trace(self, segment: Ints, start: Floats, end: Floats, indptr: Ints) -> Lines:
        return Lines.missing(len(indptr) - 1)
