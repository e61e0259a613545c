"""Judge candidate repairs by the trips that they explain, and that no legal route does."""

from typing import NamedTuple, Self

import numpy as np
import shapely
from scipy.spatial import KDTree

from procab._util import (
    Bools,
    Floats,
    Ints,
    concat_ranges,
    group_ids,
    indptr_from_starts,
    rows_by_value,
    run_starts,
)
from procab.learn.repairs.centrelines import MAX_UNSEEN_M
from procab.learn.repairs.changes import are_never_opened, whole_segments
from procab.learn.repairs.residuals import Fixes, forbidden_pieces, unexplained_fixes
from procab.matching import MatchedTracks, Matches
from procab.network import MAX_SWERVE_M, Network, Streets

# A repair needs this many trips. GPS error and lawbreakers may account for a share of all who pass,
# so one more is needed for each so many of those.
MIN_TRIPS = 3
PASSING_PER_FURTHER_TRIP = 50
# So many of an added road's passages are examined for being swerves.
SWERVE_SAMPLE = 5
# A passage is explained if at most this share of its fixes are not.
MAX_UNEXPLAINED_SHARE = 0.25
# An added road has at least this share of the fixes that its trips would leave on it. Otherwise it
# only cuts a corner between fixes, or spans a silence.
MIN_SHARE_OF_EXPECTED_FIXES = 0.4
# Multiples of the profile's typical speed. A passenger goes faster than the first. Far from all
# roads, whatever goes slower than the second may be a ferry.
MAX_SPEED_FACTOR = 4.0
MIN_REMOTE_SPEED_FACTOR = 0.65
REMOTE_M = 150.0


