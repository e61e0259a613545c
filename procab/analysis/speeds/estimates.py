"""Get a model's observed passes, and estimate travel times by the hour from them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from procab._util import ArgumentError, Floats, InputError, Ints, option
from procab.io import Schema, hours_of_week, load_table, read_absolute_times
from procab.learn import GROUP_PRIOR_S, PRIOR_WAIT_S
from procab.model import HOURS_PER_DAY, FittedModel, PassTotals

TIME_SCHEMA = Schema({"time": "time"}, required=("time",))
# The prior for a segment in one hour is so many passes.
SEGMENT_HOUR_PRIOR_PASSES = 30.0


def observed_totals(model: FittedModel) -> PassTotals:
    """Add up the passes by segment, period and hour, unless the model holds such totals."""
    if not model.travel_times.size:
        raise InputError(
            "The model has no speeds: its trips had no times, or it is from an earlier release. "
            "Fit it to logs with times."
        )
    if not model.network.has_lengths:
        raise InputError(
            "The model has no speeds, as its links have no lengths in a known unit. Give them a "
            "column such as length_m, and fit it again."
        )
    return model.pass_totals or model.passes.as_totals(model.periods).summed()


def period_and_hour(model: FittedModel, at: object) -> tuple[int, int]:
    """Find the period and the hour of the day of a time, which is local unless it has an offset."""
    seconds = np.array([np.nan])
    # The reader's remedies are for a table of times.
    with suppress(InputError):
        table = load_table(pd.DataFrame({"time": [at]}), TIME_SCHEMA)
        seconds = read_absolute_times(table, lambda: model.timezone, None)
    if np.isnan(seconds[0]):
        raise ArgumentError(
            f"{option('at', at)} is no date and time of day that can be read. Write it as in "
            f"{option('at', '2024-05-06 08:30')}."
        )
    hour = int(hours_of_week(seconds, model.timezone)[0])
    return model.periods.at_hour(hour), hour % HOURS_PER_DAY


def smoothed_times(
    model: FittedModel, observed: PassTotals, segment: Ints, period: Ints, hour: Ints
) -> Floats:
    """Estimate the seconds along segments in a period and an hour, either of which may be -1.

    This extends the chain of shrunk ratios behind the model's travel times by two: for the hour on
    all roads, and for the segment in that hour.
    """
    # The cells that are asked for join the observed ones, without any passes.
    observed = observed.take(np.flatnonzero(observed.hour >= 0))
    nothing = np.zeros(len(segment), np.int64)
    rows = PassTotals(
        segment=np.append(segment, observed.segment),
        period=np.append(period, observed.period),
        hour=np.append(hour, observed.hour),
        passes=np.append(nothing, observed.passes),
        seconds=np.append(nothing, observed.seconds),
    )
    by_period = model.travel_times[rows.period, rows.segment]

    def shrunk_ratios(cell: Ints, each_s: Floats, prior_s: Floats | float) -> Floats:
        observed_s = np.bincount(cell, rows.seconds)[cell]
        expected_s = np.bincount(cell, rows.passes * each_s)[cell]
        ratios: Floats = (observed_s + prior_s) / (expected_s + prior_s)
        return ratios

    _, same_hour = replace(rows, segment=np.zeros_like(rows.segment)).cells()
    by_hour = by_period * shrunk_ratios(same_hour, by_period, GROUP_PRIOR_S)
    # A ferry keeps to its timetable, however slow the roads are.
    by_hour = np.where(model.network.is_ferry[rows.segment], by_period, by_hour)
    prior_s = SEGMENT_HOUR_PRIOR_PASSES * (by_hour + PRIOR_WAIT_S)
    seconds = by_hour * shrunk_ratios(rows.cells()[1], by_hour, prior_s)
    return seconds[: len(segment)]


def as_kmh(metres: Floats, seconds: Floats) -> Floats:
    """Compute speeds. Times are stored to a hundredth of a second, so zero stands for less."""
    kmh: Floats = 3.6 * metres / np.maximum(seconds, 0.005)
    return kmh
