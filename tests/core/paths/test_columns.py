"""Lazy columns, against a dense inverse and Floyd-Warshall."""

import numpy as np
import pytest
from graphs import dense_sums, graph_of, hierarchy_of, random_graph
from numpy.testing import assert_allclose, assert_array_equal

from procab.core.paths import Walks

# One group has more goals than a vector has lanes, and one is empty.
GROUPS = np.array([0, 1, 1, 8, 200])


def least_costs(graph, cost):
    least = np.where(np.eye(graph.size), 0, np.inf)
    np.minimum.at(least, (graph.source, graph.target), cost)
    for via in range(graph.size):
        least = np.minimum(least, least[:, [via]] + least[via])
    return least


def random_pairs(seed):
    graph, cost = random_graph(seed)
    origins, goals = np.random.default_rng(seed).integers(graph.size, size=(2, GROUPS[-1]))
    return Walks(hierarchy_of(graph), cost), origins, goals


@pytest.mark.parametrize("seed", range(3))
def test_grouped_sums_agree_with_a_dense_inverse(seed):
    walks, origins, goals = random_pairs(seed)
    expected = dense_sums(walks.graph, walks.cost)[origins, goals]
    assert_allclose(np.exp(walks.log_pairs(origins, goals, GROUPS)), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_grouped_walks_are_the_cheapest(seed):
    walks, origins, goals = random_pairs(seed)
    expected = least_costs(walks.graph, walks.cost)[origins, goals]
    assert_allclose(walks.cheapest.pairs(origins, goals, GROUPS), expected, atol=1e-12)
    joined = np.flatnonzero(expected < np.inf)
    groups = np.searchsorted(joined, GROUPS)
    arcs, indptr = walks.cheapest.walks(origins[joined], goals[joined], groups)
    for pair, walk in zip(joined, np.split(arcs, indptr[1:-1]), strict=True):
        states = [origins[pair], *walks.graph.target[walk]]
        assert [*walks.graph.source[walk], goals[pair]] == states
        assert walks.cost[walk].sum() == pytest.approx(expected[pair])


def test_the_groups_change_no_bit():
    walks, origins, goals = random_pairs(0)
    each_alone = np.arange(len(origins) + 1)
    for compute in (walks.log_pairs, walks.cheapest.pairs):
        assert_array_equal(compute(origins, goals, GROUPS), compute(origins, goals, each_alone))


def test_sums_that_underflow_keep_their_logarithms():
    graph, cost = graph_of(4, [(0, 1, 500.0), (1, 2, 500.0), (2, 3, 1.0)])
    walks = Walks(hierarchy_of(graph), cost)
    origins, goals = np.array([[0, 0, 2, 3], [2, 3, 3, 0]])
    one_group = np.array([0, 4])
    expected = [-1000, -1001, -1, -np.inf]
    assert_allclose(walks.log_pairs(origins, goals, one_group), expected)
    drawn = walks.draw_distinct(origins, goals, one_group, np.arange(4), np.arange(5))
    assert_allclose(drawn.log_sums, expected)
