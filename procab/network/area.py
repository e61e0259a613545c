"""The area that a set of GPS logs covers, to which a large OSM extract is cut."""

import itertools

import numpy as np

from procab._util import Floats
from procab.network.roads import UNITS_PER_DEGREE

# Tiles are a twentieth of a degree: 5.6 km high, and narrower towards the poles.
UNITS_PER_TILE = UNITS_PER_DEGREE // 20
TILE_COLUMNS = 360 * UNITS_PER_DEGREE // UNITS_PER_TILE
# The margin of one tile's height, rounded down, as messages give it.
AREA_MARGIN_KM = 5


class Area:
    """The tiles that contain a fix, with a margin round them for the routes that were not taken."""

    def __init__(self) -> None:
        self._tiles: set[tuple[int, int]] = set()

    def add(self, lat: Floats, lon: Floats) -> None:
        """Extend the area to cover these fixes."""
        # Each tile is one complex number, so that `unique` can work on a flat array.
        tiles = np.unique(_tile_of(lon) + 1j * _tile_of(lat))
        for column, row in np.column_stack([tiles.real, tiles.imag]).astype(np.int64).tolist():
            latitude = min((abs(row) + 1) * UNITS_PER_TILE / UNITS_PER_DEGREE, 85)
            margin = int(np.ceil(1 / np.cos(np.radians(latitude))))
            columns = (c % TILE_COLUMNS for c in range(column - margin, column + margin + 1))
            self._tiles.update(itertools.product(columns, range(row - 1, row + 2)))

    def extend(self, other: "Area") -> None:
        self._tiles |= other._tiles

    def contains(self, x: int, y: int) -> bool:
        """Test a longitude and a latitude, both in `UNITS_PER_DEGREE`."""
        return (x // UNITS_PER_TILE % TILE_COLUMNS, y // UNITS_PER_TILE) in self._tiles


def _tile_of(degrees: Floats) -> Floats:
    return degrees * UNITS_PER_DEGREE // UNITS_PER_TILE
