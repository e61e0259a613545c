"""JSON that is written by columns, against orjson's of the same values."""

import geopandas as gpd
import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from procab.io import arrow_lists, arrow_records, python_objects
from procab.io.writers import to_json
from procab.io.writers.geojson import geojson_lines
from procab.io.writers.json_arrow import from_series

RANDOM = np.random.default_rng(0)
SIZES = 10.0 ** RANDOM.integers(0, 8, 2000)
COLUMNS = {
    "short decimals": pd.Series((RANDOM.uniform(1e-4, 1, 2000) * SIZES).round(7)),
    "Unix times": pd.Series(RANDOM.uniform(-1e12, 1e12, 2000).round(3)),
    "long decimals": pd.Series(RANDOM.normal(size=2000) * SIZES**3 / 1e9),
    "edges": pd.Series([0.0, -0.0, 1e-4, 99_999_999.9999999, 1e8, np.nan, np.inf, -5.0]),
    "one long decimal": pd.Series([1 / 3]),
    "single precision": pd.Series([0.1, np.nan], dtype="float32"),
    "integers": pd.Series([0, -1, 9, 10, 99, 100, 2**63 - 1, -(2**63)]),
    "unsigned": pd.Series([2**64 - 1], dtype="uint64"),
    "missing integers": pd.Series([1, None], dtype="Int8"),
    "flags": pd.Series([True, None, False], dtype="boolean"),
    "plain text": pd.Series(["a", None, "", "São João"], dtype="str"),
    "escaped text": pd.Series(['"', "\\", "\n", "\x9b", None], dtype="str"),
    "categories": pd.Series(["a", None], dtype="category"),
    "objects": pd.Series([[1, {"a": None}], "b", None, np.nan]),
    "nothing": pd.Series([], dtype="float64"),
}


def lines_of(column):
    _, text = from_series(column).encode(b"\n")
    return text.tobytes().splitlines()


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_spelt_as_its_values_are(kind):
    column = COLUMNS[kind]
    expected = list(map(to_json, column.to_numpy(object).tolist()))
    assert lines_of(column) == expected
    assert lines_of(column[1:]) == expected[1:]


def test_nested_columns_give_the_same_json_and_objects_as_arrow():
    inner = arrow_lists(np.arange(5.0), np.array([0, 2, 2, 5]))
    records = arrow_records({"a key of over sixteen bytes": inner, 'b"': ["x", None, "z"]})
    nested = arrow_lists(records, np.array([0, 0, 1, 3]))
    for values in (nested, nested[1:], records[2:]):
        assert python_objects(values).tolist() == values.to_pylist()
        column = pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array([values, values])))
        assert lines_of(column) == 2 * list(map(orjson.dumps, values.to_pylist()))


def test_a_batch_may_mix_kinds_of_geometry():
    line = [(0.5, 1), (2, 1 / 3)]
    shapes = [
        shapely.MultiLineString([line] * 2),
        None,
        shapely.Point(1, 2),
        shapely.LineString(line),
    ]
    frame = gpd.GeoDataFrame({"error": [None, "why", None, None]}, geometry=shapes)
    features = list(map(orjson.loads, b"".join(geojson_lines([frame])).splitlines()))
    written = [each["geometry"] and shapely.geometry.shape(each["geometry"]) for each in features]
    assert written == shapes
    assert [each["properties"] for each in features] == [{}, {"error": "why"}, {}, {}]
