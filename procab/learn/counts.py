"""Count the turns, the pairs of ends and the timed passes of trips that are not kept one by one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import group_ids
from procab.context import Periods
from procab.core.maxent import ObservedPaths, PathCounts
from procab.core.paths import Hierarchy
from procab.learn.diversions import split_diverted_paths
from procab.learn.fading import Fading
from procab.learn.travel_times import find_timed_passes, weighted_totals
from procab.matching import Matches, to_observed_paths
from procab.model import PassTotals
from procab.network import Correspondence, Merger, Network


@dataclass(frozen=True, eq=False)
class TripCounts:
    """All that the costs and the travel times need of some trips. Counts of batches add up.

    Attributes:
        paths: The turns and the pairs of ends. No gap is bridged, so each piece counts as a path.
        passes: The times along whole segments.
        trips: The number of whole trips, whatever their weights.
    """

    paths: PathCounts
    passes: PassTotals
    trips: int

    @classmethod
    def empty(cls, network: Network) -> Self:
        return cls(PathCounts.of(network.turns, ObservedPaths.empty()), PassTotals().scaled(1.0), 0)

    @classmethod
    def of(
        cls, legs: Matches, network: Network, hierarchy: Hierarchy, periods: Periods, fading: Fading
    ) -> Self:
        """Count the legs that `select_legs` kept."""
        if not len(legs):
            return cls.empty(network)
        start = legs.trips.first("time")
        weight = fading.weights(start)
        paths = split_diverted_paths(to_observed_paths(legs, network), start, network, hierarchy)
        return cls(
            PathCounts.of(network.turns, paths, trip_weight=weight),
            weighted_totals(find_timed_passes(legs, network), periods, weight).summed(),
            len(np.unique(legs.whole_trip)),
        )

    def plus(self, batches: Iterable[Self]) -> Self:
        """Add the counts of many batches, in about twice the memory of the result."""
        pending = [self]
        for batch in batches:
            pending.append(batch)
            if sum(each._size for each in pending[1:]) > pending[0]._size:
                pending = [self._sum(pending)]
        return self._sum(pending)

    def scaled(self, factor: float) -> Self:
        return replace(self, paths=self.paths.scaled(factor), passes=self.passes.scaled(factor))

    def onto_repaired(self, network: Network, counted_on: Network) -> Self:
        """Carry the counts over to a map with further repairs, which may cut its roads."""
        if network is counted_on:
            return self
        merger = Merger(network, counted_on)
        last_part = merger.last_parts()
        paths = PathCounts(
            merger.spread_turns(self.paths.arcs),
            last_part[self.paths.origins],
            last_part[self.paths.destinations],
            self.paths.pairs,
        )
        # The parts of a segment share its time by their lengths.
        length = counted_on.shapes.length[self.passes.segment]
        parts = Correspondence(counted_on, network).pieces(self.passes.segment, 0 * length, length)
        row = group_ids(parts.indptr)
        passes = self.passes.take(row)
        share = network.shapes.length[parts.segment] / length[row]
        passes = replace(passes, segment=parts.segment, seconds=share * passes.seconds)
        return replace(self, paths=paths, passes=passes)

    def is_valid(self, network: Network, periods: Periods) -> bool:
        """Check the shapes and indices."""
        return self.paths.is_valid(network.turns) and self.passes.is_valid(
            network.segment_count, len(periods.names)
        )

    @property
    def _size(self) -> int:
        return len(self.paths.arcs) + len(self.paths.pairs) + len(self.passes)

    @classmethod
    def _sum(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            PathCounts.sum([part.paths for part in parts]),
            PassTotals.join([part.passes for part in parts]).summed(),
            sum(part.trips for part in parts),
        )
