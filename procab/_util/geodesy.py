"""Distances, angles and time zones, computed without a map projection."""

import numpy as np

from procab._util._geodesy import on_sphere
from procab._util.arrays import Floats

EARTH_RADIUS_M = 6_371_008.8


def to_earth_centred(lat: Floats, lon: Floats) -> Floats:
    """Convert degrees to Earth-centred (x, y, z) coordinates in metres, on a sphere.

    Up to some hundreds of kilometres, the distance between two such points is that on the ground.
    """
    return on_sphere(np.asarray(lat, np.float64), np.asarray(lon, np.float64), EARTH_RADIUS_M)


def distances(first: Floats, second: Floats) -> Floats:
    """Compute the Euclidean distances between points, whose coordinates are on the last axis."""
    # Axis by axis, which is several times quicker than a sum over a short last axis.
    deltas = (first[..., axis] - second[..., axis] for axis in range(first.shape[-1]))
    lengths: Floats = np.sqrt(sum(delta * delta for delta in deltas))
    return lengths


def wrap_degrees(degrees: Floats) -> Floats:
    """Wrap angles or longitudes into the range from -180 to 180."""
    return degrees - 360 * np.round(degrees / 360)


def timezone_at(lat: float, lon: float) -> str:
    """Look up the IANA name of the time zone at a point; UTC if there is none."""
    import tzfpy

    return tzfpy.get_tz(lon, lat) or "UTC"
