"""The maximum-entropy (recursive logit) distribution over the walks between two states."""

import itertools
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, indptr_from_starts, run_starts, take_groups
from procab.core.paths import _draw
from procab.core.paths.backup import Backup
from procab.core.paths.cheapest import CheapestPaths
from procab.core.paths.elimination import MIN_RELIABLE_SUM, Elimination
from procab.core.paths.graph import Graph
from procab.core.paths.hierarchy import Hierarchy

# Given one seed for all walks, walk `i` is drawn with the seed `seed * SEED_STRIDE + i`.
SEED_STRIDE = 2**24

_serials = itertools.count()


class DrawnWalks(NamedTuple):
    """The distinct walks that were drawn between some pairs of states.

    Attributes:
        arcs: The arcs of all the walks.
        indptr: Which arcs belong to each walk.
        walk: The index of each seed's walk.
        log_sums: `log Z` for each pair.
    """

    arcs: Ints
    indptr: Ints
    walk: Ints
    log_sums: Floats


class Walks:
    """The distribution in which a walk from `o` to `d` has probability `exp(-cost) / Z[o, d]`.

    Sums come from the sparse LU factors. Where those underflow, the softmax backup gives the sums,
    and a second elimination with wider numbers the counts. Their logarithms are minus infinity
    where there is no walk.

    Attributes:
        cost: The cost of each arc. An infinite cost closes the arc.
        elimination: The LU factors, which give the sums without a guard against underflow.
        serial: A unique number, which caches use as a key so as not to keep this object alive.
        depends_on_ends: Whether a subclass gives each pair of ends costs of its own.

    Raises:
        DivergenceError: The costs are so low that the sums are infinite.
    """

    depends_on_ends = False

    def __init__(self, hierarchy: Hierarchy, cost: Floats) -> None:
        self.hierarchy = hierarchy
        self.graph = hierarchy.graph
        self.cost = cost
        self.elimination = Elimination(hierarchy, cost)
        self.serial = next(_serials)

    @cached_property
    def backup(self) -> Backup:
        """The softmax backup under the same costs."""
        return Backup(self.graph, self.cost)

    @cached_property
    def cheapest(self) -> CheapestPaths:
        """The least-cost walks under the same costs."""
        return CheapestPaths(self.hierarchy, self.cost)

    def between(self, origin: int, destination: int) -> "Walks":
        """Return the walks that hold between two ends: these, unless `depends_on_ends`."""
        return self

    def by_pair(self, origins: Ints, destinations: Ints) -> Iterator[tuple[Ints, "Walks"]]:
        """Yield each group of pairs that share their costs, with the walks that hold for it."""
        yield np.arange(len(origins)), self

    def log_table(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute `log Z[origins][:, destinations]`."""
        sums = self.elimination.table(origins, destinations)
        log_sums = safe_log(sums)
        underflows = sums < MIN_RELIABLE_SUM
        if underflows.any():
            underflows &= self.cheapest.table(origins, destinations) < np.inf
            for column in np.flatnonzero(underflows.any(axis=0)):
                log_sums[:, column] = self.backup.log_column(destinations[column])[origins]
        return log_sums

    def log_pairs(self, origins: Ints, destinations: Ints, groups: Ints | None = None) -> Floats:
        """Compute `log Z` for each pair.

        `groups` is an indptr of the pairs that lie close together. It saves time if they are few.
        """
        if groups is None:
            sums = self.elimination.pairs(origins, destinations)
        else:
            sums = self.elimination.lazy_columns().pairs(origins, destinations, groups)[0]
        log_sums = np.log(np.maximum(sums, MIN_RELIABLE_SUM))
        (tiny,) = (sums < MIN_RELIABLE_SUM).nonzero()
        if len(tiny):
            log_sums[tiny] = -np.inf
            joined = tiny[self.cheapest.pairs(origins[tiny], destinations[tiny]) < np.inf]
            for goal in set(destinations[joined].tolist()):
                pairs = joined[destinations[joined] == goal]
                log_sums[pairs] = self.backup.log_column(goal)[origins[pairs]]
        return log_sums

    def log_row(self, origin: int) -> Floats:
        """Compute `log Z[origin, :]`."""
        sums = self.elimination.row(origin)
        if _has_underflow(sums, self.cost, *self.graph.reverse):
            return self.backup.log_row(origin)
        return safe_log(sums)

    def log_column(self, destination: int) -> Floats:
        """Compute `log Z[:, destination]`."""
        sums = self.elimination.column(destination)
        if _has_underflow(sums, self.cost, self.graph):
            return self.backup.log_column(destination)
        return safe_log(sums)

    def log_mixture(self, destinations: Ints, weights: Floats) -> Floats:
        """Compute `log(Z[:, destinations] @ weights)`. It may underflow."""
        return safe_log(self.elimination.mixture(destinations, weights))

    def expected_counts(
        self, origins: Ints, destinations: Ints, pair_weights: Floats, *, barrier: float = 0.0
    ) -> tuple[Floats, Floats]:
        """Compute `log Z` for each pair, and the expected count of each arc.

        Each pair contributes as many walks as its weight says. For `barrier`, see
        `Elimination.expected_counts`.
        """
        sums, counts = self.elimination.expected_counts(
            origins, destinations, pair_weights, barrier=barrier
        )
        log_sums = safe_log(sums)
        (tiny,) = (sums < MIN_RELIABLE_SUM).nonzero()
        if len(tiny):
            log_sums[tiny], more_counts = self.elimination.wide_expected_counts(
                origins[tiny], destinations[tiny], pair_weights[tiny]
            )
            counts += more_counts
        return log_sums, counts

    def draw(self, origins: Ints, destination: Ints | int, seed: Ints | int) -> tuple[Ints, Ints]:
        """Sample one walk from each origin.

        Args:
            origins: The first state of each walk.
            destination: The last state of all walks, or of each. Consecutive walks with the same
                destination share their work.
            seed: One for all walks, or one for each. With a seed for each, a walk does not depend
                on its position among the others.

        Returns:
            The arcs of all walks, and their indptr. A pair without any walk gets no arcs.
        """
        origins, goals, seeds = np.array(np.broadcast_arrays(origins, destination, seed), np.int64)
        if np.ndim(seed) == 0:
            seeds = seeds * SEED_STRIDE + np.arange(len(seeds))
        indptr = indptr_from_starts(run_starts(origins, goals))
        first = indptr[:-1]
        one_group = np.array([0, len(first)])
        drawn = self.draw_distinct(origins[first], goals[first], one_group, seeds, indptr)
        entries, indptr = take_groups(drawn.indptr, drawn.walk)
        return drawn.arcs[entries], indptr

    def draw_distinct(
        self, origins: Ints, goals: Ints, groups: Ints, seeds: Ints, seed_indptr: Ints
    ) -> DrawnWalks:
        """Sample a walk for each seed, as `draw` does, but store the equal walks of a pair once.

        `seed_indptr` groups the seeds by pair. For `groups`, see `log_pairs`.
        """
        graph = self.graph
        sample = partial(_draw.sample_walks, graph, MIN_RELIABLE_SUM)
        columns = self.elimination.lazy_columns()
        weight = self.elimination.arc_weight
        arcs, indptr, walk, sums = sample(
            weight, columns, origins, goals, groups, seed_indptr, seeds
        )

        # Where Z underflows, sample again with arc probabilities that were computed in log space.
        log_sums = np.log(np.maximum(sums, MIN_RELIABLE_SUM))
        underflows = sums < MIN_RELIABLE_SUM
        for goal in set(goals[underflows].tolist()):
            value = self.log_column(goal)
            with np.errstate(invalid="ignore"):
                probability = np.exp(value[graph.target] - self.cost - value[graph.source])
            pairs = np.flatnonzero(underflows & (goals == goal))
            log_sums[pairs] = value[origins[pairs]]
            rows, row_indptr = take_groups(seed_indptr, pairs)
            ends = origins[pairs], goals[pairs], np.array([0, len(pairs)])
            more_arcs, more_indptr, more_walk, _ = sample(
                probability, None, *ends, row_indptr, seeds[rows]
            )
            walk[rows] = len(indptr) - 1 + more_walk
            indptr = np.append(indptr, len(arcs) + more_indptr[1:])
            arcs = np.append(arcs, more_arcs)
        return DrawnWalks(arcs, indptr, walk, log_sums)


def _has_underflow(
    sums: Floats, cost: Floats, towards_source: Graph, original_arcs: Ints | None = None
) -> bool:
    """Check whether a row or column of Z has underflowed anywhere.

    It has if a state with a tiny sum leads, by an open arc of `towards_source`, to one with a
    reliable sum. Other tiny sums belong to states that are out of reach. If that graph is the
    reverse, `original_arcs` gives the index of each of its arcs in `cost`.
    """
    arcs, _ = take_groups(towards_source.indptr, np.flatnonzero(sums < MIN_RELIABLE_SUM))
    is_open = cost[arcs if original_arcs is None else original_arcs[arcs]] < np.inf
    return bool((sums[towards_source.target[arcs[is_open]]] >= MIN_RELIABLE_SUM).any())


def safe_log(sums: Floats) -> Floats:
    """Take logarithms. Zero gives minus infinity, without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(sums)
