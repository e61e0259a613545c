"""Refuse or flag logs whose positions are shifted against the map, or have swapped axes."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from procab._util import (
    AssumptionWarning,
    Bools,
    InputError,
    Ledger,
    option,
)
from procab.matching.matches import Matches
from procab.matching.shift_search import are_on_map
from procab.matching.shifts import ShiftedTrips, find_shifted_trips
from procab.network import Network
from procab.traces import (
    Trips,
)

# About this many fixes are tested for swapped coordinates.
AXIS_CHECK_FIXES = 1000


def check_shifts(
    parts: Iterable[Trips], network: Network, max_share: float, ledger: Ledger
) -> Bools:
    """Report the trips that are shifted against the map, and flag them among those of all parts.

    Raises:
        InputError: If they are more than `max_share` of the trips.
    """
    return report_shifts(map(partial(find_shifts, network), parts), max_share, ledger)


def find_shifts(network: Network, trips: Trips) -> tuple[int, list[ShiftedTrips]]:
    """Count the trips of one part, and find its shifts."""
    return len(trips), find_shifted_trips(trips, network)


def report_shifts(
    parts: Iterable[tuple[int, list[ShiftedTrips]]], max_share: float, ledger: Ledger
) -> Bools:
    """Work like `check_shifts`, on the results of `find_shifts`."""
    flags = [np.zeros(0, bool)]
    messages = []
    for trip_count, shifts in parts:
        flags.append(np.zeros(trip_count, bool))
        for shifted in shifts:
            if shifted.is_slight:
                ledger.note(f"{shifted.message} So short a shift may be the width of the streets.")
            else:
                flags[-1] |= shifted.is_shifted
                messages.append(shifted.message)
    is_shifted = np.concatenate(flags)
    if is_shifted.sum() > max_share * len(is_shifted):
        raise InputError(f"{messages[0]} As they are, they would be matched to the wrong roads.")
    for message in messages:
        ledger.warn(f"{message} Their matches have a confidence of 0.", AssumptionWarning)
    return is_shifted


def without_confidence(batches: Iterable[Matches], flags: Bools) -> Iterator[Matches]:
    """Zero the confidence of the flagged trips. The flags run through all the batches."""
    start = 0
    for matches in batches:
        stop = start + len(matches)
        yield matches.without_confidence(flags[start:stop])
        start = stop


def refuse_swapped_axes(network: Network, trips: Trips) -> None:
    """Raise InputError if the fixes lie on the map only with latitude and longitude swapped.

    Where both coordinates are under 90, nothing but the map can show that.
    """
    step = trips.indptr[-1] // AXIS_CHECK_FIXES + 1
    lat, lon = trips.column("lat")[::step], trips.column("lon")[::step]
    project = network.shapes.project
    if are_on_map(project(lat, lon), network).any():
        return
    if are_on_map(project(lon, lat), network).any():
        raise InputError(
            "No fix is on the map, but they would be with latitude and longitude swapped, as when "
            f"a POINT has the latitude first. Give {option('swap_axes', True)}."
        )
