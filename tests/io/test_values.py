"""Arguments and plain columns, against what a table and pandas make of the same values."""

import pickle
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import procab
from procab.io import (
    Lines,
    NullableInts,
    Results,
    Table,
    Text,
    cell_texts,
    one_cell,
    parse_time,
    read_absolute_times,
)
from procab.io.writers import geojson_features

ZONE = "Europe/Lisbon"


@pytest.mark.parametrize(
    "time",
    [
        "2024-05-06 08:30",
        "2024-05-06T08:30:15.25Z",
        "2024-05-06T08:30:15-03:30",
        "2024-03-31 01:30",  # The clocks skip this,
        "2024-10-27 01:30",  # and show this twice.
        "2024-02-30 08:30",
        "1970-01-02 08:30",
        "0001-01-01 00:00",
        "9999-12-31 23:59",
        "2024-05-06",
        "25/06/2024 08:30",
        datetime(2024, 5, 6, 8, 30),
        datetime(2024, 5, 6, 8, 30, tzinfo=UTC),
        datetime(2024, 10, 27, 1, 30, fold=1, tzinfo=ZoneInfo(ZONE)),
        pd.Timestamp("2024-05-06 08:30:00.123456789"),
        pd.NaT,
        1_714_980_600,
    ],
)
def test_a_time_means_what_it_would_in_a_table(time):
    table = Table.from_frame(pd.DataFrame({"time": [time]}), "").with_roles(time="time")
    (expected,) = read_absolute_times(table, lambda: ZONE, None)
    np.testing.assert_equal(parse_time(time, ZONE, None), expected)


@pytest.mark.parametrize("value", [" a\xa0", "'=1", "'a", "", 5, 5.0, True])
def test_a_value_has_the_text_of_its_cell(value):
    assert cell_texts(one_cell(value)) == cell_texts(pd.Series([value]))


@pytest.mark.parametrize("reading", [procab.Reading(), procab.Reading(swap_axes=True)])
def test_arguments_are_answered_as_a_table_of_one_row_is(model, reading):
    step = -1 if reading.swap_axes else 1
    origin, destination = (36.004, -40.005)[::step], (35.996, -39.994)[::step]
    given = {
        "time": pd.Timestamp("2024-05-06 08:30Z"),
        "vehicle": model.fitted.training.vehicles[0],
    }
    ends = dict(
        zip(["from_lat", "from_lon", "to_lat", "to_lon"], origin + destination, strict=True)
    )
    expected = model.predict_routes(pd.DataFrame([ends | given]), alternatives=1, reading=reading)
    found = model.predict_route(origin, destination, alternatives=1, reading=reading, **given)
    assert expected.geometry.notna().all()
    pd.testing.assert_frame_equal(found, expected)


def test_results_become_the_frame_and_the_features_that_geopandas_would_make():
    points = np.array([[1.5, 2], [3, 4]])
    own = pd.array(["2024-05-06 08:30", None], "datetime64[us, UTC]")
    columns = {
        "id": Text(["a", "b"]),
        "rank": NullableInts(np.array([1, 1]), np.array([False, True])),
        "length_m": np.array([0.5, np.nan]),
        "roads": [["x"], None],
        "error": Text([None, "why"]),
        "geometry": Lines(points, np.array([0, 2, 2])),
        "count": np.array([3, 4]),
        "time": own,
    }
    results = Results(columns, np.array([7, 9]))
    plain = {"id": ["a", "b"], "rank": pd.array([1, None], "Int64"), "error": [None, "why"]}
    plain["geometry"] = [shapely.LineString(points), None]
    expected = gpd.GeoDataFrame(columns | plain, index=[7, 9], crs="EPSG:4326")
    frame = results.to_frame()
    pd.testing.assert_frame_equal(frame, expected)
    assert geojson_features(results) == geojson_features(expected)
    assert pickle.loads(pickle.dumps(frame)).to_crs(3857).length.iloc[0] > 0
    frame.loc[7, "length_m"] = 2.0
    frame.columns.name = "changed"
    pd.testing.assert_frame_equal(results.to_frame(), expected)
