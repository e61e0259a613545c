import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from planted import planted_model
from pyproj import Transformer
from sketch import NOON, along, grid, latlon, log

import procab
from procab.predict.forecast import tracker
from procab.traces import FixReader


@pytest.fixture(scope="module")
def town():
    return planted_model(grid(8, 8), trips=[(0, 9), (0, 9), (3, 30)])


def properties(model, fixes):
    return pd.DataFrame(
        a["properties"] for a in model.tracker().update_many(fixes.to_dict("records"))
    )


def test_answers_use_no_later_fix_and_no_other_vehicle(model, sample):
    fixes = pd.read_csv(sample / "test.csv").sort_values("time", kind="stable").head(400)
    together = model.tracker().update_many(fixes.to_dict("records"))
    one_by_one = model.tracker()
    assert together == [one_by_one.update(fix) for fix in fixes.to_dict("records")]
    is_first = fixes["vehicle"] == fixes["vehicle"].iloc[0]
    alone = properties(model, fixes[is_first])
    among = properties(model, fixes)[is_first.to_numpy()]
    assert alone["places"].tolist() == among["places"].tolist()


def test_the_live_answer_is_that_for_the_trip_so_far(model, sample):
    fixes = pd.read_csv(sample / "under-way.csv").drop(columns=["to_lat", "to_lon"])
    live = properties(model, fixes).groupby("trip").last()
    for name, batch in (
        ("places", model.predict_destination(fixes)),
        ("options", model.predict_turn(fixes)),
    ):
        for ours, theirs in zip(live[name], batch[name], strict=True):
            assert ours[0] == pytest.approx(theirs[0], abs=0.02)


def test_trips_are_found_as_in_the_whole_log(model, sample):
    found = properties(model, pd.read_csv(sample / "test.csv"))
    truth = json.loads((sample / "truth.json").read_text())["test_trips"]
    begins = found[found["status"] == "begins"]
    delays = pd.to_datetime(begins["time"]) - pd.to_datetime([trip["start"] for trip in truth])
    assert delays.dt.total_seconds().between(-1, 240).all()


def test_a_stop_ends_a_trip_and_a_red_light_does_not(town):
    def wait(x, fixes):
        return [(x, 0)] * fixes

    parts = along((50, 0), (550, 0)), wait(560, 15), along((650, 0), (950, 0)), wait(960, 30)
    found = properties(town, log(*parts, along((1000, 100), (1000, 500)), noise=3))
    runs = found.groupby((found["status"] != found["status"].shift()).cumsum())[
        ["status", "trip"]
    ].first()
    assert runs.fillna("").to_numpy().tolist() == [
        ["begins", "1"],
        ["under way", "1"],
        ["ends", "1"],
        ["parked", ""],
        ["begins", "2"],
        ["under way", "2"],
    ]
    assert (found["places"].map(len) > 0).tolist() == found["status"].isin(
        ["begins", "under way"]
    ).tolist()


def test_labels_and_occupancy_tell_the_trips_apart(town):
    path = along((50, 0), (550, 0))
    by_label = properties(town, log(path, trip=list("aaabbb")))
    assert by_label["status"].tolist() == ["begins", "under way", "under way"] * 2
    by_fare = properties(town, log(path, occupied=[0, 1, 1, 0, 0, 1]))
    assert by_fare["status"].tolist() == [
        "vacant",
        "begins",
        "under way",
        "ends",
        "vacant",
        "begins",
    ]


def test_a_destination_on_the_line_is_used(town):
    lat, lon = latlon(400, 900)
    last = properties(town, log(along((50, 0), (350, 0)), to_lat=lat, to_lon=lon)).iloc[-1]
    assert (last["options"][0]["name"], last["places"][0]["probability"]) == ("x2", 1)
    assert last["eta_s"] == pytest.approx(950 * 0.12, rel=0.05)


def test_bad_lines_get_a_reason_and_change_nothing(run, model_file, sample):
    header, *lines = (sample / "test.csv").read_text().splitlines()[:12]
    vehicle, time, lat, lon = lines[6].split(",")
    bad = {
        lines[5]: "repeats",
        lines[2]: "late",
        "no,fix": "cells",
        "{broken": "JSON",
        f"{vehicle},soon,{lat},{lon}": "no time",
        f"{vehicle},{time},0,0": "no latitude",
        f"{vehicle},{time},37,{lon}": "jump",
        "x" * 400_000: "longer",
    }
    clean = run("follow", model_file, stdin="\n".join([header, *lines])).features
    mixed = "\r\n".join(["\ufeff" + header, *lines[:6], *bad, "", header, *lines[6:]])
    answers = run("follow", model_file, stdin=mixed).features
    for answer, reason in zip(answers[6:], bad.values(), strict=False):
        assert answer["geometry"] is None
        assert reason in answer["properties"]["error"]
    valid = [a["properties"]["places"] for a in answers if a["geometry"]]
    assert valid == [a["properties"]["places"] for a in clean]
    run("follow", model_file, "--strict", stdin=mixed, status=1)
    assert "no column 'time'" in run("follow", model_file, stdin="lat,lon\n36,-40", status=1).stderr


def test_one_outlying_time_does_not_silence_a_vehicle(town):
    found = properties(town, log(along((50, 0), (950, 0)), seconds=[1e7, *range(10, 100, 10)]))
    assert found["error"].isna().tolist()[-4:] == [True] * 4


@pytest.mark.parametrize("ahead", [60, 300, 595, 1e7])
def test_a_fix_stamped_ahead_is_taken_back(town, ahead):
    seconds = np.arange(10) * 10.0
    seconds[3] += ahead
    fixes = log(along((50, 0), (950, 0)), seconds=seconds)
    found = properties(town, fixes)
    without = properties(town, fixes.drop(index=3))
    assert "error" not in found
    assert found["trip"].iloc[3:].nunique() == 1
    if ahead < 500:
        assert found["places"].drop(index=3).tolist() == without["places"].tolist()


