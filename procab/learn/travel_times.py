"""Estimate the travel time along each segment in each period, with hierarchical shrinkage.

The estimate is the free-flow time, times a chain of ratios of observed to expected time: for the
kind of road, the period, the segment, and the segment in the period. Each ratio is shrunk towards 1
by adding a prior number of seconds to both its sides, so thin data falls back on broader data.
"""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids
from procab.context import Periods
from procab.io import hours_of_week
from procab.matching import Matches
from procab.model import PassTotals, TimedPasses, round_seconds
from procab.network import Network

# The prior for a kind of road, and for a period.
GROUP_PRIOR_S = 600.0
# The prior for a segment is so many passes. Each takes the expected time and a wait.
SEGMENT_PRIOR_PASSES = 2.0
SEGMENT_PERIOD_PRIOR_PASSES = 12.0
PRIOR_WAIT_S = 10.0
# A pass counts for at most this multiple of the usual time, plus this wait. The rest was a stop.
MAX_TIME_RATIO = 3.0
MAX_WAIT_S = 120.0
# A pass is too fast to be true if it exceeds the free-flow speed by this much, and also this
# multiple of a high quantile of the speeds on its class of road, as the map's limits may be wrong.
MAX_EXCESS_KMH = 50.0
MAX_SPEED_RATIO = 1.3
HIGH_QUANTILE = 0.9


class Timing(NamedTuple):
    """The fields of `FittedModel` that hold the times along segments."""

    travel_times: Floats
    passes: TimedPasses
    sample_travel_times: Floats
    pass_totals: PassTotals


def learn_timing(
    matches: Matches, network: Network, periods: Periods, weight: Floats, others: PassTotals
) -> Timing:
    """Learn from a sample of trips, each with its weight, and from the other trips' totals."""
    trip_period = periods.at_times(matches.trips.first("time"), network.timezone)
    rows, trip = _passes_by_trip_period(matches, network, trip_period)
    of_sample = _estimate(rows, network, len(periods.names))
    passes = find_timed_passes(matches, network)
    if not (len(rows) and (len(others) or (weight < 1).any())):
        return Timing(of_sample, passes, np.zeros((0, 0)), PassTotals())
    rows = PassTotals.join([rows.scaled(weight[trip]), others])
    totals = PassTotals.join([weighted_totals(passes, periods, weight), others]).summed()
    return Timing(_estimate(rows, network, len(periods.names)), passes, of_sample, totals.rounded())


def learn_travel_times(
    matches: Matches,
    network: Network,
    trip_period: Ints,
    period_count: int,
    is_left_out: Bools | None = None,
) -> Floats:
    """Estimate the seconds along each segment. `trip_period` is -1 for a trip without a period.

    `is_left_out` marks trips that are not to be learned from.

    Returns:
        A column for each segment, a row for each period, and a last row for any time. The table is
        empty if the trips have no times.
    """
    rows, _ = _passes_by_trip_period(matches, network, trip_period, is_left_out)
    return _estimate(rows, network, period_count)


def weighted_totals(passes: TimedPasses, periods: Periods, trip_weight: Floats) -> PassTotals:
    """Give each pass a row, in which it counts as much as its trip."""
    trip, _ = passes.trips_and_hours()
    return passes.as_totals(periods).scaled(trip_weight[trip])


def _passes_by_trip_period(
    matches: Matches, network: Network, trip_period: Ints, is_left_out: Bools | None = None
) -> tuple[PassTotals, Ints]:
    """Give each pass a row, with the period in which its trip began. Also return the trips."""
    pieces, seconds = _whole_passes(matches, network, is_left_out)
    trip = group_ids(matches.indptr)[pieces]
    segment = matches.piece("segment")[pieces]
    no_hour = np.full(len(pieces), -1)
    return PassTotals(segment, trip_period[trip], no_hour, np.ones(len(pieces)), seconds), trip


