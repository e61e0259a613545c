"""Bring matched trips onto the repaired network, matching again those that a repair may change."""

import numpy as np

from procab._util import Bools, Cluster, Ledger, group_sums
from procab.learn.repairs.residuals import Fixes, unexplained_fixes
from procab.matching import Matcher, Matches, matched_batches, onto_repaired
from procab.network import Network


def match_again(
    matches: Matches, network: Network, ledger: Ledger, cluster: Cluster | None = None
) -> Matches:
    """Convert matches on `network.drawn` to matches on `network`, in the same order."""
    if not network.repairs:
        return matches
    is_touched = _are_touched(matches, network)
    touched, others = np.flatnonzero(is_touched), np.flatnonzero(~is_touched)
    batches = [onto_repaired(matches.take(others), network)] if len(others) else []
    if len(touched):
        trips = [matches.trips.take(touched)]
        batches += matched_batches(Matcher(network), trips, len(touched), None, ledger, cluster)
    return Matches.join(batches).take(np.argsort(np.append(others, touched)))


def _are_touched(matches: Matches, network: Network) -> Bools:
    """Flag the trips with a fix that the drawn map does not explain, within a step of a repair."""
    fixes = Fixes.of(matches, network.drawn)
    provenance = network.provenance
    is_repaired = provenance.segment_repair >= 0
    is_repaired[network.turn_segments[1][provenance.turn_repair >= 0]] = True
    is_unexplained = unexplained_fixes(matches, fixes, network.drawn)
    is_near = fixes.are_near(is_unexplained, np.flatnonzero(is_repaired), network)
    is_touched = group_sums(is_near, matches.trips.indptr) > 0
    # A trip that is shifted against the map keeps its confidence of zero.
    return is_touched & (group_sums(matches.piece("confidence"), matches.indptr) > 0)
