"""Least-cost walks, which are also the most probable ones, by a contraction hierarchy."""

from functools import partial

import numpy as np

from procab._util import Floats, Ints
from procab.core.paths import _cheapest, _skims
from procab.core.paths.graph import DivergenceError
from procab.core.paths.hierarchy import Hierarchy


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

    def pairs(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute the least cost for each pair. It is infinite where there is no walk."""
        return self._query(origins, destinations, unpack=False)[0]

    def table(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute the least cost from each origin (rows) to each destination (columns)."""
        costs = self.pairs(
            np.repeat(origins, len(destinations)), np.tile(destinations, len(origins))
        )
        return costs.reshape(len(origins), len(destinations))

    def walks(self, origins: Ints, destinations: Ints) -> tuple[Ints, Ints]:
        """Find the cheapest walk for each pair. Return the arcs of all walks, and their indptr.

        Raises:
            LookupError: Some pair has no walk.
        """
        costs, arcs, indptr = self._query(origins, destinations, unpack=True)
        if (costs == np.inf).any():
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
        self, origins: Ints, destinations: Ints, *, unpack: bool
    ) -> tuple[Floats, Ints, Ints]:
        if len(origins) != len(destinations):
            raise ValueError("every pair needs an origin and a destination")
        return _cheapest.query(
            self.hierarchy.tree,
            self.shortcut_cost,
            self._children if unpack else None,
            self.hierarchy.ranks_of(origins),
            self.hierarchy.ranks_of(destinations),
        )
