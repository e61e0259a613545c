"""Parquet, GeoPackages and shapefiles."""

import gzip
import io
import json
import random
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import geopandas as gpd
import loggers
import pandas as pd
import pyarrow as pa
import pyproj
import pytest
import shapely
from loggers import DRIVE, assert_same_fixes, zipped
from pyarrow import parquet

import procab
from procab import InputError
from procab.io import FIX_SCHEMA, QUERY_SCHEMA, Source, load_table
from procab.io.readers import InputFile, gis, read_batches

NAIVE = DRIVE.assign(time=DRIVE["time"].dt.tz_localize(None))
INT96 = {"use_deprecated_int96_timestamps": True}
LINE = shapely.LineString(DRIVE[["lon", "lat"]])


class Wkb(pa.ExtensionType):
    """Arrow writes this type as Parquet's GEOMETRY or GEOGRAPHY."""

    def __init__(self, **metadata):
        self.metadata = metadata
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps(self.metadata).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _, serialized):
        return cls(**json.loads(serialized))


def written(columns, notes=None, **options):
    """Write Parquet without the metadata of pandas and Arrow, as other programs do."""
    table = pa.table({name: pa.array(column) for name, column in columns.items()})
    content = io.BytesIO()
    with parquet.ParquetWriter(content, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(notes or {})
    return content.getvalue()


def geoparquet(frame, **options):
    frame.to_parquet(content := io.BytesIO(), **options)
    return content.getvalue()


def shapefile(folder, frame, **options):
    frame.to_file(folder / "log.shp", **options)
    return {path.name: path.read_bytes() for path in folder.glob("log.*")}


def test_int96_is_utc_unless_pandas_wrote_local_times(read):
    assert_same_fixes(read(written(NAIVE, **INT96)))
    assert_same_fixes(read(DRIVE.to_parquet(**INT96)))
    in_lisbon = DRIVE.assign(time=DRIVE["time"] - pd.Timedelta(hours=1))
    assert_same_fixes(read(NAIVE.to_parquet(**INT96)), in_lisbon)


def test_int96_beyond_the_range_of_nanoseconds(read):
    fixes = read(written({**NAIVE, "until": [datetime(9999, 12, 31)] * 3}, **INT96))
    assert fixes["until"].str.startswith("9999-12-31").all()


@pytest.mark.parametrize(
    ("code", "metadata"),
    [
        (4326, {"crs": "OGC:CRS84"}),
        (4326, {"crs": "OGC:CRS84", "edges": "spherical"}),
        (3857, {"crs": "EPSG:3857"}),
        (3857, {"crs": "srid:3857"}),
        (3857, {"crs": "projjson:key"}),
        (3857, {"crs": pyproj.CRS(3857).to_json_dict()}),
    ],
)
def test_the_native_geometry_type(read, code, metadata):
    wkb = pa.array(loggers.points(DRIVE, code).geometry.to_wkb())
    columns = {**DRIVE[["vehicle", "time"]], "at": Wkb(**metadata).wrap_array(wkb)}
    assert_same_fixes(read(written(columns, {"key": pyproj.CRS(3857).to_json()})))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_with_boxes(read, tmp_path, encoding):
    options = {"geometry_encoding": encoding, "write_covering_bbox": True}
    points = loggers.points(DRIVE, 3857)
    points.loc[1, "geometry"] = None
    fixes = read(geoparquet(points, **options))
    assert list(fixes) == list(procab.segment(DRIVE))
    assert_same_fixes(fixes[fixes["dropped"] != "no position"], DRIVE[::2])

    shapes = [
        None,
        shapely.MultiLineString([LINE, LINE.reverse()]),
        shapely.MultiLineString([LINE]),
    ]
    lines = gpd.GeoDataFrame(geometry=shapes, crs=4326)
    (tmp_path / "lines").write_bytes(geoparquet(lines, **options))
    assert load_table(tmp_path / "lines", QUERY_SCHEMA).geometry.tolist() == shapes


def test_structs_decimals_and_delta_encodings(read):
    places = [{"latitude": Decimal(str(f.lat)), "longitude": f.lon} for f in DRIVE.itertuples()]
    columns = {**DRIVE[["vehicle", "time"]], "gps": [{"position": place} for place in places]}
    options = {"use_dictionary": False, "column_encoding": {"vehicle": "DELTA_BYTE_ARRAY"}}
    assert_same_fixes(read(gzip.compress(written(columns, **options))))


def test_a_pandas_index(read):
    assert_same_fixes(read(DRIVE.set_index(["vehicle", "time"]).to_parquet()))
    assert list(read(DRIVE.set_axis([5, 1, 7]).to_parquet())) == list(procab.segment(DRIVE))
    fixes = read(DRIVE.set_axis(pd.RangeIndex(10, 16, 2, name="row")).to_parquet())
    assert fixes["row"].tolist() == ["10", "12", "14"]


def test_the_write_ahead_log_is_read_and_left_alone(tmp_path):
    path = tmp_path / "log.gpkg"
    loggers.points(DRIVE.assign(vehicle="old")).to_file(path, SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; UPDATE log SET vehicle = '007'")
        files = {name: (tmp_path / name).read_bytes() for name in ("log.gpkg", "log.gpkg-wal")}
    (folder := tmp_path / "copy").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (tmp_path / "log.zip").write_bytes(zipped(files))
    for traces in (folder, folder / "log.gpkg", tmp_path / "log.zip"):
        assert_same_fixes(procab.segment(traces, ledger=(ledger := procab.Ledger())))
        assert "Passed over" not in str(ledger.notes)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files


def test_a_shapefile_in_batches(tmp_path, monkeypatch, read):
    monkeypatch.setattr(gis, "BATCH_ROWS", 2)
    files = shapefile(tmp_path, loggers.points(pd.DataFrame(loggers.records(DRIVE)), 3857))
    for traces in (tmp_path, tmp_path / "log.shp", list(tmp_path.iterdir())):
        assert_same_fixes(procab.segment(traces))
    batches = read_batches(InputFile(Source.from_path(tmp_path / "log.shp"), FIX_SCHEMA, None))
    assert [batch.row_numbers.tolist() for batch in batches] == [[1, 2], [3]]
    assert_same_fixes(read(zipped({name.upper(): files[name] for name in files}), "log.zip"))
    with pytest.raises(InputError, match=r"needs its \.shx and \.dbf"):
        read(files["log.shp"], "alone.shp")


@pytest.mark.parametrize("encoding", ["UTF-8", "CP1251", None])
def test_the_encoding_of_a_zipped_shapefile(tmp_path, encoding):
    name = "Жук" if encoding else "Müller"
    lines = gpd.GeoDataFrame({"id": [name]}, geometry=[LINE], crs=4326)
    files = shapefile(tmp_path, lines, encoding=encoding or "latin1")
    if not encoding:
        del files["log.cpg"]
    (tmp_path / "q.zip").write_bytes(zipped(files | {"log.shp.xml": "<a/>", "README.txt": "Hi"}))
    table = load_table(tmp_path / "q.zip", QUERY_SCHEMA)
    assert (table.text("id").tolist(), table.numbers("to_lat").tolist()) == ([name], [41.152])


def test_a_shapefile_whose_attributes_are_cut_off(tmp_path):
    files = shapefile(tmp_path, loggers.points(pd.DataFrame(loggers.records(DRIVE))))
    (tmp_path / "log.dbf").write_bytes(files["log.dbf"][:-40])
    with pytest.raises(InputError, match=r"log\.shp is cut off"):
        procab.segment(tmp_path)


def test_damaged_parquet_gives_a_table_or_an_error(tmp_path):
    points = loggers.points(DRIVE).assign(tags=[["a"], [], ["b"]])
    wholes = [geoparquet(points, geometry_encoding=kind) for kind in ("WKB", "geoarrow")]
    generator = random.Random(1)
    errors = 0
    for whole in wholes * 100:
        start = generator.randrange(len(whole))
        damaged = whole[:start] + generator.randbytes(1) + whole[start + 1 :]
        (tmp_path / "log").write_bytes(damaged)
        try:
            load_table(tmp_path / "log", FIX_SCHEMA)
        except InputError:
            errors += 1
    assert 0 < errors < 200
