"""An output replaces only a file of its own kind, and only if the command succeeds."""

import gzip
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from full_disk import disk_with_room_for

import procab

FORMATS = ["geojsonl", "geojson", "csv", "csv.gz", "gpkg", "parquet", "parquet.gz", "gpx", "table"]
GPX_LOG = """<?xml version="1.0"?>
<gpx version="1.1" creator="a logger"><trk><trkseg>
<trkpt lat="1" lon="2"><time>2024-01-01T00:00:00Z</time></trkpt></trkseg></trk></gpx>"""
FAR_QUERY = "far,1,1,2,2,\n"


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def folder(sample, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in model_file.parent.iterdir():
        shutil.copy(file, tmp_path)
    shutil.copy(sample / "map.osm.pbf", tmp_path)
    shutil.copy(sample / "queries.csv", tmp_path)
    shutil.copy(sample / "under-way.csv", "log.csv")
    return tmp_path


@pytest.fixture
def fixes():
    table = pd.read_csv("log.csv")
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat), crs=4326)


@pytest.fixture
def project(fixes):
    for layer in ("depots", "zones"):
        fixes[["vehicle", "geometry"]].to_file("project.gpkg", layer=layer)
    return "project.gpkg"


def test_no_output_replaces_a_file_of_another_kind(run, fixes):
    fixes.to_file("log.geojson")
    fixes.to_file("log.geojsonl", driver="GeoJSONSeq")
    fixes.to_file("log.gpkg")
    fixes.to_file("own-layer.gpkg", layer="procab")
    fixes.to_parquet("log.parquet")
    Path("log.gpx").write_text(GPX_LOG)
    Path("log.csv.gz").write_bytes(gzip.compress(Path("log.csv").read_bytes()))
    Path("damaged.csv.gz").write_bytes(b"\x1f\x8b\x08 cut off")
    Path("link.csv").symlink_to("log.csv")
    Path("page.html").write_text("<!doctype html><p>My own page")
    Path("photo.png").write_bytes(b"\x89PNG\r\n\x1a\n a photograph")
    before = contents()
    # The inputs are missing, so a refusal shows that no work had begun.
    commands = ["segment in", "match in --map in", "predict-route in in", "fit in --map in"]
    for name in sorted(before):
        for command in commands:
            if (command, name) != ("fit in --map in", "town.procab"):
                error = run(*command.split(), "-o", name, status=1).stderr
                assert name in error or "does not write" in error
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "evaluate in in --predictions log.csv",
        "evaluate in in -o disguised.json",
        "explain in -o town.procab",
        "fit in --map in -o new --holdout 0.2 --split log.csv",
        "fit in --map in -o new --holdout 0.2 --predictions log.csv",
        "flows in in -o queries.csv",
        "match in --map in --plot disguised.png",
        "predict-destination in in -o log.csv",
        "predict-turn in in -o log.csv",
        "report in -o disguised.html",
        "rules in in --rule any -o log.csv",
        "score in in -o log.csv",
    ],
)
def test_every_output_is_checked_before_the_work(run, command):
    *arguments, name = command.split()
    if not Path(name).exists():
        shutil.copy("log.csv", name)
    assert "is left as it is" in run(*arguments, name, status=1).stderr


def test_the_private_file_is_checked_before_the_work(run):
    shutil.copy("log.csv", "new.private")
    assert "new.private exists" in run("fit", "in", "--map", "in", "-o", "new", status=1).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is full")
def test_a_fit_that_fails_at_its_last_file_leaves_the_model_and_its_private_file(run):
    before = contents()
    assert "town.procab.private" in before
    fit = "fit log.csv --map map.osm.pbf -o town.procab --holdout 0.3 --predictions /dev/full"
    assert "Cannot write /dev/full" in run(*fit.split(), status=1).stderr
    assert contents() == before


def test_the_api_replaces_no_log(model):
    routes = model.predict_routes("queries.csv")
    calls = {
        "log.procab": model.save,
        "log.html": model.report,
        "log.png": lambda path: procab.plot(routes, model, path),
        "log.osm": lambda path: procab.download((0, 0, 0, 0), path, margin=-1),
    }
    for name, write in calls.items():
        shutil.copy("log.csv", name)
        with pytest.raises(procab.OutputError, match="is left as it is"):
            write(name)
        assert Path(name).read_bytes() == Path("log.csv").read_bytes()


def test_segmented_and_matched_logs_give_way_only_to_their_like(run):
    commands = {"segment log.csv": "a.csv", "match log.csv --model town.procab": "b.csv"}
    for command, name in commands.items():
        run(*command.split(), "-o", name)
    for command, name in zip(commands, ["b.csv", "a.csv"], strict=True):
        assert "is the output of" in run(*command.split(), "-o", name, status=1).stderr
        assert "is the output of" in run("score", "in", "in", "-o", name, status=1).stderr


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_replaces_an_empty_file_and_itself(run, suffix):
    Path(name := f"out.{suffix}").touch()
    for _ in range(2):
        run("predict-route", "town.procab", "queries.csv", "-o", name)
    assert Path(name).stat().st_size


