import gc
import gzip
import tempfile
import weakref

import pandas as pd
import pytest
from full_disk import disk_with_room_for

import procab
from procab._util import InputError, OutputError
from procab.io import spill
from procab.io.readers import input_file
from procab.matching import TraceInputs
from procab.network import read_network
from procab.traces import fleet, vehicle_parts
from procab.traces.segment import Segmented
from procab.traces.sources import TraceReader


@pytest.fixture
def logs(sample):
    """Interleaved, with a text that spans lines, and local dates whose order few rows show."""
    logs = pd.read_csv(sample / "test.csv").sort_values("time", kind="stable")
    time = pd.to_datetime(logs["time"]) + pd.to_timedelta(10 * (logs.index % 500 > 400), "D")
    return logs.assign(time=time.dt.strftime("%d/%m/%Y %H:%M:%S"), note='say "hi"\nthere')


def shrink(monkeypatch):
    for module, limits in {
        input_file: {"BLOCK_BYTES": 60_000},
        fleet: {"MAX_FIXES_IN_MEMORY": 500, "FIXES_PER_PART": 900},
        vehicle_parts: {"MAX_FIXES_IN_MEMORY": 500, "FIXES_PER_PART": 900},
    }.items():
        for name, value in limits.items():
            monkeypatch.setattr(module, name, value)


def in_order(table, *columns):
    return table.sort_values(list(columns)).reset_index(drop=True)


@pytest.mark.parametrize("name", ["logs.csv", "logs.csv.gz", "logs.parquet"])
def test_a_large_file_gives_the_same_trips(logs, sample, tmp_path, monkeypatch, name):
    path = tmp_path / name
    logs.to_parquet(path) if "parquet" in name else logs.to_csv(path, index=False)
    ledgers = procab.Ledger(), procab.Ledger()
    fixes = procab.segment(path, ledger=ledgers[0])
    trips = procab.match(path, sample / "map.osm.pbf")
    shrink(monkeypatch)
    parts = list(procab.stream_segments(path, ledger=ledgers[1]))
    assert len(parts) >= 3
    assert max(map(len, parts)) < 2 * 900
    assert in_order(pd.concat(parts), "vehicle", "time").equals(in_order(fixes, "vehicle", "time"))
    assert (ledgers[0].fixes, ledgers[0].trips) == (ledgers[1].fixes, ledgers[1].trips)
    found = procab.match(path, sample / "map.osm.pbf")
    assert in_order(found, "id").to_json() == in_order(trips, "id").to_json()


@pytest.mark.parametrize("fault", [",surplus", ",two,more", ',"unclosed'])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_fault_far_into_a_file_is_placed(sample, tmp_path, monkeypatch, fault, is_large):
    lines = ["Fleet export", *(sample / "test.csv").read_text().splitlines()]
    lines[3700] += fault
    path = tmp_path / "logs.csv.gz"
    path.write_bytes(gzip.compress("\n".join(lines).encode()))
    if is_large:
        shrink(monkeypatch)
    with pytest.raises(InputError, match="line 3701:"):
        procab.segment(path)


@pytest.mark.parametrize("oddity", [{"time": "06/03/2024 12:00"}, {"time": "?"}, {"valid": 0}])
def test_the_last_few_rows_are_not_judged_alone(logs, tmp_path, monkeypatch, oddity):
    logs = logs.assign(valid=1, trip=logs["vehicle"], vehicle="busy")
    last = logs.head(3).assign(vehicle="last", **oddity)
    path = tmp_path / "logs.csv"
    pd.concat([logs, last]).to_csv(path, index=False)
    whole = procab.segment(path)
    shrink(monkeypatch)
    assert procab.segment(path).equals(whole)


def test_all_parts_of_a_file_have_one_time_zone(sample, tmp_path, monkeypatch):
    logs = pd.read_csv(sample / "test.csv")
    logs["lon"] += 15 * (logs["vehicle"] > "simulated-06")
    path = tmp_path / "logs.csv"
    logs.assign(time=logs["time"].str.rstrip("Z")).to_csv(path)
    whole = procab.segment(path)
    shrink(monkeypatch)
    assert procab.segment(path)["time"].equals(whole["time"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("room", [0, 10])
def test_a_full_temporary_disk_is_one_message(monkeypatch, room):
    monkeypatch.setattr(tempfile, "tempdir", None)
    with disk_with_room_for(room):
        with pytest.raises(OutputError, match=r"need room.*TMPDIR"):
            spill.DiskList().append("small enough to wait in a buffer")
        gc.collect()


def test_what_is_put_aside_has_no_name_on_the_disk(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shrink(monkeypatch)
    parts = procab.stream_segments(sample / "test.csv")
    assert len(next(parts)) < 2 * 900
    assert not list(tmp_path.iterdir())


def test_exports_that_overlap_meet_in_one_part(sample, tmp_path, monkeypatch):
    logs = pd.read_csv(sample / "train.csv")
    for number, (_, log) in enumerate(list(logs.groupby("vehicle"))[:3]):
        log = log.drop(columns="vehicle").assign(**{f"own{number}": "x"})
        log[:1000].to_csv(tmp_path / f"first-{number}.csv", index=False)
        log[990:].to_csv(tmp_path / f"second-{number}.csv", index=False)
    whole = procab.segment(tmp_path)
    shrink(monkeypatch)
    parts = list(procab.stream_segments(tmp_path))
    assert [list(part.columns) for part in parts] == [list(whole.columns)] * 3
    assert sum((part["dropped"] == "repeated").sum() for part in parts) == 3 * 10


def test_matched_trips_are_sought_in_large_logs_a_part_at_a_time(sample, monkeypatch):
    logs = pd.read_csv(sample / "test.csv")
    town = sample / "map.osm.pbf"
    repeated = procab.match(logs, town)
    others = procab.match(pd.read_csv(sample / "train.csv").head(200), town)
    shrink(monkeypatch)
    parts = []
    held = []
    iterate = spill.DiskList.__iter__

    def watched(disk_list):
        for item in iterate(disk_list):
            if isinstance(item, Segmented):
                parts.append(weakref.ref(item.trips))
                held.append(sum(part() is not None for part in parts))
            yield item

    monkeypatch.setattr(spill.DiskList, "__iter__", watched)
    read = TraceInputs([repeated, logs, others], None, procab.Ledger()).prepare(
        read_network(town), keep_routes=True
    )
    assert [len(matches) for matches in read.matched] == [len(others)]
    assert len(held) >= 3
    assert max(held) <= 2


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_on_links_logs_come_in_parts_and_paths_whole(logs, tmp_path, monkeypatch, suffix):
    def found_in(table):
        path = tmp_path / f"table{suffix}"
        table.to_parquet(path) if suffix == ".parquet" else table.to_csv(path, index=False)
        return list(TraceReader(path, procab.Reading(), procab.Ledger()).parts(on_links=True))

    shrink(monkeypatch)
    parts = found_in(logs.assign(trip="a", link="b"))
    assert len(parts) >= 3
    assert sum(map(len, parts)) == len(logs)
    (paths,) = found_in(logs.drop(columns=["lat", "lon"]).assign(trip="a", link="b"))
    assert len(paths.rows) == len(logs)
