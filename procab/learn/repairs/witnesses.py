"""Choose the trips and subtracks that may testify against the map."""

from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from procab._util import Bools, group_sums
from procab.learn.repairs.residuals import MIN_TOLERANCE_M, Fixes
from procab.learn.selection import MIN_CONFIDENCE
from procab.matching import Matches

# A trip's ends are this long.
END_M = 120.0
# A track is compared with others at this many fixes. A copy has this share of them, and at least
# so many, within this distance of the original's.
COMPARED_FIXES = 8
MIN_COPIED_SHARE = 0.75
MIN_COPIED_FIXES = 4
COPY_M = 2.0


def are_aligned(matches: Matches, fixes: Fixes) -> Bools:
    """Flag the trips that are neither shifted against the map nor unrelated to it.

    A long missing road lowers a trip's confidence as a shift does, but leaves both its ends on the
    roads. A trip that is known to be shifted has no confidence at all.
    """
    indptr = matches.trips.indptr
    is_close = matches.fix_match("distance") < MIN_TOLERANCE_M / 2
    has_ends_on_roads = group_sums(matches.piece("confidence"), matches.indptr) > 0
    for end in indptr[:-1], indptr[1:] - 1:
        is_in_end = fixes.widen(np.isin(fixes.row, end), 1, END_M)
        close = group_sums(is_in_end & is_close, indptr)
        has_ends_on_roads &= 2 * close > group_sums(is_in_end, indptr)
    return has_ends_on_roads | (matches.mean_confidence() >= MIN_CONFIDENCE)


def without_copies(fixes: Fixes) -> Fixes:
    """Drop the tracks that repeat an earlier one fix for fix, as separate drives never do.

    Exactly equal points of different vehicles are separate drives in a log made without noise.
    """
    if not len(fixes.tracks):
        return fixes
    indptr = fixes.tracks.indptr
    first = indptr[:-1]
    last = indptr[1:] - 1
    # Even distances, since the fixes of vehicles that wait at one place do coincide.
    along = np.linspace(fixes.along_m[first], fixes.along_m[last], COMPARED_FIXES)
    compared = np.unique(np.searchsorted(fixes.along_m, along).clip(first, last))
    pairs = KDTree(fixes.xy[compared]).sparse_distance_matrix(
        KDTree(fixes.xy), COPY_M, output_type="ndarray"
    )
    fix = compared[pairs["i"]]
    other = pairs["j"]
    is_made_up = (pairs["v"] == 0) & (fixes.vehicle[fix] != fixes.vehicle[other])
    is_repeat = (fixes.track[other] < fixes.track[fix]) & ~is_made_up
    fix = fix[is_repeat]
    other = other[is_repeat]
    # The lag between two fixes' rows is the same all along a copy.
    repeats = Counter(zip(fixes.track[fix].tolist(), (fix - other).tolist(), strict=True))
    needed = np.maximum(MIN_COPIED_SHARE * np.bincount(fixes.track[compared]), MIN_COPIED_FIXES)
    copies = [track for (track, _), count in repeats.items() if count >= needed[track]]
    return fixes.subtracks(~np.isin(fixes.track, copies))
