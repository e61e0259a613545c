import numpy as np
import pandas as pd
import pytest
from sketch import along, latlon, log, network_of, way, write_map

import procab
from procab.context import TripContext
from procab.model import ContextKey, CostCache
from procab.network import Calendar, read_network

STUTTGART = "Europe/Berlin", (48.7, 9.05)
RUSH = "Mo-Fr 07:00-09:00"
TUESDAY_8, TUESDAY_12, SUNDAY_8 = "2024-05-21 08:00", "2024-05-21 12:00", "2024-05-26 08:00"
DIRECT, ROUND = [1, 2, 3, 5], [1, 4, 5]


def open_directions(tags, times, profile="car"):
    """The directions in which one way is open at each local time in Stuttgart."""
    network = network_of([way((0, 0), (100, 0), **tags), way((0, 0), (0, 9))], profile=profile)
    closures = network.timed_closures
    seconds = np.array([pd.Timestamp(time, tz=STUTTGART[0]).timestamp() for time in times])
    answers = []
    for in_force in Calendar(closures.schedules, *STUTTGART).in_force(seconds):
        is_shut, _ = closures.during(np.flatnonzero(in_force), network.turns)
        segments = network.state_segment[~is_shut]
        answers.append("<" * (1 in segments) + ">" * (0 in segments))
    return answers


@pytest.mark.parametrize(
    ("condition", "during", "outside"),
    [
        (f"({RUSH})", "2024-05-21 07:00", "2024-05-21 09:00"),
        (RUSH, "2024-01-16 08:59", SUNDAY_8),
        ("(Fr 22:00-06:00)", "2024-05-25 05:00", "2024-05-24 05:00"),
        ("(Mo-Fr 07:00-09:00,16:00-18:00; Su 08:00-10:00)", SUNDAY_8, TUESDAY_12),
        ("Mo-Fr 07:00-09:00; Su 08:00-10:00", SUNDAY_8, TUESDAY_12),
        ("(Nov 01-Apr 30)", "2024-01-10 12:00", TUESDAY_12),
        ("(2024 May 20-2024 May 22)", TUESDAY_8, "2025-05-21 08:00"),
        ("(2024-05-20 - 2024-05-22)", TUESDAY_8, SUNDAY_8),
        (f"({RUSH}; PH off)", "2024-05-02 08:00", "2024-05-01 08:00"),
        ("(sunset-sunrise)", "2024-12-21 17:30", "2024-06-21 20:30"),
        ("(Monday - Fri, 7.00\u20139.00;)", TUESDAY_8, TUESDAY_12),
        ("(Mo-Fr 0700-0900)", TUESDAY_8, TUESDAY_12),
        (f"({RUSH}) AND (May-Jun)", TUESDAY_8, "2024-01-16 08:00"),
        (f"(07:00-13:00); yes @ ({RUSH})", TUESDAY_12, TUESDAY_8),
        (f"wet; private @ ({RUSH})", TUESDAY_8, TUESDAY_12),
    ],
)
def test_a_way_is_shut_while_its_condition_holds(condition, during, outside):
    tags = {"motor_vehicle:conditional": f"no @ {condition}"}
    assert open_directions(tags, [during, outside]) == ["", "<>"]


