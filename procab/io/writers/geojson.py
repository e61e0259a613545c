"""The writers of GeoJSON, which encode a batch of results at a time."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from procab._util import Bools, Floats, indptr_from_sizes
from procab.io.lines import Lines
from procab.io.results import Batch, Results
from procab.io.writers import json_columns as json
from procab.io.writers._json import Column
from procab.io.writers.kinds import COLLECTION_OPENING

if TYPE_CHECKING:
    import pandas as pd

GEOMETRY_TYPES = ["Point", "LineString", "MultiLineString"]


def geojson_lines(frames: Iterable[Batch]) -> Iterator[memoryview]:
    for frame in frames:
        yield _encode_features(frame, b"\n")


def geojson_collection(frames: Iterable[Batch]) -> Iterator[bytes]:
    opening = COLLECTION_OPENING
    separator = b",\n"
    for frame in frames:
        yield opening + _encode_features(frame, separator)[: -len(separator)]
        opening = separator
    yield b"\n]}\n"


def geojson_features(results: Batch) -> list[bytes]:
    """Encode each row as a GeoJSON Feature of its own."""
    return _encode_features(results, b"\n").tobytes().split(b"\n")[:-1]


def encoded_coordinates(lines: Lines) -> list[orjson.Fragment]:
    """Encode the positions of each line, as a value that `to_json` writes as it is."""
    indptr, text = json.lists(_positions(lines.points), lines.indptr).encode(b"")
    content = text.data
    return [
        orjson.Fragment(bytes(content[start:stop]))
        for start, stop in itertools.pairwise(indptr.tolist())
    ]


def _encode_features(frame: Batch, ending: bytes) -> memoryview:
    """Encode each row as a GeoJSON Feature. Only a row that failed has the property `error`."""
    rows = len(frame)
    properties = [
        json.member(str(name), json.from_column(column), is_optional=name == "error")
        for name, column in frame.items()
        if name != "geometry"
    ]
    members = [
        json.member("type", json.constant("Feature", rows)),
        json.member("geometry", _geometry(frame)),
        json.member("properties", json.objects(properties, rows)),
    ]
    _, text = json.objects(members, rows).encode(ending)
    return text.data


def _geometry(frame: Batch) -> Column:
    if not isinstance(frame, Results):
        from procab.io.writers.text import has_geometry

        return _geometries(frame["geometry"].to_numpy()) if has_geometry(frame) else _points(frame)
    lines = frame["geometry"]
    if not isinstance(lines, Lines):
        return _geometries(lines)
    if lines.may_cross_antimeridian:
        return _geometries(lines.to_shapely())
    coordinates = json.lists(_positions(lines.points), lines.indptr)
    return _typed("LineString", coordinates, lines.indptr[1:] == lines.indptr[:-1])


def _typed(kind: str, coordinates: Column, is_null: Bools) -> Column:
    """Make geometries that are all of one kind."""
    members = [
        json.member("type", json.constant(kind, len(is_null))),
        json.member("coordinates", coordinates),
    ]
    return json.objects(members, len(is_null), is_null)


def _points(table: "pd.DataFrame") -> Column:
    """Give each row of a plain table the point at its `lat` and `lon`."""
    from procab.io.writers.text import has_point

    return _typed(
        "Point", _positions(table[["lon", "lat"]].to_numpy(np.float64)), ~has_point(table)
    )


def _geometries(geometries: NDArray[Any]) -> Column:
    import shapely

    kind = shapely.get_type_id(geometries)
    is_point = kind == shapely.GeometryType.POINT
    is_multiple = kind == shapely.GeometryType.MULTILINESTRING
    is_line = ~(is_point | is_multiple)
    points = np.zeros((len(kind), 2))
    points[is_point] = shapely.get_coordinates(geometries[is_point])
    parts = shapely.get_parts(geometries[is_multiple])
    part_indptr = indptr_from_sizes(shapely.get_num_geometries(geometries) * is_multiple)
    # Each row has one of these, and the others are null.
    coordinates = [
        _positions(points, ~is_point),
        _lines(np.where(is_line, geometries, np.array(None)), ~is_line),
        json.lists(_lines(parts), part_indptr, ~is_multiple),
    ]
    members = [
        json.member("type", json.from_words(GEOMETRY_TYPES, is_line + 2 * is_multiple)),
        *(json.member("coordinates", column, is_optional=True) for column in coordinates),
    ]
    return json.objects(members, len(kind), kind == shapely.GeometryType.MISSING)


def _lines(lines: NDArray[Any], is_null: Bools | None = None) -> Column:
    import shapely

    indptr = indptr_from_sizes(shapely.get_num_coordinates(lines))
    return json.lists(_positions(shapely.get_coordinates(lines)), indptr, is_null)


def _positions(points: Floats, is_null: Bools | None = None) -> Column:
    return json.tuples([json.from_floats(axis) for axis in points.T], is_null)
