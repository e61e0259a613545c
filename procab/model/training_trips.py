"""Recognise the trips that a model was fitted on, by the hashes of a few of their fixes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from procab._util import Bools, Ints, group_sums
from procab.io import MIN_UNIX_TIME_S

if TYPE_CHECKING:
    from procab.traces import Trips

# The controls of the test against chance. They are near, because neighbours in a file may be alike.
SHIFTS = (-5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
SIGNIFICANCE_LEVEL = 0.001


def hash_training_trips(trips: "Trips") -> Ints:
    """Compute the hashes that a model stores of these trips."""
    return np.unique(inner_fix_hashes(trips))


def inner_fix_hashes(trips: "Trips") -> Ints:
    """Compute those hashes with a column for each trip."""
    return trips.fix_hashes()[_inner_fixes(trips)]


def undated_log_hashes(trips: "Trips") -> Ints:
    """Hash the places of a few fixes of each GPS trip that has no date, to a metre; 0 for others.

    Times that count from each trip's start are alike in trips along one route, and so are the rough
    places in `Trips.fix_hashes`. These hashes tell such trips apart.
    """
    from procab.traces import hash_rows

    is_undated_log = ~(trips.are_paths | (trips.first("time") >= MIN_UNIX_TIME_S))
    fixes = _inner_fixes(trips)[:, is_undated_log]
    degrees = np.vstack([trips.column("lat")[fixes], trips.column("lon")[fixes]])
    hashes = np.zeros(len(trips), np.int64)
    hashes[is_undated_log] = hash_rows(*(1e5 * degrees).round().astype(np.int64))
    return hashes


def find_training_trips(stored: Ints, trips: "Trips") -> Bools:
    """Mark the trips whose hashes are among those stored.

    A date and a place identify a trip. Without a date, another trip may have the same hashes, so
    those trips are judged a file at a time.
    """
    # A single hash could be that of another vehicle that passed close by in the same second.
    stored_fixes = group_sums(_are_stored(trips.fix_hashes(), stored), trips.indptr)
    is_training = stored_fixes >= np.minimum(trips.sizes, 2)
    is_dated = trips.first("time") >= MIN_UNIX_TIME_S
    # Files may number their trips alike, but no file uses a vehicle's number twice.
    table = trips.table
    vehicle = table["vehicle"].mask(trips.are_paths & ~table["vehicle_given"], "")
    repeat = table.groupby([vehicle, "trip"]).cumcount().to_numpy()
    file = 2 * repeat + trips.are_paths
    for suspect in np.unique(file[is_training & ~is_dated]):
        rows = np.flatnonzero((file == suspect) & ~is_dated)
        is_training[rows] = _find_undated(stored, trips.take(rows))
    return is_training


def _find_undated(stored: Ints, trips: "Trips") -> Bools:
    """Mark the trips that match, if all do or if more do than chance explains (a binomial test).

    Chance is measured by controls: paths with their neighbours' numbers, or a log's other fixes.
    """
    from scipy.special import bdtrc

    def match(trips: "Trips", shift: int = 0) -> Bools:
        is_stored = _are_stored(trips.fix_hashes()[_inner_fixes(trips, shift)], stored)
        return np.asarray(is_stored.all(axis=0))

    matches = match(trips)
    if matches.all() or not matches.any():
        return matches
    if trips.are_paths.all():
        controls = [match(_renumber(trips, shift)) for shift in SHIFTS if shift % len(trips)]
    else:
        controls = [match(trips, shift) for shift in SHIFTS]
    probability = (np.sum(controls) + 1) / (np.size(controls) + 2)
    p_value = float(bdtrc(matches.sum() - 1, len(trips), probability))
    return matches & (p_value < SIGNIFICANCE_LEVEL)


def _are_stored(hashes: Ints, stored: Ints) -> Bools:
    """Look hashes up among the stored ones, which are sorted and may be millions."""
    if not len(stored):
        return np.zeros(hashes.shape, bool)
    is_found: Bools = stored.take(np.searchsorted(stored, hashes), mode="clip") == hashes
    return is_found


def _inner_fixes(trips: "Trips", shift: int = 0) -> Ints:
    """Choose four fixes inside each trip. Its ends may be shared with the trips on either side."""
    index_in_trip = np.outer([1, 2, 3, 4], trips.sizes) // 5
    fixes: Ints = trips.indptr[:-1] + (index_in_trip + shift) % trips.sizes
    return fixes


def _renumber(trips: "Trips", shift: int) -> "Trips":
    labels = np.roll(trips.table["trip"].to_numpy(), shift)
    return replace(trips, table=trips.table.assign(trip=labels))
