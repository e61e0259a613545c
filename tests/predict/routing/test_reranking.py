import itertools
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
from graphs import random_graph
from numpy.testing import assert_allclose
from sketch import latlon, lonlat

import procab
from procab._util import indptr_from_sizes
from procab.learn.reranking import SCALE_PSEUDOCOUNT, _Candidates, _probability_scale
from procab.model import ContextKey, CostCache
from procab.predict.routing import EndpointChooser, RouteFeatures, RouteQueries, sample_routes
from procab.predict.routing._agreement import maximise_agreement
from procab.predict.routing._context_tree import ContextTree

# Trips run east through two diamonds in a row. Each passes a diamond on its north or south side.
NODES = {
    "west": (0, 0),
    "a": (300, 0),
    "a_north": (600, 200),
    "a_south": (600, -200),
    "b": (900, 0),
    "c": (1200, 0),
    "c_north": (1500, 200),
    "c_south": (1500, -200),
    "d": (1800, 0),
    "east": (2100, 0),
}


def links_along(first_side, second_side):
    nodes = ["west", "a", f"a_{first_side}", "b", "c", f"c_{second_side}", "d", "east"]
    return [f"{tail}-{head}" for tail, head in itertools.pairwise(nodes)]


def fit_diamonds(counts):
    """Fit a model to so many trips of each pair of sides, in a random order."""
    routes = [links_along(*sides) for sides, count in counts.items() for _ in range(count)]
    order = np.random.default_rng(0).permutation(len(routes))
    paths = pd.DataFrame({"trip": order, "link": routes}).explode("link")
    links = pd.DataFrame({"id": paths["link"].unique(), "two_way": 0})
    links[["from", "to"]] = links["id"].str.split("-", expand=True)
    lines = [lonlat([NODES[node] for node in link.split("-")]) for link in links["id"]]
    links["geometry"] = [shapely.LineString(line).wkt for line in lines]
    return procab.fit(paths.sort_values("trip", kind="stable"), links)


@pytest.fixture(scope="module")
def diamonds():
    """Most trips go north at each diamond, yet few go north at both: no costs can express that."""
    return fit_diamonds({("north", "south"): 480, ("south", "north"): 400, ("north", "north"): 120})


def test_a_turn_that_depends_on_earlier_ones_is_learned(diamonds):
    ends = latlon(100, 0), latlon(2000, 0)
    by_costs = procab.Model(replace(diamonds.fitted, rerank_weights={}))
    assert by_costs.predict_route(*ends)["ways"].item() == links_along("north", "north")
    route = diamonds.predict_route(*ends).iloc[0]
    assert route["ways"] == links_along("north", "south")
    assert route["probability"] == pytest.approx(0.48, abs=0.1)


def test_a_route_is_usual_if_training_trips_had_as_many_turns(diamonds):
    fitted = diamonds.fitted
    lat, lon = np.array([latlon(100, 0), latlon(100, 0), latlon(2000, 0), latlon(1000, 0)]).T
    origins, destinations = np.split(fitted.network.shapes.project(lat, lon), 2)
    no_vehicle = np.full(2, "", object)
    queries = RouteQueries(np.arange(2), origins, destinations, np.full(2, np.nan), no_vehicle)
    costs = CostCache(fitted).costs_for(ContextKey())
    (endpoints,), _ = EndpointChooser(fitted).choose(queries, costs)
    routes = sample_routes(fitted.network, fitted.walks, endpoints, 100).routes
    log_counts = RouteFeatures(fitted).by_key(routes)["usual_turn_count"]
    # All 1,000 trips drove the whole way, and a hundredth of that count is added.
    assert_allclose(np.exp(log_counts), np.array([1010, 10])[routes.query])


def test_a_query_with_more_rival_routes_gets_more_draws(diamonds):
    """The first query passes one diamond, and the second both."""
    fitted = diamonds.fitted
    lat, lon = np.array([latlon(100, 0), latlon(100, 0), latlon(1000, 0), latlon(2000, 0)]).T
    queries = RouteQueries.between_points(*np.split(fitted.network.shapes.project(lat, lon), 2))
    costs = CostCache(fitted).costs_for(ContextKey())
    (endpoints,), _ = EndpointChooser(fitted).choose(queries, costs)
    sample = sample_routes(fitted.network, fitted.walks, endpoints, 6)
    probability = np.exp(sample.log_prob)
    query = sample.routes.query
    is_drawn = sample.inclusion_probability < 1
    assert set(query[is_drawn]) == {0, 1}
    draws = np.rint(6 / probability[~is_drawn])[query]
    assert draws[0] < draws[-1]
    expected = 1 - (1 - probability) ** draws
    assert_allclose(sample.inclusion_probability[is_drawn], expected[is_drawn])


