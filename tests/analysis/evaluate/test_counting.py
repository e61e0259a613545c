"""The count-based baselines, checked against plain versions made of dictionaries and loops."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from planted import planted_model
from scipy.sparse.csgraph import dijkstra
from sketch import way

from procab.analysis.evaluate.baselines.grid import Grid
from procab.analysis.evaluate.baselines.markov_grid import GridMarkov
from procab.analysis.evaluate.baselines.markov_history import history_counts
from procab.analysis.evaluate.baselines.predestination import Predestination
from procab.analysis.evaluate.baselines.turn_counting import turn_pseudocounts
from procab.analysis.evaluate.choice_sets import ChoiceSets
from procab.core.maxent import ObservedPaths
from procab.network import is_decision_point


def walks_of(paths):
    return [walk.tolist() for walk in np.split(paths.arcs, paths.indptr[1:-1])]


@pytest.fixture(scope="module")
def fitted(model):
    return model.fitted


@pytest.fixture(scope="module")
def held_out(fitted):
    return fitted.training.paths.take(np.arange(40))


@pytest.fixture(scope="module")
def choices(fitted, held_out):
    return ChoiceSets(fitted.network.turns, held_out, is_decision_point(fitted.network))


def test_counts_after_a_history(fitted, held_out, choices):
    graph = fitted.network.turns
    routes = fitted.training.paths.take(np.arange(40, len(fitted.training.paths)))
    has_choice = is_decision_point(fitted.network)
    after = defaultdict(Counter)
    for walk in walks_of(routes):
        for step, turn in enumerate(walk):
            for first in range(step + 1):
                after[tuple(graph.source[walk[first : step + 1]])][turn] += 1
    histories = [
        tuple(graph.source[walk[: step + 1]])
        for walk in walks_of(held_out)
        for step, turn in enumerate(walk)
        if has_choice[graph.source[turn]]
    ]

    found = list(history_counts(graph, routes, choices, (1, 3, 100)))
    assert [length for length, _, _ in found] == [1, 3, 100]
    for length, exact, backoff in found:
        expected = []
        for history in (history[-length:] for history in histories):
            endings = (history[cut:] for cut in range(len(history)))
            longest = next((after[ending] for ending in endings if after[ending]), Counter())
            expected += [(after[history][t], longest[t]) for t in graph.arcs_from(history[-1])]
        assert list(zip(exact, backoff, strict=True)) == expected
    assert (exact != backoff).any()


def test_a_grid_holds_each_state_in_the_cell_with_the_nearest_centre(fitted):
    network = fitted.network
    grid = Grid(network, 3)
    segments = network.state_segment
    midpoints = network.shapes.point_at(segments, network.shapes.length[segments] / 2)
    metres = np.linalg.norm(midpoints[:, None] - grid.centres, axis=2)
    assert len(grid) == 9
    assert metres[np.arange(len(midpoints)), grid.state_cell] == pytest.approx(metres.min(axis=1))


def test_the_grid_model_on_all_three_tasks(fitted, held_out, choices):
    graph = fitted.network.turns
    routes = fitted.training.paths
    markov = GridMarkov(fitted, 3)
    cell = markov.grid.state_cell
    last_state = dict(zip(routes.trip, routes.destination, strict=True))
    counts = np.tile(turn_pseudocounts(fitted.network), (9, 1))
    for trip, walk in zip(routes.trip, walks_of(routes), strict=True):
        for turn in walk:
            counts[cell[last_state[trip]], turn] += 1
    totals = np.column_stack([counts[:, graph.arcs_from(s)].sum(axis=1) for s in graph.source])
    log_prob = np.log(counts / totals)

    assert choices.log_probs(markov.scores(choices)) == pytest.approx(
        log_prob[cell[choices.goals], choices.options]
    )

    found = markov.routes(held_out.origin[:5], held_out.destination[:5])
    for walk, origin, goal in zip(found, held_out.origin, held_out.destination, strict=False):
        dense = np.zeros((graph.size, graph.size))
        dense[graph.source, graph.target] = 2e-8 - log_prob[cell[goal]]
        least = dijkstra(dense, indices=origin)[goal]
        assert -log_prob[cell[goal], walk].sum() == pytest.approx(least, abs=1e-5)

    ended = Counter(cell[fitted.trip_ends.last_state[~fitted.trip_ends.left_map]])
    driven = [[] for _ in range(held_out.trip[-1] + 2)]
    for trip, walk in zip(held_out.trip, walks_of(held_out), strict=True):
        driven[trip] += walk
    best = [max(ended, key=lambda c: np.log(ended[c]) + log_prob[c, w].sum()) for w in driven]
    assert markov.destinations(held_out, len(driven)) == pytest.approx(markov.grid.centres[best])
    assert len(set(best)) > 2


def test_predestination_on_a_straight_road():
    """Five cells in a row, and a trip from the second to the fourth."""
    model = planted_model([way((x, 0), (x + 100, 0)) for x in range(0, 500, 100)])
    network = model.fitted.network
    graph = network.turns
    cell = Grid(network, 5).state_cell
    east = np.flatnonzero(cell[graph.target] == cell[graph.source] + 1)
    turns = east[np.argsort(cell[graph.source[east]])][1:3]
    endpoints = graph.source[turns[:1]], graph.target[turns[1:]]
    trip = ObservedPaths(turns, np.array([0, 2]), np.array([0]), *endpoints, np.array([np.nan]))
    training = replace(model.fitted.training, trips=1, paths=trip)
    baseline = Predestination(replace(model.fitted, training=training), 5)

    assert baseline.efficiency == (2 + 1) / (2 + 2)
    cells, indptr = baseline.cells_entered(trip, 1)
    assert cells.tolist() == [1, 2, 3]
    prior = np.array([5, 1, 1, 1, 2.0])
    posterior = prior * [1 / 16, 1 / 16, 3 / 16, 9 / 16, 9 / 16]
    by_cell = baseline.cell_priors(np.arange(graph.size), prior[None, cell])
    (mode,), (mean,) = baseline.estimates(cells, indptr, by_cell, np.array([0]))
    assert mode == pytest.approx(baseline.grid.centres[4])
    assert mean == pytest.approx(np.average(baseline.grid.centres, 0, posterior))
