import itertools

import numpy as np
import pandas as pd
import pytest
import shapely
from graphs import dense_sums
from numpy.testing import assert_allclose
from planted import fork, planted_model, query
from sketch import grid, latlon, metres, way

import procab
from procab.network import read_network

RING = [way((0, 0), (600, 0), (600, 200), (0, 200), (0, 0), oneway="yes", name="Ring")]


def route(model, origin, destination, **columns):
    return model.predict_routes(pd.DataFrame([query(origin, destination, **columns)])).iloc[0]


def test_the_route_runs_from_origin_to_destination_with_its_exact_probability():
    model = planted_model(grid(4, 4))
    answer = route(model, (50, 4), (603, 550))
    assert_allclose(metres(answer.geometry)[[0, 3, -1]], [(50, 0), (600, 0), (600, 550)], atol=0.05)
    assert (answer["roads"], answer["ways"], answer["length_m"]) == (["y0", "x3"], [5, 4], 1100)
    assert answer["duration_s"] == pytest.approx(1100 / (30 / 3.6))

    network = model.fitted.network
    first, last = (np.flatnonzero(network.roads.way == w)[i] * 2 for w, i in ((5, 0), (4, -1)))
    total = dense_sums(network.turns, model.fitted.cost)[first, last]
    assert answer["probability"] == pytest.approx(np.exp(-9 * 1.0 - 1.5 * 0) / total, rel=1e-3)


def test_routes_keep_to_the_rules():
    ways = [way((-200, 0), (0, 0)), way((400, 0), (600, 0)), way((0, 0), (200, 500), (400, 0))]
    for tags, used in (({}, 4), ({"oneway": "-1"}, 3), ({"access": "private"}, 3)):
        model = planted_model([*ways, way((0, 0), (400, 0), **tags)])
        assert route(model, (-100, 0), (500, 0))["ways"] == [1, used, 2]


def test_a_destination_behind_on_a_one_way_street_takes_a_circuit():
    model = planted_model(RING)
    assert route(model, (100, 0), (400, 0))["length_m"] == pytest.approx(300, abs=0.1)
    assert route(model, (400, 0), (100, 0))["length_m"] == pytest.approx(1300, abs=0.1)
    assert route(model, (400, 0), (400, 0))["length_m"] == 0


def test_a_heading_decides_which_way_the_route_sets_out():
    model = planted_model(grid(4, 4))
    assert metres(route(model, (300, 0), (550, 0)).geometry)[1, 0] == pytest.approx(400, abs=0.1)
    turned = route(model, (300, 0), (550, 0), from_heading=270)
    assert metres(turned.geometry)[1, 0] == pytest.approx(200, abs=0.1)


def test_a_cut_off_lane_nearby_does_not_spoil_a_query():
    model = planted_model([*grid(3, 3), way((80, 100), (120, 100))])
    assert route(model, (100, 100), (400, 300)).geometry is not None


@pytest.mark.parametrize(
    ("destination", "error"),
    [((3100, 0), "no permitted route"), ((0, 2000), "destination is more than 500 m")],
)
def test_what_has_no_answer_says_why(destination, error):
    answer = route(planted_model([*RING, way((3000, 0), (3200, 0))]), (100, 0), destination)
    assert answer.geometry is None
    assert error in answer["error"]


def test_a_route_too_costly_for_floating_point():
    def probability(stem):
        ways = [way((-stem - 500, 0), (-stem, 0)), way((-stem, 0), (0, 0)), way((400, 0), (900, 0))]
        ways += [way((0, 0), (400, 0)), way((0, 0), (200, 150), (400, 0))]
        one_way = [(points, tags | {"oneway": "yes"}) for points, tags in ways]
        model = planted_model(one_way, {"km of residential": 10})
        return route(model, (-stem - 250, 0), (800, 0))["probability"]

    assert probability(1000) == pytest.approx(1 / (1 + np.exp(-1)), rel=1e-3)
    assert probability(150_000) == pytest.approx(probability(1000), rel=1e-3)