def test_the_scale_is_the_share_of_the_stated_probability_that_came_true():
    """Each of 100 trips has two routes of probability 0.9 and 0.1, and 45 drove the first."""
    trip = np.repeat(np.arange(100), 2)
    is_first = np.tile([True, False], 100)
    candidates = _Candidates(
        trip=trip,
        pair=np.zeros(200, np.int64),
        log_prob=np.full(200, np.log(0.5)),
        inclusion_probability=np.ones(200),
        features=is_first[:, None] * 1.0,
        overlap=np.zeros(200),
        has_driven_ends=np.ones(200, bool),
        is_driven=is_first == (trip < 45),
    )
    scale = _probability_scale(candidates, np.log([9.0]))
    assert scale == pytest.approx((45 + SCALE_PSEUDOCOUNT) / (90 + SCALE_PSEUDOCOUNT))


def test_the_scale_applies_to_the_route_and_its_alternatives(diamonds):
    def probabilities(scale):
        model = procab.Model(replace(diamonds.fitted, rerank_probability_scale=scale))
        return model.predict_route(latlon(100, 0), latlon(2000, 0), alternatives=2)["probability"]

    assert len(probabilities(1.0)) > 1
    assert_allclose(probabilities(0.5), probabilities(1.0) / 2, rtol=1e-3)


def random_walks(graph, count, rng):
    walks = []
    for state in rng.choice(graph.source, count):
        walk = []
        while len(walk) < 12 and len(arcs := graph.arcs_from(state)):
            # Most walks take the first arc, so that long contexts recur.
            walk.append(int(arcs[0] if rng.random() < 0.7 else rng.choice(arcs)))
            state = graph.target[walk[-1]]
        walks.append(tuple(walk))
    return walks


def flatten(walks):
    arcs = np.array([arc for walk in walks for arc in walk], np.int64)
    return arcs, indptr_from_sizes(np.array([len(walk) for walk in walks], np.int64))


@pytest.mark.parametrize("training_count", [0, 300])
def test_the_context_tree_agrees_with_counts_of_subsequences(training_count):
    graph, _ = random_graph(0)
    rng = np.random.default_rng(0)
    training = random_walks(graph, training_count, rng)
    walks = [(), *random_walks(graph, 50, rng)]
    counts = Counter(
        walk[start:stop]
        for walk in training
        for start, stop in itertools.combinations(range(len(walk) + 1), 2)
    )

    def log_ratio(walk, step):
        choices = graph.arcs_from(graph.source[walk[step]]).tolist()
        estimates = [1 / len(choices)]
        for depth in (depth for depth in (0, 1, 3, 7) if depth <= step):
            context = walk[step - depth : step]
            total = sum(counts[*context, arc] for arc in choices)
            estimates.append((counts[*context, walk[step]] + 4 * estimates[-1]) / (total + 4))
        return np.log(estimates[-1] / estimates[1])

    expected = [sum(log_ratio(walk, step) for step in range(len(walk))) for walk in walks]
    tree = ContextTree(graph, *flatten(training), 7)
    assert_allclose(tree.log_ratios(*flatten(walks), 4.0), expected, atol=1e-12)


def test_turns_that_do_not_connect_are_no_context():
    graph, _ = random_graph(0)
    walks = random_walks(graph, 200, np.random.default_rng(0))
    arcs, indptr = flatten(walks)
    breaks = np.flatnonzero(graph.target[arcs[:-1]] != graph.source[arcs[1:]]) + 1
    as_one = ContextTree(graph, arcs, indptr[[0, -1]], 7)
    as_many = ContextTree(graph, arcs, np.array([0, *breaks, len(arcs)]), 7)
    assert_allclose(as_one.log_ratios(arcs, indptr, 4.0), as_many.log_ratios(arcs, indptr, 4.0))


@pytest.mark.parametrize("likelier", [0, 1])
def test_of_routes_on_the_same_roads_the_likelier_is_chosen(likelier):
    routes = SimpleNamespace(query_indptr=np.array([0, 2]), pair=np.zeros(2, np.int64))
    sample = SimpleNamespace(routes=routes, inclusion_probability=np.ones(2))
    score = np.where(np.arange(2) == likelier, -0.1, -5.0)
    assert maximise_agreement(sample, np.full(4, 500.0), score, 1.2, 0.75).tolist() == [likelier]
