from decimal import Decimal

import numpy as np
import pytest
from graphs import all_walks, dense_sums, graph_of, hierarchy_of, ladder, random_graph
from numpy.testing import assert_allclose

from procab.core.paths import DivergenceError, Graph, Hierarchy, Walks
from procab.core.paths.backup import Backup
from procab.core.paths.elimination import Elimination


def by_elimination(graph, cost, origin, destination):
    pair = np.array([origin]), np.array([destination])
    sums, counts = Elimination(hierarchy_of(graph), cost).expected_counts(*pair, np.ones(1))
    return np.log(sums[0]), counts


def by_backup(graph, cost, origin, destination):
    backup = Backup(graph, cost)
    row, column = backup.log_row(origin), backup.log_column(destination)
    through = row[graph.source] - cost + column[graph.target]
    return row[destination], np.exp(through - row[destination])


both_engines = pytest.mark.parametrize("engine", [by_elimination, by_backup])


@both_engines
def test_two_parallel_paths_share_the_count(engine):
    graph, cost = graph_of(4, [(0, 1, 1), (0, 2, 1), (1, 3, 0), (2, 3, np.log(3))])
    log_sum, counts = engine(graph, cost, 0, 3)
    assert log_sum == pytest.approx(np.log(4 / 3) - 1)
    assert_allclose(counts, [0.75, 0.25, 0.75, 0.25])