@pytest.mark.parametrize(
    "command",
    [
        "segment log.csv -o out.geojson",
        "match log.csv --model town.procab -o out.geojsonl --plot out.svg",
        "match log.csv --model town.procab --per-fix -o out.csv",
        "predict-route town.procab --partial log.csv -o out.csv --plot out.png",
        "predict-turn town.procab log.csv -o out.csv",
        "predict-destination town.procab log.csv -o out.csv",
        "score town.procab log.csv -o out.csv",
        "flows town.procab queries.csv -o out.csv",
        "explain town.procab -o out.json",
        "explain town.procab -o out.txt --format table",
        "evaluate town.procab log.csv -o out.json --predictions out.csv",
        "rules town.procab log.csv --rule avoid+primary -o out.jsonl",
        "report town.procab -o out.html",
        "fit log.csv --map map.osm.pbf -o out --holdout 0.3 --split out.csv",
    ],
)
def test_every_command_may_replace_its_own_output(run, command):
    arguments = [word.replace("+", " ") for word in command.split()]
    run(*arguments)
    # Without its first input, the second run stops as soon as its outputs have been accepted.
    Path(arguments[1]).unlink()
    assert f"Cannot read {arguments[1]}" in run(*arguments, status=1).stderr


def test_the_columns_of_another_matcher_do_not_make_a_log_matched(run, fixes):
    fixes.assign(matched_lat=1, matched_lon=2).drop(columns="geometry").to_csv("a.csv", index=False)
    run("segment", "a.csv", "-o", "out.csv")
    # A spreadsheet saves the file again with a byte order mark.
    pd.read_csv("out.csv").to_csv("out.csv", index=False, encoding="utf-8-sig")
    run("segment", "a.csv", "-o", "out.csv")
    assert Path("out.csv").read_bytes().startswith(b"vehicle,")


def test_a_device_and_a_named_pipe_are_written_to(run):
    expected = run("segment", "log.csv").stdout_bytes
    run("segment", "log.csv", "-o", os.devnull)
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(Path("pipe").read_bytes)
        run("segment", "log.csv", "-o", "pipe")
        assert received.result() == expected


def test_an_open_descriptor_is_appended_to(run):
    with Path("notes").open("a") as file:
        print("kept", file=file, flush=True)
        run("segment", "log.csv", "-o", f"/dev/fd/{file.fileno()}")
    assert Path("notes").read_text() == "kept\n" + run("segment", "log.csv").stdout


def test_a_geopackage_keeps_its_other_layers(run, project):
    depots = gpd.read_file(project, layer="depots")
    for _ in range(2):
        run("predict-route", "town.procab", "queries.csv", "-o", project)
    assert set(gpd.list_layers(project)["name"]) == {"depots", "zones", "procab"}
    assert gpd.read_file(project, layer="depots").equals(depots)
    assert len(gpd.read_file(project, layer="procab")) == len(pd.read_csv("queries.csv"))
    assert (
        "would be lost" in run("segment", "in", "-o", project, "--format", "csv", status=1).stderr
    )


def test_a_geopackage_keeps_a_table_that_is_no_layer(run):
    run("segment", "log.csv", "-o", "out.gpkg")
    with closing(sqlite3.connect("out.gpkg")) as database:
        database.executescript("CREATE TABLE notes AS SELECT 'kept' AS note")
    run("segment", "log.csv", "-o", "out.gpkg")
    with closing(sqlite3.connect("out.gpkg")) as database:
        assert database.execute("SELECT note FROM notes").fetchall() == [("kept",)]


@pytest.mark.parametrize("spare_bytes", [-5000, 5000])
def test_a_full_disk_leaves_a_geopackage_intact(run, project, spare_bytes):
    before = contents()
    with disk_with_room_for(len(before[project]) + spare_bytes):
        assert "Cannot write" in run("segment", "log.csv", "-o", project, status=1).stderr
    assert contents() == before


def test_a_geopackage_is_not_read_without_its_latest_edits(fixes):
    fixes.to_file("log.gpkg", layer="log", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect("log.gpkg", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; DELETE FROM log WHERE fid > 5")
        assert len(procab.segment("log.gpkg")) == 5
    assert len(procab.segment("log.gpkg")) == 5


def test_a_geopackage_that_is_being_edited_is_refused(run, project):
    with closing(sqlite3.connect(project)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE notes (text)")
        assert "another program" in run("segment", "log.csv", "-o", project, status=1).stderr


@pytest.mark.parametrize("command", ["predict-route", "flows"])
@pytest.mark.parametrize("strict", [False, True])
def test_rows_without_an_answer_leave_the_earlier_output(run, command, strict):
    header, *rows = Path("queries.csv").read_text().splitlines(keepends=True)
    Path("bad.csv").write_text("".join([header, *(rows if strict else []), FAR_QUERY]))
    failing = [command, "town.procab", "bad.csv", *["--strict"] * strict]
    run(command, "town.procab", "queries.csv", "-o", "out.csv")
    before = contents()
    error = run(*failing, "-o", "out.csv", "--plot", "out.png", status=1).stderr
    assert contents() == before
    run(*failing, "-o", "new.csv", status=1)
    (reason,) = pd.read_csv("new.csv")["error"].dropna()
    assert reason in error
    assert "out.csv is left as it was" in error


def test_a_plot_that_fails_leaves_the_earlier_output(run):
    run("predict-route", "town.procab", "queries.csv", "-o", "out.csv")
    before = contents()
    arguments = ["predict-route", "town.procab", "--partial", "log.csv", "-o", "out.csv"]
    with disk_with_room_for(20_000):
        assert "out.png" in run(*arguments, "--plot", "out.png", status=1).stderr
    assert contents() == before
