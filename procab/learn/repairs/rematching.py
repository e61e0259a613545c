"""Bring matched trips onto the repaired network, matching again those that a repair may change."""

from functools import cached_property

import numpy as np

from procab._util import Bools, Ledger, distributed_map, group_sums
from procab.learn.repairs.residuals import Fixes, unexplained_fixes
from procab.matching import BATCH_FIXES, Matcher, Matches, onto_repaired
from procab.network import Network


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
        kept = matches.take(others)
        batches = [onto_repaired(kept, self.network, self._matched_on)] if len(others) else []
        tasks = matches.trips.take(touched).batches(BATCH_FIXES)
        for batch in distributed_map(Matcher.match, (self._matcher,), tasks):
            batches.append(batch)
            if ledger:
                done = sum(map(len, batches)) - len(others)
                ledger.progress("Matching trips again", done, len(touched))
        return Matches.join(batches).take(np.argsort(np.append(others, touched)))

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
