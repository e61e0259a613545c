"""Bring matched trips onto the repaired network, matching again those that a repair may change."""

import numpy as np
from scipy.spatial import KDTree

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
    segment = np.flatnonzero(is_repaired)
    ends = network.shapes.point_at(np.append(segment, segment ^ 1), np.zeros(2 * len(segment)))
    fix = np.flatnonzero(unexplained_fixes(matches, fixes, network.drawn))
    step_m = np.diff(fixes.along_m, prepend=0, append=fixes.along_m[-1])
    reach_m = np.maximum(step_m[fix], step_m[fix + 1]) + 2 * fixes.tolerance_m[fix]
    is_near = KDTree(ends).query(fixes.xy[fix])[0] < reach_m
    is_touched = np.isin(np.arange(len(matches)), fixes.trip[fix[is_near]])
    # A trip that is shifted against the map keeps its confidence of zero.
    return is_touched & (group_sums(matches.piece("confidence"), matches.indptr) > 0)
