"""The likelihood of observed paths under the maximum-entropy (recursive logit) model."""

from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, cluster_map
from procab.core.maxent.observed_paths import ObservedPaths
from procab.core.maxent.path_counts import PathCounts
from procab.core.paths import DivergenceError, Hierarchy, Walks

# The weight of the log barrier, which keeps loops that no path visits away from divergence.
DEFAULT_BARRIER = 0.02
# Shards are the same with and without a cluster, so that their sum is too, to the last bit.
SHARD_PAIRS = 100_000


class _Pairs(NamedTuple):
    """Distinct origin-destination pairs, each with the weight of its `log Z` in the loss."""

    origins: Ints
    destinations: Ints
    weights: Floats


class PathLikelihood:
    """The negative log-likelihood of some paths plus a log barrier, as a function of arc costs.

    A path from `o` to `d` has probability `exp(-cost) / Z[o, d]`, so the loss is convex.

    Args:
        hierarchy: The graph and its order of elimination.
        observed: The paths, or their counts. Two that are counted as joined are one path, with a
            factor `Z[a, b]` that sums over all walks across the gap. That loss is not convex.
        barrier: The weight of the term `-log det(I - A)`, where `A` holds `exp(-cost)` of each
            arc. It keeps the costs away from those at which the sums diverge.

    Attributes:
        arc_counts: How often the paths use each arc.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        observed: ObservedPaths | PathCounts,
        *,
        barrier: float = DEFAULT_BARRIER,
    ) -> None:
        if isinstance(observed, ObservedPaths):
            observed = PathCounts.of(hierarchy.graph, observed)
        self.hierarchy = hierarchy
        self.arc_counts = observed.arcs
        self._barrier = barrier
        # Sorting the pairs by elimination rank improves cache locality.
        order = np.lexsort(
            (hierarchy.rank[observed.destinations], hierarchy.rank[observed.origins])
        )
        self._pairs = _Pairs(
            observed.origins[order], observed.destinations[order], observed.pairs[order]
        )

    def __call__(self, cost: Floats) -> tuple[float, Floats]:
        """Compute the loss, and its gradient: the observed minus the expected arc counts.

        The loss is infinite if the sums over walks diverge.
        """
        # There is always a first shard, and it alone carries the barrier.
        tasks = [
            (slice(start, start + SHARD_PAIRS), cost, 0 if start else self._barrier)
            for start in range(0, max(len(self._pairs.weights), 1), SHARD_PAIRS)
        ]
        value = (self.arc_counts * cost).sum()
        gradient = self.arc_counts
        for log_sum, expected in cluster_map(_evaluate_shard, (self.hierarchy, self._pairs), tasks):
            value = value + log_sum
            gradient = gradient - expected
        return value, gradient

    def log_likelihood(self, cost: Floats) -> float:
        """Compute the log-likelihood alone, without the barrier."""
        pairs = self._pairs
        # Unlike `log_pairs`, this takes no search for each pair whose sum underflows.
        log_sums, _ = Walks(self.hierarchy, cost).expected_counts(*pairs)
        return float(-(self.arc_counts * cost).sum() - (pairs.weights * log_sums).sum())


def _evaluate_shard(
    hierarchy: Hierarchy, pairs: _Pairs, task: tuple[slice, Floats, float]
) -> tuple[float, Floats]:
    """Compute what a slice of the pairs adds to the loss, and to the expected arc counts."""
    shard, cost, barrier = task
    weights = pairs.weights[shard]
    try:
        walks = Walks(hierarchy, cost)
        log_sums, expected = walks.expected_counts(
            pairs.origins[shard], pairs.destinations[shard], weights, barrier=barrier
        )
    except DivergenceError:
        return np.inf, np.zeros_like(cost)
    return (weights * log_sums).sum() + barrier * walks.elimination.barrier, expected
