"""Select the trips that show a driver going somewhere (Ziebart 2010, section 12.4.3)."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from procab._util import (
    FitError,
    Floats,
    Ints,
    Ledger,
    Tally,
    concat_ranges,
    distances,
    group_ids,
    group_sums,
    option,
    run_starts,
    take_groups,
)
from procab.core.paths import Hierarchy
from procab.learn.legs import find_legs
from procab.matching import Matches, Unmatched, to_observed_paths
from procab.network import Network

MIN_SEGMENTS = 3
# A trip's mean confidence. Below this, its fixes are most likely unrelated to the map's roads.
MIN_CONFIDENCE = 0.2
# The mean distance from a trip's fixes to its route.
MAX_MEAN_DISTANCE_M = 35.0
MAX_OUTLIER_SHARE = 0.3
# A trip's length over the straight distance between its ends.
MAX_CIRCUITY = 3.0
# The share of a trip's length on roads that it has already used.
MAX_REPEATED_SHARE = 0.15
# With more trips than this far from the roads for each that is kept, those kept fit by chance,
# unless their median confidence reaches this.
MAX_OFF_ROAD_TRIPS_PER_KEPT = 2
MIN_CONVINCING_CONFIDENCE = 0.9
# The ledger's reason for the fixes of a cut trip that are in none of its legs.
BETWEEN_LEGS = "between legs"


class RejectionReason(StrEnum):
    """Why a trip is left out of learning."""

    OFF_THE_MAP = "off the map"
    TOO_SHORT = "too short"
    TOO_NOISY = "too noisy"
    NOT_ON_ROADS = "not along the roads"
    TOO_CYCLIC = "too cyclic"
    NO_TURN = "without a permitted turn"


def select_trips(matches: Matches, network: Network, ledger: Ledger) -> Matches:
    """Keep the trips that are usable whole. Count the rest, and unmatched fixes, in the ledger.

    This suits an evaluation. Legs would flatter a model, as they are cut to be direct.
    """
    kept = matches.drop_trips(_rejection_reasons(matches, network), RejectionReason, ledger)
    kept.record_unmatched(ledger)
    return kept


def select_legs(
    matches: Matches, network: Network, hierarchy: Hierarchy, ledger: Ledger
) -> Matches:
    """Keep the trips that `select_trips` keeps, as one leg each, and the legs of the cyclic ones.

    The legs are in order, and their `whole_trip` is an index into `matches`. The ledger counts
    whole trips, and each fix once.
    """
    reasons = _rejection_reasons(matches, network)
    indptr = matches.trips.indptr
    usable = np.flatnonzero(reasons == "")
    cyclic = np.flatnonzero(reasons == RejectionReason.TOO_CYCLIC)
    ends = np.array([indptr[usable], indptr[usable + 1] - 1])
    if len(cyclic):
        ends = np.hstack([ends, _find_usable_legs(matches, cyclic, network, hierarchy)])
    first_fix, last_fix = np.sort(ends)
    legs = matches.legs(first_fix, last_fix)

    reasons[legs.whole_trip] = ""
    matches.record_dropped(reasons, RejectionReason, ledger)
    is_left_over = (reasons == "")[group_ids(indptr)]
    piece = matches.fix_match("piece")
    for reason in Unmatched:
        ledger.fixes.drop(reason.label, (piece[is_left_over] == reason).sum())
    is_left_over[concat_ranges(first_fix, legs.trips.sizes)] = False
    ledger.fixes.drop(BETWEEN_LEGS, (piece[is_left_over] >= 0).sum())
    is_cut = legs.trips.sizes < matches.trips.sizes[legs.whole_trip]
    if is_cut.any():
        cut_count = len(np.unique(legs.whole_trip[is_cut]))
        ledger.note(f"Trips that loop were cut into legs: {cut_count:,} into {is_cut.sum():,}.")
    return legs


def require_usable_legs(
    matches: Matches, network: Network, hierarchy: Hierarchy, ledger: Ledger
) -> Matches:
    """Apply `select_legs` and `require_usable_trips`."""
    selection = Ledger(notes=ledger.notes)
    legs = select_legs(matches, network, hierarchy, selection)
    ledger.add_counts(selection)
    require_usable_trips(Tally(len(matches), selection.trips.dropped), legs, ledger)
    return legs


def require_usable_trips(selection: Tally, legs: Matches, ledger: Ledger) -> None:
    """Raise FitError if a selection kept no trip, or only some that fit the map by chance.

    Args:
        selection: What became of the trips.
        legs: Those that were kept, or a sample of them.
        ledger: Has the reasons of all the trips that were dropped, before the selection too.
    """
    if not selection.used:
        raise FitError(
            f"No trip can be learned from ({ledger.trips.reasons}). "
            "Check that the map covers the logs, and that they hold whole drives."
        )
    dropped = selection.dropped
    off_roads = dropped[RejectionReason.TOO_NOISY] + dropped[RejectionReason.NOT_ON_ROADS]
    is_convincing = len(legs) and np.median(legs.mean_confidence()) >= MIN_CONVINCING_CONFIDENCE
    if off_roads > MAX_OFF_ROAD_TRIPS_PER_KEPT * selection.used and not is_convincing:
        raise FitError(
            f"Most trips do not follow the roads of this map ({selection.reasons}). Check "
            f"that it is the right map, that {option('profile')} names the mode of travel, and "
            "that the logs are in WGS 84."
        )


def _find_usable_legs(
    matches: Matches, trips: Ints, network: Network, hierarchy: Hierarchy
) -> Ints:
    """Cut some trips, and return two rows: the first and the last fix of each leg worth keeping."""
    chosen = matches.take(trips)
    first_fix, last_fix = find_legs(chosen, network, hierarchy)
    legs = chosen.legs(first_fix, last_fix)
    # A trip that needs no cut is near the cheapest route: the map makes it go a long way round.
    is_whole = legs.trips.sizes == chosen.trips.sizes[legs.whole_trip]
    is_usable = _rejection_reasons(legs, network, np.where(is_whole, np.inf, MAX_CIRCUITY)) == ""
    fixes, _ = take_groups(matches.trips.indptr, trips)
    return np.array([fixes[first_fix[is_usable]], fixes[last_fix[is_usable]]])


def _rejection_reasons(
    matches: Matches, network: Network, max_circuity: Floats | float = MAX_CIRCUITY
) -> NDArray[np.str_]:
    """Find the first reason to reject each trip, or "". Only its matched part is judged."""
    length = matches.length()
    matched = matches.matched_fixes()
    outliers = matches.unmatched_fixes(Unmatched.OUTLIER)
    is_mostly_off_map = 2 * matches.unmatched_fixes(Unmatched.OFF_THE_MAP) > matches.trips.sizes
    has_few_segments = np.diff(matches.indptr) < MIN_SEGMENTS
    is_short = (length < network.thresholds.min_trip_length_m) | has_few_segments
    is_off_map = (matched == 0) | (is_short & is_mostly_off_map)
    is_unexplained = matches.mean_confidence() < MIN_CONFIDENCE
    is_far_from_route = _mean_distance_on_land(matches, network) > MAX_MEAN_DISTANCE_M
    has_many_outliers = outliers > MAX_OUTLIER_SHARE * (matched + outliers)
    is_circuitous = length / max_circuity > _straight_distance_m(matches, network)
    repeats_roads = _repeated_length_m(matches) > MAX_REPEATED_SHARE * length
    has_path = np.isin(np.arange(len(matches)), to_observed_paths(matches, network).trip)
    # Trips that came as paths have been selected by a modeller already.
    is_from_log = ~matches.trips.are_paths
    applies = {
        RejectionReason.OFF_THE_MAP: is_from_log & is_off_map,
        RejectionReason.TOO_SHORT: is_from_log & is_short,
        RejectionReason.TOO_NOISY: is_from_log & (is_far_from_route | has_many_outliers),
        RejectionReason.NOT_ON_ROADS: is_from_log & is_unexplained,
        RejectionReason.TOO_CYCLIC: is_from_log & (is_circuitous | repeats_roads),
        RejectionReason.NO_TURN: ~has_path,
    }
    return np.select(list(applies.values()), [reason.value for reason in applies], "")


def _mean_distance_on_land(matches: Matches, network: Network) -> Floats:
    """Average the distances of each trip's fixes from its route, except on ferries."""
    piece = matches.fix_piece
    is_counted = piece >= 0
    is_counted[is_counted] = ~network.is_ferry[matches.piece("segment")[piece[is_counted]]]
    indptr = matches.trips.indptr
    total = group_sums(np.where(is_counted, matches.fix_match("distance"), 0), indptr)
    mean: Floats = total / np.maximum(group_sums(is_counted, indptr), 1)
    return mean


def _straight_distance_m(matches: Matches, network: Network) -> Floats:
    """Measure the distance between the ends of each trip's route; zero if it has no route."""
    has_route = np.diff(matches.indptr) > 0
    start = matches.start_points(matches.indptr[:-1][has_route], network)
    end = matches.end_points(matches.indptr[1:][has_route] - 1, network)
    distance = np.zeros(len(matches))
    distance[has_route] = distances(start, end)
    return distance


def _repeated_length_m(matches: Matches) -> Floats:
    """Measure how far each trip drove on roads that it had already used, in either direction."""
    trip = group_ids(matches.indptr)
    road = matches.piece("segment") >> 1
    order = np.lexsort((road, trip))
    is_repeat = ~run_starts(trip[order], road[order])
    return group_sums(matches.piece_length[order] * is_repeat, matches.indptr)
