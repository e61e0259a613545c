import io
import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import geopandas as gpd
import pandas as pd
import pytest
from accounts import files_without_account
from sketch import along, grid, latlon, log, way, write_map

import procab

QUERIES = """id,from_lat,from_lon,to_lat,to_lon,note
007,36.004,-40.005,35.996,-39.994,=1+1
far,36.004,-40.005,37,-40,
typo,36.004,x,35.996,-39.994,
"""


def test_the_stages_compose_to_the_model_that_fit_alone_gives(run, sample, model_file, tmp_path):
    on_map = "--map", sample / "map.osm.pbf"
    trips = run("segment", sample / "train.csv").stdout
    matched = run("match", "-", *on_map, "--jobs", 1, stdin=trips).stdout
    result = run("fit", "-", *on_map, "-o", tmp_path / "piped", stdin=matched)
    # Only the account of the input differs, since that is of the files that `fit` was given.
    piped = files_without_account(procab.load(tmp_path / "piped"), tmp_path / "a")
    assert piped == files_without_account(procab.load(model_file), tmp_path / "b")
    assert "Converged after" in result.stderr
    assert run("match", "-", *on_map, stdin=matched).stdout == matched


def test_fit_ends_with_its_ledger(run, sample, tmp_path):
    result = run("fit", sample / "train.csv", "--map", sample / "map.osm.pbf", "-o", tmp_path / "m")
    fixes = len(pd.read_csv(sample / "train.csv"))
    assert result.stdout == ""
    for part in ("Learning costs", f"Fixes: {fixes:,} read", "parked", "Trips: 400 read"):
        assert part in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"map_fingerprint":"', '"map_fingerprint":"0', "another map"),
        ('"record_version":1', '"record_version":2', "newer procab"),
        ('"segment":', '"segment":99999', "damaged trip record"),
        ('"fixes":', '"fishes":', "damaged trip record"),
        ("}}\n", "\n", "line 1 is not a whole trip record"),
    ],
)
def test_a_bad_trip_record_is_refused(run, sample, tmp_path, old, new, message):
    on_map = "--map", sample / "map.osm.pbf"
    records = run("match", sample / "under-way.csv", *on_map).stdout.replace(old, new)
    assert message in run("fit", "-", *on_map, "-o", tmp_path / "m", stdin=records, status=1).stderr


def test_a_batch_goes_on_past_rows_without_an_answer(run, model_file):
    good, far, typo = run("predict-route", model_file, "-", stdin=QUERIES).features
    assert (good["properties"]["id"], good["properties"]["note"]) == ("007", "=1+1")
    assert good["geometry"]["type"] == "LineString"
    assert "error" not in good["properties"]
    assert (far["geometry"], typo["geometry"]) == (None, None)
    assert "origin is not a latitude" in typo["properties"]["error"]
    assert (
        len(run("predict-route", model_file, "-", "--strict", stdin=QUERIES, status=1).features)
        == 3
    )

    single = run("predict-route", model_file, "--from", "36.004,-40.005", "--to", "35.996, -39.994")
    assert single.features[0]["geometry"] == good["geometry"]
    run("predict-route", model_file, "--from", "36.004,-40.005", "--to", "-33,151", status=1)


@pytest.mark.parametrize(
    ("command", "geometry", "listed"),
    [("predict-destination", "Point", "places"), ("predict-turn", "LineString", "options")],
)
def test_predictions_for_trips_under_way(run, sample, model_file, command, geometry, listed):
    trips = (sample / "under-way.csv").read_text()
    result = run(command, model_file, "-", stdin=trips)
    ids = pd.read_csv(sample / "under-way.csv")["trip"].unique().tolist()
    assert [feature["properties"]["id"] for feature in result.features] == ids
    for feature in result.features:
        probabilities = [item["probability"] for item in feature["properties"][listed]]
        assert probabilities == sorted(probabilities, reverse=True)
        assert feature["geometry"]["type"] == geometry
    assert run(command, model_file, "-", "--jobs", 1, stdin=trips).stdout == result.stdout
    assert ids[0] in run(command, model_file, "-", "--format", "table", stdin=trips).stdout


def test_evaluate_prints_one_object_or_tables(run, sample, model_file):
    figures = json.loads(run("evaluate", model_file, sample / "test.csv").stdout)
    tables = run("evaluate", model_file, sample / "test.csv", "--format", "table").stdout
    assert f"{figures['turns']['methods']['procab']['accuracy']:.1%}" in tables


