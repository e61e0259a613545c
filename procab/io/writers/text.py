"""The writers of GeoJSON and CSV, which encode a batch of results at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
import pandas as pd

from procab._util import Bools, parallel_map
from procab.io.clock import iso_times, unix_seconds
from procab.io.writers.cells import csv_lines
from procab.io.writers.kinds import COLLECTION_OPENING

# JSON must escape only the first range of control characters, but terminals obey this one too.
C1_CONTROLS = re.compile(rb"\xc2([\x80-\x9f])")


def geojson_lines(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for frame in frames:
        yield b"".join(feature + b"\n" for feature in _features(frame))


def geojson_collection(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    opening = COLLECTION_OPENING
    for frame in frames:
        yield opening + b",\n".join(_features(frame))
        opening = b",\n"
    yield b"\n]}\n"


def csv(frames: Iterable[pd.DataFrame], jobs: int | None = 1) -> Iterator[bytes]:
    """Encode results as CSV, with geometry as WKT and lists as JSON, on `jobs` threads."""

    def encode(batch: tuple[int, pd.DataFrame]) -> bytes:
        number, frame = batch
        table = pd.DataFrame(flatten_cells(frame))
        if has_geometry(frame):
            table["geometry"] = frame["geometry"].to_wkt(rounding_precision=7)
        header = [pd.DataFrame([list(table.columns)], dtype="str")] if number == 0 else []
        return csv_lines([*header, table])

    return parallel_map(encode, enumerate(frames), jobs)


def has_geometry(frame: pd.DataFrame) -> bool:
    """Tell a GeoDataFrame from a plain table, without the time that importing GeoPandas takes."""
    return "geometry" in frame and frame["geometry"].dtype.name == "geometry"


def has_point(fixes: pd.DataFrame) -> Bools:
    """Flag the rows of a plain table whose `lat` and `lon` are in range."""
    return ((fixes["lat"].abs() <= 90) & (fixes["lon"].abs() <= 180)).to_numpy()


def to_json(value: Any) -> bytes:
    """Encode a value as JSON, NumPy arrays included, with all control characters escaped."""
    text = orjson.dumps(value, default=_null_or_text, option=orjson.OPT_SERIALIZE_NUMPY)
    if text.isascii():
        return text
    return C1_CONTROLS.sub(lambda match: b"\\u%04x" % ord(match[1]), text)


def flatten_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace lists and dicts by JSON text, for the formats that have only plain cells."""

    def cell(value: Any) -> Any:
        return to_json(value).decode() if isinstance(value, list | dict) else value

    nested = [name for name, kind in frame.dtypes.items() if kind == np.dtype(object)]
    return frame.assign(**{str(name): frame[name].map(cell).astype("str") for name in nested})


def _null_or_text(value: Any) -> str | None:
    return None if pd.isna(value) else str(value)


def _features(frame: pd.DataFrame) -> Iterator[bytes]:
    """Encode each row as a GeoJSON Feature. Only a row that failed has the property `error`."""
    table = _with_iso_times(frame.drop(columns="geometry", errors="ignore"))
    names = list(table.columns)
    rows = zip(*(column.to_numpy(object).tolist() for _, column in table.items()), strict=True)
    for geometry, values in zip(_geojson_geometries(frame), rows, strict=True):
        properties = dict(zip(names, values, strict=True))
        if not isinstance(properties.get("error", ""), str):
            del properties["error"]
        yield to_json({"type": "Feature", "geometry": geometry, "properties": properties})


def _geojson_geometries(frame: pd.DataFrame) -> Iterator[dict[str, Any] | None]:
    """Yield each row's geometry. In a plain table that is the point at its `lat` and `lon`."""
    if has_geometry(frame):
        return map(_geojson_geometry, frame["geometry"].to_numpy())
    points = zip(frame["lon"].tolist(), frame["lat"].tolist(), strict=True)
    return (
        {"type": "Point", "coordinates": point} if is_valid else None
        for point, is_valid in zip(points, has_point(frame), strict=True)
    )


def _geojson_geometry(geometry: Any) -> dict[str, Any] | None:
    import shapely

    if geometry is None:
        return None
    if isinstance(geometry, shapely.MultiLineString):
        lines = [shapely.get_coordinates(line) for line in geometry.geoms]
        return {"type": "MultiLineString", "coordinates": lines}
    if isinstance(geometry, shapely.Point):
        return {"type": "Point", "coordinates": shapely.get_coordinates(geometry)[0]}
    return {"type": "LineString", "coordinates": shapely.get_coordinates(geometry)}


def _with_iso_times(frame: pd.DataFrame) -> pd.DataFrame:
    times = frame.select_dtypes("datetimetz")
    return frame.assign(**{str(name): iso_times(unix_seconds(t)) for name, t in times.items()})