class Traffic:
    """Tells which trips drove each segment, which is named as in `whole_segments`."""

    def __init__(self, matches: Matches, network: Network) -> None:
        segment = whole_segments(network)[matches.piece("segment")]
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
    """Runs of candidates between two legal pieces, with a row for each piece of a run.

    Attributes:
        piece: The piece, which is on a candidate segment or is entered by a banned turn.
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

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in self))

    def count_fixes(self, flags: Bools) -> Ints:
        """Count the flagged fixes of each passage."""
        totals: Ints = np.append(0, np.cumsum(flags))
        return totals[self.last_fix + 1] - totals[self.first_fix]


class Trial:
    """Subtracks of trips, matched on a network that has the candidates.

    Args:
        matches: The matches.
        fixes: Their fixes.
        network: The network.
        is_candidate: Marks its segments that are closed or missing without the candidates.
    """

    def __init__(
        self, matches: MatchedTracks, fixes: Fixes, network: Network, is_candidate: Bools
    ) -> None:
        self._matches = matches
        self._fixes = fixes
        self._network = network
        self._segment = matches.piece("segment")
        self._whole = whole_segments(network)[self._segment]
        self._is_candidate = is_candidate[self._segment]
        _, self._is_banned = forbidden_pieces(matches, network)
        self._streets = Streets(network, ~is_candidate & (network.segment_state >= 0))
        self._fix_piece = matches.fix_piece
        self._is_unexplained = unexplained_fixes(matches, fixes, network, forbidden=False)
        self._unexplained_trip = fixes.trip[self._is_unexplained]
        self._unexplained_tree = KDTree(fixes.xy[self._is_unexplained])

    def accepted(
        self, is_needed: Bools, traffic: Traffic
    ) -> tuple[dict[int, int], set[tuple[int, int]]]:
        """Find the segments that enough trips need, each with its passages, and the banned turns.

        Segments are named as in `whole_segments`.

        Args:
            is_needed: Marks the fixes that no legal route explains without the candidates.
            traffic: The routes of all trips.
        """
        passages = self._find_passages()
        passages = passages.take(self._are_evidence(passages, is_needed))
        # A turn is known by both its segments, and a segment by itself twice.
        entered = self._whole[passages.piece]
        left = self._whole[passages.piece - self._is_banned[passages.piece]]
        keys = zip(left.tolist(), entered.tolist(), strict=True)
        accepted = {
            key: len(rows)
            for key, rows in rows_by_value(keys).items()
            if self._are_convincing(passages.take(rows), traffic)
        }
        segments = {first: count for (first, second), count in accepted.items() if first == second}
        return segments, {turn for turn in accepted if self._is_drawn_turn(*turn)}

    def _is_drawn_turn(self, first: int, second: int) -> bool:
        drawn = self._network.drawn
        segments = np.array([first, second])
        is_drawn = segments.min() >= 0 and (drawn.segment_state[segments] >= 0).all()
        return bool(first != second and is_drawn and drawn.are_consecutive(*segments))

    def _find_passages(self) -> _Passages:
        piece = np.flatnonzero(self._is_candidate | self._is_banned)
        # The padding belongs to no run of the route.
        run = np.append(np.cumsum(self._matches.piece("starts_run")), 0)
        indptr = indptr_from_starts(run_starts(run[piece], piece - np.arange(len(piece))))
        passage = group_ids(indptr)
        before = piece[indptr[:-1]][passage] - 1
        last = piece[indptr[1:] - 1][passage]
        after = last + self._is_candidate[last]
        is_through = (run[before] == run[piece]) & (run[after] == run[piece])
        piece, before, after = piece[is_through], before[is_through], after[is_through]
        matched = np.flatnonzero(self._fix_piece >= 0)
        first_fix = matched[np.searchsorted(self._fix_piece[matched], before, "right") - 1]
        last_fix = matched[np.searchsorted(self._fix_piece[matched], after)]
        return _Passages(piece, before, after, first_fix, last_fix)

    def _are_evidence(self, passages: _Passages, is_needed: Bools) -> Bools:
        """Flag the pieces that were seen to be driven, in passages that only candidates explain."""
        piece = passages.piece
        sizes = passages.last_fix - passages.first_fix + 1
        is_explained = passages.count_fixes(self._is_unexplained) <= MAX_UNEXPLAINED_SHARE * sizes
        length = self._network.shapes.length[self._segment[piece]]
        is_driven = self._is_banned[piece] | (self._matches.piece_length[piece] > length / 2)
        is_seen: Bools = is_driven & ~self._matches.piece("inferred")[piece]
        is_seen &= ~are_never_opened(self._segment[piece], self._network)
        return is_seen & is_explained & (passages.count_fixes(is_needed) > 0)

    def _are_convincing(self, passages: _Passages, traffic: Traffic) -> bool:
        """Tell whether these passages, all by one segment or turn, are enough to repair it."""
        if len(passages.piece) < MIN_TRIPS:
            return False
        ends = np.column_stack([self._whole[passages.before], self._whole[passages.after]])
        pairs, counts = np.unique(ends, axis=0, return_counts=True)
        passing = traffic.count_on_both(*pairs[counts.argmax()])
        trips = self._count_separate_trips(passages)
        unthinned = trips * self._fixes.weight[passages.first_fix].mean()
        if trips < MIN_TRIPS or unthinned < MIN_TRIPS + passing // PASSING_PER_FURTHER_TRIP:
            return False
        # In a car park or an urban canyon, a line that fits some trips leaves more unexplained.
        piece = passages.piece[0]
        segment = self._segment[[piece]]
        offset = self._network.shapes.length[segment] / 2 * self._is_candidate[piece]
        middle = self._network.shapes.point_at(segment, offset)
        if self._count_unexplained_trips(passages, middle) > trips:
            return False
        is_drawn = self._whole[piece] >= 0
        return is_drawn or (
            self._has_its_fixes(passages)
            and not self._are_carried(passages, middle)
            and not self._are_swerves(passages)
        )

    def _count_separate_trips(self, passages: _Passages) -> int:
        """Count the trips. Those with a fix at the same second are one, logged twice."""
        fix = passages.first_fix
        labels = self._fixes.trip[fix], self._fixes.tracks.column("time")[fix].round()
        return min(len(np.unique(label, equal_nan=False)) for label in labels)

    def _count_unexplained_trips(self, passages: _Passages, middle: Floats) -> int:
        """Count the other trips that have an unexplained fix near the middle of the candidate."""
        radius = 2 * np.median(self._fixes.tolerance_m[passages.first_fix])
        nearby = self._unexplained_trip[self._unexplained_tree.query_ball_point(middle[0], radius)]
        return len(np.setdiff1d(nearby, self._fixes.trip[passages.first_fix]))

    def _has_its_fixes(self, passages: _Passages) -> bool:
        """Tell whether an added road has fixes all along it, as many as its trips would leave."""
        fixes = self._fixes
        matches = self._matches
        segment = self._segment[passages.piece[0]]
        length = self._network.shapes.length[segment]
        is_on_road = np.append(self._segment >> 1 == segment >> 1, False)
        seen = np.flatnonzero(is_on_road[np.maximum(self._fix_piece, -1)])
        seen = seen[matches.fix_match("distance")[seen] < fixes.tolerance_m[seen] / 2]
        offset = matches.fix_match("offset")[seen]
        offset = np.where(self._segment[self._fix_piece[seen]] == segment, offset, length - offset)
        longest_unseen_m = np.diff(np.sort([0, *offset, length])).max()

        step_counts = passages.last_fix - passages.first_fix
        steps = np.diff(fixes.along_m)[concat_ranges(passages.first_fix, step_counts)]
        # Weighted by distance, so that waiting does not count.
        step_m = max(float(np.average(steps, weights=steps + 1e-6)), 1)
        needed = MIN_SHARE_OF_EXPECTED_FIXES * len(passages.piece) * length / step_m - 1
        # Long steps do not show where even a short road lies.
        if step_m > 2 * MAX_UNSEEN_M:
            needed = max(needed, MIN_TRIPS)
        return bool(len(seen) >= needed and longest_unseen_m <= MAX_UNSEEN_M)

    def _are_carried(self, passages: _Passages, middle: Floats) -> bool:
        """Tell whether the pace is that of a ferry or a train, and not the traveller's own."""
        first, last = passages.first_fix, passages.last_fix
        along = self._fixes.along_m
        time = self._fixes.tracks.column("time")
        speed = np.median((along[last] - along[first]) / np.maximum(time[last] - time[first], 1))
        factor = speed / self._network.thresholds.typical_speed_mps
        to_road_m = self._network.drawn.spatial_index.distance_to_road(middle, REMOTE_M)
        is_ferry = np.isinf(to_road_m[0]) and factor < MIN_REMOTE_SPEED_FACTOR
        return bool(is_ferry or factor > MAX_SPEED_FACTOR)

    def _are_swerves(self, passages: _Passages) -> bool:
        """Tell whether most trips only swerve from a street, as by drift or through a forecourt."""
        sample = np.unique(np.linspace(0, len(passages.piece) - 1, SWERVE_SAMPLE).astype(int))
        swerves = sum(map(self._is_swerve, passages.piece[sample], passages.first_fix[sample]))
        return 2 * swerves >= len(sample)

    def _is_swerve(self, piece: int, fix: int) -> bool:
        """Tell whether a track leaves a street before a piece, keeps near it, and rejoins it."""
        shapes = self._network.shapes
        track = self._fixes.track[fix]
        start, stop = self._matches.indptr[track : track + 2]
        later = self._segment[piece + 1 : stop].tolist()
        for left in range(piece - 1, start - 1, -1):
            reach_m = shapes.length[self._segment[left + 1 : stop]].sum()
            street = list(self._streets.ahead(self._segment[left], reach_m))
            rejoined = next((segment for segment in street[1:] if segment in later), None)
            if rejoined is not None:
                route = self._segment[left : piece + 2 + later.index(rejoined)]
                skipped = np.array(street[: street.index(rejoined) + 1])
                lines = _line_of(route, self._network), _line_of(skipped, self._network)
                return bool(shapely.hausdorff_distance(*lines) < MAX_SWERVE_M)
        return False


def _line_of(segments: Ints, network: Network) -> shapely.MultiLineString:
    shapes = network.shapes
    roads = segments >> 1
    return shapely.MultiLineString(
        [shapes.xy[shapes.indptr[road] : shapes.indptr[road + 1]] for road in roads]
    )
