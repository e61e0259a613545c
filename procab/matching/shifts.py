"""Find the trips of a log whose fixes are shifted against the map.

The search runs only for fixes that lie badly on the roads, so a clean log costs one look at a
sample of its fixes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    concat_ranges,
    group_ids,
    indptr_from_sizes,
    run_starts,
    short_list,
)
from procab.matching.datums import describe_shift
from procab.matching.shift_search import (
    MIN_GOOD_CLOSENESS,
    MIN_POINTS,
    POINT_SPACING_M,
    are_on_map,
    closeness,
    find_shift,
)
from procab.network import Network
from procab.traces import Trips

# About this many fixes of a log are looked at, but no fewer than this many of each trip.
SAMPLE_FIXES = 20_000
MIN_SAMPLE_FIXES_PER_TRIP = 8
# One search is given up to this many of them.
MAX_SEARCH_FIXES = 3000
MAX_SEARCHES = 4
MAX_SUSPECT_VEHICLES = 100
# The trips that lie badly are searched together if they have this share of the fixes on the map.
MIN_BAD_SHARE = 0.1
# A shift applies to a trip that gains this much closeness by it, or half as much if the trip was
# among those searched.
MIN_GAIN = 0.2
# A shift is common if this share of the trips gain by it, net of those that lose. On a grid, many
# shifted trips land on other streets and do neither.
MIN_COMMON_SHARE = 1 / 3
# A common shift applies to all trips but those that lose this much.
MAX_LOSS = 0.05
# A short trip's gain may be luck, so it is shrunk towards its vehicle's, which counts as this many
# fixes. A vehicle's is shrunk towards zero likewise.
PRIOR_FIXES = 8


class ShiftedTrips(NamedTuple):
    """Trips that share a shift.

    Attributes:
        is_shifted: A flag for each trip of the batch.
        message: Which trips they are, the shift, its likely cause and the remedy.
        is_slight: Whether the shift is too short to move them to other roads.
    """

    is_shifted: Bools
    message: str
    is_slight: bool


def find_shifted_trips(trips: Trips, network: Network) -> list[ShiftedTrips]:
    """Find the groups of trips that have a common shift against the map."""
    xy, trip = _sample_fixes(trips, network)
    as_given = closeness(xy, network)
    # Only a trip that lies badly is searched.
    if (np.bincount(trip, as_given - MIN_GOOD_CLOSENESS, len(trips)) > 0).all():
        return []
    vehicle, _ = trips.table["vehicle"].factorize(use_na_sentinel=False)
    is_on_map = as_given > 0
    is_on_map[~is_on_map] = are_on_map(xy[~is_on_map], network)

    found = []
    is_settled = np.zeros(len(trips), bool)
    searches = 0
    for group in _suspect_groups(as_given[is_on_map], trip[is_on_map], vehicle):
        # What one shift leaves of a group may have another.
        while searches < MAX_SEARCHES:
            points = xy[(group & ~is_settled)[trip]]
            if len(points) < MIN_POINTS:
                break
            searches += 1
            shift = find_shift(points[:: len(points) // MAX_SEARCH_FIXES + 1], network)
            if shift is None:
                break
            corrected = closeness(xy - shift.vector, network)
            is_telling = is_on_map | (corrected > 0)
            gain = _trip_gains((corrected - as_given)[is_telling], trip[is_telling], vehicle)
            is_shifted = ~is_settled & _are_shifted(gain, group)
            is_settled |= is_shifted
            message = f"{_name_trips(trips, is_shifted)} {describe_shift(shift, network)}"
            found.append(ShiftedTrips(is_shifted, message, shift.is_slight))
    return [shifted for shifted in found if shifted.is_shifted.any()]


def _sample_fixes(trips: Trips, network: Network) -> tuple[Floats, Ints]:
    """Take fixes evenly from each trip, but one of each stop. Give their positions and trips."""
    per_trip = max(SAMPLE_FIXES // max(len(trips), 1), MIN_SAMPLE_FIXES_PER_TRIP)
    count = np.minimum(trips.sizes, per_trip) * ~trips.are_paths
    trip = group_ids(indptr_from_sizes(count))
    rank = concat_ranges(np.zeros_like(count), count)
    fix = trips.indptr[trip] + rank * trips.sizes[trip] // count[trip]
    xy = network.shapes.project(trips.column("lat")[fix], trips.column("lon")[fix])
    is_finite = np.isfinite(xy).all(axis=1)  # not at the map's antipode
    xy = xy[is_finite]
    trip = trip[is_finite]
    has_moved = run_starts(trip, *(xy // POINT_SPACING_M).T)
    return xy[has_moved], trip[has_moved]


def _suspect_groups(score: Floats, trip: Ints, vehicle: Ints) -> Iterator[Bools]:
    """Flag the trips to search together: all that lie badly, then each bad vehicle's, worst first.

    Args:
        score: The closeness of each sampled fix on the map.
        trip: The trip of each of those fixes.
        vehicle: The vehicle of each trip.
    """
    shortfall = np.bincount(trip, MIN_GOOD_CLOSENESS - score, len(vehicle))
    # This includes the trips off the map, which a shift may have moved there.
    is_bad = shortfall >= 0
    if is_bad[trip].sum() >= MIN_BAD_SHARE * len(trip):
        yield is_bad
    vehicle_shortfall = np.bincount(vehicle, shortfall)
    for each in np.argsort(-vehicle_shortfall, kind="stable")[:MAX_SUSPECT_VEHICLES]:
        if vehicle_shortfall[each] > 0 and len(vehicle_shortfall) > 1:
            yield is_bad & (vehicle == each)


def _trip_gains(gain: Floats, trip: Ints, vehicle: Ints) -> Floats:
    """Estimate each trip's mean gain from those of its fixes; NaN if it has none."""
    total = np.bincount(trip, gain, len(vehicle))
    count = np.bincount(trip, minlength=len(vehicle))
    vehicle_gain = np.bincount(vehicle, total) / (np.bincount(vehicle, count) + PRIOR_FIXES)
    mean = (total + PRIOR_FIXES * vehicle_gain[vehicle]) / (count + PRIOR_FIXES)
    return np.where(count > 0, mean, np.nan)


def _are_shifted(gain: Floats, was_searched: Bools) -> Bools:
    """Flag the trips that a shift applies to, given their gains."""
    has_gained = gain > np.where(was_searched, MIN_GAIN / 2, MIN_GAIN)
    net_gainers = has_gained.sum() - (gain <= -MAX_LOSS).sum()
    is_common = net_gainers > MIN_COMMON_SHARE * np.isfinite(gain).sum()
    return gain > -MAX_LOSS if is_common else has_gained


def _name_trips(trips: Trips, is_shifted: Bools) -> str:
    if is_shifted.all():
        return "The fixes"
    vehicles = trips.table.loc[is_shifted, "vehicle"].unique()
    noun = "vehicle" if len(vehicles) == 1 else "vehicles"
    return (
        f"The fixes of {is_shifted.sum():,} of {len(trips):,} trips ({noun} {short_list(vehicles)})"
    )
