"""A misread log is refused with advice that works, and an odd but real one is not."""

import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from sketch import along, log

import procab
from procab import AssumptionWarning, DroppedDataWarning, InputError, Ledger, Reading

pytestmark = pytest.mark.filterwarnings("error")

START = 1_715_668_210
STAIRS = [(700 * ((i + 1) // 2), 700 * (i // 2)) for i in range(13)]


def table(xy, seconds, **columns):
    return log(xy, **columns).assign(time=START + seconds)


def drive(every=5.0, speed=10.0, corners=STAIRS, noise=2):
    """A drive round corners, with Unix times."""
    xy = along(*corners, step=every * speed)
    return table(xy, every * np.arange(len(xy)), noise=noise)


def elapsed(frame):
    return frame["time"] - START


def seconds_of(fixes):
    return (fixes["time"] - fixes["time"].min()).dt.total_seconds()


def is_one_trip(fixes):
    return set(fixes["trip"]) == {"1"} and fixes["vehicle"].nunique() == 1


@pytest.fixture
def advised(run, tmp_path):
    """Check that `segment` stops with this message, and run it with the first option advised."""

    def follow_advice(frame, message, *options, name=""):
        path = tmp_path / "log.csv"
        output = tmp_path / "trips.csv"
        frame.to_csv(path, index=False)
        error = run("segment", path, "-o", output, *options, status=1).stderr
        assert re.search(rf"log\.csv, .*{message}", error)
        advice = re.search(r"--[a-z-]+ [\w=,-]+", error[error.index("log.csv, ") :])[0]
        summary = run("segment", path, "-o", output, *shlex.split(advice.replace("NAME", name)))
        assert "log.csv, " not in summary.stderr
        fixes = pd.read_csv(output, dtype={"trip": str})
        return fixes.assign(time=pd.to_datetime(fixes["time"], format="ISO8601"))

    return follow_advice


@pytest.mark.parametrize(
    ("per_second", "uptime", "every", "speed"),
    [
        (1e3, 0, 5, 10),
        (1e3, 0, 30, 10),
        (1e3, 0, 0.2, 20),
        (1e3, 0, 2, 1.4),
        (1e3, 7e8, 5, 10),
        (1e6, 7e8, 5, 10),
        (1 / 60, 0, 5, 10),
        (1 / 3600, 0, 5, 10),
        (1 / 86_400, 0, 15, 10),
        (1 / 86_400, 0, 1, 10),
    ],
)
def test_times_in_another_unit(advised, per_second, uptime, every, speed):
    truth = drive(every, speed)
    fixes = advised(truth.assign(time=uptime + elapsed(truth) * per_second), "another unit")
    assert is_one_trip(fixes)
    assert np.allclose(seconds_of(fixes), elapsed(truth), atol=0.01)


def test_unix_seconds_under_a_header_that_says_milliseconds(advised):
    truth = drive()
    fixes = advised(truth.rename(columns={"time": "time (ms)"}), "another unit")
    assert fixes["time"].equals(pd.to_datetime(truth["time"], unit="s", utc=True).dt.as_unit("us"))


@pytest.mark.parametrize(("step", "message"), [(60, "cut off the seconds"), (97, "upload")])
def test_times_that_many_fixes_share(advised, step, message):
    truth = drive()
    frame = truth.assign(taken=truth["time"], time=truth["time"] // step * step)
    fixes = advised(frame, message, name="taken")
    assert is_one_trip(fixes)
    assert np.array_equal(seconds_of(fixes), elapsed(truth))


def test_a_row_number_as_the_time():
    truth = drive(every=20)
    frame = truth.assign(taken=truth["time"], time=range(len(truth)))
    with pytest.raises(InputError, match=r"counts rows, .*'time': 'NAME'"):
        procab.segment(frame)
    fixes = procab.segment(frame, reading=Reading(columns={"time": "taken"}))
    assert np.array_equal(seconds_of(fixes), elapsed(truth))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.radians, "radians"),
        (lambda degrees: degrees.round(2), "rounded"),
        (lambda degrees: (degrees - degrees.min()) * 1000, "not degrees"),
    ],
)
def test_coordinates_that_are_not_exact_degrees(spoil, message):
    truth = drive(corners=[(0, 0), (6000, 6000)])
    with pytest.raises(InputError, match=message):
        procab.segment(truth.assign(lat=spoil(truth["lat"]), lon=spoil(truth["lon"])))
    assert is_one_trip(procab.segment(truth))


@pytest.mark.parametrize("delay", [0, 1])
def test_interleaved_vehicles(advised, delay):
    one = drive()
    shifts = enumerate([0, 0.03, 0.01, 0.04])
    frame = pd.concat(
        one.assign(lat=one["lat"] + shift, time=one["time"] + i * delay, wagen=i)
        for i, shift in shifts
    )
    fixes = advised(frame, "several vehicles", name="wagen")
    assert fixes.value_counts(["vehicle", "trip"]).tolist() == [len(one)] * 4


RUNNING_VALUES = {
    "metres": lambda metres: metres,
    "tenths of a km": lambda metres: (metres / 1000).round(1),
    "km": lambda metres: metres // 1000,
    "a meter that is reset": lambda metres: metres % 3000 // 100,
    "minutes": lambda metres: metres // 600,
    "speed": lambda metres: np.random.default_rng(0).integers(20, 60, len(metres)),
}


@pytest.mark.parametrize("values", RUNNING_VALUES.values(), ids=RUNNING_VALUES)
def test_a_trip_that_is_a_measurement(advised, values):
    truth = drive()
    frame = truth.assign(trip=values(10 * elapsed(truth)))
    assert is_one_trip(advised(frame, "trip changes in mid-drive"))


@pytest.mark.parametrize("role", ["trip", "vehicle"])
@pytest.mark.parametrize(("every", "speed"), [(1, 1.4), (5, 10), (900, 0.5)])
def test_an_id_that_is_a_row_number(role, every, speed):
    frame = drive(every, speed).head(200)
    frame[role] = range(len(frame))
    with pytest.raises(InputError, match=f"{role} changes in mid-drive.*'{role}': '-'"):
        procab.segment(frame)
    fixes = procab.segment(frame, reading=Reading(columns={role: "-"}))
    assert fixes.equals(procab.segment(frame.rename(columns={role: f"log_{role}"})))
    stated = procab.segment(frame, reading=Reading(columns={role: role}))
    assert stated[role].nunique() == len(frame)


@pytest.mark.parametrize(
    ("role", "dropping", "keeping"), [("occupied", "", "1"), ("fix", "0", "3"), ("trip", "", "a")]
)
def test_a_column_that_drops_nearly_all(advised, role, dropping, keeping):
    frame = drive().assign(**{role: dropping})
    frame.loc[:2, role] = keeping
    assert is_one_trip(advised(frame, "nearly all"))
    with warnings.catch_warnings(action="ignore", category=DroppedDataWarning):
        stated = procab.segment(frame, reading=Reading(columns={role: role}))
    assert (stated["dropped"] == "").sum() == 3


def test_the_status_of_a_gpx_file_can_be_ignored(read):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>2024-05-14T06:{i:02}:00Z</time>'
        "<fix>none</fix></trkpt>"
        for i, (_, lat, lon) in enumerate(drive(every=60).to_numpy())
    )
    gpx = f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"
    with pytest.raises(InputError, match="'fix': '-'"):
        read(gpx, "log.gpx")
    assert is_one_trip(read(gpx, "log.gpx", columns={"fix": "-"}))


