"""Find where the present leg began, for a trip under way that has looped, such as a cab's shift.

The start of such a trip says nothing of where it is heading. Its present leg begins at the earlier
point from which it has made the most progress: the straight distance, less a share of the distance
driven. Unlike the legs that are learned from, this needs neither the route nor a look ahead.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    distances,
    group_argmax,
    group_ids,
    group_sums,
    take_groups,
)
from procab.matching import MatchedTracks
from procab.network import Network
from procab.traces import TripThresholds

# A trip has looped once it is this many times as long as the straight line from its start, and
# longer by this many lengths of the shortest trip. After a smaller loop, its start still helps.
LOOP_CIRCUITY = 3.0
LOOP_TRIP_LENGTHS = 12.0
# A zigzag through a grid of streets still makes progress.
DRIVEN_SHARE = 0.7
# A live trip remembers so many positions, at least this many lengths of the shortest trip apart.
MAX_POSITIONS = 32
SPACING_TRIP_LENGTHS = 0.5

# The x and y of a point on the map's plane.
Point = tuple[float, float]
Metres = TypeVar("Metres", float, Floats)


def present_leg_starts(
    matches: MatchedTracks, network: Network, is_usable: Bools, last_piece: Ints
) -> Ints:
    """Find the piece on which each trip's present leg began; -1 if the trip has not looped.

    Args:
        matches: The trips so far.
        network: Their network.
        is_usable: Whether a leg may begin on each piece.
        last_piece: The piece that each trip is on, or -1.
    """
    trip = group_ids(matches.indptr)
    pieces = np.arange(len(trip))
    start = matches.start_points(pieces, network)
    end = matches.end_points(pieces, network)
    gap_m = distances(start, end[pieces - 1])
    to_end_m = np.cumsum(gap_m + matches.piece_length)
    to_start_m = to_end_m - matches.piece_length
    first = matches.indptr[trip]
    loops = _is_loop(to_end_m - to_start_m[first], distances(start[first], end), network.thresholds)
    looped = np.flatnonzero((group_sums(np.asarray(loops), matches.indptr) > 0) & (last_piece >= 0))
    starts = np.full(len(matches), -1)
    if not len(looped):
        return starts

    last = last_piece[trip]
    progress = _progress(to_end_m[last] - to_start_m, distances(start, end[last]))
    progress[~is_usable] = -np.inf
    candidates, indptr = take_groups(matches.indptr, looped)
    starts[looped] = candidates[group_argmax(progress[candidates], indptr)]
    return starts


class RoutePoint(NamedTuple):
    """A position on a state, and on the map's plane, that a vehicle had at some time."""

    state: int
    offset: float
    xy: Point
    time: float


class PresentLeg:
    """Follows the present leg of one live trip, in bounded memory."""

    __slots__ = ("_origin", "_points", "_thresholds", "has_looped")

    def __init__(self, thresholds: TripThresholds) -> None:
        self._thresholds = thresholds
        self.has_looped = False
        self._origin = (math.nan, math.nan)
        # Each position, with the metres driven up to it.
        self._points: list[tuple[RoutePoint, float]] = []

    def update(self, point: RoutePoint) -> RoutePoint | None:
        """Take the next position. Return where the leg began, or None if there was no loop."""
        points = self._points
        here = point.xy
        if not points:
            self._origin = here
            points.append((point, 0.0))
        last, driven_m = points[-1]
        step_m = math.dist(last.xy, here)
        driven_m += step_m
        # Closer positions would add up the GPS error of a vehicle that stands.
        if step_m >= SPACING_TRIP_LENGTHS * self._thresholds.min_trip_length_m:
            points.append((point, driven_m))
            del points[:-MAX_POSITIONS]
        self.has_looped |= bool(_is_loop(driven_m, math.dist(self._origin, here), self._thresholds))
        if not self.has_looped:
            return None
        progress = [
            _progress(driven_m - before_m, math.dist(earlier.xy, here))
            for earlier, before_m in points
        ]
        return points[progress.index(max(progress))][0]


def _is_loop(driven_m: Metres, straight_m: Metres, thresholds: TripThresholds) -> Bools | bool:
    is_long = driven_m - straight_m > LOOP_TRIP_LENGTHS * thresholds.min_trip_length_m
    return is_long & (driven_m > LOOP_CIRCUITY * straight_m)


def _progress(driven_m: Metres, straight_m: Metres) -> Metres:
    return straight_m - DRIVEN_SHARE * driven_m
