import numpy as np
import pandas as pd
from link_paths import link_grid
from numpy.testing import assert_array_equal

import procab
from procab.core.maxent import PathLikelihood, raise_shunned_costs
from procab.core.paths import Hierarchy, Walks, nested_dissection_rank
from procab.model import road_feature_matrix
from procab.network import read_network
from procab.simulate.drivers import Drivers
from procab.simulate.routes import sample_paths

BLOCKS = np.cumsum([0, 200, 260, 170, 310, 220, 280, 190, 240])
LINKS = link_grid(BLOCKS, BLOCKS)
SHUNNED = "34e"
WEIGHTS = {"km of unclassified": 12, "left": 2, "right": 2, "u-turn": 8}


def plant_trips(count):
    """Draw routes that never take one link. Return them, and the ends of those that would gain."""
    network = read_network(LINKS)
    turns = network.turns
    link = np.array(network.links.link_ids)[network.links.segment_link[network.state_segment]]
    features = road_feature_matrix(network)
    cost = features.cost(features.weights(WEIGHTS))
    hierarchy = Hierarchy(turns, nested_dissection_rank(turns))
    enters_shunned = link[turns.target] == SHUNNED

    rng = np.random.default_rng(0)
    origin, goal = rng.choice(np.flatnonzero(link != SHUNNED), (2, count))
    arcs, indptr = Walks(hierarchy, cost + 30 * enters_shunned).draw(origin, goal, 0)
    states, indptr = turns.states_along(origin, arcs, indptr)
    trip = np.repeat(np.arange(count), np.diff(indptr))
    paths = pd.DataFrame({"trip": trip, "vehicle": trip % 20, "link": link[states]})
    cheapest = Walks(hierarchy, cost).cheapest.walk_list(origin, goal)
    would_gain = [enters_shunned[walk].any() for walk in cheapest]
    return paths, origin[would_gain], goal[would_gain], enters_shunned


def test_a_road_that_many_would_gain_by_and_none_takes_is_dear(tmp_path):
    paths, origin, goal, enters_shunned = plant_trips(1500)
    assert SHUNNED not in set(paths["link"])
    assert len(origin) > 50
    procab.fit(paths, LINKS).save(tmp_path / "model")
    whole = procab.load(tmp_path / "model").fitted
    (tmp_path / "model.private").unlink()
    shared = procab.load(tmp_path / "model").fitted

    for fitted in whole, shared:
        _, expected = fitted.walks.expected_counts(origin, goal, np.ones(len(origin)))
        assert expected[enters_shunned].sum() < 0.05 * len(origin)


def test_true_costs_are_left_alone(model):
    drivers = Drivers(model.fitted.network, np.random.default_rng(0))
    likelihood = PathLikelihood(drivers.walks.hierarchy, sample_paths(drivers, 300))
    assert_array_equal(raise_shunned_costs(likelihood, drivers.walks.cost), drivers.walks.cost)
