import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from graphs import random_graph
from numpy.testing import assert_allclose
from sketch import latlon, lonlat

import procab
from procab._util import indptr_from_sizes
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


def test_a_turn_that_depends_on_earlier_ones_is_learned():
    """Most trips go north at each diamond, yet few go north at both: no costs can express that."""
    counts = {("north", "south"): 480, ("south", "north"): 400, ("north", "north"): 120}
    model = fit_diamonds(counts)
    ends = latlon(100, 0), latlon(2000, 0)
    by_costs = procab.Model(replace(model.fitted, rerank_weights={})).predict_route(*ends).iloc[0]
    assert by_costs["ways"] == links_along("north", "north")
    route = model.predict_route(*ends).iloc[0]
    assert route["ways"] == links_along("north", "south")
    assert route["probability"] == pytest.approx(0.48, abs=0.1)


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
