"""Folders and archives as databases and apps export them."""

import gzip
import io
import random
import sys
import tarfile
import warnings

import loggers
import pandas as pd
import pytest
from loggers import DRIVE, assert_same_fixes, zipped

import procab
from procab import DroppedDataWarning, InputError
from procab.io import QUERY_SCHEMA, find_sources, load_table

BARE = DRIVE.drop(columns="vehicle")
CSV = BARE.to_csv(index=False)
GPX = loggers.gpx(DRIVE)
LATER = DRIVE.assign(time=DRIVE["time"] + pd.Timedelta(days=1))


def as_bytes(content):
    return content.encode() if type(content) is str else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def tarred(files, compression=""):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(as_bytes(data))
            archive.addfile(member, io.BytesIO(as_bytes(data)))
    return content.getvalue()


def quietly(traces):
    with warnings.catch_warnings(action="error", category=procab.ProcabWarning):
        return procab.segment(traces)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "gpx", "gpkg", "jsonl"])
def test_partitions_give_columns_to_any_format(tmp_path, suffix):
    folder = "date=2024-07-13/vehicle_id=van%2F3/trip=07/load=__HIVE_DEFAULT_PARTITION__"
    fixes = quietly(write(tmp_path, {f"{folder}/a.{suffix}": loggers.WRITERS[suffix](BARE)}))
    assert_same_fixes(fixes, DRIVE.assign(vehicle="van/3"))
    assert fixes.loc[0, ["trip", "date", "load"]].tolist() == ["07", "2024-07-13", ""]


def test_a_partition_is_read_however_it_is_named(tmp_path, monkeypatch):
    files = {"000000_0": BARE[:2].to_parquet(), "part-1.parquet": BARE[2:].to_parquet()}
    markers = ["_SUCCESS", ".part-0.parquet.crc", "_metadata", "_temporary/0/part-1.parquet"]
    folder = tmp_path / "run=1/logs.parquet/vehicle=007"
    write(folder, files | dict.fromkeys(markers, "PAR1"))
    monkeypatch.chdir(folder)
    for traces in (folder.parent, folder, ".", sorted(folder.glob("[!.]*")), list(files)):
        fixes = quietly(traces)
        assert_same_fixes(fixes)
        assert "run" not in fixes


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_a_date_partition_beside_unix_times(tmp_path, unit):
    log = DRIVE.assign(time=DRIVE["time"].dt.as_unit(unit).astype("int64"))
    assert_same_fixes(quietly(write(tmp_path, {"date=2024-07-13/a.parquet": log.to_parquet()})))


def test_a_column_in_the_file_outranks_its_partition(tmp_path):
    assert_same_fixes(quietly(write(tmp_path, {"Vehicle=7/a.parquet": DRIVE.to_parquet()})))


@pytest.mark.parametrize(
    "name",
    [
        "part-0000{}-c000.snappy.parquet",
        "day={}/data_0.parquet",
        "00000{}_0",
        "part-0000{}-1f2e.c000",
        "20240713_100000_00012_ab3de_{}",
        "0123456789abcdef0123456789abcdef-{}.parquet",
    ],
)
def test_the_parts_of_a_data_set_are_one_vehicle(tmp_path, name):
    parts = {name.format(0): BARE[:2].to_parquet(), name.format(1): BARE[2:].to_parquet()}
    assert_same_fixes(quietly(write(tmp_path / "007.parquet", parts)))


def test_numbered_devices_are_not_taken_for_parts(tmp_path):
    logs = {"001234_20240713.csv": CSV, "001235_20240714.gpx": loggers.gpx(LATER)}
    assert quietly(write(tmp_path, logs))["vehicle"].nunique() == 2


def test_an_unknown_partition_keeps_its_part_files_apart(tmp_path):
    for bus in ("101", "102"):
        for day in (0, 1):
            folder = tmp_path / f"day={day}" / f"bus={bus}"
            folder.mkdir(parents=True)
            rows = DRIVE.drop(columns="vehicle").iloc[[day]]
            rows.to_parquet(folder / "part-0.parquet")
    assert procab.segment(tmp_path)["vehicle"].tolist() == ["101", "102"] * 2


