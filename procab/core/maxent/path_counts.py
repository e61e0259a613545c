"""The sufficient statistics of observed paths: how often each arc and each pair of ends occurs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import Bools, Floats, Ints, are_indices, group_ids
from procab.core.maxent.observed_paths import ObservedPaths
from procab.core.paths import Graph


@dataclass(frozen=True, eq=False)
class PathCounts:
    """All that the likelihood needs of some paths. The counts of several batches add up.

    Attributes:
        arcs: How often each arc was taken.
        origins: The first state of each distinct pair of ends.
        destinations: Its last state.
        pairs: How many paths have those ends, less the gaps that have them.
    """

    arcs: Floats
    origins: Ints
    destinations: Ints
    pairs: Floats

    @classmethod
    def of(
        cls,
        graph: Graph,
        observed: ObservedPaths,
        joined: Bools | None = None,
        trip_weight: Floats | None = None,
    ) -> Self:
        """Count some paths.

        Args:
            graph: Their graph.
            observed: The paths.
            joined: For each path, whether it continues the one before after an unobserved gap.
            trip_weight: How many times each trip counts; once by default.
        """
        joined = np.zeros(len(observed), bool) if joined is None else joined
        weight = np.ones(len(observed)) if trip_weight is None else trip_weight[observed.trip]
        is_continued = np.roll(joined, -1)
        arcs = np.bincount(observed.arcs, weight[group_ids(observed.indptr)], graph.arc_count)
        counts = cls(
            arcs=arcs.astype(np.float64),
            origins=np.append(observed.origin[~joined], observed.destination[is_continued]),
            destinations=np.append(observed.destination[~is_continued], observed.origin[joined]),
            pairs=np.append(weight[~joined], -weight[joined]),
        )
        return cls.sum([counts])

    @classmethod
    def sum(cls, parts: Sequence[Self]) -> Self:
        """Add up counts on one graph."""
        origins = np.concatenate([part.origins for part in parts])
        destinations = np.concatenate([part.destinations for part in parts])
        size = destinations.max(initial=0) + 1
        keys, pair = np.unique(origins * size + destinations, return_inverse=True)
        pairs = np.bincount(pair, np.concatenate([part.pairs for part in parts]))
        arcs = np.sum([part.arcs for part in parts], axis=0)
        return cls(arcs, keys // size, keys % size, pairs.astype(np.float64))

    def scaled(self, factor: float) -> Self:
        return replace(self, arcs=factor * self.arcs, pairs=factor * self.pairs)

    def is_valid(self, graph: Graph) -> bool:
        """Check the shapes and indices against the graph."""
        return (
            self.arcs.shape == (graph.arc_count,)
            and self.origins.shape == self.destinations.shape == (len(self.pairs),)
            and self.pairs.ndim == 1
            and are_indices(self.origins, graph.size)
            and are_indices(self.destinations, graph.size)
        )
