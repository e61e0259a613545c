"""Exact sums over walks, and their gradient, from one sparse LU factorisation of `I - A`.

A name that ends in `_bar` is an adjoint: the derivative of the objective with respect to the value
of that name.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from procab._util import Floats, Ints, run_in_parallel, run_serially
from procab.core.paths import _elimination, _factor
from procab.core.paths._climbs import Climbs, pair_sums
from procab.core.paths._columns import LazyColumns
from procab.core.paths._factor import Factor
from procab.core.paths._targets import TargetSelection
from procab.core.paths._wide import WideElimination
from procab.core.paths.graph import DivergenceError
from procab.core.paths.hierarchy import MIN_PARALLEL_WORK, Hierarchy

# Below this a sum is not to be trusted: its gradient overflows before the sum itself underflows.
MIN_RELIABLE_SUM = 1e-280
# Pairs are processed in batches whose climbs from either end hold at most this many values.
MAX_CLIMB_CELLS = 2**22
# The directions of shortcuts, as in _tree.pxd.
UP = 0
DOWN = 1


def converges(hierarchy: Hierarchy, cost: Floats) -> bool:
    """Check whether the sums over walks are finite under these costs."""
    try:
        Elimination(hierarchy, cost)
    except DivergenceError:
        return False
    return True


class Elimination:
    """The sparse LU factors of `I - A` for one set of costs, and the entries of Z that they give.

    Attributes:
        arc_weight: `exp(-cost)` for each arc.

    Raises:
        DivergenceError: A pivot is not positive, which happens exactly when the sums diverge.
    """

    def __init__(self, hierarchy: Hierarchy, cost: Floats) -> None:
        self.hierarchy = hierarchy
        self._cost = hierarchy.graph.checked_costs(cost)
        with np.errstate(over="ignore"):
            self.arc_weight = np.exp(-self._cost)
        self._weight = np.empty(hierarchy.shortcut_count + 1)
        self._pivot = np.empty(hierarchy.graph.size)
        self._eliminate()
        self._up = Factor(hierarchy.tree, UP, self._weight)
        self._down = Factor(hierarchy.tree, DOWN, self._weight)

    @property
    def barrier(self) -> float:
        """The log barrier `-log det(I - A)`: convex in the costs, and infinite at divergence."""
        return -float(np.log(self._pivot).sum())

    def table(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute `Z[origins][:, destinations]`."""
        origin_ranks = self.hierarchy.ranks_of(origins)
        destination_ranks = self.hierarchy.ranks_of(destinations)
        return _factor.table(self._up, self._down, self._pivot, origin_ranks, destination_ranks)

    def pairs(self, origins: Ints, destinations: Ints) -> Floats:
        """Compute Z for each pair."""
        return self._pair_sums(origins, destinations, np.zeros(len(origins)))

    def row(self, origin: int) -> Floats:
        """Compute `Z[origin, :]`."""
        return self._solve_unit(origin, self._up, self._down)

    def column(self, destination: int) -> Floats:
        """Compute `Z[:, destination]`."""
        return self._solve_unit(destination, self._down, self._up)

    def lazy_columns(self) -> LazyColumns:
        """Make columns of Z whose entries are computed only where they are asked for."""
        return LazyColumns(self.hierarchy.tree, self.hierarchy.rank, self._weight, self._pivot)

    def mixture(self, destinations: Ints, weights: Floats) -> Floats:
        """Compute `Z[:, destinations] @ weights`."""
        return self._solve(destinations, weights, self._down, self._up)

    def row_mixture(self, origins: Ints, weights: Floats) -> Floats:
        """Compute `weights @ Z[origins]`."""
        return self._solve(origins, weights, self._up, self._down)

    def select_targets(self, targets: Ints) -> TargetSelection:
        """Extract the part of the factors that `Z[:, targets]` depends on."""
        return TargetSelection(self._up, self._down, self._pivot, self.hierarchy.ranks_of(targets))

    def expected_counts(
        self, origins: Ints, destinations: Ints, pair_weights: Floats, *, barrier: float = 0.0
    ) -> tuple[Floats, Floats]:
        """Compute Z for each pair, and the expected count of each arc, by the adjoint method.

        Each pair contributes as many walks as its weight says. The counts are minus the gradient
        of `sum(pair_weights * log Z) + barrier * self.barrier` with respect to the costs. Pairs
        whose Z is below `MIN_RELIABLE_SUM` are left out of them.
        """
        weight_bar = np.zeros(len(self._weight))
        pivot_bar = -barrier / self._pivot
        sums = self._pair_sums(origins, destinations, pair_weights, (weight_bar, pivot_bar))
        return sums, self._eliminate_adjoint(weight_bar, pivot_bar) * self.arc_weight

    def wide_expected_counts(
        self, origins: Ints, destinations: Ints, pair_weights: Floats
    ) -> tuple[Floats, Floats]:
        """Compute `log Z` and the expected counts in numbers that cannot underflow, but are slower.

        The pivots need no such numbers: a loop whose weight underflows does not change them.
        """
        tree = self.hierarchy.tree
        (wide,) = self.hierarchy.run(partial(WideElimination, tree, self._cost, self._pivot))
        pair_weights = np.ascontiguousarray(pair_weights, np.float64)
        log_sums = np.empty(len(origins))
        for batch, sources, goals, source_ids, goal_ids in self._batches(origins, destinations):
            kernel = partial(
                wide.log_sums, sources, goals, source_ids, goal_ids, pair_weights[batch]
            )
            (log_sums[batch],) = self.hierarchy.run(kernel)
        return log_sums, self.hierarchy.run(wide.expected_counts)[0]

    def _eliminate(self) -> None:
        """Factorise the two halves of the tree side by side, and then the separators above them."""
        tree = self.hierarchy.tree
        left, right, top = self.hierarchy.partition
        kernel = partial(_elimination.eliminate, tree, self.arc_weight, self._weight, self._pivot)
        # Each half has a front of its own even on one thread, so that the bits are the same.
        left_front, right_front = np.zeros((2, tree.height, tree.height))
        halves = partial(kernel, left_front, *left), partial(kernel, right_front, *right)
        if not all(self.hierarchy.run(*halves)):
            raise DivergenceError
        top_front = np.add(left_front, right_front, out=left_front)
        if not kernel(top_front, *top):
            raise DivergenceError

    def _eliminate_adjoint(self, weight_bar: Floats, pivot_bar: Floats) -> Floats:
        """Turn the adjoints of the factors into those of the arc weights."""
        tree = self.hierarchy.tree
        left, right, top = self.hierarchy.partition
        arc_bar = np.empty_like(self.arc_weight)
        factors = self._weight, self._pivot
        adjoints = weight_bar, pivot_bar, arc_bar
        kernel = partial(_elimination.eliminate_adjoint, tree, *factors, *adjoints)
        front = np.zeros((tree.height, tree.height))
        kernel(front, *top)
        self.hierarchy.run(partial(kernel, front.copy(), *left), partial(kernel, front, *right))
        return arc_bar

    def _pair_sums(
        self,
        origins: Ints,
        destinations: Ints,
        pair_weights: Floats,
        adjoints: tuple[Floats, Floats] | None = None,
    ) -> Floats:
        """Compute Z for each pair, with one climb for each distinct origin and destination.

        If `adjoints` holds those of the shortcut weights and the pivots, the derivatives of
        `sum(pair_weights * log Z)` are added to them.
        """
        if not len(origins) == len(destinations) == len(pair_weights):
            raise ValueError("every pair needs an origin, a destination and a weight")
        height = self.hierarchy.tree.height
        pair_weights = np.ascontiguousarray(pair_weights, np.float64)
        sums = np.empty(len(origins))
        inverse_pivot = 1 / self._pivot
        ones = np.ones(len(self._pivot))
        workspace = np.empty((2, 0, height))
        for batch, sources, goals, source_ids, goal_ids in self._batches(origins, destinations):
            run = run_in_parallel if len(sources) * height > MIN_PARALLEL_WORK else run_serially
            # Batches share it, since fresh memory takes as long to clear as the climbs take.
            if workspace.shape[1] < len(sources) + len(goals):
                workspace = np.empty((2, (len(sources) + len(goals)) * 5 // 4, height))
            forward, backward = run(
                partial(Climbs, self._up, sources, inverse_pivot, workspace[:, : len(sources)]),
                partial(Climbs, self._down, goals, ones, workspace[:, len(sources) :]),
            )
            sums[batch] = pair_sums(
                forward, backward, source_ids, goal_ids, pair_weights[batch], MIN_RELIABLE_SUM
            )
            if adjoints is not None:
                weight_bar, pivot_bar = adjoints
                log_inverse_pivot_bar, unused = np.zeros((2, len(self._pivot)))
                run(
                    partial(forward.add_adjoints, weight_bar, log_inverse_pivot_bar),
                    partial(backward.add_adjoints, weight_bar, unused),
                )
                pivot_bar -= log_inverse_pivot_bar * inverse_pivot
        return sums

    def _batches(
        self, origins: Ints, destinations: Ints
    ) -> Iterator[tuple[slice, Ints, Ints, Ints, Ints]]:
        """Yield slices of the pairs, the ranks of their distinct ends, and each pair's of those."""
        hierarchy = self.hierarchy
        max_climbs = MAX_CLIMB_CELLS // max(hierarchy.tree.height, 1)
        batch_size = max_climbs if hierarchy.graph.size > max_climbs else max(len(origins), 1)
        for start in range(0, len(origins), batch_size):
            batch = slice(start, start + batch_size)
            sources, source_ids = np.unique(hierarchy.ranks_of(origins[batch]), return_inverse=True)
            goals, goal_ids = np.unique(
                hierarchy.ranks_of(destinations[batch]), return_inverse=True
            )
            yield batch, sources, goals, source_ids, goal_ids

    def _solve(self, states: Ints, weights: Floats, climbing: Factor, descending: Factor) -> Floats:
        ranks = self.hierarchy.ranks_of(states)
        sums = np.bincount(ranks, weights, self.hierarchy.graph.size).astype(np.float64, copy=False)
        _factor.substitute_forward(climbing, self._pivot, sums)
        _factor.substitute_back(descending, sums)
        return sums[self.hierarchy.rank]

    def _solve_unit(self, state: int, climbing: Factor, descending: Factor) -> Floats:
        source = self.hierarchy.ranks_of(state).item()
        return _factor.solve_unit(climbing, descending, self._pivot, source)[self.hierarchy.rank]
