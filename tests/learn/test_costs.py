from collections import defaultdict

import numpy as np
import pytest
from graphs import all_walks, hierarchy_of
from numpy.testing import assert_allclose
from sketch import grid, network_of

import procab
from procab.core.maxent import ObservedPaths, PathCounts, PathLikelihood
from procab.core.paths import Walks
from procab.learn import bridgeable_gaps
from procab.learn.logit import learn_logit
from procab.model import road_feature_matrix
from procab.simulate.drivers import PREFERENCES, Drivers
from procab.simulate.routes import sample_paths

# What a kilometre costs is the sum of its class, its speed band and its lanes.
SIMULATED_ROADS = {
    "trunk": ("88 and over", "2 lanes"),
    "primary": ("56 to 87", "2 lanes"),
    "secondary": ("40 to 55", "1 lane"),
    "residential": ("under 40", "1 lane"),
}


def identified_totals(weights):
    weights = defaultdict(float, weights)
    totals = {
        f"km of {road}": weights[f"km of {road}"]
        + weights[f"km at {speed} km/h"]
        + weights[f"km with {lanes}"]
        for road, (speed, lanes) in SIMULATED_ROADS.items()
    }
    names = "straight on", "left", "right", "traffic signals"
    return totals | {name: weights[name] for name in names}


def test_the_loss_and_its_gradient_agree_with_a_dense_inverse():
    drivers = Drivers(network_of(grid(3, 3)), np.random.default_rng(0))
    observed = sample_paths(drivers, 30)
    graph = drivers.network.turns
    cost = drivers.walks.cost

    def dense_loss(cost):
        matrix = np.eye(graph.size)
        matrix[graph.source, graph.target] -= np.exp(-cost)
        log_sums = np.log(np.linalg.inv(matrix)[observed.origin, observed.destination])
        return cost[observed.arcs].sum() + log_sums.sum() - 0.5 * np.linalg.slogdet(matrix)[1]

    likelihood = PathLikelihood(drivers.walks.hierarchy, observed, barrier=0.5)
    value, gradient = likelihood(cost)
    slopes = [
        (dense_loss(cost + h) - dense_loss(cost - h)) / 2e-5 for h in 1e-5 * np.eye(len(cost))
    ]
    assert value == pytest.approx(dense_loss(cost))
    assert_allclose(gradient, slopes, atol=1e-6)
    assert likelihood(0 * cost)[0] == np.inf


def test_known_weights_are_recovered_from_exact_routes(model):
    drivers = Drivers(model.fitted.network, np.random.default_rng(0))
    road_features = road_feature_matrix(drivers.network)
    observed = sample_paths(drivers, 4000)
    logit = learn_logit(drivers.walks.hierarchy, road_features, observed, observed.trip)
    found = identified_totals(
        zip([feature.label for feature in logit.features], logit.weights, strict=True)
    )
    assert logit.converged
    assert found == pytest.approx({name: PREFERENCES[name] for name in found}, rel=0.07, abs=0.07)


def test_known_weights_are_recovered_from_noisy_logs(tmp_path):
    procab.simulate_town(tmp_path, trips=2000, seed=5)
    logs = tmp_path / "train.csv", tmp_path / "map.osm.pbf"
    found = identified_totals(procab.fit(*logs, offsets=False).weights)
    assert found == pytest.approx({name: PREFERENCES[name] for name in found}, rel=0.12, abs=0.12)

    # The town's streets have no costs of their own, and validation finds that out.
    fitted = procab.fit(*logs).fitted
    found = identified_totals(procab.Model(fitted).weights)
    assert fitted.training.offset_penalty > 10
    assert found == pytest.approx({name: PREFERENCES[name] for name in found}, rel=0.15, abs=0.15)
    assert not fitted.effects.factors


def test_a_gap_is_summed_over_every_way_across():
    """Two paths and the gap between them have the probability of all routes that fit them."""
    one_way = [(points, tags | {"oneway": "yes"}) for points, tags in grid(5, 5)]
    network = network_of(one_way)
    graph = network.turns
    cost = np.random.default_rng(0).uniform(0, 2, graph.arc_count)
    origin = graph.source[0]
    enters_dead_end = graph.indptr[graph.target + 1] == graph.indptr[graph.target]
    destination = graph.target[enters_dead_end][0]
    routes = list(all_walks(graph, origin, destination, 10))
    seen = routes[len(routes) // 3]
    fitting = [route for route in routes if route[0] == seen[0] and route[-1] == seen[-1]]
    assert 1 < len(fitting) < len(routes)

    turns = np.array([seen[0], seen[-1]])
    observed = ObservedPaths(
        turns,
        np.arange(3),
        np.zeros(2, int),
        graph.source[turns],
        graph.target[turns],
        np.array([np.nan, 400]),
    )
    hierarchy = hierarchy_of(graph)
    is_bridged = bridgeable_gaps(Walks(hierarchy, cost), observed)
    probability = sum(np.exp(-cost[r].sum()) for r in fitting) / sum(
        np.exp(-cost[r].sum()) for r in routes
    )
    assert is_bridged.tolist() == [False, True]
    assert PathLikelihood(
        hierarchy, PathCounts.of(hierarchy.graph, observed, is_bridged)
    ).log_likelihood(cost) == pytest.approx(np.log(probability))
    assert not bridgeable_gaps(Walks(hierarchy, cost + 10), observed).any()
