"""NMEA and FIT, as receivers, loggers and cycling computers write them."""

import contextlib
import gzip
import re

import fitdecode
import loggers
import numpy as np
import pandas as pd
import pytest
from loggers import DRIVE, assert_same_fixes, fit_fields, fit_file, fit_messages, sentence

import procab
from procab import Ledger
from procab._util import InputError
from procab.io import FIX_SCHEMA, load_table
from procab.io.readers import input_file

NMEA = loggers.nmea(DRIVE)
FIT = loggers.fit(DRIVE)
PLACE = "4109.000,N,00836.600,W"
RIDE = pd.DataFrame(
    {
        "vehicle": "007",
        "time": pd.date_range("2024-07-13T23:58Z", periods=40, freq="7s"),
        "lat": np.linspace(-33.9, -33.91, 40),
        "lon": np.linspace(151.2, 151.21, 40),
    }
)


@pytest.fixture
def load(tmp_path):
    def load_content(content):
        (path := tmp_path / "log").write_bytes(
            content.encode() if type(content) is str else content
        )
        return load_table(path, FIX_SCHEMA)

    return load_content


def assert_holds(table, log):
    assert_same_fixes(table.rows.assign(vehicle="007"), log)


def times_in(table):
    return [f"{time:%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".") for time in table.rows["time"]]


def gga(clock, quality=1):
    return sentence(f"GPGGA,{clock},{PLACE},{quality},08,0.9,80.0,M,50.0,M,,")


def rmc(clock, date, status="A", mode="A"):
    return sentence(f"GPRMC,{clock},{status},{PLACE},10.0,320.0,{date},,,{mode}")


def zda(clock, date):
    return sentence(f"GPZDA,{clock},{date},00,00")


def rewritten(pattern, replacement, text=NMEA):
    bodies = re.findall(r"\$(.*)\*", text)
    return "".join(sentence(re.sub(pattern, replacement, body)) for body in bodies)


def framed(frame, text=NMEA):
    return "".join(frame.format(line) + "\n" for line in text.splitlines())


BARE = re.sub(r"\*..", "", NMEA)
GUISES = {
    **{talker: rewritten("^GN", talker) for talker in ("BD", "GB", "GA", "GQ", "QZ", "II", "IN")},
    "GNS": rewritten(r"GGA(.*),1,08", r"GNS\1,ANN,08"),
    "GLL": rewritten(r"GGA,([^,]*),(.*),1,08.*", r"GLL,\2,\1,A,A"),
    "proprietary": sentence("PGRMC,A,218.8,100,,,,,,A,3,1,1,4,30") + NMEA,
    "terminal": framed("[2024-07-13 11:00:00.112] {}"),
    "elapsed": framed("[12.000301 0.000214] {}"),
    "logging": framed("2024-07-13 11:00:00,112;INFO;COM3;{}"),
    "GnssLogger": "# Fix,Provider,Latitude,Longitude,\nFix,GPS,1.234,5.678\n"
    + framed("NMEA,{},1720864800000"),
    "tag block": framed("\\s:r3669961,c:1720864800*78\\{}"),
    "quoted": "sentence\n" + framed('"{}"'),
    "banner": "Device,u-blox M8\nCosts $5 * 2\n" + NMEA,
    "satellites first": sentence("GPGSV,1,1,00") * 1000 + NMEA,
    "binary": np.random.default_rng(0).bytes(20_000) + NMEA.encode().replace(b"\r\n", b"\xb5b\0$"),
    "one line": NMEA.replace("\r\n", ""),
    "lower case": re.sub(r"\*..", lambda found: found[0].lower(), NMEA),
    "no checksums": BARE,
    "no checksums, one line": BARE.replace("\r\n", ""),
    "no checksums, a suffix": framed("{} 1720864800", BARE),
    "checksums on RMC": re.sub(r"(GGA.*)\*..", r"\1", NMEA),
    "UTF-16": NMEA.encode("utf-16"),
}


@pytest.mark.parametrize("guise", GUISES)
def test_nmea_in_every_guise(load, guise):
    table = load(GUISES[guise])
    assert_holds(table, DRIVE)
    assert table.rows["speed"].tolist() == [5.144] * 3
    assert table.warnings == ()


@pytest.mark.parametrize(
    "write",
    [
        lambda log: log.to_csv(index=False),
        lambda log: log.to_csv(index=False, lineterminator="\r"),
        lambda log: log[["raw", "vehicle", "time", "lat", "lon"]].to_csv(index=False, sep="\t"),
        lambda log: log.to_csv(index=False, sep=";", decimal=","),
        lambda log: loggers.json_lines(loggers.records(log)),
        loggers.wkt,
    ],
)
def test_a_table_with_a_column_of_sentences_is_no_nmea(read, write):
    log = DRIVE.assign(raw=rmc(120000, "010120").strip())
    assert_same_fixes(read(write(log)))


def test_sentences_of_several_devices_are_not_merged(load):
    with pytest.raises(InputError, match="no column 'lat'"):
        load("device_id,raw\n" + framed('a,"{}"') + framed('b,"{}"'))


def test_nmea_statuses(read):
    text = [
        rmc(100000, 130724, mode="N"),
        gga(100001, quality=6) + rmc(100001, 130724, mode="E"),
        gga(100002, quality=6) + rmc(100002, 130724, "V", "E"),
        sentence(f"GNGNS,100003,{PLACE},NNNN,00,,,,,"),
        sentence(f"GNGNS,100004,{PLACE},NA,08,0.9,,,,") + sentence("GPGNS,100004,,,,,,7,,,,1,1"),
        sentence(f"GPGLL,{PLACE},100005,A,N"),
    ]
    is_void = read("".join(text))["dropped"] == "no fix"
    assert is_void.tolist() == [True, False, True, True, False, True]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (
            rmc(235959, 311216) + gga(235960) + rmc(235960, 311216) + rmc("000000", "010117"),
            ["2016-12-31 23:59:59", "2016-12-31 23:59:59.999", "2017-01-01 00:00:00"],
        ),
        (rmc(123519, 230394), ["1994-03-23 12:35:19"]),
        (
            rmc(120000, "060180") + rmc(120001, 130724),
            ["2024-07-13 12:00:00", "2024-07-13 12:00:01"],
        ),
        (rmc(120000, "000000") + zda(120000, "3,7,2024"), ["2024-07-03 12:00:00"]),
        (rmc(120000, 130724) + rmc(120000, 140724), ["2024-07-13 12:00:00", "2024-07-14 12:00:00"]),
        (zda(120000, "01,01,2000") + gga(120000) + rmc(120000, 130724), ["2024-07-13 12:00:00"]),
    ],
    ids=["leap second", "1994", "default date", "no date in RMC", "daily", "RMC before ZDA"],
)
def test_nmea_times(load, text, times):
    assert times_in(load(text)) == times