@pytest.mark.parametrize(
    ("tags", "in_rush", "at_noon"),
    [
        ({"access": "no", "access:conditional": f"destination @ {RUSH}"}, "<>", ""),
        ({"vehicle": "no", "vehicle:conditional": f"none @ {RUSH}"}, "<>", ""),
        ({"access": "no", "motorcar:conditional": f"destination;delivery @ {RUSH}"}, "<>", ""),
        ({"motorcar": "yes", "access:conditional": f"no @ {RUSH}"}, "<>", "<>"),
        ({"hgv:conditional": f"no @ {RUSH}"}, "<>", "<>"),
        ({"access:conditional": f"no @ ({RUSH} AND weight>7.5)"}, "<>", "<>"),
        ({"access:conditional": 'no @ "on market days"'}, "<>", "<>"),
        ({"access": "no", "access:conditional": "yes @ wet"}, "", ""),
        ({"highway": "pedestrian", "motor_vehicle:conditional": f"yes @ {RUSH}"}, "<>", ""),
        ({"highway": "footway", "motor_vehicle:conditional": f"yes @ {RUSH}"}, "<>", ""),
        ({"motor_vehicle:forward:conditional": f"no @ {RUSH}"}, "<", "<>"),
        ({"oneway:conditional": f"yes @ {RUSH}"}, ">", "<>"),
        ({"oneway": "yes", "oneway:conditional": f"-1 @ {RUSH}"}, "<", ">"),
        (
            {"oneway": "reversible", "oneway:conditional": f"yes @ {RUSH}; -1 @ 11:00-15:00"},
            ">",
            "<",
        ),
        ({"opening_hours": RUSH}, "<>", ""),
        ({"access": "no", "hour_on": "7", "hour_off": "09:00"}, "", "<>"),
    ],
)
def test_conditional_tags_follow_the_precedence_of_plain_ones(tags, in_rush, at_noon):
    assert open_directions(tags, [TUESDAY_8, TUESDAY_12]) == [in_rush, at_noon]


@pytest.mark.parametrize("rules", ["no @ 24/7", "no @ 06:00-22:00; private @ 22:00-06:00"])
def test_a_way_that_is_shut_round_the_clock_is_never_open(rules):
    network = network_of([way((0, 0), (100, 0), access__conditional=rules), way((0, 0), (0, 9))])
    assert network.state_segment.tolist() == [2, 3]


def test_an_unreadable_time_is_reported(tmp_path):
    ledger = procab.Ledger()
    path = write_map(tmp_path, [way((0, 0), (9, 0), access__conditional="no @ (from 7:00 on)")])
    assert read_network(path, ledger=ledger).turns.size == 2
    assert "from 7:00 on" in ledger.notes[0]


def two_route_ways(direct_tags):
    """Ways 2 and 3 are the direct route, and way 4 is the way round."""
    return [
        way((-600, 0), (-300, 0), (0, 0)),
        way((0, 0), (300, 0), (400, 0), **direct_tags),
        way((400, 0), (800, 0), **direct_tags),
        way((0, 0), (0, 300), (800, 300), (800, 0)),
        way((800, 0), (1100, 0)),
    ]


def two_routes(folder, direct_tags=None, **more):
    ways = two_route_ways(direct_tags or {})
    trips = pd.concat(
        log(along((-500, 0), (1000, 0)), trip=str(day), seconds=86_400 * day + 10 * np.arange(16))
        for day in range(3)
    )
    procab.fit(trips, write_map(folder, ways, **more)).save(folder / "m.procab")
    return procab.load(folder / "m.procab")


def queries(times, origin=(-200, 0), destination=(1000, 0)):
    ends = zip(
        ("from_lat", "from_lon", "to_lat", "to_lon"),
        latlon(*origin) + latlon(*destination),
        strict=True,
    )
    return pd.DataFrame({"time": times, **dict(ends)})


TIMED_BAN = {"restriction:conditional": f"no_straight_on @ ({RUSH})"}
OLD_HOURS = {"hour_on": "07:00", "hour_off": "09:00", "day_on": "Monday", "day_off": "Friday"}


@pytest.mark.parametrize(
    "closure",
    [
        {"direct_tags": {"motor_vehicle:conditional": f"no @ ({RUSH})"}},
        {"barriers": {(300, 0): {"barrier": "gate", "access:conditional": f"no @ ({RUSH})"}}},
        {"restrictions": [(1, (0, 0), 2, TIMED_BAN)]},
        {"restrictions": [(1, [2], 3, TIMED_BAN)]},
        {"restrictions": [(1, (0, 0), 4, {"restriction": "only_left_turn", **OLD_HOURS})]},
        {
            "restrictions": [
                (
                    1,
                    (0, 0),
                    2,
                    {
                        "restriction": "no_straight_on",
                        "restriction:conditional": "none @ (09:00-07:00; Su 00:00-24:00)",
                    },
                )
            ]
        },
    ],
)
def test_a_route_goes_by_the_time_of_its_query(tmp_path, closure):
    model = two_routes(tmp_path, **closure)
    routes = model.predict_routes(queries([TUESDAY_8, TUESDAY_12, SUNDAY_8]))
    assert routes["ways"].tolist() == [ROUND, DIRECT, DIRECT]
    assert model.predict_routes(queries([None]).drop(columns="time"))["ways"][0] == DIRECT


