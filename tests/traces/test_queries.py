"""A query's columns are recognised by what they hold, or else the user is asked."""

import numpy as np
import pandas as pd
import pytest

from procab import AssumptionWarning, InputError, Ledger, Reading
from procab.traces import QueryReader

pytestmark = pytest.mark.filterwarnings("error")

ENDS = pd.DataFrame(
    {
        "from_lat": [41.1, 41.1, 41.2, 41.2],
        "from_lon": -8.6,
        "to_lat": [41.3, 41.4] * 2,
        "to_lon": -8,
    }
)
COUNTS = [1200, 35, 7, 35]
OTHER_COUNTS = [9, 80, 3, 4]
TIME = "2024-05-06T07:30:00Z"
UNIX_TIME = 1714980600


def read(extra, columns=None, *, timed=True, demand=False, **known):
    table = ENDS.assign(**extra)
    reading = Reading(columns=columns)
    reader = QueryReader(reading, "Europe/Lisbon", Ledger(), timed=timed, demand=demand, **known)
    return reader.read(table)


@pytest.mark.parametrize(
    "name",
    ["vehicles", "total", "Trips_per_day", "veh/h", "NumberOfTrips", "n", "od_flow", "trips_paid"],
)
@pytest.mark.parametrize("kind", [int, str])
def test_a_column_that_counts_trips_is_the_demand(name, kind):
    extra = {"origin_zone": OTHER_COUNTS, name: list(map(kind, COUNTS)), "km": 2.5}
    with pytest.warns(AssumptionWarning, match=f"'{name}' is taken for the number of trips"):
        assert read(extra, demand=True).trips.tolist() == COUNTS


@pytest.mark.parametrize(
    "names",
    ["am pm", "Fahrten", "vehicles total", "demand volume", "car", "passenger_count", "zone_total"],
)
def test_an_unclear_demand_is_asked_for(names):
    extra = dict(zip(names.split(), [COUNTS, OTHER_COUNTS], strict=False))
    first = names.split()[0]
    with pytest.raises(InputError, match=f"'{first}'.*columns="):
        read(extra, demand=True)
    assert read(extra, {"trips": first}, demand=True).trips.tolist() == COUNTS
    for none in ("-", "", None):
        assert read(extra, {"trips": none}, demand=True).trips.tolist() == [1] * 4


@pytest.mark.parametrize(
    "extra",
    [
        {"origin": COUNTS, "dest_taz": COUNTS, "PULocationID": COUNTS},
        {"order_no": COUNTS, "priority": COUNTS, "vehicle_type": COUNTS, "from_nodeid": COUNTS},
        {"Bezirk": [17, 17, 52, 52], "Nr": [1, 2, 3, 4]},
        {
            "distance_km": COUNTS,
            "total_cost": COUNTS,
            "travel_time": 9,
            "year": 2024,
            "purpose": "work",
        },
        {"taxi": [7, 7, 8, 9], "shift": COUNTS},
    ],
)
def test_labels_and_measurements_are_no_demand(extra):
    queries = read(extra, demand=True, vehicles=["7"], context=["Shift"])
    assert queries.trips.tolist() == [1] * 4
    assert list(queries.extra_columns) == list(extra)


@pytest.mark.parametrize(
    "extra",
    [
        {"depart_at": TIME},
        {"when": UNIX_TIME},
        {"leaveTime": pd.Timestamp(TIME), "arrive_by": "2024-05-06T09:00:00Z"},
        {"date": TIME, "created_at": "2020-01-01T00:00:00Z"},
        {"dep_date": "2024-05-06", "dep_time_utc": "07:30"},
        {"start (UTC)": "6 May 2024 07:30"},
    ],
)
def test_a_column_of_departures_is_the_time(extra):
    with pytest.warns(AssumptionWarning, match="is taken for the time of departure"):
        queries = read(extra)
    assert queries.time.tolist() == [UNIX_TIME] * 4
    assert list(queries.extra_columns) == list(extra)


@pytest.mark.parametrize(
    "extra",
    [
        {"arrive_by": TIME},
        {"Abfahrt": TIME},
        {"travel_time": TIME},
        {"timestamp": TIME, "depart_at": "2024-05-07T10:00:00Z"},
        {"earliest_start": TIME, "latest_start": TIME},
        {"timestamp": TIME, "departure_time": "2024-05-07T10:00:00Z"},
    ],
)
def test_an_unclear_departure_is_asked_for(extra):
    with pytest.raises(InputError, match=f"'{next(iter(extra))}'.*columns="):
        read(extra)
    assert np.isnan(read(extra, {"time": "-"}).time).all()
    assert np.isnan(read(extra, timed=False).time).all()


def test_a_second_column_for_a_role_is_named():
    with pytest.warns(AssumptionWarning, match="'time' is used, and 'depart_at' is not"):
        queries = read({"time": TIME, "depart_at": "2024-05-07T10:00:00Z"})
    assert queries.time[0] == UNIX_TIME
    with pytest.warns(AssumptionWarning, match="'count' is used, and 'vehicles' is not"):
        queries = read({"count": COUNTS, "vehicles": OTHER_COUNTS}, demand=True)
    assert queries.trips.tolist() == COUNTS
    assert read({"time": TIME, "depart_at": TIME}).time[0] == UNIX_TIME


def test_a_suppressed_count_is_not_taken_for_one_trip():
    with pytest.warns(AssumptionWarning, match="'vehicles' is taken"):
        trips = read({"vehicles": ["<5", "<5", "<5", "12"]}, demand=True).trips
    assert np.nan_to_num(trips, nan=-1).tolist() == [-1, -1, -1, 12]


def test_other_columns_are_no_departure():
    extra = {"departure": "Depot 4", "start_node": UNIX_TIME, "travel_time": "0:12:30", "note": "x"}
    extra |= dict.fromkeys(["customer", "order_number", "osm_ref", "mobile"], UNIX_TIME)
    extra["opening_hours"] = "08:00-17:00"
    assert np.isnan(read(extra).time).all()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"date": "2024-05-06"}, "no date with a time of day"),
        ({"depart_at": "8am"}, "no date with a time of day"),
        ({"depart": 28800}, "no date with a time of day"),
        ({"hour": 8}, "no date with a time of day"),
        ({"heading": "NE"}, "not in degrees"),
        ({"bearing": 45}, "'bearing' is not used"),
    ],
)
def test_what_cannot_be_used_is_a_warning(extra, message):
    with pytest.warns(AssumptionWarning, match=message):
        queries = read(extra)
    assert np.isnan([queries.time, queries.heading]).all()


def test_a_local_time_is_a_warning_unless_its_zone_is_stated():
    with pytest.warns(AssumptionWarning, match="Europe/Lisbon time"):
        assert read({"time": "2024-05-06 08:30"}).time[0] == UNIX_TIME
    assert read({"Time (UTC)": "2024-05-06 07:30"}).time[0] == UNIX_TIME
    assert read({"departure": TIME}).time[0] == UNIX_TIME


def test_a_column_of_known_vehicles_is_the_vehicle():
    for name, vehicle in (("Wagen", "AB-12"), ("bus_no", "7")):
        with pytest.warns(AssumptionWarning, match="is taken for the vehicle"):
            assert read({name: vehicle}, vehicles=[vehicle]).vehicle[0] == vehicle
    assert read({"priority": 7}, vehicles=["7"]).vehicle[0] == ""
