"""Three ways to cut logs into trips: by label, by occupancy, and by stops and silences."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, concat_ranges, distances, indptr_from_starts
from procab.io import MAX_LABELLED_SILENCE_S
from procab.traces._logs import leave_start
from procab.traces._stops import find_stays
from procab.traces.clean import Logs
from procab.traces.thresholds import TripThresholds
from procab.traces.trips import EndReason

# A longer silence ends a trip that has no label.
MAX_SILENCE_S = 600.0
# GPS drift may carry a resting receiver out of its stay for this long.
MAX_EXCURSION_S = 90.0
# Rest is tested over these numbers of fixes, to suit both sparse and dense logs.
REST_LAGS = (1, 5, 50)
# Each reason for a trip's end has a code, which is its place here. Zero means that it goes on.
END_REASONS = ("", *EndReason)
END_CODE = {reason: END_REASONS.index(reason) for reason in EndReason}
# The ends that were inferred, and not stated by a label or by occupancy.
PAUSES = (END_CODE[EndReason.STOP], END_CODE[EndReason.SILENCE])

# Given the latitudes, longitudes, times and indptr of logs, this finds the spans in which no trip
# ends, such as crossings by ferry. It returns a row for each, with its first and its last fix.
SpanFinder = Callable[[Floats, Floats, Floats, Ints], Ints]


class Cuts(NamedTuple):
    """How fixes divide into trips.

    Attributes:
        in_trip: Whether each fix belongs to a trip.
        end_code: The `END_CODE` at the last fix of a trip; zero where it goes on.
    """

    in_trip: Bools
    end_code: Ints


def cut_by_label(logs: Logs) -> Cuts:
    """Make a trip of the fixes that share a label."""
    end_code = np.zeros(len(logs.row), np.int8)
    is_last = _precedes(logs.is_first) | _precedes_silence(logs, MAX_LABELLED_SILENCE_S)
    end_code[is_last] = END_CODE[EndReason.LABEL]
    return Cuts(np.ones(len(end_code), bool), end_code)


def cut_by_occupancy(logs: Logs, occupied: Bools) -> Cuts:
    """Make a trip of each run of occupied fixes."""
    end_code = _ends_of_recording(logs)
    end_code[(end_code == 0) & occupied & _precedes(~occupied)] = END_CODE[EndReason.VACANT]
    return Cuts(occupied, end_code)


def cut_by_stops(logs: Logs, min_stop: float, thresholds: TripThresholds) -> Cuts:
    """Make a trip of the fixes from the departure from one stay to the arrival at the next."""
    end_code = _ends_of_recording(logs)
    # A logger that goes quiet at a standstill, or wakes close by, was switched off on arrival.
    ends = np.flatnonzero(end_code)
    end_code[ends[_is_at_rest(logs, ends, thresholds)]] = END_CODE[EndReason.STOP]
    seconds, metres = logs.steps()
    wakes = (seconds >= min_stop) & (metres < thresholds.max_wake_distance_m)
    wakes[wakes] = metres[wakes] < thresholds.max_wake_speed_mps * seconds[wakes]
    sleeps = _precedes(wakes)
    end_code[sleeps] = END_CODE[EndReason.STOP]

    arrival, departure = find_stays(
        indptr_from_starts(logs.is_first),
        logs.time,
        logs.position,
        radius=thresholds.stay_radius_m,
        min_duration=min_stop,
        max_excursion=MAX_EXCURSION_S,
        creep_speed=thresholds.creep_speed_mps,
    )
    end_code[arrival] = END_CODE[EndReason.STOP]
    in_trip = np.ones(len(end_code), bool)
    in_trip[concat_ranges(arrival + 1, departure - arrival - 1)] = False

    # A run of fixes that begins or ends at a stop and never gets far is drift, not a trip.
    indptr = indptr_from_starts(np.roll(~in_trip | (end_code != 0), 1))
    first, last = indptr[:-1], indptr[1:] - 1
    gets_far = leave_start(indptr, logs.position, thresholds.max_drift_m)
    touches_stop = np.isin(last, arrival) | sleeps[last] | np.isin(first, departure) | wakes[first]
    return Cuts(in_trip & (gets_far | ~touches_stop).repeat(np.diff(indptr)), end_code)


def join_within(cuts: Cuts, spans: Ints) -> Cuts:
    """Join each trip to the next if it ends, and the next begins, within one span of fixes."""
    end_code = cuts.end_code.copy()
    for first, last in spans:
        in_trip = first + np.flatnonzero(cuts.in_trip[first : last + 1])
        pauses = in_trip[:-1][np.isin(end_code[in_trip[:-1]], PAUSES)]
        end_code[pauses] = 0
    return Cuts(cuts.in_trip, end_code)


def _ends_of_recording(logs: Logs) -> Ints:
    """Return the `END_CODE` of each fix before a long silence or the end of its log; else zero."""
    end_code = np.zeros(len(logs.row), np.int8)
    end_code[_precedes_silence(logs, MAX_SILENCE_S)] = END_CODE[EndReason.SILENCE]
    end_code[_precedes(logs.is_first)] = END_CODE[EndReason.END_OF_LOG]
    return end_code


def _is_at_rest(logs: Logs, fixes: Ints, thresholds: TripThresholds) -> Bools:
    """Tell at each of these fixes whether the vehicle has hardly moved for some seconds."""
    at_rest = np.zeros(len(fixes), bool)
    for lag in REST_LAGS:
        earlier = np.maximum(fixes - lag, 0)
        has_earlier = (fixes >= lag) & (logs.log[earlier] == logs.log[fixes])
        seconds = logs.time[fixes] - logs.time[earlier]
        metres = distances(logs.position[fixes], logs.position[earlier])
        is_slow = metres < thresholds.rest_speed_mps * seconds
        at_rest |= has_earlier & is_slow & (seconds >= thresholds.min_rest_s)
    return at_rest


def _precedes_silence(logs: Logs, min_seconds: float) -> Bools:
    """Flag the fixes after which the next one, of whichever log, is more than this much later."""
    return np.append(np.diff(logs.time) > min_seconds, False)


def _precedes(flags: Bools) -> Bools:
    """Flag the fixes just before the flagged ones. The last fix counts as before the first."""
    return np.roll(flags, -1)