@pytest.fixture(scope="module")
def shut_in_rush(tmp_path_factory):
    return two_routes(tmp_path_factory.mktemp("rush"), {"access:conditional": f"no @ ({RUSH})"})


def test_flows_go_by_the_time(shut_in_rush):
    flows = shut_in_rush.flows(queries([TUESDAY_8]))
    assert set(flows["way"]) == set(ROUND)


def test_an_end_on_a_shut_street_moves_to_the_nearest_open_one(shut_in_rush):
    arriving = shut_in_rush.predict_routes(queries([TUESDAY_8], destination=(100, 0)))
    leaving = shut_in_rush.predict_routes(queries([TUESDAY_8], origin=(700, 0)))
    assert (arriving["ways"][0], leaving["ways"][0]) == ([1], [5])


def driven(zone, time, *corners):
    trip = log(along(*corners), trip=str(time))
    trip["time"] += pd.Timestamp(time, tz=zone) - trip["time"][0]
    return trip


def test_forecasts_go_by_the_time(shut_in_rush):
    def next_turn(time, x, **to):
        trip = driven(shut_in_rush.fitted.timezone, time, (-500, 0), (x, 0))
        return shut_in_rush.predict_turn(trip, **to)["options"].iloc[0][0]["turn"]

    assert next_turn(TUESDAY_12, -100) == "straight on"
    assert next_turn(TUESDAY_8, -100) == "left"
    assert next_turn(TUESDAY_8, -100, to=latlon(700, 0)) == "left"
    # A vehicle that is on the shut street drives on.
    assert next_turn(TUESDAY_8, 200, to=latlon(1000, 0)) == "straight on"


def test_a_trip_through_a_shut_street_is_unlikely_but_possible(shut_in_rush):
    def log_probability(time):
        trip = driven(shut_in_rush.fitted.timezone, time, (-500, 0), (1000, 0))
        return shut_in_rush.score(trip)["log_probability"].iloc[0]

    assert -np.inf < log_probability(TUESDAY_8) < log_probability(TUESDAY_12) - 1


def test_many_schedules_need_few_eliminations(tmp_path):
    hours = [f"{6 + i % 6:02}:{i // 6 % 2 * 30:02}-{13 + i // 12:02}:00" for i in range(120)]
    stubs = [
        way((20 * i, 0), (20 * i, 200), access__conditional=f"no @ {span}")
        for i, span in enumerate(hours)
    ]
    road = way(*((20 * i, 0) for i in range(120)))
    model = procab.fit(log(along((50, 0), (2000, 0))), write_map(tmp_path, [road, *stubs])).fitted
    times = 1.7e9 + 600.0 * np.arange(5000)
    context = TripContext(
        times, np.full(len(times), "", object), pd.DataFrame(index=range(len(times)))
    )
    # Twelve beginnings and ten ends, after the last of which nothing is in force again.
    assert len(set(CostCache(model).keys_for(context))) == 22
    assert len(set(CostCache(model, enforce_closures=False).keys_for(context))) <= 12
    assert list(CostCache(model).largest_groups(context)) == [ContextKey()]


def test_a_detour_round_a_shut_street_is_not_learned_as_a_preference(tmp_path):
    path = write_map(tmp_path, two_route_ways({"access:conditional": f"no @ ({RUSH})"}))
    zone = read_network(path).timezone
    detour = (-500, 0), (0, 0), (0, 300), (800, 300), (800, 0), (1000, 0)
    mornings = pd.bdate_range(TUESDAY_8, periods=40, normalize=False)
    model = procab.fit(pd.concat(driven(zone, time, *detour) for time in mornings), path)
    assert model.predict_routes(queries([TUESDAY_8, TUESDAY_12]))["ways"].tolist() == [
        ROUND,
        DIRECT,
    ]
