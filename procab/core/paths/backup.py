"""Sums over walks by the softmax backup, which is value iteration in log space.

It is slower than the sparse LU of `elimination`, but it cannot underflow.
"""

from typing import NamedTuple

import numpy as np

from procab._util import Floats
from procab.core.paths import _backup
from procab.core.paths.graph import DivergenceError, Graph

# Enough for a loop that is taken again 99.9 times in 100.
MAX_SWEEPS = 50_000
TOLERANCE = 1e-13
# The kernel returns after about this many backups, so that Ctrl-C is noticed.
MAX_BACKUPS_PER_CALL = 10**7


class _WeightedGraph(NamedTuple):
    graph: Graph
    cost: Floats


class Backup:
    """`log Z` by value iteration, for one set of costs.

    Its methods raise DivergenceError if the sums are infinite.
    """

    def __init__(self, graph: Graph, cost: Floats) -> None:
        reverse, original_arcs = graph.reverse
        self._forward = _WeightedGraph(graph, graph.checked_costs(cost))
        self._reverse = _WeightedGraph(reverse, self._forward.cost[original_arcs])

    def log_row(self, origin: int) -> Floats:
        """Compute `log Z[origin, :]`."""
        return _iterate(self._reverse, self._forward, origin)

    def log_column(self, destination: int) -> Floats:
        """Compute `log Z[:, destination]`."""
        return _iterate(self._forward, self._reverse, destination)


def _iterate(forward: _WeightedGraph, reverse: _WeightedGraph, goal: int) -> Floats:
    """Compute `log Z[:, goal]` on the graph `forward`, by Gauss-Seidel iteration."""
    graph, cost = forward
    goal = graph.checked_states(goal).item()
    order = _backup.dijkstra_order(reverse.graph.indptr, reverse.graph.target, reverse.cost, goal)
    value = np.full(graph.size, -np.inf)
    sweeps = min(MAX_BACKUPS_PER_CALL // (len(order) + 1) + 1, MAX_SWEEPS)
    for _ in range(0, MAX_SWEEPS, sweeps):
        if _backup.sweep(graph.indptr, graph.target, cost, order, goal, value, sweeps, TOLERANCE):
            return value
    raise DivergenceError
