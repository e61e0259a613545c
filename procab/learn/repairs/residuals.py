"""Find the fixes that a match does not explain, and the subtracks around them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from procab._util import (
    Bools,
    Floats,
    Ints,
    distances,
    group_ids,
    group_medians,
    indptr_from_sizes,
    indptr_from_starts,
    run_starts,
)
from procab.matching import MatchedTracks, Matches
from procab.network import Network
from procab.traces import Tracks

# GPS error explains a distance from the route of this many median distances, or this many metres.
TOLERANCE_PER_MEDIAN = 7.0
MIN_TOLERANCE_M = 25.0
# Next to an unexplained fix, one at this share of its tolerance from the roads is off them too.
OFF_ROAD_TOLERANCES = 0.7
# A route between two fixes is implausible if it is this much longer than the straight line, and
# needs this multiple of the free-flow speed.
MIN_DETOUR_M = 60.0
MAX_SPEED_RATIO = 1.3
# More subtracks than this in a square of this side add time, but no knowledge.
MAX_TRACKS_PER_CELL = 30
CELL_M = 150.0


@dataclass(frozen=True, eq=False)
class Fixes:
    """Tracks in the network's plane. Arrays have a value for each fix.

    Attributes:
        tracks: The tracks, which are whole trips or parts of them.
        row: The fix's row among those of the whole trips.
        trip: The trip that it belongs to.
        vehicle: The number of that trip's vehicle.
        xy: Its position.
        tolerance_m: The greatest distance from the route that its trip's GPS error explains.
        weight: The number of subtracks that its own stands for, where they have been thinned.
    """

    tracks: Tracks
    row: Ints
    trip: Ints
    vehicle: Ints
    xy: Floats
    tolerance_m: Floats
    weight: Floats

    @classmethod
    def of(cls, matches: Matches, network: Network) -> Self:
        trips = matches.trips
        distance = matches.fix_match("distance")
        fleet_median = group_medians(distance, trips.indptr[[0, -1]])
        median = np.fmax(group_medians(distance, trips.indptr), fleet_median)
        tolerance = np.fmax(TOLERANCE_PER_MEDIAN * median, MIN_TOLERANCE_M)
        xy = network.shapes.project(trips.column("lat"), trips.column("lon"))
        trip = group_ids(trips.indptr)
        # A ferry need not keep to its line.
        is_on_ferry = np.append(network.is_ferry[matches.piece("segment")], False)
        is_aboard = is_on_ferry[np.maximum(matches.fix_piece, -1)]
        tolerance = np.where(is_aboard, np.inf, tolerance[trip])
        xy = np.nan_to_num(xy, posinf=1e10, neginf=-1e10)  # at the map's antipode
        vehicle = trips.table["vehicle"].factorize()[0][trip]
        return cls(trips, np.arange(len(trip)), trip, vehicle, xy, tolerance, np.ones(len(trip)))

    @cached_property
    def typical_tolerance_m(self) -> float:
        """The median tolerance of the fixes on land."""
        on_land = self.tolerance_m[np.isfinite(self.tolerance_m)]
        return float(np.median(on_land)) if len(on_land) else MIN_TOLERANCE_M

    @cached_property
    def track(self) -> Ints:
        """The track that each fix belongs to."""
        return group_ids(self.tracks.indptr)

    @cached_property
    def along_m(self) -> Floats:
        """The distance travelled, from fix to fix. Only differences within a track have meaning."""
        steps = distances(self.xy[1:], self.xy[:-1]) * (np.diff(self.track) == 0)
        return np.append(0, np.cumsum(steps.clip(max=1e5)))

    def are_between(self, flags: Bools) -> Bools:
        """Mark the fixes from each track's first flagged one to its last."""
        totals = np.append(0, np.cumsum(flags))
        at_start, at_end = (totals[self.tracks.indptr[self.track + end]] for end in (0, 1))
        return (totals[1:] > at_start) & (totals[:-1] < at_end)

    def in_tracks_with(self, flags: Bools) -> Bools:
        """Mark all the fixes of the tracks that have a flagged one."""
        return np.isin(self.track, self.track[flags])

    def are_near(self, flags: Bools, segments: Ints, network: Network) -> Bools:
        """Mark the flagged fixes that are within a step of an end of one of these segments."""
        ends = network.shapes.point_at(
            np.append(segments, segments ^ 1), np.zeros(2 * len(segments))
        )
        fix = np.flatnonzero(flags)
        step_m = np.diff(self.along_m, prepend=0, append=self.along_m[-1])
        reach_m = np.maximum(step_m[fix], step_m[fix + 1]) + 2 * self.tolerance_m[fix]
        is_near = flags.copy()
        is_near[fix] = KDTree(ends).query(self.xy[fix])[0] < reach_m
        return is_near

    def grow(self, flags: Bools, through: Bools) -> Bools:
        """Extend each run of flags over the adjoining fixes that `through` marks (hysteresis)."""
        run = np.cumsum(run_starts(self.track, flags | through))
        return np.isin(run, run[flags])

    def widen(self, flags: Bools, fixes: int, metres: float) -> Bools:
        """Extend each run of flags both ways within its track, by at least this many of each."""
        flagged = np.flatnonzero(flags)
        along = self.along_m
        first = np.searchsorted(along, along[flagged] - metres, "right") - 1
        last = np.searchsorted(along, along[flagged] + metres)
        indptr = self.tracks.indptr
        track = self.track[flagged]
        start = np.maximum(np.minimum(first, flagged - fixes), indptr[track])
        stop = np.minimum(np.maximum(last, flagged + fixes) + 1, indptr[track + 1])
        size = len(flags) + 1
        depth = np.cumsum(np.bincount(start, minlength=size) - np.bincount(stop, minlength=size))
        return depth[:-1] > 0

    def within(self, flags: Bools, metres: float, max_step_s: float) -> Bools:
        """Mark the fixes within this distance of a flagged one, by steps of at most this time."""
        is_long_step = np.diff(self.tracks.column("time"), prepend=np.nan) > max_step_s
        # The runs of short steps are set apart, so that no distance reaches into the next.
        along = self.along_m + 2 * metres * np.cumsum(run_starts(self.track) | is_long_step)
        start, stop = np.searchsorted(along[flags], [along - metres, along + metres])
        is_within: Bools = stop > start
        return is_within

    def runs(self, flags: Bools) -> tuple[Ints, Ints]:
        """Return the flagged fixes, and an indptr that groups the consecutive ones of a track."""
        rows = np.flatnonzero(flags)
        return rows, indptr_from_starts(run_starts(self.track[rows], rows - np.arange(len(rows))))

    def subtracks(self, flags: Bools) -> Self:
        """Make a track of each run of flagged fixes."""
        return self._take(*self.runs(flags))

    def spaced(self, seconds: float) -> Self:
        """Keep the first fix of each period of this length. A track without times keeps all."""
        elapsed = self.tracks.column("time") - self.tracks.first("time")[self.track]
        rows = np.flatnonzero(run_starts(self.track, elapsed // seconds))
        return self._take(rows, np.searchsorted(rows, self.tracks.indptr))

    def _take(self, rows: Ints, indptr: Ints) -> Self:
        tracks = Tracks(
            {name: values[rows] for name, values in self.tracks.columns.items()}, indptr
        )
        return type(self)(
            tracks,
            self.row[rows],
            self.trip[rows],
            self.vehicle[rows],
            self.xy[rows],
            self.tolerance_m[rows],
            self.weight[rows],
        )

    def thinned(self, flags: Bools) -> Self:
        """Keep an even sample of the tracks whose first flagged fixes lie in a crowded cell."""
        flagged = np.flatnonzero(flags)
        first = flagged[run_starts(self.track[flagged])]
        _, cell, size = np.unique(
            self.xy[first] // CELL_M, axis=0, return_inverse=True, return_counts=True
        )
        rank = np.argsort(np.argsort(cell, kind="stable")) - indptr_from_sizes(size)[cell]
        weight = np.zeros(len(self.tracks))
        step = np.maximum(size[cell] / MAX_TRACKS_PER_CELL, 1)
        weight[self.track[first]] = step * (rank % step < 1)
        return replace(self, weight=weight[self.track]).subtracks(weight[self.track] > 0)


def forbidden_pieces(matches: MatchedTracks, network: Network) -> tuple[Bools, Bools]:
    """Flag the pieces on closed segments, and those that are entered by a banned turn."""
    state = matches.states(network)
    previous = np.roll(state, 1)
    is_turn = matches.follows_a_turn & (previous >= 0) & (state >= 0)
    return state < 0, is_turn & (network.turns.arcs_between(previous, state) < 0)


def unexplained_fixes(
    matches: MatchedTracks,
    fixes: Fixes,
    network: Network,
    *,
    tolerances: float = 1.0,
    forbidden: bool = True,
    u_turn_s: float = 0.0,
) -> Bools:
    """Flag the fixes that are far from the route, or on either side of an implausible part of it.

    Args:
        matches: The matches of the fixes.
        fixes: The fixes.
        network: The network that they were matched on.
        tolerances: How many of its tolerances a fix may lie from the route.
        forbidden: Whether a closed segment or a banned turn is implausible, as a gap or too fast a
            detour always is.
        u_turn_s: The least time that a U-turn takes.
    """
    is_unexplained = ~(matches.fix_match("distance") <= tolerances * fixes.tolerance_m)
    fix_piece = matches.fix_piece
    matched = np.flatnonzero(fix_piece >= 0)
    if not len(matched):
        return is_unexplained
    is_unexplained[_are_close_outliers(matched, fixes)] = False
    piece = fix_piece[matched]
    before, after = matched[:-1], matched[1:]
    into_piece = matches.fix_match("offset")[matched] - matches.piece("start")[piece]

    def between_fixes(per_m: Floats) -> Floats:
        totals = matches.piece_length * per_m
        at_fix: Floats = (np.cumsum(totals) - totals)[piece] + into_piece * per_m[piece]
        return np.diff(at_fix)

    pace = (3.6 * ~network.is_ferry / network.free_flow_kmh)[matches.piece("segment")]
    detour_m = between_fixes(np.ones_like(pace)) - distances(fixes.xy[after], fixes.xy[before])
    seconds = np.diff(fixes.tracks.column("time")[matched])
    is_implausible = (detour_m > MIN_DETOUR_M) & (between_fixes(pace) > MAX_SPEED_RATIO * seconds)
    is_break = matches.piece("starts_run")
    is_u_turn = matches.piece("segment") == np.roll(matches.piece("segment"), 1) ^ 1
    is_implausible |= (np.diff(np.cumsum(is_u_turn)[piece]) > 0) & (seconds < u_turn_s)
    if forbidden:
        is_closed, is_banned = forbidden_pieces(matches, network)
        is_break = is_break | is_closed | is_banned
        is_unexplained[matched] |= is_closed[piece]
    is_implausible |= np.diff(np.cumsum(is_break)[piece]) > 0
    is_implausible &= fixes.track[before] == fixes.track[after]
    is_unexplained[before[is_implausible]] = True
    is_unexplained[after[is_implausible]] = True
    return is_unexplained


def _are_close_outliers(matched: Ints, fixes: Fixes) -> Bools:
    """Flag the fixes that are skipped alone, close between two others. That is mere jitter."""
    skipped = matched[:-1][np.diff(matched) == 2] + 1
    is_close = np.zeros(len(fixes.xy), bool)
    middle = (fixes.xy[skipped - 1] + fixes.xy[skipped + 1]) / 2
    is_close[skipped] = distances(fixes.xy[skipped], middle) < fixes.tolerance_m[skipped]
    return is_close