@pytest.mark.parametrize("log", ["data/_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, log):
    files = {log: "{}", "data/day=1/part-0.parquet": DRIVE.to_parquet()}
    write(tmp_path, files | {"other/all.zip": zipped(files)})
    for path in ("data", "data/day=1", "data/day=1/part-0.parquet", "other/all.zip"):
        with pytest.raises(InputError, match="Delta Lake, Hudi or Iceberg"):
            procab.segment(tmp_path / path)


EXPORT = {
    "activities.csv": "Activity ID,Distance,Distance\n1,2.5,2500\n",
    "activities/1.gpx.gz": gzip.compress(GPX.encode()),
    "activities/more.zip": zipped({"a/inner.zip": zipped({"2.gpx": loggers.gpx(LATER)})}),
    "export.xml": '<?xml version="1.0"?><HealthData><Record value="1"/></HealthData>',
    "media/0.jpg.json": '{"time": 1720864800, "geoData": {"latitude": 41.1, "longitude": -8.6}}',
    "media/voice.rec": b"RIFF\0\0\1",
    "places.csv": "Latitude,Longitude,Created At\n41.15,-8.61,2024-07-13 10:00:00\n",
    "routes/1.gpx": GPX.replace("time>", "name>"),
    **{f"media/{n}.jpg": "" for n in range(20)},
}
PACKERS = {
    "e.zip": zipped,
    "e.download": zipped,
    "e.tar": tarred,
    "e.tgz": lambda files: tarred(files, "gz"),
    "e.tar.xz": lambda files: tarred(files, "xz"),
}


@pytest.mark.parametrize("name", ["folder", "-", *PACKERS])
def test_only_the_recordings_of_an_export_are_read(tmp_path, monkeypatch, name):
    monkeypatch.chdir(write(tmp_path, {name: PACKERS[name](EXPORT)} if name in PACKERS else {}))
    write(tmp_path / "folder", EXPORT)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(zipped(EXPORT))))
    with pytest.warns(DroppedDataWarning) as caught:
        fixes = procab.segment(name)
    assert_same_fixes(fixes.assign(vehicle="007"), pd.concat([DRIVE, LATER]))
    (warning,) = map(str, (each.message for each in caught))
    assert all(words in warning for words in ("activities.csv", "23 more", "20 .jpg", "1 .gpx"))


def test_routes_without_times_are_read_if_there_is_nothing_else(tmp_path):
    assert len(procab.segment(write(tmp_path, {"routes/1.gpx": EXPORT["routes/1.gpx"]}))) == 3


def test_a_log_with_unknown_names_is_named_among_many_other_files(tmp_path):
    log = BARE.set_axis(["Zeit", "Breite", "Länge"], axis=1).to_csv(index=False)
    with pytest.warns(DroppedDataWarning, match=r"z\.csv has no column 'lat'"):
        procab.segment(write(tmp_path, EXPORT | {"z.csv": log}))


def test_more_archives_than_are_open_at_once(tmp_path):
    files = {f"{n:02}.zip": zipped({f"{n}.csv": str(n)}) for n in range(30)}
    write(tmp_path, files | {"all.tgz": tarred(files, "gz")})
    assert [int(source.read()) for source in find_sources([tmp_path])] == [*range(30)] * 2


def test_archives_are_not_nested_without_end(read):
    content = zipped({"a.csv": CSV})
    for _ in range(4):
        content = zipped({"a.zip": content})
    with pytest.raises(InputError, match="inside 4 other archives"):
        read(content, "a.zip")


def test_a_tar_archive_needs_its_suffix(read):
    content = tarred({"007.csv": CSV}, "gz")
    with pytest.raises(InputError, match=r"ends in \.tar"):
        read(content, "logs")
    assert_same_fixes(read(content, "logs.tar"))


def test_a_tar_archive_that_is_cut_between_two_files(read):
    with pytest.raises(InputError, match="cut off"):
        read(tarred({"a.csv": CSV, "b.csv": CSV})[:1100], "logs.tar")


@pytest.mark.parametrize("name", ["e.zip", "e.tar", "e.tgz"])
def test_a_damaged_archive_gives_files_or_an_error(tmp_path, name):
    whole = PACKERS[name]({"a.csv": CSV, "b.zip": zipped({"c.csv.gz": gzip.compress(b"c")})})
    generator = random.Random(1)
    errors = 0
    for _ in range(60):
        start = generator.randrange(min(len(whole), 2000))
        middle = generator.choice([b"", b"\xff", whole[start : start + 9]])
        write(tmp_path, {name: whole[:start] + middle + whole[start + 1 :]})
        try:
            for source in find_sources([tmp_path / name]):
                source.read()
        except InputError:
            errors += 1
    assert errors > 10


def test_queries_in_a_data_set_or_an_archive(tmp_path):
    query = pd.DataFrame({"from_lat": [1], "from_lon": 2, "to_lat": 3, "to_lon": 4})
    write(tmp_path, {f"q/vehicle={name}/part-0.parquet": query.to_parquet() for name in "ab"})
    table = load_table(tmp_path / "q", QUERY_SCHEMA)
    assert table.text("vehicle").to_dict() == {1: "a", 2: "b"}
    write(tmp_path, {"q.zip": zipped(dict.fromkeys(["am.csv", "pm.csv"], query.to_csv()))})
    with pytest.raises(InputError, match="several such tables, among them 'am' and 'pm'"):
        load_table(tmp_path / "q.zip", QUERY_SCHEMA)
