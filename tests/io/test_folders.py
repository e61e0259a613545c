import json

import loggers
import numpy as np
import pandas as pd
import pytest
from loggers import DRIVE, assert_same_fixes
from sketch import along, grid, log, write_map

import procab
from procab import InputError, Ledger, Reading
from procab.matching import TraceInputs
from procab.network import read_network

LONG_DRIVE = log(along((0, 0), (6000, 0)))


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if type(content) is str else content.to_csv(index=False))
    return folder


def test_in_geolife_the_user_is_the_vehicle(tmp_path, monkeypatch):
    files = {
        "Data/007/Trajectory/1.plt": loggers.plt(DRIVE[:2]),
        "Data/007/Trajectory/2.plt": loggers.plt(DRIVE[2:]),
        "Data/007/labels.txt": "Start Time\tEnd Time\tTransportation Mode",
        "Data/010/Trajectory/1.plt": loggers.plt(DRIVE),
    }
    expected = pd.concat([DRIVE, DRIVE.assign(vehicle="010")])
    assert_same_fixes(procab.segment(write(tmp_path, files) / "Data"), expected)
    (tmp_path / "all.zip").write_bytes(loggers.zipped(files))
    assert_same_fixes(procab.segment(tmp_path / "all.zip"), expected)
    monkeypatch.chdir(tmp_path / "Data/007/Trajectory")
    assert_same_fixes(procab.segment("."))


def test_a_vehicle_gets_the_shortest_end_of_the_path_that_tells_files_apart(tmp_path):
    names = ["anna/log.csv", "ben/2024/log.csv", "cyd/2024/log.csv", "dee.csv", "e.csv", "e.txt"]
    write(tmp_path / "people", dict.fromkeys(names, DRIVE.drop(columns="vehicle")))
    expected = {*names} - {"dee.csv"} | {"dee"}
    for logs in (tmp_path / "people", [tmp_path / "people" / name for name in names]):
        assert set(procab.segment(logs)["vehicle"]) == expected


def test_what_lies_beside_the_logs_is_passed_over_and_named(tmp_path):
    rows = "".join(
        f"007,{f.time:%F} 11:00:{f.time:%S},{f.lon},{f.lat}\n" for f in DRIVE.itertuples()
    )
    files = {"1.txt": rows, "2.txt": "", "_cabs.txt": "<cab/>", "ride.pdf": ""}
    reading = Reading(columns=["vehicle", "time", "lon", "lat"])
    ledger = Ledger()
    fixes = procab.segment(write(tmp_path, files), reading=reading, ledger=ledger)
    assert_same_fixes(fixes)
    assert all(word in " ".join(ledger.notes) for word in ("2.txt", "_cabs.txt", "ride.pdf"))


def test_json_in_a_folder_is_a_log_only_with_places_and_times(tmp_path):
    files = {"a.json": json.dumps(loggers.records(DRIVE)), "b.json": '{"lat": 1, "lon": 2}'}
    write(tmp_path, files | {"settings.json": '{"units": "km"}', "app.log": "started\nstopped"})
    assert_same_fixes(procab.segment(tmp_path))
    with pytest.raises(InputError, match=r"c\.csv has no column 'lat'"):
        procab.segment(write(tmp_path, {"c.csv": LONG_DRIVE.set_axis([*"abc"], axis=1)}))


@pytest.mark.parametrize("columns", [{}, {"vehicle": "week1"}, {"trip": "t"}])
def test_overlapping_exports_count_once(tmp_path, columns):
    whole = LONG_DRIVE.assign(**columns)
    write(tmp_path, {"week1.csv": whole[:30], "week2.csv": whole[20:50], "week3.csv": whole[40:]})
    ledger = Ledger()
    fixes = procab.segment(tmp_path, ledger=ledger)
    assert_same_fixes(fixes[fixes["dropped"] == ""], whole.assign(vehicle="week1"))
    assert (ledger.fixes.dropped, ledger.trips.read) == ({"repeated": 20}, 1)


def test_exports_that_each_count_trips_from_one(tmp_path):
    trip = np.arange(60) // 20
    whole = LONG_DRIVE[:60].assign(vehicle="a")
    write(
        tmp_path, {"1.csv": whole.assign(trip=trip)[:40], "2.csv": whole.assign(trip=trip - 1)[20:]}
    )
    fixes = procab.segment(tmp_path)
    assert fixes["trip"].value_counts().to_dict() == {"0": 20, "1": 20, "2:1": 20, "": 20}


def test_vehicles_that_only_meet_stay_apart(tmp_path):
    other = LONG_DRIVE.assign(lat=LONG_DRIVE["lat"] + 1e-4 * (np.arange(len(LONG_DRIVE)) > 9))
    fixes = procab.segment(write(tmp_path, {"a.csv": LONG_DRIVE, "b.csv": other}))
    assert fixes["vehicle"].unique().tolist() == ["a", "b"]
    assert (fixes["dropped"] == "").all()


def test_overlapping_matches_count_once_however_they_were_saved(tmp_path):
    map_path = write_map(tmp_path, grid(8, 2))
    drives = [log(along((0, y), (1400, y)), trip=y) for y in (0, 200)]
    for name, logs in {"a": [drives[0][:8], drives[1]], "b": drives}.items():
        collection = json.loads(procab.match(pd.concat(logs), map_path).to_json())
        text = json.dumps(collection, indent=2, sort_keys=True)
        (tmp_path / f"{name}.json").write_text(text, "utf-16")
    paths = sorted(tmp_path.glob("*.json"))
    ledger = Ledger()
    inputs = TraceInputs(paths, None, ledger)
    matched = inputs.prepare(read_network(map_path), keep_routes=True).matched
    assert [matches.trips.sizes.tolist() for matches in matched] == [[15, 15]]
    assert ledger.trips.dropped == {"repeated": 2}