def test_the_date_of_a_receiver_without_a_fix_is_not_used(load):
    text = gga(115959, 0) + zda(115959, "01,01,2000") + gga(120000) + zda(120010, "13,07,2024")
    assert load(text).rows["time"].iloc[-1] == pd.Timestamp("2024-07-13T12:00Z")


@pytest.mark.parametrize("dated", [slice(None), slice(1), slice(-1, None), slice(20, 21)])
@pytest.mark.parametrize("block_bytes", [101, 1000])
def test_nmea_in_batches(load, monkeypatch, dated, block_bytes):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", block_bytes)
    lines = loggers.nmea(RIDE).splitlines(keepends=True)
    kept = {*lines[::2], *lines[1::2][dated]}
    table = load("".join(line for line in lines if line in kept))
    assert_holds(table, RIDE)
    assert table.row_numbers.tolist() == list(range(1, 41))
    assert table.warnings == ()


@pytest.mark.parametrize("text", [NMEA, BARE], ids=["checksums", "none"])
def test_nmea_that_is_cut_off(load, text):
    start = text.rindex("$")
    for stop in range(start + 7, text.rindex("130724") + 7, 3):
        table = load(text[:stop])
        assert_holds(table.take(np.arange(3)), DRIVE)
        assert table.rows["lat"].isna().tolist() == [False, False, False, True]
        assert "line 6 has a damaged" in str(table.warnings[0])


