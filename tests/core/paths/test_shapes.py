"""Every use of the tree, where it is awkward: tiny, tall, flat, dense or in pieces."""

import numpy as np
import pytest
from graphs import dense_sums, floyd_warshall, graph_of, hierarchy_of
from numpy.testing import assert_allclose, assert_array_equal

from procab._util import thread_limit
from procab.core.paths import CheapestPaths, Hierarchy, TargetSums, Walks
from procab.core.paths.elimination import Elimination


def both_ways(source, target):
    return np.append(source, target), np.append(target, source)


def in_pieces(size, rng):
    source = rng.integers(size, size=2 * size)
    return source, np.minimum(source // 7 * 7 + rng.integers(7, size=2 * size), size - 1)


SHAPES = {
    "no arcs": lambda size, rng: ([], []),
    "only loops": lambda size, rng: (np.arange(size), np.arange(size)),
    "one-way chain": lambda size, rng: (np.arange(size - 1), np.arange(1, size)),
    "ring": lambda size, rng: both_ways(np.arange(size), np.roll(np.arange(size), 1)),
    "star": lambda size, rng: both_ways(np.zeros(size, int), np.arange(size)),
    "dense": lambda size, rng: np.nonzero(rng.random((size, size)) < 0.5),
    "in pieces": in_pieces,
}


@pytest.fixture(params=[(s, size) for s in SHAPES for size in (1, 2, 9, 70)], ids=str)
def case(request):
    """A hierarchy in a good, a plain or a random order, and costs that close some arcs."""
    shape, size = request.param
    rng = np.random.default_rng(request.param_index)
    source, target = (np.asarray(ends, int) for ends in SHAPES[shape](size, rng))
    cost = np.log(np.bincount(source, minlength=size)[source]) + rng.uniform(0.1, 0.3, len(source))
    cost[rng.random(len(cost)) < 0.05] = np.inf
    graph, cost = graph_of(size, zip(source, target, cost, strict=True))
    orders = hierarchy_of(graph).rank, np.arange(size), rng.permutation(size)
    return Hierarchy(graph, orders[request.param_index % 3]), cost, rng


def test_sums_agree_with_a_dense_inverse(case):
    hierarchy, cost, rng = case
    walks = Walks(hierarchy, cost)
    states = np.arange(hierarchy.graph.size)
    dense = dense_sums(hierarchy.graph, cost)
    goals = np.unique(rng.choice(states, 5))
    targets = TargetSums(walks, goals)
    weights = rng.random(len(goals))
    assert_allclose(np.exp(walks.log_table(states, states)), dense, atol=1e-12)
    assert_allclose(np.exp(targets.log_rows(states)), dense[:, goals], atol=1e-12)
    selected = targets.log_mixtures(weights[None], np.zeros_like(states), states)
    for mixture in (selected, walks.log_mixture(goals, weights)):
        assert_allclose(np.exp(mixture), dense[:, goals] @ weights, atol=1e-12)


def test_counts_agree_with_a_dense_inverse_in_any_batches_and_on_any_threads(case, monkeypatch):
    hierarchy, cost, rng = case
    graph = hierarchy.graph
    dense = dense_sums(hierarchy.graph, cost)
    origins, destinations = rng.choice(np.argwhere(dense > 1e-5), 50).T
    through = dense[origins][:, graph.source] * dense[graph.target][:, destinations].T
    expected = (1 / dense[origins, destinations]) @ through * np.exp(-cost)
    monkeypatch.setattr("procab.core.paths.elimination.MAX_CLIMB_CELLS", 6 * hierarchy.tree.height)
    monkeypatch.setattr("procab.core.paths.elimination.MIN_PARALLEL_WORK", -1)
    monkeypatch.setattr("procab.core.paths.hierarchy.MIN_PARALLEL_WORK", -1)
    counts = []
    for jobs in (1, 2):
        with thread_limit(jobs):
            counts.append(
                Elimination(hierarchy, cost).expected_counts(origins, destinations, np.ones(50))[1]
            )
    assert_allclose(counts[0], expected, atol=1e-8)
    assert_array_equal(*counts)
    wide = Elimination(hierarchy, cost).wide_expected_counts(origins, destinations, np.ones(50))
    assert_allclose(np.exp(wide[0]), dense[origins, destinations], atol=1e-10)
    assert_allclose(wide[1], expected, atol=1e-8)


def test_cheapest_and_drawn_walks_join_their_endpoints(case):
    hierarchy, cost, rng = case
    graph = hierarchy.graph
    least = floyd_warshall(hierarchy.graph, cost)
    states = np.arange(graph.size)
    pairs = rng.choice(np.argwhere(least < np.inf), 100)
    cheapest = CheapestPaths(hierarchy, cost)
    assert_allclose(cheapest.table(states, states), least, atol=1e-12)
    best = cheapest.walks(*pairs.T)
    drawn = Walks(hierarchy, cost).draw(*pairs.T, seed=0)
    for arcs, indptr in (drawn, best):
        walks = np.split(arcs, indptr[1:-1])
        for (origin, destination), walk in zip(pairs, walks, strict=True):
            assert [origin, *graph.target[walk]] == [*graph.source[walk], destination]
        assert np.isfinite(cost[arcs]).all()
    assert_allclose([cost[walk].sum() for walk in walks], least[*pairs.T], atol=1e-12)


def test_a_hierarchy_is_shared_only_for_the_same_graph_and_order():
    arcs = [(state, state + 1, 1) for state in range(3)]
    graph, _ = graph_of(4, arcs)
    known = Hierarchy(graph, np.arange(4))
    assert Hierarchy.of(graph, known.rank.copy()) is known
    assert Hierarchy.of(graph_of(4, arcs)[0], known.rank) is not known
    assert_array_equal(Hierarchy.of(graph, known.rank[::-1]).rank, [3, 2, 1, 0])
