"""Write lines in the formats of the option `geometries`."""

import itertools
from typing import Any

import numpy as np

from procab._util import Floats, Ints, wrap_degrees
from procab.network import Network
from procab.predict import Routes
from procab.server.osrm import _polylines
from procab.server.osrm.request import POLYLINE_DECIMALS

# A simplified line strays by at most this share of its extent: a pixel, if it fills a screen.
OVERVIEW_TOLERANCE = 1 / 1000
DECIMALS = 6


def trace(network: Network, pieces: Routes, indptr: Ints) -> tuple[Floats, Ints]:
    """List the points along groups of pieces. Return them and their indptr."""
    lines = network.shapes.trace(pieces.segment, pieces.start, pieces.end, indptr)
    return lines.points, lines.indptr


def as_locations(lonlat: Floats) -> Floats:
    """Round points as OSRM does, with their longitudes between -180 and 180."""
    return np.ascontiguousarray(wrap_degrees(lonlat).round(DECIMALS))


def write_lines(
    lonlat: Floats, indptr: Ints, geometries: str, *, simplified: bool = False
) -> list[Any]:
    """Write each line as a polyline, or as a LineString of GeoJSON."""
    if simplified:
        lonlat, indptr = _polylines.simplify(lonlat, indptr, OVERVIEW_TOLERANCE)
    locations = as_locations(lonlat)
    if geometries in POLYLINE_DECIMALS:
        return _polylines.encode(locations, indptr, POLYLINE_DECIMALS[geometries])
    return [
        {"type": "LineString", "coordinates": locations[first:stop]}
        for first, stop in itertools.pairwise(indptr.tolist())
    ]
