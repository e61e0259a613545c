"""Judge candidate repairs, by matching stretches of trips with them and without them."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from procab._util import Bools, Floats, Ints, group_ids, indptr_from_starts, rows_by_value, run_starts
from procab.learn.repairs.changes import whole_segments
from procab.learn.repairs.residuals import Fixes, forbidden_pieces, unexplained_fixes
from procab.matching import MatchedTracks, Matches
from procab.network import Network

# A repair needs this many trips, and this share of all that passed from before it to after it.
MIN_TRIPS = 3
MIN_SHARE_OF_PASSING = 0.02
# For each trip that it explains, at most this many may stay unexplained there.
MAX_UNEXPLAINED_PER_TRIP = 1.0
# A passage is explained if at most this share of its fixes are not.
MAX_UNEXPLAINED_SHARE = 0.25
THROUGH = True
DEBUG = []


class Traffic:
    """Tells which trips drove each segment of the drawn map."""

    def __init__(self, matches: Matches) -> None:
        segment = matches.piece("segment")
        order = np.argsort(segment, kind="stable")
        self._segment = segment[order]
        self._trip = group_ids(matches.indptr)[order]

    def count_on_both(self, first: int, second: int) -> int:
        """Count the trips that drove both of these segments."""
        return len(np.intersect1d(self._trips_on(first), self._trips_on(second)))

    def _trips_on(self, segment: int) -> Ints:
        start, stop = np.searchsorted(self._segment, [segment, segment + 1])
        return self._trip[start:stop]


class _Passages(NamedTuple):
    """The runs of candidate pieces. Each array has a value for each candidate piece.

    Attributes:
        piece: The piece.
        before: The piece before its run.
        after: The piece after its run.
        first_fix: The last fix before its run.
        last_fix: The first fix after its run.
    """

    piece: Ints
    before: Ints
    after: Ints
    first_fix: Ints
    last_fix: Ints


def judge_candidates(
    matches: MatchedTracks,
    fixes: Fixes,
    network: Network,
    is_candidate: Bools,
    is_needed: Bools,
    traffic: Traffic,
) -> tuple[set[int], set[tuple[int, int]]]:
    """Find the segments and banned turns that enough separate trips need, as whole segments.

    Args:
        matches: The matches on the network with the candidates.
        fixes: Their fixes.
        network: That network.
        is_candidate: Marks its segments that are closed or missing without the candidates.
        is_needed: Marks the fixes that no legal route explains without them.
        traffic: The routes of all trips.
    """
    segment = matches.piece("segment")
    whole = whole_segments(network)[segment]
    _, is_banned = forbidden_pieces(matches, network)
    is_unexplained = unexplained_fixes(matches, fixes, network, forbidden=False)
    passages = _find_passages(matches, is_candidate[segment], is_banned)
    piece, first, last = passages.piece, passages.first_fix, passages.last_fix

    def count(flags: Bools) -> Ints:
        totals = np.append(0, np.cumsum(flags))
        return totals[last + 1] - totals[first]

    is_evidence = (count(is_needed) > 0) & ~matches.piece("inferred")[piece]
    is_evidence &= count(is_unexplained) <= MAX_UNEXPLAINED_SHARE * (last - first + 1)
    is_evidence &= is_banned[piece] | (2*matches.piece_length[piece] > network.shapes.length[segment[piece]])
    passages = _Passages(*(column[is_evidence] for column in passages))
    keys = [
        (int(whole[row - 1]), int(whole[row])) if is_banned[row] else (int(whole[row]),)
        for row in passages.piece.tolist()
    ]
    unexplained = np.flatnonzero(is_unexplained)
    unexplained_tree = KDTree(fixes.xy[unexplained])
    accepted = []
    for key, rows in rows_by_value(keys).items():
        trips = _count_separate_trips(fixes, passages.first_fix[rows])
        if trips < MIN_TRIPS:
            continue
        ends = np.column_stack([whole[passages.before[rows]], whole[passages.after[rows]]])
        pairs, counts = np.unique(ends, axis=0, return_counts=True)
        passing = traffic.count_on_both(*pairs[counts.argmax()])
        typical = segment[passages.piece[rows[:1]]]
        middle = network.shapes.point_at(typical, network.shapes.length[typical] / 2 * (len(key) == 1))
        radius = 2 * np.median(fixes.tolerance_m[passages.first_fix[rows]])
        nearby = unexplained[unexplained_tree.query_ball_point(middle[0], radius)]
        failed = len(np.setdiff1d(fixes.trip[nearby], fixes.trip[passages.first_fix[rows]]))
        ok = trips >= MIN_TRIPS - 1 + MIN_SHARE_OF_PASSING * passing and failed <= MAX_UNEXPLAINED_PER_TRIP * trips
        DEBUG.append((key, trips, passing, failed, ok, *middle[0].round()))
        if ok:
            accepted.append(key)
    segments = {key[0] for key in accepted if len(key) == 1}
    return segments, {(key[0], key[1]) for key in accepted if len(key) == 2 and min(key) >= 0}


def _find_passages(matches: MatchedTracks, is_candidate: Bools, is_banned: Bools) -> _Passages:
    """Find the runs of candidate pieces that have a fix on a known road before and after them."""
    piece = np.flatnonzero(is_candidate | is_banned)
    run = np.cumsum(matches.piece("starts_run"))
    indptr = indptr_from_starts(run_starts(run[piece], piece - np.arange(len(piece))))
    passage = group_ids(indptr)
    first, last = piece[indptr[:-1]][passage], piece[indptr[1:] - 1][passage]
    before, after = first - 1, last + is_candidate[last]
    if not THROUGH:
        before = before + matches.piece("starts_run")[first]
        after = np.where(np.append(run, -1)[after] == run[last], after, last)
    matched = np.flatnonzero(matches.fix_piece >= 0)
    fix_piece = matches.fix_piece[matched]
    is_through = (np.append(run, -1)[before] == run[piece]) & (np.append(run, -1)[after] == run[piece])
    piece, before, after = piece[is_through], before[is_through], after[is_through]
    first_fix = matched[np.searchsorted(fix_piece, before, "right") - 1]
    last_fix = matched[np.searchsorted(fix_piece, after)]
    if not THROUGH:
        first_fix = np.where(is_candidate[before], matched[np.searchsorted(fix_piece, before)], first_fix)
        last_fix = np.where(is_candidate[after], matched[np.searchsorted(fix_piece, after, "right") - 1], last_fix)
    return _Passages(piece, before, after, first_fix, last_fix)


def _count_separate_trips(fixes: Fixes, fix: Ints) -> int:
    """Count the trips of these fixes. Those with the same position or second are copies of one."""
    second = fixes.tracks.column("time")[fix].round()
    labels = fixes.trip[fix], second, fixes.xy[fix].round(1)
    return min(len(np.unique(label, axis=0)) for label in labels)