def test_a_receiver_that_never_had_a_fix_is_no_misreading(read):
    lines = (f"$GPRMC,1200{i:02},V,48{i:02}.000,N,01131.000,E,,,230324,,\n" for i in range(20))
    first = "$GPRMC,115959,A,4800.000,N,01131.000,E,,,230324,,\n"
    with pytest.warns(DroppedDataWarning, match="20 no fix"):
        read(first + "".join(lines), "log.nmea")


def test_advice_keeps_the_columns_that_were_given(advised):
    frame = drive().rename(columns={"time": "zeit"}).assign(occupied=0)
    assert is_one_trip(advised(frame, "time=zeit,occupied=-", "--columns", "time=zeit"))


def test_advice_suits_a_file_without_a_header(run, tmp_path):
    one = drive().assign(wagen=1)
    both = pd.concat([one, one.assign(lat=one["lat"] + 0.03, wagen=2)])
    both.to_csv(path := tmp_path / "log.csv", index=False, header=False)
    error = run("segment", path, "--columns", "time,lat,lon,-", status=1).stderr
    assert "writing 'vehicle' at its place in --columns" in error
    fixes = procab.segment(path, reading=Reading(columns=["time", "lat", "lon", "vehicle"]))
    assert fixes.value_counts(["vehicle", "trip"]).tolist() == [len(one)] * 2

    one.assign(wagen=range(len(one))).to_csv(path, index=False, header=False)
    with pytest.warns(AssumptionWarning, match=re.escape("['time', 'lat', 'lon', '-']")):
        procab.segment(path, reading=Reading(columns=["time", "lat", "lon", "trip"]))
    assert is_one_trip(procab.segment(path, reading=Reading(columns=["time", "lat", "lon", "-"])))


