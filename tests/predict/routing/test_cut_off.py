"""Points near roads that the map's edge cuts off get a route; islands and closures do not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from planted import planted_model, query
from sketch import along, grid, latlon, log, metres, network_of, way

from procab.cli.views.rows import ROUTES

TOWN = grid(5, 5)
INBOUND = way((1800, 400), (800, 400), oneway="yes")
OUTBOUND = way((0, 400), (-1000, 400), oneway="yes")
FRAGMENT = way((400, 1300), (400, 1600))
PRIVATE = way((400, 0), (400, -900), access="private")
DISTANCES = ["from_distance_m", "to_distance_m"]


def town_at(east):
    return [([(x + east, y) for x, y in points], tags) for points, tags in TOWN]


@pytest.fixture(scope="module")
def model():
    return planted_model([*TOWN, INBOUND, OUTBOUND, FRAGMENT, PRIVATE])


@pytest.mark.parametrize(
    ("origin", "destination", "start", "end"),
    [
        ((100, 0), (1500, 400), (100, 0), (800, 400)),
        ((-600, 400), (700, 0), (0, 400), (700, 0)),
        ((-600, 400), (1500, 400), (0, 400), (800, 400)),
        ((100, 0), (400, 1500), (100, 0), (400, 800)),
        ((400, 1500), (100, 0), (400, 800), (100, 0)),
        ((0, 300), (400, -800), (0, 300), (400, 0)),
        # A stub that leads the right way is used.
        ((1500, 400), (400, 1500), (1500, 400), (400, 800)),
        ((1500, 400), (-600, 410), (1500, 400), (-600, 400)),
    ],
)
def test_a_route_ends_on_the_nearest_connected_road(model, origin, destination, start, end):
    route = model.predict_route(latlon(*origin), latlon(*destination)).iloc[0]
    assert_allclose(metres(route.geometry)[[0, -1]], [start, end], atol=0.1)
    expected = np.hypot(*np.subtract([origin, destination], [start, end]).T)
    assert_allclose(route[DISTANCES].tolist(), expected, atol=0.2)


def test_flows_reach_the_nearest_connected_road(model):
    flows = model.flows(pd.DataFrame([query((-600, 400), (1500, 400), trips=10)]))
    assert flows["error"].isna().all()
    assert flows.loc[flows["name"] == "y2", "trips"].max() == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize(
    ("destination", "end"),
    [((1500, 400), (800, 400)), ((400, 1500), (400, 800)), ((400, -800), (400, 0))],
    ids=["stub", "fragment", "private road"],
)
def test_a_trip_under_way_heads_for_the_nearest_connected_road(model, destination, end):
    to_lat, to_lon = to = latlon(*destination)
    trip = log(along((0, 700), (0, 250), step=50), vehicle="van")
    assert_allclose(metres(model.predict_continuation(trip, to).geometry[0])[-1], end, atol=0.1)
    assert model.predict_turn(trip, to)["error"].isna().all()
    tracker = model.tracker()
    for fix in trip.assign(to_lat=to_lat, to_lon=to_lon).to_dict("records"):
        answer = tracker.update(fix)["properties"]
    assert "note" not in answer
    assert answer["eta_s"] > 0


def test_a_trip_under_way_reaches_no_island_and_passes_over_no_closure():
    model = planted_model([way((0, 0), (-400, 0)), *TOWN, *town_at(1300)]).with_incidents(close=1)
    trip = log(along((0, 700), (0, 250), step=50))
    assert "no permitted route" in model.predict_turn(trip, latlon(1400, 0))["error"][0]
    assert "closed roads" in model.predict_turn(trip, latlon(-390, 0))["error"][0]


def test_a_terminal_says_how_far_short_a_route_ends(model):
    far = model.predict_route(latlon(100, 0), latlon(1500, 400)).iloc[0]
    near = model.predict_route(latlon(100, 20), latlon(700, 420)).iloc[0]
    assert ROUTES["roads"](far).startswith("(ends 700 m from the destination) y0")
    assert ROUTES["roads"](near).startswith("y0")


@pytest.mark.parametrize(
    ("ways", "destination"),
    [(town_at(1300), (1400, 0)), ([way((2000, 0), (2200, 0))], (2100, 0))],
    ids=["another town", "a distant fragment"],
)
def test_an_island_has_no_route(ways, destination):
    route = planted_model([*TOWN, *ways]).predict_route(latlon(100, 0), latlon(*destination))
    assert "no permitted route" in route["error"][0]
    assert route[DISTANCES].isna().all(axis=None)


def test_a_point_far_from_every_road_has_no_route(model):
    for origin in ((100, 0), (400, -800), (-600, 400)):
        route = model.predict_route(latlon(*origin), latlon(-500, -500))
        assert "destination is more than 500 m" in route["error"][0]


def test_a_suburb_that_trips_reach_beyond_the_map_is_no_island():
    network = network_of([*grid(6, 6), *town_at(1500)])
    trip = 0, network.turns.size - 1
    route = planted_model(network, trips=[trip]).predict_route(latlon(100, 0), latlon(1600, 0))
    assert_allclose(metres(route.geometry[0])[-1], (1000, 0), atol=0.1)


def test_a_closure_that_cuts_a_place_off_is_never_passed_over():
    lane = way((0, 0), (-400, 0))
    model = planted_model([lane, *TOWN, FRAGMENT]).with_incidents(close=1)
    for origin in ((700, 0), (400, 1500)):
        assert "closed roads" in model.predict_route(latlon(*origin), latlon(-390, 0))["error"][0]
