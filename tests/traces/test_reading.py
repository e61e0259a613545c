import bz2
import gzip
import re
import zipfile

import geopandas as gpd
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import procab
from procab import InputError, Ledger
from procab.traces import QueryReader

CLEAN = """vehicle,time,lat,lon
007,2024-07-13T10:00:00Z,41.15,-8.61
007,2024-07-13T10:00:15Z,41.151,-8.611
007,2024-07-13T10:00:30Z,41.152,-8.612
"""
HEADER, *ROWS = CLEAN.splitlines()


def local(pattern):
    """The same log in Lisbon's summer time."""
    return CLEAN.replace("2024-07-13T10:00:", pattern).replace("Z", "")


def test_a_clean_log(read):
    fixes = read(CLEAN)
    assert fixes["vehicle"].tolist() == ["007"] * 3
    assert fixes["time"].iloc[1] == pd.Timestamp("2024-07-13T10:00:15Z")
    assert fixes[["lat", "lon"]].iloc[2].tolist() == [41.152, -8.612]


SPELLINGS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "typographic minus": CLEAN.replace("-8.", "\N{MINUS SIGN}8."),
    "hemispheres": CLEAN.replace(",-8.", "N,W8."),
    "well-known text": re.sub(r"(41.*),(.*)", r"POINT (\2 \1)", CLEAN).replace("lat,lon", "WKT"),
    "utc in the header": CLEAN.replace("Z", "").replace("time", "Time (UTC)"),
    "date at midnight": local("2024-07-13 00:00:00,11:00:").replace("time", "date,time"),
    "in a code fence": f"```csv\n{CLEAN}```\n",
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "title and empty rows": "Fleet export, July\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "closing delimiter": CLEAN.replace("\n", ",\n"),
    "two exports joined": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "other names": CLEAN.replace(HEADER, "Taxi ID,TIMESTAMP,Latitude (deg),LNG"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "offset": CLEAN.replace("T10", "T12").replace("Z", "+02:00"),
    "local time": local("2024-07-13 11:00:"),
    "day first": local("13/07/2024 11:00:"),
    "month first": local("7/13/24 11:00:"),
    "month name": local("13 Jul 2024 11:00:"),
    "twelve hours": CLEAN.replace("2024-07-13T10", "7/13/2024 11").replace("Z", " AM"),
    "afternoon": CLEAN.replace("2024-07-13T10", "07/13/2024 07").replace("Z", " PM +09:00"),
    "spreadsheet days": "\n".join(
        [HEADER]
        + [
            row.replace(row.split(",")[1], f"{45486 + (39600 + 15 * i) / 86400:.8f}")
            for i, row in enumerate(ROWS)
        ]
    ),
    "clock as digits": local("2024-07-13,1100").replace("time", "date,time"),
    "digits only": local("202407131100"),
    "date and time apart": local("2024-07-13,11:00:").replace("time", "date,time"),
    "unix seconds": local("17208648"),
    "unix milliseconds": CLEAN.replace("2024-07-13T10:00:", "17208648").replace("Z", "000"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_log_as_people_save_it(read, spelling):
    assert_frame_equal(read(SPELLINGS[spelling]), read(CLEAN))


def test_a_date_beside_a_whole_time_is_carried_along(read):
    fixes = read(CLEAN.replace("vehicle", "date,vehicle").replace("007", "Saturday,007"))
    assert fixes.pop("date").tolist() == ["Saturday"] * 3
    assert_frame_equal(fixes, read(CLEAN))


def test_other_containers(read, tmp_path):
    expected = read(CLEAN)
    frame = expected[["vehicle", "time", "lat", "lon"]]
    frame.to_parquet(tmp_path / "log.parquet")
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("july/log.csv", CLEAN)
        archive.writestr("july/photo.jpg", "")
    points = gpd.GeoSeries.from_xy(frame["lon"], frame["lat"], crs=4326).to_crs(3857)
    projected = gpd.GeoDataFrame(frame[["vehicle", "time"]], geometry=points)
    for traces in (frame, frame.set_index("time"), projected, *tmp_path.glob("log*.[pz]*")):
        assert_frame_equal(procab.segment(traces), expected)


def test_gpx(read):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>'
        for _, time, lat, lon in (row.split(",") for row in ROWS)
    )
    gpx = f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    assert_frame_equal(read(gpx, "007.gpx"), read(CLEAN).assign(vehicle_given=False))


def test_columns_by_name_or_by_position(read):
    renamed = CLEAN.replace(HEADER, "Wagen,Zeit,Breite,Länge").encode("cp1252")
    names = {"vehicle": "Wagen", "time": "zeit", "lat": "Breite", "lon": "Länge"}
    ledger = Ledger()
    assert_frame_equal(read(renamed, ledger=ledger, columns=names), read(CLEAN))
    assert "lon from 'Länge'" in ledger.notes[0]
    headerless = "\n".join(ROWS).replace(",", " ")
    assert_frame_equal(read(headerless, columns=HEADER.split(",")), read(CLEAN))


def test_options_settle_what_is_ambiguous(read):
    text = local("01/02/2024 11:00:")
    with pytest.raises(InputError, match=r"line 2: '01/02/2024 11:00:00'.*time_format="):
        read(text)
    fixes = read(text, time_format="%d/%m/%Y %H:%M:%S", timezone="Asia/Tokyo")
    assert fixes["time"].iloc[0] == pd.Timestamp("2024-02-01T02:00Z")
    assert_frame_equal(read(CLEAN, time_format="%d/%m/%Y %H:%M:%S"), read(CLEAN))


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_autumn_repeats(read, order):
    clock = ["00:40", "01:10", "01:40", "01:10", "01:40", "02:10"][::order]
    fixes = read("time,lat,lon\n" + "".join(f"2024-10-27 {c},41.15,-8.61\n" for c in clock))
    expected = pd.date_range("2024-10-26T23:40Z", periods=6, freq="30min")
    assert fixes["time"].tolist() == expected[::order].tolist()


def test_files_of_one_name_in_two_folders_are_two_vehicles(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "log.csv").write_text(
            CLEAN.replace("007,", "").replace("vehicle,", "")
        )
    assert procab.segment(tmp_path)["vehicle"].nunique() == 2


def test_a_few_bad_rows_are_dropped_and_counted(read):
    rows = ["007,2024-07-13T10:01:00Z,0,0", "007,,41.1,-8.6", "007,2024-07-13T10:02:00Z,oops,-8.6"]
    ledger = Ledger()
    fixes = read(CLEAN + "\n".join([*rows, "007,2024-07-13T10:0"]), ledger=ledger)
    assert (fixes["dropped"] == "").tolist() == [True] * 3 + [False] * 4
    assert ledger.fixes.dropped == {"no position": 3, "no time": 1}
    assert any("line 7: 'oops'" in note for note in ledger.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no fixes"),
        ("time,geometry", "no fixes"),
        ("time,lat,lon\n2024-12-07 10:00,41,-8\n13/07/2024 10:00,41,-8", "line 2.*has swapped"),
        ("0,0,41.1\n1,2,3,4,5,6", "no header"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\x81\x8d", "not a text file"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        (b"PAR1 cut short", "damaged Parquet"),
        ("<osm></osm>", "not GPX"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "entities"),
        ('<gpx version="1.1"></gpx>', "no track points"),
        ('{"map_fingerprint": 1}', "not a whole trip record"),
        (CLEAN.replace("lat", "north"), "no column 'lat'.*columns.*lat.*NAME"),
        (CLEAN.replace("time", "when"), "columns.*time.*when"),
        (CLEAN.replace("lon", "lon,lon"), "two columns named 'lon'"),
        (CLEAN.replace(".", ","), "Put quotes"),
        (CLEAN.replace("41.", "141."), "swapped"),
        (CLEAN.replace("41.", "4555000."), "line 2.*projected.*crs="),
        (CLEAN.replace("007", "1.37264E+18"), "line 2.*a spreadsheet has rounded"),
        ("time,geometry\n1,POINT (1 2)\n2,POINT (1)\n3,here", "line 3.*neither a point nor"),
        (CLEAN.replace("41.", "41?"), "line 2.*not a number"),
        (CLEAN.replace("2024-07-13T", "").replace("Z", ""), "has no date"),
        (CLEAN.replace("2024-07-13T", "day "), "line 2.*not a time"),
        (local("24-07-13 11:00:"), "order of its day, month and year"),
        (local("2407131100"), "no Unix time"),
        ("time,lat,lon\n2024-07-13,41.1,-8.6\n2024-07-14,41.2,-8.6", "no time of day"),
        ("lat,lon\n41.1,-8.6\n41.2,-8.6", "no usable column 'time'"),
        ("time,lat,lon,occupied\n1720864800,41.1,-8.6,maybe", "neither true nor false"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_side_of_the_meridian_may_have_its_own_column(read):
    text = CLEAN.replace(",-8.", ",W,8.").replace("lat,", "lat,E/W,")
    assert_frame_equal(read(text).drop(columns="E/W"), read(CLEAN))


def test_a_stale_position_without_a_fix_is_dropped(read):
    rows = [f"{row},{valid}" for row, valid in zip(ROWS, ["true", "FALSE", "true"], strict=True)]
    fixes = read("\n".join([f"{HEADER},Valid", *rows]))
    assert fixes["dropped"].tolist() == ["", "no fix", ""]
    assert_frame_equal(procab.segment(fixes), fixes)


@pytest.mark.parametrize("values", ["012", "000"])
def test_a_column_that_counts_fixes_or_is_never_filled_drops_none(read, values):
    rows = [f"{row},{value}" for row, value in zip(ROWS, values, strict=True)]
    assert read("\n".join([f"{HEADER},fix", *rows]))["dropped"].tolist() == [""] * 3


def test_a_row_of_totals_is_no_trip(read):
    assert read(CLEAN + "Total,,82.3,-17.2")["dropped"].tolist() == ["", "", "", "no time"]


def test_a_long_wait_for_satellites_does_not_cost_a_log_its_times(read):
    fixes = read(CLEAN + "007,,0,0\n" * 10)
    assert_frame_equal(fixes[:3], read(CLEAN))


def test_a_headerless_log_newest_first_and_under_a_title(read):
    rows = ["41.152 -8.612 1 1720864830", "41.151 -8.611 1 1720864815", "41.15 -8.61 0 1720864800"]
    fixes = read("\n".join(["Export", "", *rows]), "007.txt", columns=["lat", "lon", "-", "time"])
    assert_frame_equal(fixes[::-1].reset_index(drop=True), read(CLEAN).assign(vehicle_given=False))
    with pytest.raises(InputError, match="does not have the 3 columns"):
        read("\n".join(rows), columns=["lat", "lon", "time"])


def test_a_column_id_that_may_part_trips_is_pointed_out(read):
    rows = [f"{i // 4},{1720864800 + i},41.15,-8.61" for i in range(8)]
    ledger = Ledger()
    read("\n".join(["id,time,lat,lon", *rows]), ledger=ledger)
    assert "columns={'trip': 'id'}" in ledger.notes[-1]


def demand(tmp_path, *cells, lat="41,15"):
    rows = (f"{lat};-8;41;-9;{cell}\n" for cell in cells)
    path = tmp_path / "demand.csv"
    path.write_text("from_lat;from_lon;to_lat;to_lon;trips\n" + "".join(rows), "utf-8")
    reader = QueryReader(procab.Reading(), "UTC", Ledger(), timed=False, demand=True)
    return reader.read(path).trips


@pytest.mark.parametrize("mark", [".", " ", "\N{NO-BREAK SPACE}", "'"])
def test_thousands_beside_a_decimal_comma(tmp_path, mark):
    assert demand(tmp_path, f"1{mark}200", f"1{mark}500,25", "7").tolist() == [1200, 1500.25, 7]


def test_a_point_among_decimal_commas_is_not_guessed(tmp_path):
    assert demand(tmp_path, "1.200", "300", lat="41.15").tolist() == [1.2, 300]
    assert demand(tmp_path, "1.200", "0.5").tolist() == [1.2, 0.5]
    with pytest.raises(InputError, match=r"line 2: '1\.200'.*thousands separator"):
        demand(tmp_path, "1.200", "300")


@pytest.mark.parametrize("min_stop", [0, -240, float("nan"), "240", None])
def test_a_stop_must_last_some_time(min_stop):
    with pytest.raises(procab.ArgumentError, match=r"min_stop=.*positive"):
        procab.Reading(min_stop=min_stop)