def test_a_flight_is_read_once_its_times_are_stated():
    flight = drive(10, 250, [(0, 0), (300_000, 0)])
    dated = flight.assign(time=pd.to_datetime(flight["time"], unit="s", utc=True).astype(str))
    for frame in (flight, dated):
        with pytest.raises(InputError, match=r"900 km/h.*times are right.*time_format='s'"):
            procab.segment(frame)
        ledger = Ledger()
        assert is_one_trip(procab.segment(frame, reading=Reading(time_format="s"), ledger=ledger))
        assert "900 km/h" in ledger.notes[-1]


def test_one_file_among_many_is_named_and_stops_the_run_unless_it_may_be_real(tmp_path):
    truth = drive(every=15)
    for i in range(6):
        truth.assign(time=truth["time"] + 9000 * i).to_csv(tmp_path / f"{i}.csv", index=False)
    drive(10, 250, [(0, 0), (300_000, 0)]).to_csv(tmp_path / "3.csv", index=False)
    with pytest.warns(AssumptionWarning, match=r"3\.csv, the typical speed is 900") as caught:
        assert procab.segment(tmp_path)["vehicle"].nunique() == 6
    assert len(caught) == 1
    truth.assign(time=1000 * elapsed(truth)).to_csv(tmp_path / "3.csv", index=False)
    with pytest.raises(procab.InputError, match=r"3\.csv, the typical speed.*'ms'.*by itself"):
        procab.segment(tmp_path)
    assert is_one_trip(procab.segment(tmp_path / "3.csv", reading=Reading(time_format="ms")))


