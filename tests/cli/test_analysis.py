import json

import geopandas as gpd
import pandas as pd
import pytest

ROUTE = "--from", "36.004,-40.005", "--to", "35.996,-39.994"


@pytest.mark.parametrize("holdout", ["0.25", "25%", "2024-03-05"])
def test_a_holdout_is_the_latest_trips_and_is_evaluated(run, sample, tmp_path, holdout):
    model, split, trips = (tmp_path / name for name in ("m", "split.csv", "trips.gpkg"))
    exports = "--split", split, "--predictions", trips
    logs = sample / "train.csv", "--map", sample / "map.osm.pbf"
    figures = json.loads(run("fit", *logs, "-o", model, "--holdout", holdout, *exports).stdout)
    table = pd.read_csv(split)
    train, test = (table[table["part"] == part] for part in ("train", "test"))
    assert train["start"].max() < test["start"].min()
    if holdout.startswith("2024"):
        assert train["start"].max() < "2024-03-05T03:00" <= test["start"].min()
    else:
        assert len(test) == len(table) / 4
    assert figures["trips"]["held_out"] == len(test)
    assert set(gpd.read_file(trips)["id"]) <= set(test["id"])
    assert json.loads(run("evaluate", model, logs[0]).stdout)["turns"] == figures["turns"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--holdout", "20"], 1, "a share such as 0.2"),
        (["--holdout", "2030-01-01"], 1, "no trip to test on"),
        (["--split", "split.csv"], 2, "need --holdout"),
        (["--features", "hills"], 1, "no feature 'hills'"),
    ],
)
def test_bad_options_of_fit_are_refused(run, sample, tmp_path, arguments, status, message):
    logs = sample / "train.csv", "--map", sample / "map.osm.pbf", "-o", tmp_path / "m"
    assert message in run("fit", *logs, *arguments, status=status).stderr
    assert not list(tmp_path.iterdir())


def test_explain_prints_tables_or_json(run, lively, sample, tmp_path):
    text = run("explain", lively / "town.procab", "--format", "table").stdout
    for part in ("residential", "left", "accident", "Changes by weather", "stand out from chance"):
        assert part in text
    plain = "--no-offsets", "--features", "time,turns", "--features", "km of residential"
    run("fit", sample / "train.csv", "--map", sample / "map.osm.pbf", "-o", tmp_path / "m", *plain)
    assert len(json.loads(run("explain", tmp_path / "m").stdout)["logit"]["coefficients"]) == 8
    assert "clustered by vehicle (10)" in run("explain", tmp_path / "m", "--format", "table").stdout


def test_a_route_takes_its_context_from_the_options(run, lively):
    def route(*options):
        return run("predict-route", lively / "town.procab", *ROUTE, *options).features[0][
            "properties"
        ]

    options = (
        [],
        ["--at", "2024-05-06 08:00"],
        ["--vehicle", "simulated-02"],
        ["--context", "weather=rain"],
    )
    assert len({route(*each)["probability"] for each in options}) == 4
    closed = route()["ways"][1]
    assert closed not in route("--close", closed)["ways"]
    assert (
        "no date and time"
        in run("predict-route", lively / "town.procab", *ROUTE, "--at", "soon", status=1).stderr
    )


@pytest.mark.parametrize("form", ["table", "csv", "gpkg", "parquet", "geojson", "gpx"])
def test_flows_and_scores_are_written_in_every_format(run, model_file, sample, tmp_path, form):
    demand = (sample / "queries.csv").read_text() + "far,36,-40,37,-40,\n"
    result = run(
        "flows", model_file, "-", "--close", 1, "-o", tmp_path / "f", "--format", form, stdin=demand
    )
    assert "Unserved rows: 1; their trips: 1" in result.stderr
    run("score", model_file, sample / "under-way.csv", "-o", tmp_path / "s", "--format", form)
    assert min(path.stat().st_size for path in tmp_path.iterdir()) > 300
    run("flows", model_file, "-", "--strict", stdin=demand, status=1)