@both_engines
def test_agrees_with_enumerating_the_walks(engine):
    arcs = [(0, 1, 1), (0, 2, 2), (1, 1, 4), (1, 2, -0.5), (2, 0, 6), (2, 3, 1), (3, 1, 7)]
    graph, cost = graph_of(4, [*arcs, (1, 3, 2), (1, 3, 3)])
    walks = list(all_walks(graph, 0, 3, 13))
    weight = np.array([np.exp(-cost[walk].sum()) for walk in walks])
    uses = np.array([np.bincount(walk, minlength=len(cost)) for walk in walks])
    log_sum, counts = engine(graph, cost, 0, 3)
    assert log_sum == pytest.approx(np.log(weight.sum()), abs=1e-8)
    assert_allclose(counts, weight @ uses / weight.sum(), atol=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_rows_columns_and_tables_agree_with_a_dense_inverse(seed):
    graph, cost = random_graph(seed)
    dense = dense_sums(graph, cost)
    states = np.arange(graph.size)
    elimination = Elimination(hierarchy_of(graph), cost)
    backup = Backup(graph, cost)
    for sums in (
        elimination.table(states, states),
        [elimination.row(s) for s in states],
        np.transpose([elimination.column(s) for s in states]),
        np.exp([backup.log_row(s) for s in states]),
        np.exp([backup.log_column(s) for s in states]).T,
    ):
        assert_allclose(sums, dense, rtol=1e-9, atol=1e-13)


@both_engines
@pytest.mark.parametrize("seed", range(8))
def test_expected_counts_agree_with_a_dense_inverse(engine, seed):
    graph, cost = random_graph(seed)
    dense = dense_sums(graph, cost)
    for origin, destination in np.argwhere(dense > 1e-7)[::97]:
        through = dense[origin, graph.source] * np.exp(-cost) * dense[graph.target, destination]
        counts = engine(graph, cost, origin, destination)[1]
        assert_allclose(counts, through / dense[origin, destination], atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_wide_separators_and_many_pairs_agree_with_a_dense_inverse(seed):
    """A random graph has no small separator, so most of its work is done in panels."""
    graph, cost = random_graph(seed, size=500)
    cost[::40] = np.inf
    dense = dense_sums(graph, cost)
    rng = np.random.default_rng(seed)
    origins, destinations = rng.choice(np.argwhere(dense > 1e-7), 300).T
    weights = rng.random(300)
    hierarchy = hierarchy_of(graph)
    assert hierarchy.shortcut_count > 2 * graph.arc_count
    sums, counts = Elimination(hierarchy, cost).expected_counts(
        origins, destinations, weights, barrier=0.3
    )
    through = dense[origins][:, graph.source] * dense[graph.target][:, destinations].T
    returns = dense[graph.target, graph.source]
    assert_allclose(sums, dense[origins, destinations], rtol=1e-8)
    assert_allclose(counts, ((weights / sums) @ through + 0.3 * returns) * np.exp(-cost), atol=1e-7)


def test_the_rearranged_order_is_kept_as_it_is():
    graph, _ = random_graph(2)
    rank = Hierarchy(graph, np.random.default_rng(0).permutation(graph.size)).rank
    assert_allclose(Hierarchy(graph, rank).rank, rank)


def test_any_order_gives_the_same_sums():
    graph, cost = random_graph(1)
    hierarchy = Hierarchy(graph, np.random.default_rng(0).permutation(graph.size))
    assert_allclose(Elimination(hierarchy, cost).row(3), dense_sums(graph, cost)[3], atol=1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_gradient_agrees_with_finite_differences(seed):
    graph, cost = random_graph(seed, size=16)
    hierarchy = hierarchy_of(graph)
    origins, destinations = np.argwhere(dense_sums(graph, cost) > 1e-7)[::9].T
    weights = np.random.default_rng(seed).normal(size=len(origins))

    def objective(cost):
        dense = dense_sums(graph, cost)
        return weights @ np.log(dense[origins, destinations]) + 0.3 * np.linalg.slogdet(dense)[1]

    steps = 1e-5 * np.eye(len(cost))
    slopes = [(objective(cost + step) - objective(cost - step)) / 2e-5 for step in steps]
    counts = Walks(hierarchy, cost).expected_counts(origins, destinations, weights, barrier=0.3)[1]
    assert_allclose(-counts, slopes, atol=1e-6)


@both_engines
def test_positive_costs_can_still_diverge(engine):
    """Figure 9.1 of the thesis: two loops of cost c diverge for c <= log 2."""

    def log_sum(c):
        return engine(*graph_of(2, [(0, 0, c), (0, 0, c), (0, 1, c)]), 0, 1)[0]

    assert log_sum(0.75) == pytest.approx(-0.75 - np.log(1 - 2 * np.exp(-0.75)))
    for c in (np.log(2), 0.6, 0.01):
        with pytest.raises(DivergenceError):
            log_sum(c)


@both_engines
def test_a_divergent_mesh_is_noticed(engine):
    graph, cost = ladder(6, step_cost=0)
    with pytest.raises(DivergenceError):
        engine(graph, cost * 0.5, 0, 11)


def decimal_sums(graph, cost):
    """Gauss-Jordan inversion in decimals, whose exponents do not run out."""
    matrix = np.eye(graph.size, 2 * graph.size, dtype=object) * Decimal(1)
    matrix += np.roll(matrix, graph.size, axis=1)
    for source, target, arc_cost in zip(graph.source, graph.target, cost, strict=True):
        matrix[source, target] -= Decimal(-arc_cost).exp()
    for state in range(graph.size):
        row = matrix[state] / matrix[state, state]
        matrix -= np.outer(matrix[:, state], row)
        matrix[state] = row
    return np.array([[float(z.ln()) for z in row] for row in matrix[:, graph.size :]])


@pytest.mark.parametrize("path_cost", [600, 640, 700, 745, 1000, 2000])
def test_very_costly_paths_keep_their_probabilities_and_gradients(path_cost):
    graph, cost = ladder(11, step_cost=path_cost / 10)
    exact = decimal_sums(graph, cost)
    states = np.arange(graph.size)
    walks = Walks(hierarchy_of(graph), cost)
    origins = np.array([0, 4, 21])
    destinations = np.array([21, 7, 1])
    weights = np.array([2.0, 1, 3])
    through = exact[origins][:, graph.source] - cost + exact[graph.target][:, destinations].T
    logs, counts = walks.expected_counts(origins, destinations, weights)
    assert_allclose(logs, exact[origins, destinations], rtol=1e-11)
    assert_allclose(counts, weights @ np.exp(through - logs[:, None]), atol=1e-8)
    assert_allclose(walks.log_table(states, states), exact, atol=1e-8)
    assert_allclose(walks.log_row(0), exact[0], atol=1e-8)


def test_long_pairs_keep_a_mesh_that_outweighs_the_cheapest_walk():
    mesh = [(s, s + 1, 5.0) for s in range(200) for _ in range(2)]
    graph, cost = graph_of(201, [*mesh, (0, 200, 900.0)])
    walks = Walks(hierarchy_of(graph), cost)
    logs, _ = walks.expected_counts(np.array([0]), np.array([200]), np.ones(1))
    assert logs[0] == pytest.approx(200 * (np.log(2) - 5))


def test_long_pairs_in_all_directions_need_no_search(monkeypatch):
    graph, cost = ladder(15, step_cost=200)
    exact = decimal_sums(graph, cost)
    origins, destinations = np.nonzero(exact < -700)
    weights = np.random.default_rng(0).normal(size=len(origins))
    monkeypatch.delattr(Walks, "backup")
    monkeypatch.delattr(Walks, "cheapest")
    logs, counts = Walks(hierarchy_of(graph), cost).expected_counts(origins, destinations, weights)
    through = exact[origins][:, graph.source] - cost + exact[graph.target][:, destinations].T
    assert_allclose(logs, exact[origins, destinations], rtol=1e-11)
    assert_allclose(counts, weights @ np.exp(through - logs[:, None]), atol=1e-8)
    assert len(origins) > 400


def test_a_pair_without_a_walk_has_no_weight():
    graph, cost = graph_of(4, [(0, 1, 1), (2, 3, 1)])
    walks = Walks(hierarchy_of(graph), cost)
    logs, counts = walks.expected_counts(np.array([0, 1, 0]), np.array([1, 0, 3]), np.ones(3))
    assert_allclose(logs, [-1, -np.inf, -np.inf])
    assert_allclose(counts, [1, 0])
    assert_allclose(walks.log_row(0), [0, -1, -np.inf, -np.inf])


def test_bad_indices_never_reach_a_kernel():
    graph, cost = graph_of(2, [(0, 1, 1)])
    with pytest.raises(ValueError, match="outside"):
        Graph(2, np.array([0]), np.array([2]))
    with pytest.raises(ValueError, match="order"):
        Hierarchy(graph, np.array([1, 1]))
    with pytest.raises(IndexError):
        Elimination(hierarchy_of(graph), cost).row(-1)
    with pytest.raises(ValueError, match="cost"):
        Backup(graph, np.array([np.nan]))


def test_a_closed_arc_is_not_taken_for_underflow(monkeypatch):
    graph = Graph(4, np.array([0, 1, 2, 3]), np.array([1, 2, 3, 0]))
    walks = Walks(Hierarchy(graph, np.arange(4)), np.array([1, np.inf, 2, 4]))
    # Value iteration takes a hundred times as long.
    monkeypatch.delattr(Walks, "backup")
    np.testing.assert_allclose(walks.log_row(3), [-4, -5, -np.inf, 0], atol=1e-12)
    np.testing.assert_allclose(walks.log_column(3), [-np.inf, -np.inf, -2, 0], atol=1e-12)
