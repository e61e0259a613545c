"""Find the days of the week on which the fleet drives differently, by Bayesian model choice.

The unit of evidence is the date, since the trips of one date share its weather and its events. Each
date has some measures: how many trips began, when, where to, how fast and on what roads. Every
candidate weekend is compared with none by an analysis of variance of each measure.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from procab._util import Bools, Floats, Ints, group_sums
from procab.context import Periods
from procab.io import local_hours
from procab.matching import Matches
from procab.model import DisclosureRule, FittedModel
from procab.network import Network
from procab.predict.forecast import grid_cells

DAYS_PER_WEEK = 7
MAX_WEEKEND_DAYS = 3
MIN_DATES = 5
# The prior probability of each kind of weekend, which its candidates share equally.
DEFAULT_WEEKEND_PROBABILITY = 0.945
NO_WEEKEND_PROBABILITY = 0.01
ADJACENT_DAYS_PROBABILITY = 0.04
SEPARATE_DAYS_PROBABILITY = 0.005
# The prior probability that a weekend shows in any one measure.
EFFECT_PROBABILITY = 0.3
DEPARTURE_BIN_HOURS = 3
DESTINATION_CELL_M = 500.0
# So many of the commonest destinations, and of the commonest road classes, have a measure each.
COMMONEST_COUNT = 4
# A measure that varies less is constant but for rounding errors.
MIN_VARIANCE = 1e-12
# A larger fleet is left out in so many groups of vehicles, which bounds the work.
MAX_VEHICLE_GROUPS = 16


def learn_periods(matches: Matches, network: Network) -> Periods:
    """Build the periods of the week, with the weekend that the trips show."""
    trips = matches.trips
    hours = local_hours(trips.first("time"), network.timezone)
    is_timed = hours >= 0
    if not is_timed.any():
        return Periods.default()
    measures = _trip_measures(matches, network, hours % 24)
    return Periods.with_weekend(likeliest_weekend(hours[is_timed] // 24, measures[is_timed]))


def with_weekend_support(model: FittedModel, matches: Matches) -> FittedModel:
    """Record how many vehicles an unusual weekend rests on, for the disclosure rule."""
    if model.periods.has_default_weekend:
        return model
    hours = local_hours(matches.trips.first("time"), model.timezone)
    is_timed = hours >= 0
    date = hours[is_timed] // 24
    measures = _trip_measures(matches, model.network, hours % 24)[is_timed]
    # An update may keep a weekend that its trips no longer show. No vehicle supports that one.
    if likeliest_weekend(date, measures) != model.periods.weekend:
        return model
    vehicle = DisclosureRule(model).vehicle_number[model.training.vehicle]
    count = count_supporting_vehicles(date, measures, vehicle[is_timed])
    return replace(model, training=replace(model.training, weekend_vehicles=count))


def count_supporting_vehicles(date: Ints, measures: Floats, vehicle: Ints) -> int:
    """Count the vehicles that must be left out, the most influential first, to change the weekend.

    A vehicle's influence is what the weekend loses of its lead when that vehicle alone is left
    out. Trips whose `vehicle` is negative could be anyone's, so they are left out with the first.
    """
    weekend = likeliest_weekend(date, measures)
    group = np.where(vehicle >= 0, vehicle % MAX_VEHICLE_GROUPS, -1)

    def lead_without(groups: list[int]) -> float:
        is_kept = ~np.isin(group, [-1, *groups])
        log_posterior = _log_posteriors(date[is_kept], measures[is_kept])
        own = log_posterior.pop(weekend)
        return own - max(log_posterior.values())

    groups = sorted(np.unique(group[group >= 0]).tolist(), key=lambda each: lead_without([each]))
    count = 1
    while count < len(groups) and lead_without(groups[:count]) > 0:
        count += 1
    return count


def describe_weekend(periods: Periods) -> str:
    """Say in a sentence which days were found to be the weekend."""
    if not periods.weekend:
        return "The trips show no weekend, so all days share their periods."
    return f"The trips show a weekend of {' and '.join(periods.weekend_names)}."


def likeliest_weekend(date: Ints, measures: Floats) -> tuple[int, ...]:
    """Choose the weekend with the highest posterior probability.

    Args:
        date: The local date of each trip, in days since some Monday.
        measures: A row of numbers for each trip. NaN marks one that the trip does not have.
    """
    log_posterior = _log_posteriors(date, measures)
    return max(log_posterior, key=log_posterior.__getitem__)


def _log_posteriors(date: Ints, measures: Floats) -> dict[tuple[int, ...], float]:
    """Compute each candidate weekend's log posterior probability, up to a constant."""
    log_prior = {weekend: math.log(prior) for weekend, prior in _weekend_prior().items()}
    # A log seldom covers the whole of its first and last dates.
    dates = _logged_dates(date)[1:-1]
    if len(dates) < MIN_DATES:
        return log_prior
    is_used = np.isin(date, dates)
    date_index = np.searchsorted(dates, date[is_used])
    mean, precision = _summarise_dates(date_index, len(dates), measures[is_used])

    def log_posterior(weekend: tuple[int, ...]) -> float:
        log_factors = _log_bayes_factors(mean, precision, np.isin(dates % DAYS_PER_WEEK, weekend))
        with_effect = math.log(EFFECT_PROBABILITY) + log_factors
        evidence = np.logaddexp(with_effect, math.log(1 - EFFECT_PROBABILITY)).sum()
        return log_prior[weekend] + float(evidence)

    return {weekend: log_posterior(weekend) for weekend in log_prior}


