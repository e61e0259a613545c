"""Tables of fixes that procab writes, read again by procab and by other programs."""

from pathlib import Path

import gpxpy
import numpy as np
import pandas as pd
import pyogrio
import pytest
from pandas.testing import assert_frame_equal

import procab
from procab.io.readers import xml_trees
from procab.io.writers import FileKind, gpx
from procab.io.writers.kinds import identify

FORMATS = ["csv", "csv.gz", "geojson", "geojsonl", "gpkg", "parquet", "gpx"]
COLUMNS = ["vehicle", "trip", "time", "lat", "lon", "ended", "speed", "vehicle_given"]
NAMES = ["007", "=Müller & <Söhne>  \"a\" xmlns='b'"]


def two_vehicles():
    """Make a log in the order of time, with two trips of each vehicle and two faulty fixes."""
    step = np.arange(40) // 2
    log = pd.DataFrame(
        {
            "vehicle": NAMES * 20,
            "time": 1_715_666_400.25 + 10 * step + 86_400 * (step >= 10),
            "lat": 51.4 + 0.001 * step + [0, 0.1] * 20,
            "lon": -0.00405 + 0.001 * step,
            "speed": 12.5,
        }
    )
    log.loc[6, "lat"] = np.nan
    log.loc[10, "lat"] = 55
    return log


LOG = two_vehicles()
LOGS = {
    "dropped fixes": LOG,
    "no vehicle": LOG[::2].drop(columns="vehicle"),
    "no times": LOG.drop(columns="time").assign(trip=np.repeat(["b", "a"], 20)),
    "relative times": LOG.assign(time=LOG["time"] - LOG["time"][0]),
    "reused label": LOG.assign(trip="to work"),
}


def in_trips(fixes):
    kept = fixes[fixes["trip"] != ""].filter(COLUMNS)
    return kept.sort_values(["vehicle", "trip"], kind="stable", ignore_index=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpx, "POINTS_PER_BLOCK", 17)
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 1000)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("log", [*LOGS, "matched"])
def test_written_fixes_read_back_the_same(run, sample, model_file, log, suffix):
    if log == "matched":
        pd.read_csv(sample / "under-way.csv")[:60].to_csv("log.csv", index=False)
        run("match", "log.csv", "--model", model_file, "--per-fix", "-o", f"out.{suffix}")
    else:
        LOGS[log].to_csv("log.csv", index=False)
        run("segment", "log.csv", "-o", f"out.{suffix}")
    first, again = procab.segment("log.csv"), procab.segment(f"out.{suffix}")
    assert len(in_trips(first)) > 10
    assert_frame_equal(in_trips(again), in_trips(first))
    assert len(again) == len(in_trips(first) if suffix == "gpx" else first)


def test_other_programs_read_a_track_for_each_trip(run):
    LOGS["reused label"].to_csv("log.csv", index=False)
    run("segment", "log.csv", "-o", "out.gpx")
    fixes = in_trips(procab.segment("log.csv"))
    document = gpxpy.parse(Path("out.gpx").read_text("utf-8"))
    assert [track.name for track in document.tracks] == sorted(f"{n}/to work" for n in NAMES * 2)
    points = [(p.time, p.latitude, p.longitude) for p in document.walk(only_points=True)]
    assert points == list(fixes[["time", "lat", "lon"]].itertuples(index=False, name=None))
    assert pyogrio.read_dataframe("out.gpx", "tracks")["procab_vehicle"].tolist() == sorted(
        NAMES * 2
    )
    assert pyogrio.read_dataframe("out.gpx", "track_points").geometry.y.tolist() == list(
        fixes["lat"]
    )


def test_routes_are_tracks_along_their_lines(run, sample, model, model_file):
    run("predict-route", model_file, sample / "queries.csv", "-o", "out.gpx")
    routes = model.predict_routes(sample / "queries.csv").dropna(subset="geometry")
    tracks = pyogrio.read_dataframe("out.gpx", "tracks")
    assert tracks["name"].tolist() == routes["id"].astype(str).tolist()
    assert np.allclose(tracks.get_coordinates(), routes.get_coordinates(), rtol=0, atol=1e-7)


def test_each_kind_of_gpx_is_recognised(run, sample, model_file, tmp_path):
    log = sample / "under-way.csv"
    commands = {
        FileKind.SEGMENTED: ["segment", log],
        FileKind.MATCHED: ["match", log, "--model", model_file, "--per-fix"],
        FileKind.RESULTS: ["predict-destination", model_file, log],
    }
    for kind, command in commands.items():
        run(*command, "-o", path := tmp_path / f"{kind.name}.gpx")
        assert identify(path) is kind
    assert gpxpy.parse(path.read_text()).waypoints
    # Release 0.2 wrote GPX through gpxpy.
    earlier = gpxpy.gpx.GPX()
    earlier.creator = "procab"
    path.write_text(earlier.to_xml())
    assert identify(path) is FileKind.RESULTS