def _estimate(rows: PassTotals, network: Network, period_count: int) -> Floats:
    if not len(rows):
        return np.zeros((0, 0))
    segment = rows.segment
    seconds = rows.seconds
    period = rows.period % (period_count + 1)  # The period -1 becomes the last row.
    segment_count = network.segment_count
    roads = network.roads
    road_kind = 2 * np.repeat(roads.road_class, 2) + (roads.signals.ravel() > 0)

    expected = network.free_flow_s * (
        seconds.sum() / (rows.passes * network.free_flow_s[segment]).sum()
    )
    # A ferry keeps to its timetable, however slow the roads are.
    is_ferry = network.is_ferry
    expected[is_ferry] = network.free_flow_s[is_ferry]

    def shrunk_ratios(
        group: Ints, expected_s: Floats, prior_s: Floats | float, size: int
    ) -> Floats:
        """Divide observed by expected time in each of `size` groups of passes."""
        observed_total = np.bincount(group, seconds, size) + prior_s
        expected_total = np.bincount(group, rows.passes * expected_s, size) + prior_s
        ratios: Floats = observed_total / expected_total
        return ratios

    kind_count = road_kind.max() + 1
    by_kind = shrunk_ratios(road_kind[segment], expected[segment], GROUP_PRIOR_S, kind_count)
    expected *= by_kind[road_kind]

    by_period = shrunk_ratios(period, expected[segment], GROUP_PRIOR_S, period_count + 1)
    by_period[-1] = 1

    prior_s = SEGMENT_PRIOR_PASSES * (expected + PRIOR_WAIT_S)
    expected *= shrunk_ratios(
        segment, expected[segment] * by_period[period], prior_s, segment_count
    )

    table = np.outer(by_period, expected)
    table[:, is_ferry] = expected[is_ferry]
    cell = period * segment_count + segment
    prior_s = SEGMENT_PERIOD_PRIOR_PASSES * (table.ravel() + PRIOR_WAIT_S)
    by_cell = shrunk_ratios(cell, table.ravel()[cell], prior_s, table.size).reshape(table.shape)
    table[:-1] *= by_cell[:-1]
    return table.round(2)


def find_timed_passes(matches: Matches, network: Network) -> TimedPasses:
    """List the passes along whole segments, except those that are inferred across a silence."""
    pieces, seconds = _whole_passes(matches, network)
    is_observed = ~matches.piece("inferred")[pieces]
    pieces = pieces[is_observed]
    return TimedPasses.from_rows(
        segment=matches.piece("segment")[pieces],
        seconds=round_seconds(seconds[is_observed]),
        trip=group_ids(matches.indptr)[pieces],
        hour=hours_of_week(matches.piece("entered")[pieces], network.timezone),
    )


def _whole_passes(
    matches: Matches, network: Network, is_left_out: Bools | None = None
) -> tuple[Ints, Floats]:
    """Find the timed pieces that cover a whole segment at a possible speed.

    Returns:
        The pieces, and their seconds without any long stop.
    """
    segment = matches.piece("segment")
    starts_run = matches.piece("starts_run")
    seconds = np.diff(matches.piece("entered"), append=np.nan)
    is_whole = ~(starts_run | np.roll(starts_run, -1)) & (seconds > 0)
    is_whole &= matches.piece_length > network.shapes.length[segment] - 0.1
    if is_left_out is not None:
        is_whole &= ~is_left_out[group_ids(matches.indptr)]
    pieces = np.flatnonzero(is_whole)
    pieces = pieces[_is_possible(segment[pieces], seconds[pieces], network)]
    seconds = seconds[pieces]
    if not len(pieces):
        return pieces, seconds
    free_flow_s = network.free_flow_s[segment[pieces]]
    usual_s = free_flow_s * np.median(seconds / free_flow_s)
    return pieces, np.minimum(seconds, MAX_TIME_RATIO * usual_s + MAX_WAIT_S)


def _is_possible(segment: Ints, seconds: Floats, network: Network) -> Bools:
    """Mark the passes that are not too fast to be true, as when a logger freezes in a tunnel."""
    length_m = network.shapes.length[segment]
    kmh = 3.6 * length_m / seconds
    max_kmh = network.free_flow_kmh[segment] + MAX_EXCESS_KMH
    road_class = network.roads.road_class[segment >> 1]
    for each in np.unique(road_class[kmh > max_kmh]):
        rows = road_class == each
        high_kmh = np.quantile(
            kmh[rows], HIGH_QUANTILE, weights=length_m[rows], method="inverted_cdf"
        )
        max_kmh[rows] = np.maximum(max_kmh[rows], MAX_SPEED_RATIO * high_kmh)
    # Without a class or a limit, a link may be the one motorway among many streets.
    is_unknown = {"class", "speed"} <= set(network.links.defaulted) or not network.has_lengths
    is_possible: Bools = (kmh <= max_kmh) | is_unknown
    return is_possible
