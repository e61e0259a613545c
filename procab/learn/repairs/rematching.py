"""Bring matched trips onto the repaired network, matching again those that a repair may change."""

from functools import cached_property

import numpy as np

from procab._util import Bools, Ints, Ledger, distributed_map, group_sums, parallel_map
from procab.learn.repairs.residuals import Fixes, unexplained_fixes
from procab.matching import BATCH_FIXES, Matcher, Matches, onto_repaired
from procab.network import Network
from procab.traces import batch_slices

# Matches are moved to the repaired network in batches of about this many fixes, to spare memory.
RELOCATED_FIXES = 250_000


class Rematcher:
    """Converts matches on `matched_on` to matches on `network`, which may have further repairs."""

    def __init__(self, network: Network, matched_on: Network) -> None:
        self.network = network
        self._matched_on = matched_on

    def __call__(self, matches: Matches, ledger: Ledger | None = None) -> Matches:
        if not self.network.repairs:
            return matches
        is_touched = self._are_touched(matches)
        touched, others = np.flatnonzero(is_touched), np.flatnonzero(~is_touched)
        slices = batch_slices(matches.trips.sizes[others], RELOCATED_FIXES)
        batches = list(parallel_map(lambda each: self._relocate(matches, others[each]), slices))
        tasks = matches.trips.take(touched).batches(BATCH_FIXES)
        for batch in distributed_map(Matcher.match, (self._matcher,), tasks):
            batches.append(batch)
            if ledger:
                done = sum(map(len, batches)) - len(others)
                ledger.progress("Matching trips again", done, len(touched))
        joined = Matches.join(batches)
        batches.clear()  # Each copy of a sample is hundreds of megabytes.
        return joined.take(np.argsort(np.append(others, touched)))

    def _relocate(self, matches: Matches, rows: Ints) -> Matches:
        return onto_repaired(matches.take(rows), self.network, self._matched_on)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.network)

    def _are_touched(self, matches: Matches) -> Bools:
        """Flag the trips with a fix that their map does not explain, within a step of a repair."""
        network = self.network
        fixes = Fixes.of(matches, self._matched_on)
        provenance = network.provenance
        is_repaired = provenance.segment_repair >= 0
        is_repaired[network.turn_segments[1][provenance.turn_repair >= 0]] = True
        is_unexplained = unexplained_fixes(matches, fixes, self._matched_on)
        is_near = fixes.are_near(is_unexplained, np.flatnonzero(is_repaired), network)
        is_touched = group_sums(is_near, matches.trips.indptr) > 0
        # A trip that is shifted against the map keeps its confidence of zero.
        has_confidence = group_sums(matches.piece("confidence"), matches.indptr) > 0
        return is_touched & has_confidence & ~matches.trips.are_paths
