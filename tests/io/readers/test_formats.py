import datetime
import json

import geopandas as gpd
import loggers
import pandas as pd
import pytest
import shapely
from loggers import DRIVE, assert_same_fixes, json_lines, records, sentence, workbook

import procab
from procab import Ledger, Reading
from procab._util import ArgumentError, AssumptionWarning, DroppedDataWarning, InputError
from procab.context.attributes import ATTRIBUTE_SCHEMA
from procab.context.incident_file import INCIDENT_SCHEMA
from procab.io import FIX_SCHEMA, load_table
from procab.traces import QueryReader

LONG_ID = 1372636951620000321
LINE = DRIVE[["lon", "lat"]].to_numpy().tolist()
UTM = "EPSG:32629"


def feature(kind, coordinates, /, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.mark.parametrize("crs", [UTM, "EPSG:3035", "EPSG:4230"])
@pytest.mark.parametrize("write", [loggers.geojson, loggers.geopackage, loggers.geoparquet])
def test_a_declared_coordinate_system_outranks_the_option(read, write, crs):
    assert_same_fixes(read(write(DRIVE, crs), crs="EPSG:3857"))


def test_projected_columns_need_the_option(read):
    points = loggers.points(DRIVE, UTM)
    table = points.drop(columns="geometry").assign(Easting=points.geometry.x, y=points.geometry.y)
    for text in (table.to_csv(index=False), points.to_wkt().to_csv(index=False)):
        with pytest.raises(InputError, match=r"line 2.*crs="):
            read(text)
        assert_same_fixes(read(text, crs=UTM))
    without_fix = table.to_csv(index=False) + "007,2024-07-13T10:01Z,0,0"
    assert read(without_fix, crs=UTM)["dropped"].iloc[-1] == "no position"
    assert_same_fixes(read(DRIVE.to_csv(index=False), crs=UTM))
    assert_same_fixes(read(points.to_wkt().to_csv().replace("POINT", "SRID=32629;POINT")))
    assert_same_fixes(procab.segment(points.assign(x=1.0, y=2.0)))
    with pytest.raises(ArgumentError, match="not a coordinate system"):
        Reading(crs="UTM")


def test_a_workbook_with_a_title_typed_cells_and_a_summary(read):
    day = datetime.date(2024, 7, 13)
    header = ["Vehicle", "Date", "Time", "Latitude\n(°)", "Lon"]
    rows = [[7, day, datetime.time(11, 0, f.time.second), f.lat, f.lon] for f in DRIVE.itertuples()]
    sheets = {"Summary": [["km", "km"]], "July": [["Fleet report"], [], header, *rows], "Spare": []}
    ledger = Ledger()
    assert_same_fixes(read(workbook({"A": "000"}, **sheets), ledger=ledger))
    assert any("Passed over" in note and "'Summary'" in note for note in ledger.notes)


def test_midnight_in_a_workbook_is_a_time(read):
    rows = [["time", "lat", "lon"], [datetime.datetime(2024, 1, 13), 41.15, -8.61]]
    assert read(workbook(log=rows))["time"].tolist() == [pd.Timestamp("2024-01-13T00:00Z")]


def test_each_sheet_is_read_and_stands_for_a_vehicle(read):
    def sheet(lat):
        return [["time", "lat", "lon"], [1720864800, lat, -8.61]]

    fixes = read(workbook(van=sheet(41.1), car=sheet(41.2)), "fleet.xlsx")
    assert dict(zip(fixes["vehicle"], fixes["lat"], strict=True)) == {
        "fleet/van": 41.1,
        "fleet/car": 41.2,
    }
    with pytest.raises(InputError, match=r"sheet 'car', row 2: 'north'"):
        read(workbook(van=sheet(41.1), car=sheet("north")))


def test_the_layer_of_fixes_is_found_among_others(tmp_path):
    points = loggers.points(DRIVE)
    path = tmp_path / "project.gpkg"
    points[["geometry"]].to_file(path, layer="depots")
    points.to_file(path, layer="fixes")
    assert_same_fixes(procab.segment(path))


def test_the_key_of_a_layer_is_a_column(tmp_path):
    loggers.points(DRIVE.assign(way=[5, 7, 9])).to_file(tmp_path / "roads.gpkg", FID="way")
    assert load_table(tmp_path / "roads.gpkg", ATTRIBUTE_SCHEMA).text("way").tolist() == list("579")


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geoparquet", "jsonl"])
def test_long_ids_keep_their_digits_beside_a_gap(read, suffix):
    log = DRIVE.assign(trip=pd.Series([LONG_ID, LONG_ID, None], dtype=object))
    log = log if suffix == "jsonl" else log.astype({"trip": "Int64"})
    assert read(loggers.WRITERS[suffix](log))["trip"].tolist() == [str(LONG_ID)] * 2 + [""]


def test_json_as_services_write_it(read):
    fixes = [
        {"time": fix["time"], "position": {"lat": fix["lat"], "lng": fix["lon"]}, "seen": [{}]}
        for fix in records(DRIVE)
    ]
    assert_same_fixes(read(json.dumps({"device": "007", "data": fixes})))
    assert_same_fixes(read(json_lines(fixes).encode("utf-16"), "007.jsonl"))
    iccid = 89014103211118510721
    assert read(json_lines([fixes[0] | {"device": iccid}]))["vehicle"][0] == str(iccid)


def test_json_without_a_fix(read):
    lost = [{"time": "2024-07-13T10:01Z", "lat": float("nan"), "lon": None}]
    assert read(json_lines(records(DRIVE) + lost))["dropped"].iloc[-1] == "no position"
    collection = json.loads(loggers.geojson(DRIVE))
    collection["features"][0]["geometry"] = None
    fixes = read(json.dumps(collection))
    assert fixes["dropped"].tolist() == ["no position", "", ""]
    assert_same_fixes(fixes[1:], DRIVE[1:])


def test_a_line_is_a_track(read):
    times = [fix["time"] for fix in records(DRIVE)]
    timed = feature("MultiLineString", [LINE], coordinateProperties={"times": [times]})
    assert_same_fixes(read(json.dumps(timed), "007.geojson"))
    bare = [feature("LineString", line, start=times[0]) for line in (LINE, LINE[:2])]
    fixes = read(json_lines(bare))
    assert fixes["trip"].tolist() == list("11122")
    assert fixes["time"].isna().all()


def test_the_porto_polylines(read):
    rows = [
        "TRIP_ID,TAXI_ID,TIMESTAMP,MISSING_DATA,POLYLINE",
        f'{LONG_ID},007,1720864800,False,"{LINE}"',
        "2,008,1720864800,False,[]",
        f'3,008,1720864900,False,"{LINE[:1]}"',
        f'4,008,1720865000,True,"{LINE}"',
    ]
    fixes = read("\n".join(rows))
    assert_same_fixes(fixes[:3])
    assert fixes["trip"].tolist() == [str(LONG_ID)] * 3 + ["", "3", "4", "4", "4"]
    assert fixes["dropped"][3] == "no position"
    assert fixes["time"][4] == pd.Timestamp(1720864900, unit="s", tz="UTC")
    assert fixes["time"][5:].isna().all()


def gga(clock, lat="4109.000", quality=1):
    return sentence(f"GPGGA,{clock},{lat},N,00836.600,W,{quality},08,0.9,80.0,M,50.0,M,,")


def rmc(clock, date, status="A"):
    return sentence(f"GPRMC,{clock},{status},4109.000,N,00836.600,W,10.0,320.0,{date},,")


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (
            gga(235959) + gga("000000") + sentence("GPZDA,000000,01,01,2024,00,00"),
            ["2023-12-31 23:59:59", "2024-01-01 00:00:00"],
        ),
        (rmc(235959, 311223) + gga("000001"), ["2023-12-31 23:59:59", "2024-01-01 00:00:01"]),
        (
            rmc(170000, 130724) + gga(180000) + rmc(180001, 200724),
            ["2024-07-13 17:00:00", "2024-07-20 18:00:00", "2024-07-20 18:00:01"],
        ),
        (
            rmc("100000.5", 130724) + gga("100000.25") + gga("100000.5"),
            ["2024-07-13 10:00:00.5", "2024-07-13 10:00:00.25"],
        ),
        (gga(235959) + gga("000000"), ["1970-01-01 23:59:59", "1970-01-02 00:00:00"]),
    ],
    ids=["date last", "date first", "a week off", "out of order", "no date"],
)
def test_nmea_dates(read, text, times):
    fixes = read(text, timezone="Asia/Tokyo", time_format="%d/%m/%Y %H:%M")
    assert fixes["time"].tolist() == [pd.Timestamp(time, tz="UTC") for time in times]
    assert fixes[["lat", "lon"]].drop_duplicates().to_numpy().tolist() == [[41.15, -8.61]]