def odd_but_real_logs():
    rng = np.random.default_rng(0)
    count = np.arange(300)
    places = rng.uniform(0, 3000, (300, 2))
    wander = np.cumsum(rng.normal(0, 1, (300, 2)), axis=0)
    stays = places.repeat(rng.integers(1, 12, 300), axis=0)[:300]
    dense = drive(0.1, corners=STAIRS[:3])
    town = drive()
    parked_all_day = np.concatenate([along((0, 0), (3000, 0)), np.tile((3000, 0), (2000, 1))])
    parked = table(parked_all_day, 10 * np.arange(2031), noise=5)
    return {
        "walker": drive(1, 1.2, STAIRS[:3]),
        "train": drive(10, 88, [(0, 0), (90_000, 0)]),
        "25 Hz": drive(0.04, corners=STAIRS[:3]),
        "10 Hz with whole seconds": dense.assign(time=dense["time"] // 1),
        "position held for 30 s": table(
            along((0, 0), (9000, 0), step=900).repeat(30, 0)[:300], count
        ),
        "every 15 minutes": table(stays, 900 * count, noise=10),
        "hourly": table(stays, 3600 * count, noise=10),
        "daily": table(1000 * wander, 86_400 * count),
        "on a desk": table(3 * wander, 60 * count),
        "parked all day": parked,
        "labelled only while driving": parked.assign(trip=["a"] * 31 + [""] * 2000),
        "occupied only while driving": parked.assign(occupied=parked.index < 31),
        "trips of one fix": table(places, 60 * count, trip=count),
        "trips of two fixes": table(
            places[:150].repeat(2, 0), 30 * count, noise=40, trip=count // 2
        ),
        "vehicles of one fix": table(places, count, vehicle=count),
        "beginnings of one trip": pd.concat(town.head(n).assign(trip=n) for n in range(1, 30)),
        "a convoy": pd.concat(town.assign(time=town["time"] + n, trip=n) for n in range(12)),
        "three slow fixes": table(along((0, 0), (200, 0)), 45_000 * count[:3]),
    }


@pytest.mark.parametrize("is_dated", [True, False])
def test_odd_but_real_logs_pass(is_dated):
    for name, frame in odd_but_real_logs().items():
        ledger = Ledger()
        with warnings.catch_warnings(action="ignore", category=DroppedDataWarning):
            procab.segment(frame if is_dated else frame.assign(time=elapsed(frame)), ledger=ledger)
        assert not any(note.startswith("In ") for note in ledger.notes), name


def test_our_own_output_is_not_judged_again():
    frame = drive().assign(trip=lambda frame: frame.index)
    once = procab.segment(frame, reading=Reading(columns={"trip": "trip"}))
    assert procab.segment(once)["trip"].equals(once["trip"])


@pytest.mark.parametrize(
    ("spoil", "message", "reading"),
    [
        ({"trip": lambda fixes: 10 * elapsed(fixes)}, "mid-drive", Reading(columns={"trip": "-"})),
        ({"time": lambda fixes: 1000 * elapsed(fixes)}, "'ms'", Reading(time_format="ms")),
    ],
)
def test_a_live_feed_gets_the_same_advice_once(model, spoil, message, reading):
    fixes = drive().head(20).assign(**spoil).to_dict("records")
    tracker = model.tracker()
    with pytest.warns(AssumptionWarning, match=message) as caught:
        answers = [tracker.update(fix) for fix in fixes]
    assert len(caught) == 1
    assert "error" not in answers[-1]["properties"]
    answers = model.tracker(reading=reading).update_many(fixes)
    assert [answer["properties"]["status"] for answer in answers] == ["begins"] + ["under way"] * 19


def test_a_few_seconds_of_driving_show_a_wrong_unit_or_a_trip_meter():
    truth = drive(0.2, corners=[(0, 0), (60, 0)], noise=0)
    with pytest.raises(procab.InputError, match=r"another unit.*'ms'"):
        procab.segment(truth.assign(time=1000 * elapsed(truth)))
    truth = drive(2, corners=[(0, 0), (400, 0)])
    with pytest.raises(procab.InputError, match="changes in mid-drive"):
        procab.segment(truth.assign(trip=(12.3 + elapsed(truth) // 10 / 10).round(1)))


def test_short_trips_with_halts_between_are_not_one_drive():
    legs = [along((500 * leg, 0), (500 * leg + 500, 0)) for leg in range(10)]
    trip = np.repeat(np.arange(10), [len(leg) for leg in legs])
    seconds = 10 * np.arange(len(trip)) + 60 * trip
    assert procab.segment(table(np.vstack(legs), seconds, trip=trip))["trip"].nunique() == 10