def _weekend_prior() -> dict[tuple[int, ...], float]:
    """List the candidate weekends, with their prior probabilities."""
    adjacent: list[tuple[int, ...]] = []
    separate: list[tuple[int, ...]] = []
    for size in range(1, MAX_WEEKEND_DAYS + 1):
        for days in itertools.combinations(range(DAYS_PER_WEEK), size):
            runs = sum((day + 1) % DAYS_PER_WEEK not in days for day in days)
            (adjacent if runs == 1 else separate).append(days)
    return {
        (): NO_WEEKEND_PROBABILITY,
        **dict.fromkeys(adjacent, ADJACENT_DAYS_PROBABILITY / len(adjacent)),
        **dict.fromkeys(separate, SEPARATE_DAYS_PROBABILITY / len(separate)),
        Periods.default().weekend: DEFAULT_WEEKEND_PROBABILITY,
    }


def _trip_measures(matches: Matches, network: Network, hour: Ints) -> Floats:
    """Tabulate each trip's hour and destination as indicators, and its delay and its roads.

    The last two have separate columns for the rush hours, in which alone a weekend may differ.
    """
    is_in_bin = hour[:, None] // DEPARTURE_BIN_HOURS == np.arange(24 // DEPARTURE_BIN_HOURS)
    end_points = matches.end_points(matches.indptr[1:] - 1, network)
    end_cell = grid_cells(end_points, DESTINATION_CELL_M)
    ends_in_cell = end_cell[:, None] == _commonest(end_cell)

    segment = matches.piece("segment")
    piece_s = 3.6 * matches.piece_length / network.free_flow_kmh[segment]
    free_flow_s = group_sums(piece_s, matches.indptr) + 1
    duration_s = matches.trips.last("time") - matches.trips.first("time") + 1
    road_class = network.roads.road_class[segment >> 1]
    class_shares = (
        group_sums(piece_s * (road_class == each), matches.indptr) / free_flow_s
        for each in _commonest(road_class)
    )
    driving = np.column_stack([np.log(duration_s / free_flow_s), *class_shares])
    times_of_day = Periods.with_weekend(())
    is_rush = np.char.endswith(times_of_day.names, "rush")[times_of_day.period_of_hour[hour, None]]
    in_rush = np.where(is_rush, driving, np.nan)
    outside_rush = np.where(is_rush, np.nan, driving)
    return np.hstack([is_in_bin, ends_in_cell, in_rush, outside_rush], dtype=np.float64)


def _commonest(values: Ints) -> Ints:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:COMMONEST_COUNT]]


def _logged_dates(date: Ints) -> Ints:
    """List the dates with trips, and those between them. A week without any is a gap in the log."""
    dates = np.unique(date)
    gaps = (range(start, end) for start, end in itertools.pairwise(dates.tolist()))
    within_week = (gap for gap in gaps if len(gap) <= DAYS_PER_WEEK)
    return np.union1d(dates, np.fromiter(itertools.chain(*within_week), np.int64))


def _summarise_dates(date_index: Ints, date_count: int, measures: Floats) -> tuple[Floats, Floats]:
    """Average each measure by date, and add the number of trips as one more.

    Returns:
        The means, and the precisions that they would have if trips were independent. Each has a
        row for each measure and a column for each date.
    """
    # The root makes the variance of a Poisson count 1.
    means = [2 * np.sqrt(np.bincount(date_index, minlength=date_count))]
    precisions = [np.ones(date_count)]
    for values in measures.T:
        is_known = np.isfinite(values)
        variance = values[is_known].var() if is_known.any() else 0.0
        if variance > MIN_VARIANCE:
            count = np.bincount(date_index[is_known], minlength=date_count)
            total = np.bincount(date_index[is_known], values[is_known], date_count)
            means.append(total / np.maximum(count, 1))
            # A date with many more trips than usual is still one date.
            precisions.append(np.minimum(count, np.median(count[count > 0])) / variance)
    return np.array(means), np.array(precisions)


def _log_bayes_factors(mean: Floats, precision: Floats, is_weekend: Bools) -> Floats:
    """Weigh two group means against one for each measure, under Zellner's unit-information prior.

    The variance among like dates is unknown, but is at least that of independent trips.
    """
    date_count = (precision > 0).sum(axis=1)
    within = sum(_squares(mean[:, days], precision[:, days]) for days in (is_weekend, ~is_weekend))
    between = _squares(mean, precision) - within
    residual = np.maximum(within, np.maximum(date_count - 2, 1))
    fit_ratio = (residual + between) / (residual + between / (1 + date_count))
    log_factors: Floats = ((date_count - 1) * np.log(fit_ratio) - np.log1p(date_count)) / 2
    has_both = precision[:, is_weekend].any(axis=1) & precision[:, ~is_weekend].any(axis=1)
    return np.where(has_both, log_factors, 0)


def _squares(values: Floats, weight: Floats) -> Floats:
    """Sum the weighted squares of each row's deviations from its weighted mean."""
    centre = (weight * values).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-300)
    squares: Floats = (weight * (values - centre[:, None]) ** 2).sum(axis=1)
    return squares