@pytest.mark.parametrize("suffix", ["geojson", "geojsonl", "gpkg", "parquet"])
def test_gis_formats_open_in_geopandas(run, model_file, sample, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    read = gpd.read_parquet if suffix == "parquet" else gpd.read_file
    run("predict-route", model_file, "-", "-o", path, stdin=QUERIES)
    assert read(path)["id"].tolist() == ["007", "far", "typo"]
    assert read(path).geometry.isna().tolist() == [False, True, True]
    run("match", sample / "under-way.csv", "--model", model_file, "-o", path)
    assert (read(path).geom_type == "LineString").all()
    run("match", sample / "under-way.csv", "--model", model_file, "--per-fix", "-o", path)
    assert len(read(path)) == len(pd.read_csv(sample / "under-way.csv"))


def test_users_text_stays_text(run, tmp_path):
    name = "[red]\x9b31m<b>"
    trip = "=cmd()\x1b[2J<&"
    town = write_map(tmp_path, [way(*points, name=name) for points, _ in grid(5, 5)])
    trips = log(along((50, 0), (750, 0)), trip=trip).to_csv(index=False)
    segmented = run("segment", "-", stdin=trips).stdout
    assert pd.read_csv(io.StringIO(segmented))["trip"][0] == "'" + trip
    assert run("match", "-", "--map", town, stdin=segmented).features[0]["properties"]["id"] == trip
    gpx = ET.fromstring(run("match", "-", "--map", town, "--format", "gpx", stdin=trips).stdout)
    assert gpx.find(".//{*}name").text.endswith("[2J<&")

    run("fit", "-", "--map", town, "-o", tmp_path / "m", stdin=trips)
    ends = (",".join(map(str, latlon(x, 0))) for x in (50, 750))
    query = "--from", next(ends), "--to", next(ends), "--format", "table"
    assert (
        "[red]\N{REPLACEMENT CHARACTER}31m<b>"
        in run("predict-route", tmp_path / "m", *query).stdout
    )


def test_output_never_replaces_an_input(run, tmp_path):
    path = tmp_path / "log.csv"
    log(along((0, 0), (900, 0))).to_csv(path, index=False)
    before = path.read_bytes()
    for given in (path, tmp_path):
        assert "one of the inputs" in run("segment", given, "-o", path, status=1).stderr
    run("segment", tmp_path, "-o", tmp_path / "new.csv", status=1)
    assert path.read_bytes() == before


def test_swapped_axes_are_named(run, sample):
    swapped = (sample / "under-way.csv").read_text().replace(",lat,lon", ",lon,lat")
    result = run("match", "-", "--map", sample / "map.osm.pbf", stdin=swapped, status=1)
    assert "--swap-axes" in result.stderr
    run("match", "-", "--map", sample / "map.osm.pbf", "--swap-axes", stdin=swapped)


@pytest.mark.parametrize(
    "arguments",
    [
        "predict-route m",
        "predict-route m q --from 1,2",
        "predict-route m --from 100,2 --to 1,2",
        "match logs",
        "match - --map -",
        "segment logs --columns lat=a,lon",
    ],
)
def test_wrong_usage_exits_with_2(run, arguments):
    assert "Usage:" in run(*arguments.split(), status=2).stderr


def test_a_closed_pipe_ends_the_program_quietly(sample):
    command = [sys.executable, "-P", "-m", "procab", "segment", sample / "train.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_help_loads_no_heavy_library():
    code = "import sys, procab.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0


def test_matches_compose_in_python_too(model, sample):
    matched = procab.match(sample / "train.csv", sample / "map.osm.pbf")
    assert procab.fit(matched, sample / "map.osm.pbf").weights == model.weights


@pytest.mark.parametrize("suffix", ["csv", "geojson", "gpkg", "parquet"])
def test_columns_with_awkward_names_are_kept(run, model_file, tmp_path, suffix):
    odd = {"geometry": "a", "Dropped": "b", "geom": "c", "heading": "NE", "Rank": "d"}
    trips = log(along((0, 0), (900, 0)), **odd).to_csv(index=False)
    path = tmp_path / f"out.{suffix}"
    run("segment", "-", "-o", path, stdin=trips)
    written = gpd.read_parquet(path) if suffix == "parquet" else gpd.read_file(path)
    assert set(odd.values()) <= set(written.iloc[0].astype(str))
    if suffix in ("csv", "parquet"):
        assert run("segment", path).stdout == run("segment", "-", stdin=trips).stdout
    path.unlink()
    run("predict-route", model_file, "-", "-o", path, stdin=QUERIES.replace("note", "Rank"))


@pytest.mark.parametrize("form", ["csv", "geojsonl"])
def test_bytes_of_a_query_are_written_in_hexadecimal(run, model_file, tmp_path, form):
    path = tmp_path / "queries.parquet"
    pd.read_csv(io.StringIO(QUERIES)).assign(blob=b"\xff\x00\xab").to_parquet(path)
    assert run("predict-route", model_file, path, "--format", form).stdout.count("ff00ab") == 3


def test_whole_numbers_of_a_json_query_stay_whole(run, model_file):
    query = {"from_lat": 36.004, "from_lon": -40.005, "to_lat": 35.996, "to_lon": -39.994}
    lines = "".join(json.dumps(query | {"order": order}) + "\n" for order in (12, None))
    features = run("predict-route", model_file, "-", stdin=lines).features
    assert [repr(feature["properties"]["order"]) for feature in features] == ["12", "None"]
