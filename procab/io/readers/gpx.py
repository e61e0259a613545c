"""The reader of GPX files."""

import re
from collections.abc import Iterator
from typing import Any
from xml.parsers.expat import ExpatError, ParserCreate

import pandas as pd

from procab._util import InputError
from procab.io.readers.frames import from_rows
from procab.io.readers.input_file import InputFile
from procab.io.readers.text import MAX_NESTING_DEPTH, checked_text
from procab.io.readers.unsupported import SUPPORTED_FORMATS_HINT
from procab.io.table import TRACK_COLUMN, EmptyFileError, Table

COLUMNS = [TRACK_COLUMN, "time", "lat", "lon", "accuracy", "speed", "heading", "fix"]


def is_xml(text: str) -> bool:
    return text.lstrip().startswith("<")


def read_gpx(file: InputFile) -> Iterator[Table]:
    """Read the track points, or the route points if there are none."""
    import gpxpy
    from gpxpy.gpx import GPXException

    name = file.name
    text = checked_text(file.read(), name)
    if "<!ENTITY" in text:
        raise InputError(f"{name} defines XML entities, which GPX has no use for. Remove them.")
    if "<gpx" not in text:
        raise InputError(f"{name} is XML but not GPX. {SUPPORTED_FORMATS_HINT}")
    # The text is decoded already, so the encoding in its declaration no longer holds.
    text = re.sub(r"^<\?xml.*?\?>", "", text.lstrip())
    try:
        _check_depth(text)
        points = _point_rows(gpxpy.parse(text))
    except (GPXException, ExpatError, ValueError) as error:
        raise InputError(f"{name} is not valid GPX: {str(error).rstrip('.')}.") from error
    if not points:
        raise EmptyFileError(f"{name} has no track points. Waypoints are not taken for fixes.")
    rows = pd.DataFrame(points, pd.RangeIndex(1, len(points) + 1), COLUMNS)
    if (rows["fix"] == "").all():
        del rows["fix"]
    yield from_rows(name, rows.dropna(axis=1, how="all"), unit="point", zone="UTC", has_crs=True)


def _check_depth(text: str) -> None:
    """Refuse deep nesting: extensions are copied recursively in C, and could overflow the stack."""
    open_tags: list[str] = []

    def enter(tag: str, attributes: object) -> None:
        open_tags.append(tag)
        if len(open_tags) > MAX_NESTING_DEPTH:
            raise ValueError(f"it nests elements more than {MAX_NESTING_DEPTH} deep")

    parser = ParserCreate()
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda tag: open_tags.pop()
    parser.Parse(text, True)


def _point_rows(gpx: Any) -> list[tuple[Any, ...]]:
    """List the values of `COLUMNS` for each point."""
    tracks = [[point for part in track.segments for point in part.points] for track in gpx.tracks]
    routes = [route.points for route in gpx.routes]
    return [
        (
            str(number),
            point.time.isoformat() if point.time else "",
            point.latitude,
            point.longitude,
            point.horizontal_dilution,
            getattr(point, "speed", None),
            getattr(point, "course", None),
            "none" if point.type_of_gpx_fix == "none" else "",
        )
        for number, track in enumerate(tracks if any(tracks) else routes, 1)
        for point in track
    ]
