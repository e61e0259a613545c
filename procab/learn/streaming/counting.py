"""Count the trips that are not in the sample, a batch at a time, on threads or on a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass

from procab._util import Ints, Ledger, distributed_map
from procab.context import Periods
from procab.core.paths import Hierarchy
from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.repairs import Rematcher
from procab.learn.selection import select_legs
from procab.matching import Matcher, Matches, TripSource
from procab.traces import batch_slices

# Trips are counted in batches of about this many fixes, since each batch has a fixed cost.
COUNTED_FIXES = 200_000


@dataclass(frozen=True, eq=False)
class TripCounter:
    """Brings matched trips onto the repaired map, selects their legs, and counts those."""

    rematcher: Rematcher
    hierarchy: Hierarchy
    periods: Periods
    fading: Fading

    def count_rows(self, matches: Matches, rows: Ints) -> Iterator[TripCounts]:
        """Yield the counts of these rows of some matches, in batches."""
        slices = batch_slices(matches.trips.sizes[rows], COUNTED_FIXES)
        batches = (matches.take(rows[each]) for each in slices)
        return (counts for counts, _ in distributed_map(TripCounter._count, (self,), batches))

    def match_and_count(
        self, source: TripSource, chosen: Ints, matcher: Matcher, ledger: Ledger
    ) -> Iterator[TripCounts]:
        """Yield the counts of the trips with these numbers, and record what became of them."""
        done = 0
        for counts, selection in source.map_matches(self._count, matcher, chosen, COUNTED_FIXES):
            yield counts
            ledger.add_counts(selection)
            done += counts.trips + selection.trips.dropped.total()
            ledger.progress("Counting trips", done, len(chosen))

    def _count(self, matches: Matches) -> tuple[TripCounts, Ledger]:
        network = self.rematcher.network
        selection = Ledger()
        legs = select_legs(self.rematcher(matches), network, self.hierarchy, selection)
        return TripCounts.of(legs, network, self.hierarchy, self.periods, self.fading), selection
