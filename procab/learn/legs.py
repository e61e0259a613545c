"""Cut trips that loop into legs that each head somewhere, by optimal partitioning.

A trip is divided so as to minimise a sum of three terms: each leg's detour, which is its cost less
that of the cheapest route between its ends; a share of the cost of any driving that is in no leg,
such as cruising; and a penalty for each cut. The dynamic programme is pruned as in PELT (Killick,
Fearnhead and Eckley 2012), since cutting a leg never adds to its detour.
"""

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    distances,
    group_argmax,
    indptr_from_starts,
    run_starts,
)
from procab.core.paths import CheapestPaths, Hierarchy
from procab.learn.waypoints import Waypoints, find_waypoints
from procab.matching import Matches
from procab.network import Network

# The full penalty for a cut, in the lengths of the shortest trip that is learned from.
CUT_PENALTY_TRIP_LENGTHS = 2.0
# Driving that is left out counts as a detour of this share of its cost.
LEFT_OUT_SHARE = 0.4
# Where the map has no route to compare with, one of so many times the straight line is assumed.
DEFAULT_CIRCUITY = 1.4
# The driving between two waypoints, should the first be the last cut: as a leg, or left out.
_CANDIDATE = np.dtype([("start", "i8"), ("end", "i8"), ("is_leg", "?"), ("loss", "f8")])


def find_legs(matches: Matches, network: Network, hierarchy: Hierarchy) -> tuple[Ints, Ints]:
    """Find the first and the last fix of each leg, in order. Every trip must have a route.

    A halt between two legs belongs to neither. Without a halt, they share the fix at the cut.
    """
    thresholds = network.thresholds
    # A cost between length and time, so that neither a short cut nor a bypass is a large detour.
    cost_per_m = np.sqrt(thresholds.typical_speed_mps * 3.6 / network.free_flow_kmh)
    segment_cost = cost_per_m * network.shapes.length
    cheapest = CheapestPaths(hierarchy, segment_cost[network.turn_segments[1]])
    waypoints = find_waypoints(matches, network, cost_per_m)
    penalty = CUT_PENALTY_TRIP_LENGTHS * thresholds.min_trip_length_m * waypoints.penalty_share
    previous_cut, ends_leg = _partition(waypoints, cheapest, penalty)

    is_cut = np.zeros(len(previous_cut), bool)
    cuts = waypoints.indptr[1:] - 1
    while len(cuts):
        is_cut[cuts] = True
        cuts = previous_cut[cuts]
        cuts = cuts[cuts >= 0]
    ends = np.flatnonzero(is_cut & ends_leg)
    first_fix = waypoints.departure[previous_cut[ends]]
    last_fix = waypoints.arrival[ends]
    return first_fix[first_fix < last_fix], last_fix[first_fix < last_fix]


def _partition(
    waypoints: Waypoints, cheapest: CheapestPaths, penalty: Floats
) -> tuple[Ints, Bools]:
    """Find the best division of each trip up to each waypoint. All trips advance together.

    Returns:
        For each waypoint, the last cut before it, or -1 at a trip's start; and whether the driving
        since that cut is a leg.
    """
    count = len(penalty)
    previous_cut = np.full(count, -1)
    ends_leg = np.zeros(count, bool)
    is_last = np.zeros(count, bool)
    is_last[waypoints.indptr[1:] - 1] = True
    # The least total up to each waypoint, with the penalty for a cut there.
    total = np.zeros(count)

    candidates = np.zeros(0, _CANDIDATE)
    here = waypoints.indptr[:-1]
    while len(here := here[~is_last[here]]):
        new = np.zeros(2 * len(here), _CANDIDATE)
        new["start"] = new["end"] = here.repeat(2)
        new["is_leg"][::2] = True
        candidates = np.concatenate([candidates, new])
        candidates = candidates[np.argsort(candidates["end"], kind="stable")]
        candidates["end"] += 1
        here = here + 1

        start = candidates["start"]
        end = candidates["end"]
        is_leg = candidates["is_leg"]
        driven = waypoints.cost_so_far[end] - waypoints.cost_so_far[start]
        loss = LEFT_OUT_SHARE * driven
        least = _least_costs(waypoints, cheapest, start[is_leg], end[is_leg])
        loss[is_leg] = driven[is_leg] - least
        # A short cut that the map lacks does not make up for an earlier detour.
        candidates["loss"] = np.maximum(candidates["loss"], loss)

        candidate_total = total[start] + candidates["loss"]
        best = group_argmax(-candidate_total, indptr_from_starts(run_starts(end)))
        previous_cut[here] = start[best]
        ends_leg[here] = is_leg[best]
        total[here] = candidate_total[best] + penalty[here]
        # One that is no better than a cut here can never catch up.
        candidates = candidates[(candidate_total < total[end]) & ~is_last[end]]
    return previous_cut, ends_leg


def _least_costs(waypoints: Waypoints, cheapest: CheapestPaths, start: Ints, end: Ints) -> Floats:
    """Compute the cost of the cheapest route between each pair of waypoints, or estimate it."""
    origin = waypoints.state[start]
    destination = waypoints.state[end]
    is_open = (origin >= 0) & (destination >= 0)
    cost = np.full(len(start), np.inf)
    cost[is_open] = cheapest.pairs(origin[is_open], destination[is_open])
    cost += waypoints.cost_to_state_end[start] - waypoints.cost_to_state_end[end]
    estimate = DEFAULT_CIRCUITY * distances(waypoints.point[start], waypoints.point[end])
    # The cost is negative where the end lies behind the start on one segment.
    return np.where(np.isfinite(cost), np.abs(cost), estimate)