def test_nmea_without_a_fix_or_damaged(read):
    waking = rmc("000001", "060180", "V") + gga("000001", quality=0) + gga("", "", 0)
    damaged = gga(100100).replace("4109", "4209") + gga(100101)[:28]
    content = b"\xb5\x62\0\x81\r\n" + (waking + loggers.nmea(DRIVE) + damaged).encode()
    ledger = Ledger()
    fixes = read(content, "007.log", ledger=ledger)
    assert_same_fixes(fixes[fixes["dropped"] == ""])
    assert ledger.fixes.dropped == {"no fix": 2, "no position": 2}
    assert fixes[["accuracy", "speed", "heading"]].iloc[2].tolist() == [0.9, 5.144, 320]


@pytest.mark.parametrize(
    ("content", "category", "message"),
    [
        (gga(100000).encode(), AssumptionWarning, "gives no date"),
        (f'timestamp,polyline\n1720864800,"{LINE}"'.encode(), AssumptionWarning, "none for its"),
        ((rmc(100000, 130724) + gga(100001)[:28]).encode(), DroppedDataWarning, "line 2.*damaged"),
        (workbook(a=[["lat", "lon"], [1, 2]], b=[["km"]]), DroppedDataWarning, "Passed over.*'b'"),
    ],
    ids=["no date", "polylines", "damaged sentence", "unused sheet"],
)
def test_what_is_assumed_or_skipped_is_a_warning(tmp_path, content, category, message):
    (tmp_path / "log").write_bytes(content)
    table = load_table(tmp_path / "log", FIX_SCHEMA)
    with pytest.warns(category, match=message):
        table.issue_warnings(Ledger())


