"""The choice of a route's first and last segments, and its part in the probability."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import planted_model
from sketch import along, grid, latlon, log, metres, way, write_map

import procab
from procab.model import ENDPOINT_KEYS, EndpointChoice
from procab.predict.routing._trip_index import TripIndex
from procab.predict.routing.nearby_trips import MAX_NEARBY_TRIPS, NearbyTrips


def with_fitted_ends(model, cost_weight):
    weights = dict.fromkeys(ENDPOINT_KEYS, 0.0)
    weights |= {"origin:distance": -0.2, "destination:distance": -0.2, "cost": cost_weight}
    return procab.Model(replace(model.fitted, endpoint_choice=EndpointChoice(weights)))


def test_the_probability_counts_the_way_of_setting_out():
    """From the middle of a street, a one-way road leads on from each end. One is 200 m longer."""
    ways = [way((-300, 0), (300, 0)), way((0, 600), (0, 1000), oneway="yes")]
    ways += [way((-300, 0), (-300, 600), (0, 600), oneway="yes")]
    ways += [way((300, 0), (400, 0), (400, 600), (0, 600), oneway="yes")]
    given_ends = planted_model(ways, {"km of residential": 4, "u-turn": 30})
    points = latlon(0, 0), latlon(0, 800)
    assert given_ends.predict_route(*points)["probability"][0] == pytest.approx(1)
    route = with_fitted_ends(given_ends, cost_weight=-1).predict_route(*points)
    assert route["ways"][0] == [1, 3, 2]
    assert route["probability"][0] == pytest.approx(1 / (1 + np.exp(-4 * 0.2)), rel=1e-3)


def test_ends_that_lead_to_the_same_route_add_up():
    ways = [way((x, 0), (x + 300, 0), oneway="yes") for x in range(0, 1200, 300)]
    ways += [way((x, 200), (x, 0), oneway="yes") for x in (300, 600, 900)]
    model = with_fitted_ends(planted_model(ways), cost_weight=-0.5)
    route = model.predict_route(latlon(300, 3), latlon(900, -3))
    assert route["probability"][0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("side", [1, -1], ids=["right", "left"])
def test_the_side_on_which_a_fleet_parks_tells_which_way_it_leaves(tmp_path, side):
    """Each trip begins at the kerb, and goes round the block to the middle of the next street."""
    logs = []
    for number, (column, row, east) in enumerate(np.ndindex(6, 5, 2)):
        x = 200 * column + 100
        y = 200 * row
        ahead = 100 if east else -100
        points = along((x, y), (x + ahead, y), (x + ahead, y + 600), (x, y + 600), step=50)
        points[0, 1] -= 6 * side * np.sign(ahead)
        logs.append(log(points, noise=1, seed=number, vehicle=str(number), trip="1"))
    model = procab.fit(pd.concat(logs), write_map(tmp_path, grid(9, 8)))
    for north in (6, -6):
        route = model.predict_route(latlon(1500, 200 + north), latlon(1500, 800))
        leaves_east = metres(route.geometry[0])[1, 0] > 1500
        assert leaves_east == (side * north < 0)


@pytest.mark.parametrize("ends", [1, 2])
def test_the_index_finds_what_a_full_search_finds(ends):
    rng = np.random.default_rng(0)
    trips, queries = rng.normal(0, 100, (400, ends, 2)), rng.normal(0, 150, (30, ends, 2))
    # Of trips at one place, the earlier ones count as nearer.
    trips[200:] = trips[rng.integers(20, size=200)]
    index = TripIndex(trips.reshape(400, -1))
    radius = np.full(30, 130.0 * ends)
    nearby = NearbyTrips(*index.near(queries.reshape(30, -1), radius, MAX_NEARBY_TRIPS))
    for query, points in enumerate(queries):
        distance = np.linalg.norm(trips - points, axis=2).sum(axis=1)
        expected = np.argsort(distance, kind="stable")[: (distance < 130 * ends).sum()]
        assert nearby.trip[nearby.query == query].tolist() == expected[:MAX_NEARBY_TRIPS].tolist()
    assert np.bincount(nearby.query).max() == MAX_NEARBY_TRIPS


def test_a_trip_from_a_point_to_itself_uses_no_road():
    """The point lies between two streets, and the weights favour pairs that need some driving."""
    model = with_fitted_ends(planted_model(grid(3, 3)), cost_weight=1)
    point = latlon(190, 190)
    assert model.predict_route(point, latlon(190, 191))["length_m"][0] > 10
    routes = model.predict_route(point, point, alternatives=2)
    assert routes[["length_m", "duration_s"]].to_numpy().tolist() == [[0, 0]]
    demand = pd.DataFrame([[*point, *point]], columns=["from_lat", "from_lon", "to_lat", "to_lon"])
    assert model.flows(demand).empty