def test_alternatives_have_their_exact_probabilities():
    model = planted_model(fork(), {"km of residential": 6})
    routes = model.predict_route(latlon(-200, 0), latlon(1200, 0), alternatives=5)
    odds = np.exp(-6 * (2 * np.hypot(0.5, 0.3) - 1))
    assert routes[["id", "rank", "ways"]].to_numpy().tolist() == [
        ["1", 1, [1, 3, 2]],
        ["1", 2, [1, 4, 2]],
    ]
    assert_allclose(routes["probability"], [1 / (1 + odds), odds / (1 + odds)], rtol=1e-3)


def test_alternatives_really_differ_and_come_likeliest_first(lively):
    model = procab.load(lively / "town.procab")
    assert model.fitted.rerank_weights
    queries = lively / "queries.csv"
    routes = model.predict_routes(queries, alternatives=3)
    best = model.predict_routes(queries)
    assert routes[routes["rank"] == 1].reset_index(drop=True).equals(best)
    assert len(routes) > 3 * len(best)
    for _, group in routes.groupby("id"):
        assert group["rank"].tolist() == list(range(1, len(group) + 1))
        assert group["probability"].is_monotonic_decreasing
        assert 0 < group["probability"].sum() <= 1
        lines = [shapely.LineString(metres(line)) for line in group.geometry]
        for one, other in itertools.combinations(lines, 2):
            shared = one.intersection(other.buffer(0.1)).length
            assert shared < 0.77 * min(one.length, other.length)


def test_an_answer_does_not_depend_on_its_batch(lively):
    model = procab.load(lively / "town.procab")
    queries = pd.read_csv(lively / "queries.csv")
    backwards = model.predict_routes(queries[::-1], jobs=1)[::-1].reset_index(drop=True)
    assert backwards.equals(model.predict_routes(queries))


@pytest.mark.parametrize("west", [40, 122])
def test_swapped_coordinates_are_named_as_such(run, tmp_path, west):
    line = f"LINESTRING (-{west} 36, -{west}.01 36)"
    links = pd.DataFrame({"id": ["ab"], "from": "a", "to": "b", "geometry": line})
    path = tmp_path / "model"
    planted_model(read_network(links), {"km of unclassified": 9, "u-turn": 5}).save(path)
    start, end = f"-{west}.001,36", f"-{west}.009,36"
    status, words = (1, "longitude swapped") if west < 90 else (2, "latitude comes first")
    assert words in run("predict-route", path, "--from", start, "--to", end, status=status).stderr
    rows = [
        f"{start},{end}",
        f"36,-{west}.001,{end}",
        "10,10,95,10",
        f"36,-{west}.001,36,-{west}.009",
    ]
    queries = tmp_path / "queries.csv"
    queries.write_text("\n".join(["from_lat,from_lon,to_lat,to_lon", *rows]))
    origin, destination, elsewhere, valid = procab.load(path).predict_routes(queries)["error"]
    assert "origin" in origin
    assert "destination" in destination
    assert ["swapped" in error for error in (origin, destination, elsewhere)] == [True, True, False]
    assert pd.isna(valid)


def test_a_batch_without_any_answer_leaves_the_numbers_numbers(monkeypatch):
    monkeypatch.setattr("procab.api.routing._batch_size", lambda *_: 1)
    queries = pd.DataFrame([query((0, 0), (400, 400)), query((0, 0), (9000, 0))])
    routes = planted_model(grid(3, 3)).predict_routes(queries)
    assert routes["error"].notna().tolist() == [False, True]
    assert (routes.dtypes[["probability", "length_m", "duration_s"]] == "float64").all()


def test_a_long_road_is_not_cheaper_for_being_the_first_or_the_last():
    """Both ends of a bypass are junctions of the direct road, which costs less."""
    direct = [way((x, 0), (x + 100, 0)) for x in range(0, 1000, 100)]
    stubs = [way((x, 0), (x, -50)) for x in range(0, 1100, 100)]
    bypass = way((0, 0), (0, 400), (1000, 400), (1000, 0))
    model = planted_model([*direct, *stubs, bypass])
    assert route(model, (0, 0), (1000, 0))["length_m"] == pytest.approx(1000)
    # A point on a long road is reached by the direct way too, and not from the road's other end.
    assert route(model, (500, 0), (1000, 100))["length_m"] == pytest.approx(600, abs=1)
    assert route(model, (1000, 100), (0, 0))["length_m"] == pytest.approx(1100, abs=1)
