"""The distribution over walks: the elimination, with the backup wherever that would underflow."""

from functools import cached_property

import numpy as np

from procab.arrays import Floats, Ints
from procab.paths.backup import Backup
from procab.paths.cheapest import Cheapest
from procab.paths.elimination import SMALLEST_SUM, Elimination
from procab.paths.hierarchy import Hierarchy


class Walks:
    """A walk from `o` to `d` has probability `exp(-cost(walk)) / Z[o, d]`.

    Logarithms are minus infinity where there is no walk.

    Raises:
        DivergenceError: The costs give no such distribution.
    """

    def __init__(self, hierarchy: Hierarchy, cost: Floats) -> None:
        self.hierarchy, self.graph, self.cost = hierarchy, hierarchy.graph, cost
        self.elimination = Elimination(hierarchy, cost)

    @cached_property
    def backup(self) -> Backup:
        return Backup(self.graph, self.cost)

    @cached_property
    def cheapest(self) -> Cheapest:
        return Cheapest(self.hierarchy, self.cost)

    def log_table(self, origins: Ints, destinations: Ints) -> Floats:
        """`log Z[origins][:, destinations]`."""
        sums = self.elimination.table(origins, destinations)
        logs = _log(sums)
        if (underflows := sums < SMALLEST_SUM).any():
            underflows &= self.cheapest.table(origins, destinations) < np.inf
            for column in np.flatnonzero(underflows.any(axis=0)):
                logs[:, column] = self.backup.log_column(destinations[column])[origins]
        return logs

    def log_row(self, origin: int) -> Floats:
        """`log Z[origin, :]`."""
        sums = self.elimination.row(origin)
        small = sums < SMALLEST_SUM
        # A small sum that no arc leads to from a sound one is a state out of reach.
        if (small[self.graph.target] & ~small[self.graph.source]).any():
            return self.backup.log_row(origin)
        return _log(sums)

    def expect(
        self, origins: Ints, destinations: Ints, trips: Floats, *, barrier: float = 0.0
    ) -> tuple[Floats, Floats]:
        """`log Z` for each pair, and how often that many trips are expected to use each arc."""
        sums, counts = self.elimination.expect(origins, destinations, trips, barrier=barrier)
        logs = _log(sums)
        for pair in np.flatnonzero(sums < SMALLEST_SUM):
            logs[pair], uses = self.backup.expect(origins[pair], destinations[pair])
            counts += trips[pair] * uses
        return logs, counts


def _log(sums: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(sums)
