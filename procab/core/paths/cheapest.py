"""Least-cost walks, which are also the most probable ones, by a contraction hierarchy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from procab._util import Floats, Ints
from procab.core.paths import _avoiding, _cheapest, _skims
from procab.core.paths._columns import LazyColumns
from procab.core.paths.graph import DivergenceError
from procab.core.paths.hierarchy import Hierarchy

# Unless the caller groups the pairs, so many neighbours share their work.
PAIRS_PER_GROUP = 256


class CheapestPaths:
    """A customizable contraction hierarchy for one set of costs. Arcs may have negative costs.

    Raises:
        DivergenceError: Some cycle has a negative cost.
    """

    def __init__(self, hierarchy: Hierarchy, cost: Floats) -> None:
        self.hierarchy = hierarchy
        # The least cost of each shortcut, and the two shortcuts or the arc that it stands for.
        self.shortcut_cost = np.empty(hierarchy.shortcut_count + 1)
        self._children = np.empty((hierarchy.shortcut_count + 1, 2), np.int32)
        cost = hierarchy.graph.checked_costs(cost)
        customise = partial(
            _cheapest.customise, hierarchy.tree, cost, self.shortcut_cost, self._children
        )
        # The LU factorisation misses a negative cycle if the weight of one of its arcs underflows.
        if not all(hierarchy.run(customise)):
            raise DivergenceError

    def lazy_columns(self) -> LazyColumns:
        """Make columns of least costs whose entries are computed only where they are asked for."""
        return LazyColumns(self.hierarchy.tree, self.hierarchy.rank, self.shortcut_cost)

    def pairs(self, origins: Ints, destinations: Ints, groups: Ints | None = None) -> Floats:
        """Compute the least cost for each pair. It is infinite where there is no walk.

        `groups` is an indptr of the pairs that lie close together. It only saves time.
        """
        return self._query(origins, destinations, groups, unpack=False)[0]

    def table(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute the least cost from each origin (rows) to each destination (columns)."""
        costs = self.pairs(
            np.tile(origins, len(destinations)), np.repeat(destinations, len(origins))
        )
        return costs.reshape(len(destinations), len(origins)).T.copy()

    def columns(self, destinations: Ints) -> Iterator[Floats]:
        """Yield the least cost from every state to each destination, by one sweep (PHAST)."""
        potentials = _avoiding.Potentials(self.hierarchy.tree, self.shortcut_cost)
        for destination in self.hierarchy.ranks_of(destinations).tolist():
            yield potentials.from_all(destination)[self.hierarchy.rank]

    def walks(
        self, origins: Ints, destinations: Ints, groups: Ints | None = None
    ) -> tuple[Ints, Ints]:
        """Find the cheapest walk for each pair. Return the arcs of all walks, and their indptr.

        For `groups`, see `pairs`.

        Raises:
            LookupError: Some pair has no walk.
        """
        costs, arcs, indptr = self._query(origins, destinations, groups, unpack=True)
        if np.inf in costs:
            raise LookupError("there is no walk")
        return arcs, indptr

    def walk_list(self, origins: Ints, destinations: Ints) -> list[Ints]:
        """Find the cheapest walk for each pair, as a list with an array of arcs for each."""
        arcs, indptr = self.walks(origins, destinations)
        return np.split(arcs, indptr[1:])[:-1]

    def walk(self, origin: int, destination: int) -> Ints:
        """Find the arcs of the cheapest walk between two states."""
        return self.walks(np.array([origin]), np.array([destination]))[0]

    def shortcut_totals(self, arc_values: Floats) -> Floats:
        """Sum each column of values, which has a row for each arc, along each shortcut."""
        if arc_values.ndim != 2 or len(arc_values) != self.hierarchy.graph.arc_count:
            raise ValueError("every arc needs a row of values")
        values = np.ascontiguousarray(arc_values, np.float64)
        return _skims.shortcut_totals(self.hierarchy.tree, self._children, values)

    def _query(
        self, origins: Ints, destinations: Ints, groups: Ints | None = None, *, unpack: bool
    ) -> tuple[Floats, Ints, Ints]:
        if groups is None:
            groups = np.append(np.arange(0, len(origins), PAIRS_PER_GROUP), len(origins))
        origins = np.ascontiguousarray(origins, np.int64)
        destinations = np.ascontiguousarray(destinations, np.int64)
        children = self._children if unpack else None
        return self.lazy_columns().pairs(origins, destinations, groups, children)
