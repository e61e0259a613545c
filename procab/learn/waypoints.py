"""Choose the fixes at which a trip may be cut, and measure the signs of a stop at each."""

from dataclasses import dataclass

import numpy as np

from procab._util import (
    Floats,
    Ints,
    distances,
    group_argmax,
    group_ids,
    indptr_from_starts,
    run_starts,
)
from procab.matching import Matches, Unmatched
from procab.network import Network
from procab.traces import Reading

# In stay radii: the distance between waypoints, and how far a vehicle creeps within a halt.
SPACING_RADII = 2.0
HALT_RADII = 0.5
# A halt of this length halves the penalty for a cut.
HALVING_HALT_S = 30.0
# A halt that would by default end a trip ends a leg, even if the vehicle then drives straight on.
MIN_STOP_S = Reading().min_stop


@dataclass(frozen=True, eq=False)
class Waypoints:
    """Fixes of some trips at which a leg may begin or end. Each trip's ends are among them.

    Attributes:
        indptr: Which waypoints belong to each trip.
        arrival: The fix at which a leg that ends here does so.
        departure: The fix at which a leg that begins here does so.
        point: The position on the map's plane.
        state: The state that the vehicle was on; -1 away from the open roads.
        cost_to_state_end: The cost of the rest of that state's segment.
        cost_so_far: The cost of all driving up to here. Only differences within a trip matter.
        penalty_share: The share of the full penalty that a cut here pays. It is small at a halt
            and where the vehicle turns back, and negative at a stop.
    """

    indptr: Ints
    arrival: Ints
    departure: Ints
    point: Floats
    state: Ints
    cost_to_state_end: Floats
    cost_so_far: Floats
    penalty_share: Floats


def find_waypoints(matches: Matches, network: Network, cost_per_m: Floats) -> Waypoints:
    """Take the likeliest stop in each short section of each trip. Every trip must have a route.

    `cost_per_m` has a value for each segment. Away from the route a metre costs 1.
    """
    trips = matches.trips
    shapes = network.shapes
    thresholds = network.thresholds
    fix = np.flatnonzero(matches.fix_piece != Unmatched.OUTLIER)
    indptr = np.searchsorted(fix, trips.indptr)
    trip = group_ids(indptr)
    is_matched = matches.fix_piece[fix] >= 0
    piece = np.maximum(matches.fix_piece[fix], 0)
    segment = matches.piece("segment")[piece]
    offset = np.where(is_matched, matches.fix_match("offset")[fix], 0)
    point = shapes.project(trips.column("lat")[fix], trips.column("lon")[fix])
    point[is_matched] = shapes.point_at(segment[is_matched], offset[is_matched])

    run = np.where(is_matched, np.cumsum(matches.piece("starts_run"))[piece], -1)
    is_along_route = is_matched & ~run_starts(run)
    straight_m = distances(point, np.roll(point, 1, axis=0))

    def accumulate(per_m: Floats) -> Floats:
        """Sum a cost from fix to fix: along the route, or straight across its gaps."""
        to_piece_end = np.cumsum(matches.piece_length * per_m[matches.piece("segment")])
        to_fix = to_piece_end[piece] - (matches.piece("end")[piece] - offset) * per_m[segment]
        step = np.where(is_along_route, np.diff(to_fix, prepend=0), straight_m)
        return np.cumsum(np.maximum(step, 0))

    along_m = accumulate(np.ones(network.segment_count))
    arrival, departure = _halts(along_m, indptr, HALT_RADII * thresholds.stay_radius_m)
    time = trips.column("time")[fix]
    halt_s = np.nan_to_num(time[departure] - time[arrival])
    straightness = _straightness(point, along_m, indptr, thresholds.min_trip_length_m)
    penalty_share = 0.5 ** (halt_s / HALVING_HALT_S) * (1 + straightness) / 2
    penalty_share[halt_s >= MIN_STOP_S] = -1

    starts = indptr[:-1]
    ends = indptr[1:] - 1
    section = (along_m - along_m[starts][trip]) // (SPACING_RADII * thresholds.stay_radius_m)
    inner = group_argmax(-penalty_share, indptr_from_starts(run_starts(trip, section)))
    is_at_an_end = np.isin(arrival[inner], starts) | np.isin(departure[inner], ends)
    chosen = np.unique(np.concatenate([starts, inner[~is_at_an_end], ends]))

    # A trip's first and last legs keep its own ends, with any waits and outliers there.
    arrival = fix[arrival]
    arrival[ends] = trips.indptr[1:] - 1
    departure = fix[departure]
    departure[starts] = trips.indptr[:-1]
    penalty_share[starts] = 0
    return Waypoints(
        indptr=np.searchsorted(chosen, indptr),
        arrival=arrival[chosen],
        departure=departure[chosen],
        point=point[chosen],
        state=np.where(is_matched, matches.states(network)[piece], -1)[chosen],
        cost_to_state_end=((shapes.length[segment] - offset) * cost_per_m[segment])[chosen],
        cost_so_far=accumulate(cost_per_m)[chosen],
        penalty_share=penalty_share[chosen],
    )


def _halts(along_m: Floats, indptr: Ints, creep_m: float) -> tuple[Ints, Ints]:
    """Find, for each fix, the first and the last fix of its trip within this driven distance."""
    trip = group_ids(indptr)
    first = np.maximum(np.searchsorted(along_m, along_m - creep_m), indptr[trip])
    stop = np.minimum(np.searchsorted(along_m, along_m + creep_m), indptr[trip + 1])
    return first, stop - 1


def _straightness(point: Floats, along_m: Floats, indptr: Ints, reach_m: float) -> Floats:
    """Divide the straight by the driven distance across each fix: 0 at a U-turn, and at most 1.

    Both run from `reach_m` before the fix to as far after it, but not past its trip's ends.
    """
    trip = group_ids(indptr)
    before_m = np.maximum(along_m - reach_m, along_m[indptr[trip]])
    after_m = np.minimum(along_m + reach_m, along_m[indptr[trip + 1] - 1])
    chord = [
        np.interp(after_m, along_m, axis) - np.interp(before_m, along_m, axis) for axis in point.T
    ]
    ratio: Floats = np.hypot(*chord) / np.maximum(after_m - before_m, 1)
    return ratio