@pytest.mark.parametrize("write", [loggers.nmea, loggers.gpx, loggers.geojson])
def test_a_clean_file_has_no_warning(tmp_path, write):
    (tmp_path / "log").write_text(write(DRIVE))
    assert load_table(tmp_path / "log", FIX_SCHEMA).warnings == ()


def test_gpx_points_without_a_fix(read):
    text = loggers.gpx(DRIVE).replace("</time>", "</time><fix>none</fix>", 1)
    assert read(text)["dropped"].tolist() == ["no fix", "", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x0e\x10\0\0\0\0\0\0.FIT\0\0", "FIT file without positions"),
        ('<?xml version="1.0"?>\n<TrainingCenterDatabase/>', "no track points"),
        ("<kml></kml>", "no track points"),
        (loggers.zipped({"doc.kml": "<kml/>"}), "no track points"),
        (loggers.zipped({"log.csv": ""}), "log.csv/log.csv is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as xlsx"),
        (b"SQLite format 3\0", "as a GeoPackage"),
        (loggers.xlsx(DRIVE)[:-30], "damaged workbook"),
        (json_lines(records(DRIVE))[:9], "line 1.*JSON"),
        ("[[41.1, -8.6]]", "no object"),
        ('{"type": "FeatureCollection", "features": []}', "is empty"),
        (json.dumps(feature("Point", ["a"])), "line 1 has no valid geometry"),
        (json.dumps(feature("LineString", LINE, times=[1, 2])), "one time for each point"),
        (sentence("GPGSV,1,1,00"), "NMEA without positions"),
    ],
    ids=lambda value: value if type(value) is str and len(value) < 40 else "",
)
def test_what_is_not_read_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_queries_in_every_form(tmp_path):
    query = {"id": "007", "from_lat": 41.15, "from_lon": -8.61, "to_lat": 41.152, "to_lon": -8.612}
    line = gpd.GeoDataFrame({"id": ["007"]}, geometry=[shapely.LineString(LINE)], crs=4326)
    line.to_crs(UTM).to_file(tmp_path / "a.gpkg")
    (tmp_path / "b.geojson").write_text(json.dumps(feature("LineString", LINE) | {"id": "007"}))
    (tmp_path / "c.jsonl").write_text(json_lines([query]))
    (tmp_path / "d.xlsx").write_bytes(workbook(trips=[list(query), list(query.values())]))
    ends = line.to_crs(UTM).get_coordinates().to_numpy()[[0, -1]].ravel()
    (tmp_path / "e.csv").write_text(f"id,from_x,from_y,to_x,to_y\n007,{','.join(map(str, ends))}")
    for path in tmp_path.iterdir():
        reader = QueryReader(Reading(crs=UTM), "UTC", Ledger(), timed=False, demand=False)
        found = reader.read(path)
        table = pd.DataFrame(
            {"id": found.id, "from_lat": found.origins.lat, "from_lon": found.origins.lon}
        )
        table = table.assign(to_lat=found.destinations.lat, to_lon=found.destinations.lon)
        assert table[list(query)].to_dict("records") == [pytest.approx(query, abs=1e-7)]


def test_other_tables_take_points_and_leave_other_geometry(tmp_path):
    path = tmp_path / "table"
    path.write_text(json.dumps(feature("Point", LINE[0], kind="accident")))
    incidents = load_table(path, INCIDENT_SCHEMA)
    assert [incidents.numbers(role)[0] for role in ("lon", "lat")] == LINE[0]
    path.write_text('way,geometry\n7,"LINESTRING (0 0, 1 1)"')
    assert load_table(path, ATTRIBUTE_SCHEMA).other_columns["geometry"].tolist() == [
        "LINESTRING (0 0, 1 1)"
    ]
    path.write_bytes(workbook(a=[["way"], [1]], b=[["way"], [2]]))
    with pytest.raises(InputError, match="several such tables, among them 'a' and 'b'"):
        load_table(path, ATTRIBUTE_SCHEMA)
