"""Sums over the walks to a fixed set of target states."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from procab._util import Floats, Ints, are_indices
from procab.core.paths.elimination import MIN_RELIABLE_SUM
from procab.core.paths.walks import Walks, safe_log

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class TargetSums:
    """`log Z[:, states]`, for many origins.

    Each query sweeps only the target states and their ancestors in the elimination tree.
    """

    def __init__(self, walks: Walks, states: Ints) -> None:
        self._walks = walks
        self._states = states
        self._selection = walks.elimination.select_targets(states)
        self._reachable_by_component: dict[int, int] = {}

    def log_rows(self, origins: Ints) -> Floats:
        """Compute `log Z[origins][:, states]`."""
        ranks = self._walks.hierarchy.ranks_of(origins)
        sums, tiny_counts = self._selection.rows(ranks, MIN_RELIABLE_SUM)
        with np.errstate(divide="ignore"):
            log_sums = np.log(sums, out=sums)
        for row, (origin, tiny) in enumerate(
            zip(origins.tolist(), tiny_counts.tolist(), strict=True)
        ):
            # A tiny sum has underflowed, unless its target is out of reach.
            if tiny and len(self._states) - tiny < self._count_reachable(origin):
                log_sums[row] = self._walks.backup.log_row(origin)[self._states]
        return log_sums

    def log_mixtures(self, weights: Floats, rows: Ints, origins: Ints) -> Floats:
        """Compute `log(Z[origin, states] @ weights[row])` for each pair. It may underflow."""
        if weights.shape[1:] != self._states.shape:
            raise ValueError("every state needs a weight")
        is_ascending = (rows[1:] >= rows[:-1]).all()
        if len(rows) != len(origins) or not (is_ascending and are_indices(rows, len(weights))):
            raise ValueError("every origin needs a row of the weights, in ascending order")
        ranks = self._walks.hierarchy.ranks_of(origins)
        weights = np.ascontiguousarray(weights, np.float64)
        return safe_log(self._selection.mixtures(weights, np.ascontiguousarray(rows), ranks))

    def _count_reachable(self, origin: int) -> int:
        """Count the targets that the origin reaches, once for each strongly connected component."""
        from scipy.sparse.csgraph import breadth_first_order

        adjacency, components, target_counts = self._condensation
        component = components.item(origin)
        if component not in self._reachable_by_component:
            reached = breadth_first_order(adjacency, component, return_predecessors=False)
            self._reachable_by_component[component] = int(target_counts[reached].sum())
        return self._reachable_by_component[component]

    @cached_property
    def _condensation(self) -> tuple["csr_array", Ints, Ints]:
        """The graph of the strong components, each state's component, and each one's targets."""
        from scipy.sparse import csgraph, csr_array

        graph = self._walks.graph
        is_open = np.isfinite(self._walks.cost)
        source, target = graph.source[is_open], graph.target[is_open]
        adjacency = csr_array((np.ones(len(source)), (source, target)), (graph.size, graph.size))
        count, components = csgraph.connected_components(adjacency, connection="strong")
        ends = components[source], components[target]
        condensed = csr_array((np.ones(len(source)), ends), (count, count))
        return condensed, components, np.bincount(components[self._states], minlength=count)