def test_fit_agrees_with_fitdecode(load):
    fields = fit_fields(RIDE) | {6: np.arange(40, dtype="uint16"), 31: np.full(40, 3, "uint8")}
    fields[0][5] = 2**31 - 1
    fields[6][6] = 2**16 - 1
    fields[31][7] = 255
    first, second, third, fourth = (
        {field: values[start : start + 10] for field, values in fields.items()}
        for start in range(0, 40, 10)
    )
    second[73] = second.pop(6).astype("uint32") + 70_000
    event = {253: third[253][:1] - 1, 0: np.uint8([0])}
    compressed = 0x80 | 2 << 5 | third.pop(253) & 31
    developer = fit_messages(207, {3: np.uint8([0])}, 1)
    developer += fit_messages(206, {0: np.uint8([0]), 1: np.uint8([0]), 2: np.uint8([2])}, 1)
    content = fit_file(
        developer
        + fit_messages(20, first, developer_bytes=3)
        + fit_messages(20, second, local=15, order=">")
        + fit_messages(21, event, local=1)
        + fit_messages(20, third, local=2, headers=compressed)
    ) + fit_file(fit_messages(20, fourth))

    names = ["timestamp", "position_lat", "position_long", "enhanced_speed", "gps_accuracy"]
    frames = fitdecode.FitReader(content, check_crc=fitdecode.CrcCheck.RAISE)
    records = (f for f in frames if isinstance(f, fitdecode.FitDataMessage) and f.name == "record")
    expected = pd.DataFrame([map(record.get_value, names) for record in records], columns=names)
    table = load(content)
    assert table.rows["time"].tolist() == expected["timestamp"].tolist() == RIDE["time"].tolist()
    np.testing.assert_allclose(
        table.rows[["lat", "lon", "speed", "accuracy"]],
        expected[names[1:]] * [180 / 2**31, 180 / 2**31, 1, 1],
    )
    assert table.warnings == ()


@pytest.mark.parametrize(
    ("content", "rows"),
    [(FIT[:-1], 3), (FIT[:-5], 2), (FIT[:4] + bytes(4) + FIT[8:-2], 3), (FIT + FIT[:9], 3)],
    ids=["in the checksum", "in a record", "no size", "in a chain"],
)
def test_fit_that_is_cut_off(load, content, rows):
    table = load(content)
    assert_holds(table, DRIVE[:rows])
    assert "is cut off" in str(*table.warnings)


def test_a_fit_message_without_a_definition_is_reported(load):
    messages = fit_messages(20, fit_fields(DRIVE))
    table = load(fit_file(messages + b"\7" + messages))
    assert_holds(table, DRIVE)
    assert "damaged" in str(*table.warnings)


def test_fit_with_a_wrong_checksum_is_refused(load):
    with pytest.raises(InputError, match="fails its checksum"):
        load(FIT[:-4] + b"\7" + FIT[-3:])


def test_fit_times_since_the_device_was_switched_on(load):
    table = load(fit_file(fit_messages(20, fit_fields(DRIVE) | {253: np.uint32([50, 65, 80])})))
    assert [time.timestamp() for time in table.rows["time"]] == [0, 15, 30]
    assert "relative" in str(*table.warnings)


def test_a_garmin_folder(tmp_path):
    indoor = {253: fit_fields(DRIVE)[253], 3: np.uint8([90, 91, 92])}
    (tmp_path / "007.FIT.gz").write_bytes(gzip.compress(FIT))
    (tmp_path / "indoor.fit").write_bytes(fit_file(fit_messages(20, indoor)))
    (tmp_path / "settings.fit").write_bytes(fit_file(b"", file_type=2))
    (tmp_path / "course.fit").write_bytes(fit_file(fit_messages(20, fit_fields(RIDE)), file_type=6))
    ledger = Ledger()
    assert_same_fixes(procab.segment(tmp_path, ledger=ledger))
    assert re.search("Passed over.*course.*indoor.*settings", " ".join(ledger.notes))

    course = procab.segment(tmp_path / "course.fit", ledger=ledger)
    assert course["time"].isna().all()
    assert course["trip"].nunique() == 1
    assert (course["dropped"] == "").sum() == len(RIDE)
    assert any("planned route" in note for note in ledger.notes)


@pytest.mark.parametrize("write", [lambda log: loggers.nmea(log).encode(), loggers.fit])
def test_damage_never_gives_a_wrong_position_silently(load, write):
    rng = np.random.default_rng(0)
    whole = write(RIDE[:8])
    for _ in range(150):
        start, stop = np.sort(rng.integers(len(whole), size=2))
        flipped = whole[:start] + rng.bytes(1) + whole[start + 1 :]
        damaged = [
            flipped,
            flipped[:stop],
            whole[:start] + whole[stop:],
            whole[:stop] + whole[start:],
        ]
        with contextlib.suppress(InputError):
            table = load(damaged[rng.integers(4)])
            found = table.rows[["lat", "lon"]].dropna().to_numpy()
            errors = abs(found[:, None] - RIDE[["lat", "lon"]].to_numpy()).max(axis=2).min(axis=1)
            assert table.warnings or (errors < 2e-7).all()
