"""One drive in many notations gives the same fixes from a file, a DataFrame and a live stream."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import shapely

import procab
from procab import AssumptionWarning, InputError, Ledger, Reading
from procab.io.readers import input_file
from procab.traces import Fix, FixReader

ZONE = "Europe/Lisbon"
ELAPSED = np.arange(8) * 10.2
TIME = pd.Series(pd.Timestamp("2024-07-13T10:00:50Z") + pd.to_timedelta(ELAPSED.round(1), "s"))
LOCAL = TIME.dt.tz_convert(ZONE).dt.tz_localize(None)
UNIX = TIME.map(pd.Timestamp.timestamp)
DAYS = (LOCAL - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
LAT = (41.15 + np.arange(8) * 1e-3).round(6)
LON = (-8.61 - np.arange(8) * 1e-3).round(6)
POINTS = shapely.points(LON, LAT)


def each(template, *columns):
    return [template.format(*cells) for cells in zip(*columns, strict=True)]


def sexagesimal(template, degrees):
    minutes, seconds = np.divmod((np.abs(degrees) * 3600).round(2), 60)
    return each(template, minutes // 60, minutes % 60, seconds)


def nmea_angle(degrees):
    return np.trunc(np.abs(degrees)) * 100 + (np.abs(degrees) % 1 * 60).round(4)


POSITIONS = {
    "times ten million": {"latitudeE7": (LAT * 1e7).round(), "longitudeE7": (LON * 1e7).round()},
    "unsigned": {"lat_e7": (LAT * 1e7).round(), "lng_e7": (LON * 1e7).round() + 2**32},
    "microdegrees": {"Lat (microdegrees)": LAT * 1e6, "Lon (microdegrees)": LON * 1e6},
    "converted under the old name": {"latE7": LAT, "lngE7": LON},
    "semicircles": {
        "position_lat[semicircles]": LAT * 2**31 / 180,
        "position_long[semicircles]": LON * 2**31 / 180,
    },
    "radians": {"lat_rad": np.radians(LAT), "lon_rad": np.radians(LON)},
    "beside an accelerometer": {
        "x": 0.1,
        "y": 0.2,
        "LatitudeDegrees": LAT,
        "LongitudeDegrees": LON,
    },
    "nested": {"destination.lat": 41.2, "gps.fix.lat": LAT, "gps.fix.lng": LON},
    "wide digits": {"lat": each("\uff14{:.6f}", LAT - 40), "lon": LON},
    "FIT's names": {"position_lat": LAT * 2**31 / 180, "position_long": LON * 2**31 / 180},
    "accounting": {"lat": LAT, "lon": each("({})", -LON)},
    "degree signs": {"lat": each("{}°", LAT), "lon": each("{}°", LON)},
    "letters": {"lat": each("{}° N", LAT), "lon": each("w{}", -LON)},
    "a column of letters": {"lat": LAT, "N/S": "N", "lon": -LON, "lon_dir": "West"},
    "seconds": {
        "lat": sexagesimal("{:.0f}°{:.0f}'{:.2f}\"N", LAT),
        "lon": sexagesimal("-{:.0f} {:.0f} {:.2f}", LON),
    },
    "minutes": {
        "lat": each("N 41° {:.3f}'", LAT % 1 * 60),
        "lon": each("W 008° {:.3f}", -LON % 1 * 60),
    },
    "as in NMEA": {"lat": nmea_angle(LAT), "NS": "N", "lon": nmea_angle(LON), "EW": "W"},
    "as in NMEA, with letters": {
        "lat": each("{:.4f}N", nmea_angle(LAT)),
        "lon": each("{:010.4f}W", nmea_angle(LON)),
    },
    "WKT": {"geom": shapely.to_wkt(POINTS)},
    "EWKB": {"geom": shapely.to_wkb(shapely.set_srid(POINTS, 4326), hex=True, include_srid=True)},
    "GeoJSON": {"geometry": shapely.to_geojson(POINTS)},
    "geo URI": {"point": each("geo:{},{};u=5", LAT, LON)},
    "pair with degree signs": {"position": each("{}°, {}°", LAT, LON)},
    "pair with letters": {"location": each("{}°N {}°W", LAT, -LON)},
    "named pair": {"LatLng": each("({}, {})", LAT, LON)},
    "named list": {"lon_lat": each("[{}, {}, 80]", LON, LAT)},
}
TIMES = {
    "microseconds": {"Time [µs]": (UNIX * 1e6).round().astype(int)},
    "finer than stated": {"time_s": (UNIX * 1e3).round().astype(int)},
    "beside a trigger": {"t": "p", "tst": UNIX},
    "serial days": {"time": DAYS},
    "serial days in the date": {"date": DAYS},
    "serial days beside their date": {"date": LOCAL.dt.date, "time": DAYS},
    "fraction of a day": {"date": LOCAL.dt.date, "time": DAYS % 1},
    "serial date and fraction": {"date": DAYS.astype(int), "time": DAYS % 1},
    "serial date and clock": {"date": DAYS.astype(int), "time": LOCAL.dt.time},
    "day first and fraction": {"date": LOCAL.dt.strftime("%d.%m.%Y"), "time": DAYS % 1},
    "digits apart": {"date": 20240713, "time": LOCAL.dt.strftime("%H%M%S.%f")},
    "digits with milliseconds": {"time": LOCAL.dt.strftime("%Y%m%d%H%M%S%f").str[:-3]},
    "seconds of the day": {"date": LOCAL.dt.date, "Time (s)": 39_650 + ELAPSED},
    "UTC in the date's name": {"Date (UTC)": TIME.dt.date, "Time": TIME.dt.time},
    "an offset in the name": {"Time (UTC+2)": LOCAL + pd.Timedelta(hours=1)},
    "an unusual name": {"pingTimestamp": UNIX, "travel_time": 5},
    "beside an elapsed time": {"time": ELAPSED, "datetime": TIME},
    "two zones": {"time": TIME.dt.strftime("%FT%T.%f+00:00Z")},
    "since a start": {"start_time": TIME[0], "time_ms": (ELAPSED * 1000).round()},
    "with a zone's name": {"time": LOCAL.dt.strftime("%FT%T.%f+01:00[Europe/Lisbon]")},
    "month first": {"time": LOCAL.dt.strftime("%m/%d/%Y %I:%M:%S.%f %p")},
}
LOGS = {name: {"time": TIME, **columns} for name, columns in POSITIONS.items()} | {
    name: {"lat": LAT, "lon": LON, **columns} for name, columns in TIMES.items()
}
TRUTH = np.column_stack([UNIX, LAT, LON])


def numbers(fixes):
    return np.column_stack([fixes["time"].map(pd.Timestamp.timestamp), fixes["lat"], fixes["lon"]])


def live(lines, at_once, **reading):
    reader = FixReader(Reading(**reading), ZONE, Ledger())
    results = reader.read(lines) if at_once else [reader.read([line])[0] for line in lines]
    return [
        (fix.time, fix.lat, fix.lon) if isinstance(fix, Fix) else str(fix)
        for fixes in results
        for fix in fixes
    ]


def assert_is_the_drive(found):
    np.testing.assert_allclose(found, TRUTH, rtol=0, atol=1e-6)


@pytest.mark.parametrize("notation", LOGS)
def test_a_notation_through_every_door(read, notation):
    log = pd.DataFrame(LOGS[notation])
    text = log.to_csv(index=False)
    assert_is_the_drive(numbers(read(text)))
    assert_is_the_drive(numbers(procab.segment(log)))
    assert_is_the_drive(live(text.splitlines(), at_once=True))
    assert_is_the_drive(live(log.to_dict("records"), at_once=False))


@pytest.mark.parametrize(
    ("column", "ticks", "unit"),
    [
        ("Timestamp(ms)", 1e3, None),
        ("TimeUS", 1e6, None),
        ("Elapsed time (msecs)", 1e3, None),
        ("t [min]", 1 / 60, None),
        ("time", 1e6, "us"),
    ],
)
def test_elapsed_time_has_its_stated_unit_even_where_it_looks_like_unix_time(column, ticks, unit):
    log = pd.DataFrame({column: (1200 + ELAPSED) * ticks, "lat": LAT, "lon": LON})
    found = numbers(procab.segment(log, reading=Reading(time_format=unit)))
    assert found[:, 0] == pytest.approx(1200 + ELAPSED)


@pytest.mark.parametrize(
    ("step_s", "decimals"), [(900, 12), (3600, 5), (14_400, 8), (0.2, 8), (7, 5)]
)
def test_serial_days_keep_the_precision_that_they_have(step_s, decimals):
    seconds = 30_000 + np.arange(8) * step_s
    lat = 41 + (seconds - 30_000) * 1e-4
    log = pd.DataFrame({"time": (45_486 + seconds / 86_400).round(decimals), "lat": lat, "lon": -8})
    found = numbers(procab.segment(log, reading=Reading(timezone="UTC")))
    assert found[:, 0] - pd.Timestamp("2024-07-13").timestamp() == pytest.approx(seconds, abs=1e-4)


def test_two_columns_of_times_may_complete_each_other(read):
    records = [
        {"lat": LAT[i], "lon": LON[i]}
        | ({"timestampMs": UNIX[i] * 1000} if i < 4 else {"timestamp": str(TIME[i])})
        for i in range(8)
    ]
    assert_is_the_drive(numbers(read(json.dumps(records))))


def test_a_constant_date_with_a_time_of_day_is_the_start():
    log = pd.DataFrame({"date": str(TIME[0]), "t": ELAPSED, "lat": LAT, "lon": LON})
    assert_is_the_drive(numbers(procab.segment(log)))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_stream_may_be_an_indented_list(indent):
    records = pd.DataFrame({"time": UNIX, "lat": LAT, "lon": LON}).to_dict("records")
    nested = [{"time": fix.pop("time"), "position": fix} for fix in records]
    assert_is_the_drive(live(json.dumps(nested, indent=indent).splitlines(), at_once=False))


def test_a_zero_among_unix_times_is_no_time():
    log = pd.DataFrame({"time": [0, *UNIX[1:]], "lat": LAT, "lon": LON})
    assert procab.segment(log)["dropped"].tolist() == ["no time"] + [""] * 7


def test_a_line_has_the_order_that_its_name_gives():
    log = pd.DataFrame({"latlng": [str(np.c_[LAT, LON].tolist())], "times": [str(UNIX.tolist())]})
    assert_is_the_drive(numbers(procab.segment(log)))


def test_a_measurement_is_no_label():
    log = pd.DataFrame({"time": TIME, "lat": LAT, "lon": LON, "Trip (km)": np.arange(8) // 3})
    assert procab.segment(log)["trip"].nunique() == 1


def test_the_advice_for_scaled_or_swapped_coordinates_works():
    scaled = pd.DataFrame({"time": TIME, "lat": LAT * 1e6, "lon": LON * 1e6})
    with pytest.raises(InputError, match="end both columns' names in _e5, _e6"):
        procab.segment(scaled)
    assert_is_the_drive(
        numbers(procab.segment(scaled.set_axis(["time", "lat_e6", "lon_e6"], axis=1)))
    )
    pairs = pd.DataFrame({"time": TIME, "coordinates": each("{},{}", LON, LAT)})
    with pytest.warns(AssumptionWarning, match="latitude first.*swap_axes=True"):
        procab.segment(pairs)
    assert_is_the_drive(numbers(procab.segment(pairs, reading=Reading(swap_axes=True))))


def test_a_stream_is_read_the_same_in_batches_of_any_size():
    clock = ["01:10", "01:50", "01:05", "01:45", "02:05"]
    lines = ["time,lat,lon,occupied", "10/11/2024 00:30,41,-8,1", "soon,41,-8,1"]
    lines += [f"27/10/2024 {time},41,-8,1" for time in clock]
    lines += ["10/11/2024 00:30,41,-8,perhaps", "10/11/2024 00:30,4555000,530000,1"]
    found = live(lines, at_once=True)
    assert found == live(lines, at_once=False)
    assert [type(each) for each in found] == [str] * 2 + [tuple] * 5 + [str] * 2
    assert np.diff([fix[0] for fix in found[2:7]]).tolist() == [2400, 900, 2400, 1200]


def test_a_late_batch_settles_the_order_of_day_and_month_and_the_repeated_hour(read, monkeypatch):
    time = pd.Series(pd.date_range("2024-10-10", "2024-10-28", freq="10min", tz="UTC"))
    clock = time.dt.tz_convert(ZONE).dt.strftime("%d/%m/%Y %H:%M")
    log = pd.DataFrame({"time": clock, "lat": 41 + np.arange(len(time)) % 50 / 50, "lon": -8})
    text = log[(time.dt.day < 12) | (time.dt.day == 27)].assign(note="x" * 200).to_csv(index=False)
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 8_200)
    expected = time[(time.dt.day < 12) | (time.dt.day == 27)]
    assert read(text)["time"].tolist() == expected.tolist()


def test_small_files_read_together_are_each_read_as_alone(tmp_path):
    log = pd.DataFrame({"time": LOCAL, "lat": LAT, "lon": LON})
    logs = {
        "a": log,
        "b": log.assign(lat=LAT + 0.5),
        "in Spain": log.assign(lon=LON + 5),
        "relative": log.assign(time=ELAPSED),
        "unix": log.assign(time=UNIX, lat=LAT - 0.5),
        "with a fault": log.assign(lat=["?", *LAT[1:] + 0.2]),
    }
    for name, table in logs.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    ledger = Ledger()
    together = procab.segment(tmp_path, ledger=ledger)
    alone = pd.concat(procab.segment(tmp_path / f"{name}.csv") for name in logs)
    pd.testing.assert_frame_equal(together, alone.reset_index(drop=True))
    assert any("with a fault.csv, line 2" in note for note in ledger.notes)


def test_damaged_cells_give_fixes_or_a_clear_error():
    random = np.random.default_rng(0)
    debris = [
        "",
        "-",
        "1e400",
        "-1.7e308",
        "9" * 25,
        "°",
        "N",
        "[",
        "0",
        "31/31/31 99:99",
        "\0",
        "é",
    ]
    for columns in LOGS.values():
        log = pd.read_csv(io.StringIO(pd.DataFrame(columns).to_csv(index=False)), dtype=object)
        for share in (0.1, 0.9):
            damaged = log.mask(random.random(log.shape) < share, random.choice(debris, log.shape))
            assert len(live(damaged.to_dict("records"), at_once=True)) == len(log)
            try:
                assert len(procab.segment(damaged)) == len(log)
            except InputError as error:
                assert "\n" not in str(error)  # noqa: PT017
