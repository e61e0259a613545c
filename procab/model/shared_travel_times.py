"""Keep the travel times that pass the disclosure rule, and impute the others from those."""

import numpy as np

from procab._util import Bools, Floats, Ints
from procab.model.disclosure import DisclosureRule
from procab.model.fitted import ANY_PERIOD

# A class's ratio to the free-flow time is shrunk towards that of all roads by so many seconds.
CLASS_PRIOR_S = 100.0


def allowed_travel_times(rule: DisclosureRule) -> Floats:
    """Compute the model's table of travel times as it may be told.

    A segment that fails the rule, driven or not, gets its free-flow time times the ratio of its
    class. One that fails it only within a period gets its own time times the period's ratio.
    """
    model = rule.model
    table = model.travel_times
    if not table.size:
        return table
    period_count = len(model.periods.names)
    is_own = has_own_travel_time(rule)
    is_allowed = is_own[ANY_PERIOD]
    any_time = np.where(is_allowed, table[ANY_PERIOD], _class_times(rule, is_allowed))

    # Most segments have no time of their own in a period, so the median is the period's ratio.
    period_ratio = np.median((table[:-1] + 1e-9) / (table[ANY_PERIOD] + 1e-9), axis=1).round(2)
    period_ratio[~rule.allows_levels(rule.trip_period, period_count)] = 1
    # A ferry keeps to its timetable, however slow the roads are.
    ratio = np.where(model.network.is_ferry, 1, period_ratio[:, None])
    by_period = np.where(is_own[:-1], table[:-1], ratio * any_time)
    return np.vstack([by_period, any_time]).round(2)


def has_own_travel_time(rule: DisclosureRule) -> Bools:
    """Mark the cells of the table of travel times that pass the rule, and so are not imputed."""
    passes = rule.model.passes
    is_own = _allowed_cells(rule, *_whole_passes(rule))
    # Some of those trips may have had no times. A model of an earlier release cannot tell.
    if len(passes.segment):
        is_own &= _allowed_cells(rule, passes.segment, passes.trips_and_hours()[0])
    is_own &= is_own[ANY_PERIOD].copy()
    return is_own


def _allowed_cells(rule: DisclosureRule, segments: Ints, trips: Ints) -> Bools:
    """Apply the rule to some passes, for each cell of the table of travel times."""
    by_period = rule.allows_by_level(
        rule.trip_period, len(rule.model.periods.names), segments, trips
    )
    any_time = rule.allows_cells(segments, trips, len(rule.segments)) & rule.segments
    return np.vstack([by_period, any_time])


def _whole_passes(rule: DisclosureRule) -> tuple[Ints, Ints]:
    """List the segment and the trip of each pass from end to end, as only those are timed."""
    turns, trips = rule.turns_taken
    entered = rule.model.network.turn_segments[1][turns]
    last_turns = rule.model.training.paths.indptr[1:] - 1
    return np.delete(entered, last_turns), np.delete(trips, last_turns)


def _class_times(rule: DisclosureRule, is_allowed: Bools) -> Floats:
    """Estimate each segment's time from the allowed segments of its class, with signals or not."""
    network = rule.model.network
    seconds = rule.model.travel_times[ANY_PERIOD]
    free_flow_s = network.free_flow_s
    overall = np.median((seconds + 1e-9) / (free_flow_s + 1e-9)).round(2)
    kind = 2 * np.repeat(network.roads.road_class, 2) + (network.roads.signals.ravel() > 0)
    observed_total = np.bincount(kind, seconds * is_allowed) + overall * CLASS_PRIOR_S
    free_flow_total = np.bincount(kind, free_flow_s * is_allowed) + CLASS_PRIOR_S
    return free_flow_s * np.where(network.is_ferry, 1, (observed_total / free_flow_total)[kind])
