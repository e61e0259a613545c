"""The services on a ladder of streets, with a banned turn, a banned sequence and an island."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import repaired_town as town
import routingpy
from osrm_checks import EVERYTHING, check_route
from serving import ask
from shapely import LineString
from sketch import NOON, along, latlon, log, lonlat, metres, way, write_map

import procab
from procab.api import Navigator

XS = (0, 200, 400, 600)
WAYS = [
    *(way((a, 0), (b, 0), name="South") for a, b in itertools.pairwise(XS)),
    *(way((x, 0), (x, 200), name=f"x{x}") for x in XS),
    way((0, 200), (200, 200), (300, 210), (400, 200), (600, 200), name="North"),
    way((600, 0), (900, 0), name="East"),
    way((900, 0), (900, 200), (600, 200), motor_vehicle__conditional="no @ (2024 May 06)"),
    way((3000, 0), (3200, 0), name="Island"),
]
NO_LEFT_TURN = {"restriction": "no_left_turn"}
BANNED = [[(0, 0), (200, 0), (200, 200)], [(0, 0), (200, 0), (400, 0), (400, 200)]]
NODES = {p: i for i, p in enumerate(dict.fromkeys(p for ps, _ in WAYS for p in ps), 1)}
SEA = (0, 5000)


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    restrictions = [(1, (200, 0), 5, NO_LEFT_TURN), (1, [2], 6, NO_LEFT_TURN)]
    path = write_map(tmp_path_factory.mktemp("ladder"), WAYS, restrictions=restrictions)
    drives = [[(20, 0), (600, 0), (600, 180)], [(580, 200), (0, 200), (0, 20)]] * 4
    logs = [log(along(*drive), noise=2, seed=i, vehicle=f"v{i}") for i, drive in enumerate(drives)]
    return procab.fit(pd.concat(logs), path)


@pytest.fixture(scope="module")
def served(ladder):
    with procab.serve(ladder, port=0) as running:
        yield running


def coordinates(points):
    return ";".join(f"{lon:.7f},{lat:.7f}" for lon, lat in lonlat(points))


def get(server, service, points, options=""):
    response = ask(server, f"/{service}/v1/driving/{coordinates(points)}?{options}")
    assert response.status_code == (200 if response.json()["code"] == "Ok" else 400)
    return response.json()


def route(server, points, options=""):
    (found,) = get(server, "route", points, f"{EVERYTHING}&{options}")["routes"]
    check_route(found)
    return found


def places(waypoints):
    return metres(LineString([each["location"] for each in waypoints])).round().tolist()


def manoeuvres(leg):
    return [(s["maneuver"]["type"], s["maneuver"].get("modifier"), s["name"]) for s in leg["steps"]]


def test_routes_equal_those_of_the_api_alone_and_together(server, model):
    points = np.random.default_rng(0).uniform((-40.008, 35.994), (-39.992, 36.006), (12, 2, 2))
    points[3, 1] = 0
    points = points.round(6)
    queries = pd.DataFrame(
        points.reshape(-1, 4), columns=["from_lon", "from_lat", "to_lon", "to_lat"]
    )
    expected = model.predict_routes(queries, legal=True, alternatives=2)
    paths = [
        f"/route/v1/car/{a},{b};{c},{d}?{EVERYTHING}&alternatives=2"
        for a, b, c, d in queries.values
    ]
    with ThreadPoolExecutor(12) as pool:
        answers = [each.json() for each in pool.map(lambda path: ask(server, path), paths)]
    assert answers.pop(3)["code"] == "NoSegment"
    assert ask(server, paths[0] + "&radiuses=900;900").json() == answers[0]
    routes = [each for answer in answers for each in answer["routes"]]
    assert len(routes) > len(answers)
    for found, row in zip(routes, expected[expected.error.isna()].itertuples(), strict=True):
        check_route(found)
        assert (found["distance"], found["duration"]) == (row.length_m, row.duration_s)
        line = np.array(row.geometry.coords)
        assert np.array(found["geometry"]["coordinates"]) == pytest.approx(line, abs=1e-6, rel=0)


def test_routes_and_tables_use_no_repairs(start):
    drawn = town.drawn_map()
    corners = [(0, 700), (0, 400), (200, 400), (200, 0), (700, 0)]
    repairs = [town.added_road(drawn, *corners[2:4])]
    model = town.fit_with(drawn, repairs, town.drives(corners, town.FLEET * 2))
    ends = [corners[0], corners[-1]]
    assert model.predict_route(*(latlon(*each) for each in ends)).repairs[0]
    served = start(model)
    for points in (ends, [(0, 750), *ends]):
        assert route(served, points)["legs"][-1]["summary"] == "x0, y0"
    # The added road is no place to begin either.
    assert places(get(served, "table", [(200, 150), ends[1]])["sources"])[0] == [200, 0]


def test_steps_and_nodes(served):
    found = route(served, [(100, -8), (300, 218)], "bearings=90,10;270,20&radiuses=20;20")
    (leg,) = found["legs"]
    assert manoeuvres(leg) == [
        ("depart", "right", "South"),
        ("turn", "left", "x600"),
        ("end of road", "left", "North"),
        ("arrive", "right", "North"),
    ]
    assert leg["summary"] == "South, North"
    assert [round(step["distance"]) for step in leg["steps"]] == [500, 200, 300, 0]
    passed = [(0, 0), (200, 0), (400, 0), (600, 0), (600, 200), (400, 200), (300, 210)]
    assert leg["annotation"]["nodes"][:7] == [NODES[point] for point in passed]


@pytest.mark.parametrize("straight", ["true", "false"])
@pytest.mark.parametrize("via", [(200, 0), (200, 3), (197, 0), (203, 0), (300, 0), (400, 0)])
def test_a_via_point_brings_no_banned_turn(served, via, straight):
    for goal in (200, 100), (400, 100):
        options = f"continue_straight={straight}&bearings=90,10;;0,10&radiuses=5;5;5"
        (leg,) = route(served, [(100, 0), via, goal], f"{options}&waypoints=0;2")["legs"]
        nodes = leg["annotation"]["nodes"]
        for banned in BANNED:
            assert nodes[: len(banned)] != [NODES[point] for point in banned]
        # The shortest permitted way turns round at the via point, 100 m past the junction.
        assert leg["distance"] > 399


def test_continue_straight_decides_on_turning_round_at_a_via_point(served):
    points = [(250, 0), (350, 0), (280, 0)]
    options = "radiuses=5;5;5&bearings=90,10;;"
    turning = route(served, points, f"{options}&continue_straight=false")
    assert [round(leg["distance"]) for leg in turning["legs"]] == [100, 70]
    assert route(served, points, options)["distance"] > 260
    (leg,) = route(served, points, f"{options}&continue_straight=false&waypoints=0;2")["legs"]
    assert manoeuvres(leg)[1] == ("continue", "uturn", "South")


def test_a_point_that_is_no_waypoint_only_shapes_the_route(served):
    ends = [(20, 0), (580, 0)]
    through = get(served, "route", [ends[0], (300, 0), ends[1]], f"{EVERYTHING}&waypoints=0;2")
    assert through == get(served, "route", ends, EVERYTHING)


def test_repeated_and_nearly_repeated_points_join_up(served):
    found = route(served, [(250, 0), (300, 0), (300, 0), (294, 0), (500, 0)])
    assert [round(leg["distance"]) for leg in found["legs"]] == [50, 0, 0, 200]
    assert route(served, [(250, 0), (250, 0)])["duration"] == 0


def test_a_bearing_turns_the_start_round(served):
    found = route(served, [(300, 0), (500, 0)], "bearings=270,20;")
    assert found["legs"][0]["steps"][0]["maneuver"]["bearing_after"] == 270
    assert found["distance"] >= 399


def test_a_bearing_finds_its_road_beyond_many_others(served):
    answer = get(served, "route", [(640, 0), (500, 0)], "bearings=96,2;")
    assert places(answer["waypoints"])[0] == [400, 200]


@pytest.mark.parametrize(
    ("service", "points", "options", "code", "index"),
    [
        ("route", [(100, 0), SEA], "", "NoSegment", 1),
        ("route", [(100, 0), SEA, (300, 0)], "", "NoSegment", 1),
        ("route", [(100, 30), (300, 0)], "radiuses=20;", "NoSegment", 0),
        ("route", [(100, 0), (300, 0)], "radiuses=;50&bearings=;0,10", "NoSegment", 1),
        ("route", [(100, 0), (3100, 0)], "", "NoRoute", None),
        ("route", [(100, 0), (3100, 0), (300, 0)], "", "NoRoute", None),
        ("table", [(100, 0), SEA], "radiuses=35000;35000", "NoSegment", 1),
        ("table", [SEA, SEA], "", "NoSegment", 0),
        ("nearest", [(100, 30)], "radiuses=20", "NoSegment", 0),
        ("match", [SEA, SEA], "", "NoSegment", 0),
        ("match", [(100, 0), SEA], "", "NoMatch", None),
        ("routes", [SEA], "", "InvalidService", None),
    ],
)
def test_failures_have_the_codes_of_osrm(served, service, points, options, code, index):
    answer = get(served, service, points, options)
    assert answer["code"] == code
    assert (f"matching segment for coordinate {index}." in answer["message"]) == (index is not None)


def test_an_incident_closes_a_road_in_every_service(start, ladder):
    closed = start(ladder.with_incidents(close=2))
    ends = [(100, 0), (500, 0)]
    found = route(closed, ends)
    assert found["distance"] > 790
    assert route(closed, [(50, 0), *ends])["legs"][1]["distance"] > 790
    assert get(closed, "table", ends, "annotations=distance")["distances"][0][1] > 790
    assert get(closed, "route", [ends[0], (300, 0), ends[1]])["code"] == "NoRoute"


def test_a_timed_restriction_holds_only_while_it_is_in_force(ladder):
    def length_m(time):
        navigator = Navigator(ladder, time.timestamp())
        ends = navigator.project(lonlat([(880, 0), (900, 100)]))
        return navigator.routes(ends[None], 0).length_m[0]

    assert length_m(NOON + pd.Timedelta(days=1)) == pytest.approx(120, abs=1)
    assert length_m(NOON) == pytest.approx(20, abs=1)


def test_a_table_agrees_with_routes_and_has_nulls(served):
    points = [(100, 0), (500, 0), (600, 100), (3100, 0), SEA]
    options = "sources=1;0&annotations=duration,distance"
    table = get(served, "table", points, options)
    assert places(table["sources"]) == [[500, 0], [100, 0]]
    for row, origin in enumerate(points[1::-1]):
        assert table["durations"][row][3:] == table["distances"][row][3:] == [None, None]
        for column, destination in enumerate(points[:3]):
            found = route(served, [origin, destination])
            assert table["durations"][row][column] == found["duration"]
            assert table["distances"][row][column] == found["distance"]
    filled = get(served, "table", points[:4], f"{options}&fallback_speed=10&scale_factor=2")
    assert filled["fallback_speed_cells"] == [[0, 3], [1, 3]]
    assert filled["durations"][1][3] == pytest.approx(600, abs=1)
    assert filled["durations"][1][1] == pytest.approx(2 * table["durations"][1][1], abs=0.2)
    turned = get(served, "table", points[:2], "bearings=;270,10&annotations=distance")
    assert turned.keys() == {"code", "sources", "destinations", "distances"}
    assert turned["distances"][0][1] > 590


def test_a_trace_is_matched_from_fix_to_fix(served):
    points = [(50, 4), (150, -3), (250, 3), (250, 700), (450, -4), (550, 2), (603, 50), (597, 150)]
    times = ";".join(map(str, range(0, 80, 10)))
    answer = get(served, "match", points, f"{EVERYTHING}&timestamps={times}&radiuses={'5;' * 7}9")
    (matching,) = answer["matchings"]
    check_route(matching)
    assert [round(leg["distance"]) for leg in matching["legs"]] == [100, 100, 200, 100, 100, 100]
    assert 0.5 < matching["confidence"] <= 1
    assert answer["tracepoints"].pop(3) is None
    assert [each["waypoint_index"] for each in answer["tracepoints"]] == list(range(7))
    assert places(answer["tracepoints"])[-2:] == [[600, 50], [600, 150]]
    answer = get(served, "match", points, "waypoints=0;4;7")
    assert [round(leg["distance"]) for leg in answer["matchings"][0]["legs"]] == [400, 300]
    assert answer["tracepoints"][1]["waypoint_index"] is None
    assert get(served, "match", points, "waypoints=0;3;7")["code"] == "NoMatch"


def test_a_silence_splits_a_trace_unless_gaps_are_ignored(served):
    points = [(x, 0) for x in (20, 70, 70, 120, 420, 470, 520)]
    times = "timestamps=0;5;5;10;100;105;110"
    split = get(served, "match", points, times)
    parts = [each and each["matchings_index"] for each in split["tracepoints"]]
    assert parts == [0, 0, None, 0, 1, 1, 1]
    assert [round(each["distance"]) for each in split["matchings"]] == [100, 100]
    (whole,) = get(served, "match", points, f"{times}&gaps=ignore&tidy=true")["matchings"]
    assert round(whole["distance"]) == 500


def test_the_nearest_roads_come_in_order(served):
    found = get(served, "nearest", [(230, 50)], "number=2")["waypoints"]
    assert [(each["name"], round(each["distance"])) for each in found] == [
        ("x200", 30),
        ("South", 50),
    ]
    (west,) = get(served, "nearest", [(230, 50)], "bearings=270,10")["waypoints"]
    assert west["nodes"] == [NODES[400, 0], NODES[200, 0]]
    placed, lost = get(served, "nearest", [(230, 50), SEA])["waypoints"]
    assert (placed[0], lost["code"]) == (found[0], "NoSegment")


@pytest.mark.parametrize(
    ("service", "options"),
    [
        pytest.param("route", "overview=false&alternatives=true&steps=true&hints=;", id="Leaflet"),
        pytest.param("route", "&alternatives=true&steps=true&hints=abc;", id="Leaflet, dragging"),
        pytest.param("table", "annotations=duration,distance&radiuses=35000;35000", id="VROOM"),
        pytest.param(
            "route",
            "alternatives=false&steps=false&overview=full&continue_straight=false"
            "&radiuses=35000;35000",
            id="VROOM, route",
        ),
        pytest.param("table", "sources=0&destinations=1&generate_hints=false", id="R"),
        ("route", "approaches=unrestricted;&snapping=default&exclude=none&overview=by_legs"),
        *((each, "skip_waypoints=true") for each in ("route", "table", "match", "nearest")),
    ],
)
def test_what_clients_send_is_accepted(served, service, options):
    assert get(served, service, [(100, 0), (300, 0)], options)["code"] == "Ok"


def test_routingpy_works_unchanged(served, ladder, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    client = routingpy.OSRM(served.url)
    points = lonlat([(20, 0), (600, 180)]).tolist()
    expected = ladder.predict_route(latlon(20, 0), latlon(600, 180)).iloc[0]
    for geometries in (None, "polyline6", "geojson"):
        found = client.directions(points, geometries=geometries, steps=True, annotations=True)
        assert (found.distance, found.duration) == (
            int(expected.length_m),
            int(expected.duration_s),
        )
        corners = metres(LineString(found.geometry))
        assert corners == pytest.approx(np.array([[20, 0], [600, 0], [600, 180]]), abs=1)
    assert client.matrix(points, sources=[0]).distances[0][1] == pytest.approx(760, abs=1)
    with pytest.raises(routingpy.exceptions.RouterApiError, match="exclude"):
        client.directions(points, exclude="toll")
