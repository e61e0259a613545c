import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import loggers
import pyarrow as pa
import pytest
from loggers import DRIVE, json_lines, zipped
from pyarrow import parquet
from xopen import xopen

import procab
from procab._util import InputError
from procab.io import files, find_sources

SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_ALLOWED_BYTES", 2**20)


def edited_workbook(old, new):
    with zipfile.ZipFile(io.BytesIO(loggers.xlsx(DRIVE))) as book:
        members = {name: book.read(name).decode() for name in book.namelist()}
    assert old in members[SHEET]
    return zipped(members | {SHEET: members[SHEET].replace(old, new, 1)})


def parquet_of(column):
    content = io.BytesIO()
    parquet.write_table(pa.table({"lat": column}), content, store_schema=False)
    return content.getvalue()


BOMBS = {
    "gzip": lambda: gzip.compress(b"0" * 2**22),
    "padded workbook": lambda: edited_workbook("<sheetData>", " " * 2**24 + "<sheetData>"),
    "sparse workbook": lambda: edited_workbook(
        "</sheetData>", '<row r="99999"><c r="XFD99999"><v>1</v></c></row></sheetData>'
    ),
    "repeated number": lambda: parquet_of(pa.repeat(1.0, 10**6)),
    "long list": lambda: parquet_of(pa.ListArray.from_arrays([0, 10**6], pa.repeat(1.0, 10**6))),
    "repeated text": lambda: parquet_of(pa.DictionaryArray.from_arrays([0] * 999, ["a" * 10**4])),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_compression_bombs(read, bomb):
    with pytest.raises(InputError, match="compression bomb"):
        read(BOMBS[bomb]())


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_damaged_archive_is_an_input_error(tmp_path, suffix):
    path = tmp_path / f"log.csv.{suffix}"
    text = "".join(f"{n**3},{n}\n" for n in range(999))
    if suffix == "zip":
        path.write_bytes(zipped({"log.csv": text}))
    else:
        with xopen(path, "wt", threads=0) as file:
            file.write(text)
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:20] + b"\xff" * 40 + whole[60:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="Cannot read"):
            find_sources([path])[0].read()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_many_small_bombs_in_an_archive(read, pack):
    with pytest.raises(InputError, match="compression bomb"):
        read(zipped({f"{n}.csv": pack(b"0" * 10**6) for n in range(8)}), "logs.zip")


def test_a_vast_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 50)
    with pytest.raises(InputError, match="more than 2 GiB"):
        read(loggers.xlsx(DRIVE))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[" * 10**5, "more than 32 deep"),
        ('{"a":' * 40 + "1" + "}" * 40, "more than 32 deep"),
        ("<gpx>" + "<a>" * 40 + "</a>" * 40 + "</gpx>", "more than 32 deep"),
        ('{"vehicle": "\\ud800"}', "JSON.*not valid"),
        (json_lines({f"c{n}": 1} for n in range(3000)), "hundreds of times its size"),
        ("lat,lon" + "," * 500 + "\n" * 10**4, "hundreds of times its size"),
        (f'note,polyline\n{"a" * 10**5},"{[[1, 1]] * 10**4}"', "hundreds of times its size"),
        (edited_workbook("<worksheet", '<!DOCTYPE a [<!ENTITY a "b">]><worksheet'), "entities"),
    ],
    ids=["lists", "objects", "elements", "surrogate", "keys", "commas", "vertices", "entities"],
)
def test_small_files_that_ask_for_much(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_coordinate_system_cannot_name_another_file(read, tmp_path):
    link = {"type": "link", "properties": {"href": str(tmp_path / "crs.wkt")}}
    with pytest.raises(InputError, match="by one EPSG code"):
        read(json.dumps(json.loads(loggers.geojson(DRIVE)) | {"crs": link}))
    for write in (loggers.geoparquet, loggers.geopackage):
        points = loggers.points(DRIVE).set_crs(
            f"+proj=longlat +ellps=intl +nadgrids={tmp_path}/grid.gsb", allow_override=True
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loggers, "points", lambda *_, points=points: points)
            content = write(DRIVE)
        with pytest.raises(InputError, match="refers to another file"):
            read(content)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE VIEW computed AS SELECT * FROM fixes;"
        "INSERT INTO gpkg_contents (table_name, data_type) VALUES ('computed', 'attributes')",
        "CREATE VIRTUAL TABLE computed USING fts5(a)",
    ],
)
def test_a_geopackage_is_read_only_from_stored_tables(tmp_path, script):
    path = tmp_path / "log.gpkg"
    path.write_bytes(loggers.geopackage(DRIVE))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    with pytest.raises(InputError, match="view or virtual table, 'computed'"):
        procab.segment(path)


def test_gdal_does_not_follow_a_file_that_points_to_another(read, tmp_path):
    other = tmp_path / "other.geojson"
    other.write_text(loggers.geojson(DRIVE))
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    with pytest.raises(InputError, match="XML but not GPX"):
        read(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>", "log.gpkg")
