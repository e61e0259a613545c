"""The points of a GPX file as a table."""

import re
from typing import Any

import pandas as pd

from procab.errors import ProcabError
from procab.traces.tables import decode


def read_gpx(content: bytes, name: str) -> pd.DataFrame:
    """Track points, or route points if there are none, with each track's number as `trip`."""
    import gpxpy
    from gpxpy.gpx import GPXException

    text = decode(content, name).lstrip()
    if "<!ENTITY" in text:
        raise ProcabError(f"{name} defines XML entities, which GPX has no use for. Remove them.")
    if "<gpx" not in text:
        raise ProcabError(f"{name} is XML but not GPX. Convert it, for example with GPSBabel.")
    try:
        gpx = gpxpy.parse(re.sub(r"^<\?xml.*?\?>", "", text))
    except (GPXException, ValueError) as error:
        raise ProcabError(f"{name} is not valid GPX: {error}.") from error
    tracks: list[list[Any]] = [[p for part in t.segments for p in part.points] for t in gpx.tracks]
    routes: list[list[Any]] = [route.points for route in gpx.routes]
    points = [
        (
            str(number),
            point.time.isoformat() if point.time else "",
            point.latitude,
            point.longitude,
            point.horizontal_dilution,
            getattr(point, "speed", None),
            getattr(point, "course", None),
        )
        for number, track in enumerate(tracks if any(tracks) else routes, 1)
        for point in track
    ]
    if not points:
        raise ProcabError(f"{name} has no track points.")
    columns = ["trip", "time", "lat", "lon", "accuracy", "speed", "heading"]
    return pd.DataFrame(points, columns=columns).dropna(axis=1, how="all")
