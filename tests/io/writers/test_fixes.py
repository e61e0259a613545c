"""The writers that work by columns, against libraries that work cell by cell."""

import csv
import io
import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from full_disk import disk_with_room_for

from procab import InputError, OutputError
from procab.io import as_timestamps, iso_times
from procab.io.writers import OutputFormat, text, write_frames

RNG = np.random.default_rng(0)
SIZE = 2000
COLUMNS = {
    "degrees": RNG.uniform(-180, 180, SIZE).round(7),
    "short": RNG.choice([0.0, -0.0, np.nan, 1e-4, 99_999_999.9, 5, 10, 0.5], SIZE),
    "long": RNG.normal(size=SIZE) * 10.0 ** RNG.integers(-8, 20, SIZE),
    "extreme": RNG.choice([np.inf, -np.inf, np.nan, 1e16, 1e15 + 0.5, 1e-5, 1e8, 3], SIZE),
    "single": RNG.random(SIZE).astype(np.float32),
    "whole": pd.array(RNG.choice([2**60, None, -5], SIZE), "Int64"),
    "flag": RNG.random(SIZE) > 0.5,
    "words": pd.array(RNG.choice(["", "a,b", '"', 'x"y"', "é\n", " a ", None], SIZE), "str"),
    "nothing": pd.array([None] * SIZE, "str"),
}
FIXES = pd.DataFrame(
    {
        "vehicle": ["a", "b", "c", "d"],
        "time": as_timestamps(np.array([1.7e9, np.nan, 1.7e9 + 0.25, 1.8e9])),
        "lat": [41.15, np.nan, 91.0, -0.5],
        "lon": [-8.61, 3.0, 3.0, 0.0],
    }
)


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("jobs", [1, 3])
def test_csv_is_spelt_as_by_pandas(name, jobs):
    table = pd.DataFrame({name: COLUMNS[name], "a,b": "x"})
    written = b"".join(text.csv([table[:0], table[:7], table[7:900], table[900:]], jobs))
    assert written.decode() == table.to_csv(index=False, lineterminator="\n")


def test_a_carriage_return_has_every_cell_quoted():
    table = pd.DataFrame(COLUMNS).drop(columns="single").assign(note="a\rb")
    expected = table.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    assert b"".join(text.csv([table])).decode() == expected


def test_times_are_spelt_as_in_json():
    seconds = np.concatenate([RNG.uniform(0, 7e9, SIZE).round(digits) for digits in (0, 1, 3)])
    seconds[:4] = 0, np.nan, 86_399.999, 951_782_400
    table = pd.DataFrame({"time": as_timestamps(seconds).tz_convert("Asia/Tokyo"), "x": 1})
    _, *rows = csv.reader(io.StringIO(b"".join(text.csv([table])).decode()))
    assert [time or None for time, _ in rows] == iso_times(seconds).tolist()


@pytest.mark.parametrize("form", ["parquet", "gpkg", "geojsonl"])
def test_batches_of_fixes_become_points(tmp_path, form):
    path = tmp_path / f"fixes.{form}"
    write_frames([FIXES[:1], FIXES[1:3], FIXES[3:]], OutputFormat(form), str(path), {})
    read = gpd.read_parquet(path) if form == "parquet" else gpd.read_file(path)
    assert read.crs == "EPSG:4326"
    assert read["vehicle"].tolist() == FIXES["vehicle"].tolist()
    assert read["time"].dropna().tolist() == FIXES["time"].dropna().tolist()
    assert read.geometry.isna().tolist() == [False, True, True, False]
    assert read.get_coordinates().to_numpy().tolist() == [[-8.61, 41.15], [0, -0.5]]
    if form == "geojsonl":
        assert json.loads(path.read_text().splitlines()[1])["properties"]["lat"] is None


@pytest.mark.parametrize("form", ["csv", "parquet", "gpkg"])
def test_an_error_between_batches_is_passed_on_and_leaves_no_file(tmp_path, form):
    def batches():
        yield from [FIXES] * 3
        raise InputError("planted")

    with pytest.raises(InputError, match="planted"):
        write_frames(batches(), OutputFormat(form), str(tmp_path / f"fixes.{form}"), {}, jobs=2)
    assert not list(tmp_path.iterdir())


def test_a_geopackage_without_room_for_its_index_is_an_error(tmp_path):
    path = tmp_path / "fixes.gpkg"
    batches = [FIXES] * 200
    write_frames(batches, OutputFormat.GEOPACKAGE, str(path), {})
    content = path.read_bytes()
    with disk_with_room_for(len(content) - 8192), pytest.raises(OutputError, match="Cannot write"):
        write_frames(batches, OutputFormat.GEOPACKAGE, str(path), {})
    assert path.read_bytes() == content
