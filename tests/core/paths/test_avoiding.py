"""Least-cost walks that avoid some states, against Bellman-Ford on the graph without them."""

import numpy as np
import pytest
from graphs import hierarchy_of, random_graph

from procab.core.paths import Detours, Walks


def least_cost(graph, cost, origin, destination, avoided):
    """The least cost of a walk of at least one arc."""
    cost = np.where(np.isin(graph.target, avoided), np.inf, cost)
    least = np.full(graph.size, np.inf)
    np.minimum.at(least, graph.target, np.where(graph.source == origin, cost, np.inf))
    for _ in range(graph.size):
        np.minimum.at(least, graph.target, least[graph.source] + cost)
    return least[destination]


@pytest.mark.parametrize("seed", range(4))
def test_walks_that_avoid_states_are_the_cheapest_that_do(seed):
    graph, cost = random_graph(seed)
    rng = np.random.default_rng(seed)
    # A potential makes some arcs negative, but no cycle.
    potential = 3 * rng.normal(size=graph.size)
    cost = cost + potential[graph.target] - potential[graph.source]
    cost[rng.random(len(cost)) < 0.1] = np.inf
    origins, destinations = rng.integers(graph.size, size=(2, 120))
    destinations[:15] = origins[:15]
    avoided = [rng.integers(graph.size, size=rng.integers(8)) for _ in origins]
    # Half of the queries share a few trees of known walks.
    destinations[60:] = destinations[:3].repeat(20)
    avoided[60:] = [avoided[row] for row in np.arange(3).repeat(20)]
    detours = Detours(Walks(hierarchy_of(graph), cost))
    all_arcs, indptr = detours.find(origins, destinations, list(map(tuple, avoided)))
    walks = np.split(all_arcs, indptr[1:-1])
    for arcs, origin, destination, states in zip(
        walks, origins, destinations, avoided, strict=True
    ):
        found = cost[arcs].sum() if len(arcs) else np.inf
        assert found == pytest.approx(least_cost(graph, cost, origin, destination, states))
        if len(arcs):
            assert [*graph.source[arcs], destination] == [origin, *graph.target[arcs]]
            assert not np.isin(graph.target[arcs], states).any()
    assert 0 < sum(len(arcs) > 0 for arcs in walks) < len(walks)


def test_of_equally_cheap_walks_the_same_is_found_whatever_came_before(monkeypatch):
    graph, cost = random_graph(0)
    walks = Walks(hierarchy_of(graph), np.full_like(cost, 5))
    origins, destinations = np.divmod(np.arange(4 * graph.size), 4)
    avoided = [(5,)] * len(origins)
    together, _ = Detours(walks).find(origins, destinations, avoided)
    monkeypatch.setattr("procab.core.paths.detours.MAX_KNOWN_STEPS", 0)
    forgetful = Detours(walks)
    alone = [
        forgetful.find([o], [d], [(5,)])[0] for o, d in zip(origins, destinations, strict=True)
    ]
    assert together.tolist() == np.concatenate(alone).tolist()
