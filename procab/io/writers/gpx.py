"""The writer of GPX."""

import html
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import OutputError, run_starts
from procab.io.cells import Column
from procab.io.clock import MAX_LABELLED_SILENCE_S, unix_seconds
from procab.io.readers import OWN_FIELDS, OWN_NAMESPACE
from procab.io.writers.cells import format_text
from procab.io.writers.terminal import printable
from procab.io.writers.text import has_geometry

OPENING = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="procab" '
    'xmlns="http://www.topografix.com/GPX/1/1"'
)
# GPX has no longitude 180, at which a line across the antimeridian is cut.
MAX_LONGITUDE = 179.9999999
POINTS_PER_BLOCK = 50_000
# These columns go in a point's extensions, since their units need not be those of GPX.
POINT_FIELDS = ("accuracy", "speed", "heading")
MATCH_FIELDS = ("way", "distance_m", "confidence", "matched_lat", "matched_lon")


def encode_gpx(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Encode trips and lines as tracks, and other points as waypoints.

    A table of fixes must hold whole trips. Its fixes that are in no trip are left out.
    """
    frames = iter(frames)
    first = next(frames, pd.DataFrame())
    frames = itertools.chain([first], frames)
    if "ended" in first and not has_geometry(first):
        is_matched = "matched_lat" in first and "offset_m" in first
        keywords = "matched fixes" if is_matched else "segmented fixes"
        metadata = f"<metadata><keywords>{keywords}</keywords></metadata>"
        yield f'{OPENING} xmlns:procab="{OWN_NAMESPACE}">\n{metadata}\n'.encode()
        for fixes in frames:
            yield from _trips(fixes, POINT_FIELDS + MATCH_FIELDS * is_matched)
    else:
        yield from _shapes(frames)
    yield b"</gpx>\n"


def _trips(fixes: pd.DataFrame, fields: tuple[str, ...]) -> Iterator[bytes]:
    """Encode a track for each trip, with its fixes in the order of time."""
    label = fixes.groupby(["vehicle", "trip"], sort=False).ngroup().to_numpy()
    seconds = unix_seconds(fixes["time"])
    rows = np.lexsort([seconds, label])
    rows = rows[(fixes["trip"] != "").to_numpy()[rows]]
    is_first = run_starts(label[rows])
    is_first[1:] |= np.diff(seconds[rows]) > MAX_LABELLED_SILENCE_S
    is_last = np.roll(is_first, -1)
    for start in range(0, len(rows), POINTS_PER_BLOCK):
        block = slice(start, start + POINTS_PER_BLOCK)
        points = fixes.filter([*OWN_FIELDS, "time", "lat", "lon", *fields]).iloc[rows[block]]
        trips = points.filter(list(OWN_FIELDS))[is_first[block]].to_dict("records")
        openings = pa.array(["", *map(_track_opening, trips)], pa.large_string())
        extensions = _join(*(_element(f"procab:{f}", points[f]) for f in fields if f in points))
        yield _content(
            openings.take(np.cumsum(is_first[block]) * is_first[block]),
            '<trkpt lat="',
            _degrees(points["lat"]),
            '" lon="',
            _degrees(points["lon"].clip(upper=MAX_LONGITUDE)),
            '">',
            _element("time", points["time"]),
            _enclose("extensions", extensions),
            pc.if_else(is_last[block], "</trkpt>\n</trkseg></trk>\n", "</trkpt>\n"),
        )


def _track_opening(trip: dict[Any, Any]) -> str:
    name = _escape("/".join(filter(None, [trip["vehicle"], trip["trip"]])))
    fields = "".join(
        f"<procab:{key}>{_escape(value)}</procab:{key}>" for key, value in trip.items()
    )
    return f"<trk><name>{name}</name><extensions>{fields}</extensions><trkseg>\n"


def _shapes(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Encode the geometry of answers under their ids. All are points, or else all are lines."""
    import shapely

    opening = f"{OPENING}>\n"
    for frame in frames:
        shapes: Any = (
            frame["geometry"] if has_geometry(frame) else shapely.points(frame[["lon", "lat"]])
        )
        if "error" in frame and (frame["error"].isna() & pd.isna(shapes)).any():
            raise OutputError("GPX holds only geometry, and these results have none. Write CSV.")
        text = [opening]
        for key, shape in zip(frame["id" if "id" in frame else "trip"], shapes, strict=True):
            name = f"<name>{_escape(key)}</name>"
            if isinstance(shape, shapely.Point):
                text.append(_positions("<wpt {}>", shape) + f"{name}</wpt>\n")
            elif shape is not None:
                text.append(f"<trk>{name}")
                for line in shapely.get_parts(shape):
                    points = _positions("<trkpt {}/>\n", line)
                    text.append(f"<trkseg>\n{points}</trkseg>")
                text.append("</trk>\n")
        yield "".join(text).encode()
        opening = ""


def _positions(element: str, shape: Any) -> str:
    """Repeat an element for each point of a shape, with the point's attributes in its `{}`."""
    import shapely

    lat_lon = np.minimum(shapely.get_coordinates(shape)[:, ::-1], [np.inf, MAX_LONGITUDE])
    template = element.format('lat="%.7f" lon="%.7f"') * len(lat_lon)
    return template % tuple(lat_lon.ravel().tolist())


def _escape(text: object) -> str:
    return html.escape(printable(text))


def _degrees(values: "pd.Series[float]") -> Column:
    """Spell degrees without an exponent, which GPX forbids."""
    text = format_text(values)
    is_tiny = (values.abs() < 1e-4).to_numpy()
    spelt = pa.array([f"{value:.7f}" for value in values[is_tiny]], text.type)
    return pc.replace_with_mask(text, is_tiny, spelt)


def _element(tag: str, values: "pd.Series[Any]") -> Column:
    return _enclose(tag, format_text(values))


def _enclose(tag: str, content: Column) -> Column:
    """Put each cell that is not empty in an element."""
    return pc.if_else(pc.equal(content, ""), content, _join(f"<{tag}>", content, f"</{tag}>"))


def _join(*parts: Column | str) -> Column:
    """Concatenate columns and constant text, row by row."""
    cells = (pc.cast(part, pa.large_string()) for part in ("", *parts, ""))
    return pc.binary_join_element_wise(*cells)


def _content(*parts: Column | str) -> bytes:
    rows = _join(*parts)
    return bytes(rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()])