def test_a_backlog_after_the_newest_fix_is_late(town):
    found = properties(town, log(along((50, 0), (950, 0))).iloc[[0, 1, 8, 2, 3, 4, 5, 9]])
    assert found["error"].notna().tolist() == [False] * 3 + [True] * 4 + [False]


@pytest.mark.parametrize(
    "times",
    [[45418.37488, 45418.375, 45418.37512], [45418, 45428.5, 45438], [0, 45418.37488, 45428]],
    ids=["days", "seconds of the day", "seconds since the start"],
)
def test_numbers_are_the_same_times_as_in_a_file(town, times):
    fixes = log(along((50, 0), (250, 0))).assign(time=times)
    reading = procab.Reading(timezone="Etc/GMT+3")
    answers = town.tracker(reading=reading).update_many(fixes.to_dict("records"))
    live = pd.to_datetime([answer["properties"]["time"] for answer in answers], format="ISO8601")
    assert live.tolist() == procab.segment(fixes, reading=reading)["time"].tolist()


def test_degrees_of_another_datum_are_converted_as_in_a_file():
    reading = procab.Reading(crs="EPSG:4230")
    fix = {"lat": 41.15, "lon": -8.61, "time": NOON}
    [[live]] = FixReader(reading, "UTC", procab.Ledger()).read([fix])
    filed = procab.segment(pd.DataFrame([fix]), reading=reading)
    assert [live.lat, live.lon] == pytest.approx(filed.loc[0, ["lat", "lon"]].tolist(), abs=1e-7)
    assert live.lat != fix["lat"]


@pytest.mark.parametrize(
    "time",
    [
        "2024-05-06T12:00:00Z",
        "2024-05-06 09:00",
        1714996800,
        "1714996800000",
        "6 May 2024 09:00",
        NOON,
    ],
)
def test_times_as_they_come(town, time):
    lat, lon = latlon(50, 0)
    reading = procab.Reading(timezone="Etc/GMT+3")
    answer = town.tracker(reading=reading).update({"Latitude": lat, "lng": lon, "timestamp": time})
    assert answer["properties"]["time"] == "2024-05-06T12:00:00Z"


def test_vehicles_that_have_gone_are_forgotten(town, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_VEHICLES", 5)
    following = town.tracker()
    following.update_many(log(np.zeros((20, 2)), vehicle=range(20)).to_dict("records"))
    assert len(following) == 5


def test_each_answer_comes_before_the_next_line(model_file, sample):
    command = [sys.executable, "-P", "-m", "procab", "follow", model_file, "-q"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for fix in pd.read_csv(sample / "test.csv").head(3).to_dict("records"):
            print(json.dumps(fix), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["properties"]["time"] == fix["time"]
        process.stdin.close()
    assert process.returncode == 0


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_a_title_or_a_broken_first_line_does_not_end_the_stream(run, model_file, sample, ending):
    fixes = pd.read_csv(sample / "test.csv").head(2)
    first, second = map(json.dumps, fixes.to_dict("records"))
    streams = {
        (False, True, False, True): [first[9:], first, 'lat": 36}', second],
        (True, True): ["Fleet export", *fixes.to_csv(index=False).splitlines()],
        (False, True, True): ["41.15,-8.61", *fixes.to_csv(index=False).splitlines()],
    }
    for answered, lines in streams.items():
        found = run("follow", model_file, stdin=ending.join(lines)).features
        assert tuple(answer["geometry"] is not None for answer in found) == answered


def test_a_late_line_or_a_blank_label_does_not_restart_a_trip(town):
    fixes = log(along((50, 0), (850, 0)), trip=["A", "A", "", "A", "B", "B", "B", "B", "B"])
    found = properties(town, fixes.iloc[[0, 1, 2, 3, 4, 5, 3, 6]])
    assert found["status"].eq("begins").tolist() == [True, *[False] * 3, True, *[False] * 3]
    assert found["error"].notna().tolist() == [False] * 6 + [True, False]


def test_a_vehicle_that_has_left_the_map_keeps_its_answer(town):
    found = properties(town, log(along((450, 0), (-2000, 0))))
    assert (found["off_map"].iloc[-15:] > 0.8).all()
    json.dumps(
        town.tracker().update_many(log(along((450, 0), (-900, 0))).to_dict("records")),
        allow_nan=False,
    )


def test_a_destination_out_of_reach_is_noted_and_another_inferred(town):
    lat, lon = latlon(9000, 0)
    for to_lat, to_lon, noted in [(lat, lon, True), (0, 0, False)]:
        fix = log((50, 0), to_lat=to_lat, to_lon=to_lon).iloc[0]
        answer = town.tracker().update(fix)["properties"]
        assert ("note" in answer, len(answer["places"]) > 1) == (noted, True)


def test_the_reading_options_and_columns_of_a_log_apply(town):
    x, y = Transformer.from_crs(4326, 32624).transform(*latlon(50, 0))
    following = town.tracker(reading=procab.Reading(crs="EPSG:32624"))
    lines = ["x,y,Time (UTC),valid", f"{x},{y},2024-05-06 11:59,0", f"{x},{y},2024-05-06 12:00,1"]
    void, answer = following.update_many(lines)
    assert "no fix" in void["properties"]["error"]
    assert answer["properties"]["time"] == "2024-05-06T12:00:00Z"
    assert answer["geometry"]["coordinates"] == pytest.approx(latlon(50, 0)[::-1], abs=1e-6)
