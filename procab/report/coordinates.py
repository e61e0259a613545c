"""Positions as the page's scripts take them: whole metres in the map's plane, in flat lists."""

from typing import Any

import numpy as np
import shapely

from procab._util import Floats
from procab.model import SQUARE_M
from procab.network import Network


def flat_integers(rows: Floats) -> list[int]:
    """Round an array and flatten it, so that a line becomes `[x, y, x, y, ...]`."""
    integers: list[int] = rows.round().astype(np.int64).ravel().tolist()
    return integers


def square_centres(squares: Floats) -> Floats:
    """Return the centres of squares that are given as `points // SQUARE_M`."""
    # The mean of the destinations in a square could be someone's door.
    return (squares + 0.5) * SQUARE_M


def flat_lines(network: Network, geometry: Any) -> list[list[int]]:
    """Project each part of a geometry in longitudes and latitudes, and flatten it for the page."""
    lines = map(shapely.get_coordinates, shapely.get_parts(geometry))
    return [flat_integers(network.shapes.project(line[:, 1], line[:, 0])) for line in lines]
