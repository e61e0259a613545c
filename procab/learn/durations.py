"""Regress the durations of the training trips on the travel times of their predicted routes."""

from dataclasses import replace

import numpy as np

from procab._util import Bools, Floats, Ints, distances, group_ids, group_sums
from procab.context import Periods
from procab.core.optim import minimise
from procab.io import HOURS_PER_WEEK, hours_of_week
from procab.learn.travel_times import learn_travel_times
from procab.matching import Matches
from procab.model import (
    ARRIVAL_LEVELS,
    ContextKey,
    CostCache,
    DurationModel,
    EndpointChoice,
    FittedModel,
)
from procab.predict import Route
from procab.predict.routing import RoutePredictor, RouteQueries

MAX_TRIPS = 3000
# Errors are measured in `log(seconds + LOG_SHIFT_S)`, as they grow with the duration.
LOG_SHIFT_S = 30.0
# The likelihood is an asymmetric Laplace distribution with this scale. Its kink is rounded off.
ERROR_SCALE = 0.1
KINK_WIDTH = 0.01
# The coefficients have log-normal priors, which keep them positive and matter only for few trips.
# The medians have a row for each quantile, and say that a trip takes about its travel time.
PRIOR_MEDIANS = np.array([[0.1, 0.75, 1.0], [0.1, 1.0, 1.0], [0.1, 1.5, 1.0]])
PRIOR_LOG_SD = np.array([2.0, 0.3, 2.0])
# Each hour's factor is shrunk towards 1 as if by so many trips. One trip's log ratio is clipped.
HOUR_PRIOR_TRIPS = 20.0
MAX_LOG_RATIO = 0.5


def learn_durations(model: FittedModel, matches: Matches, trip_period: Ints) -> DurationModel:
    """Fit the quantiles of the duration to the trips that the map and their log cover whole."""
    trips = matches.trips
    duration_s = trips.last("time") - trips.first("time")
    is_usable = matches.has_matched_ends() & ~trips.cut_off & (duration_s > 0)
    if not (model.travel_times.size and is_usable.any()):
        return DurationModel()

    usable = np.flatnonzero(is_usable)
    sample = usable[np.unique(np.linspace(0, len(usable) - 1, MAX_TRIPS).astype(int))]
    queries = RouteQueries.from_trips(trips, model.network)
    routes = _predict_routes(model, queries.take(sample))
    if not routes:
        return DurationModel()
    sample = np.array(list(routes))

    hour = hours_of_week(trips.first("time"), model.timezone)
    driven_s = _driven_travel_times(model, matches, trip_period)
    is_timed = is_usable & matches.is_complete() & (hour >= 0)
    hourly_factor = _hourly_factors(
        duration_s[is_timed], driven_s[is_timed], hour[is_timed], model.periods
    )
    durations = DurationModel(hourly_factor=hourly_factor)

    travel_s = _cross_fitted_travel_times(model, matches, trip_period, routes)
    straight_m = distances(queries.origin[sample], queries.destination[sample])
    terms = durations.terms(travel_s, straight_m, hour[sample])
    coefficients = [
        fit_quantile(terms, duration_s[sample], level, prior_medians)
        for level, prior_medians in zip(ARRIVAL_LEVELS, PRIOR_MEDIANS, strict=True)
    ]
    return replace(durations, coefficients=np.array(coefficients))


def fit_quantile(terms: Floats, seconds: Floats, level: float, prior_medians: Floats) -> Floats:
    """Find the positive coefficients of the terms that minimise the pinball loss and the prior."""
    prior_mean = np.log(prior_medians)
    log_seconds = np.log(seconds + LOG_SHIFT_S)

    def loss(log_coefficients: Floats) -> tuple[float, Floats]:
        z_score = (log_coefficients - prior_mean) / PRIOR_LOG_SD
        if np.abs(z_score).max() > 20:  # The exponential could overflow.
            return np.inf, z_score
        parts = terms * np.exp(log_coefficients)
        shifted_prediction = parts.sum(axis=1) + LOG_SHIFT_S
        error = log_seconds - np.log(shifted_prediction)
        rounded_size = np.hypot(error, KINK_WIDTH)
        pinball = rounded_size / 2 + (level - 0.5) * error
        slope = error / rounded_size / 2 + (level - 0.5)
        gradient = -np.einsum("i,ij", slope / shifted_prediction, parts)
        value = pinball.sum() / ERROR_SCALE + (z_score**2).sum() / 2
        return value, gradient / ERROR_SCALE + z_score / PRIOR_LOG_SD

    scale = PRIOR_LOG_SD**2 / (1 + len(seconds))
    coefficients: Floats = np.exp(minimise(loss, prior_mean, scale, tolerance=1e-9).point)
    return coefficients


def _predict_routes(model: FittedModel, queries: RouteQueries) -> dict[int, Route]:
    """Predict the route of each query under the pooled costs, if it has one.

    Reranking would take ten times as long, and its routes take as long to drive. The fitted
    choice of ends would recognise each trip by its own fixes.
    """
    predictor = RoutePredictor(replace(model, rerank_weights={}, endpoint_choice=EndpointChoice()))
    routes, _ = predictor.predict(queries, CostCache(model).costs_for(ContextKey()))
    return {trip: route for trip, (route,) in routes.by_row().items()}


def _cross_fitted_travel_times(
    model: FittedModel, matches: Matches, trip_period: Ints, routes: dict[int, Route]
) -> Floats:
    """Time each trip's route by travel times that were learned without that trip.

    Its own times would make the prediction look better than it is, and the interval too narrow.
    """
    network = model.network
    period_count = len(model.periods.names)
    travel_s = {}
    trips = np.array(list(routes))
    whole_trip = matches.whole_trip
    sampled = np.unique(whole_trip[trips])
    for fold in (sampled[::2], sampled[1::2]):
        is_left_out: Bools = np.isin(whole_trip, fold)
        table = learn_travel_times(matches, network, trip_period, period_count, is_left_out)
        without_fold = replace(model.with_sample_travel_times(), travel_times=table)
        for trip in trips[is_left_out[trips]].tolist():
            route = routes[trip]
            share_driven = (route.end - route.start) / network.shapes.length[route.segment]
            segment_s = without_fold.travel_time_s(trip_period[trip])[route.segment]
            travel_s[trip] = (share_driven * segment_s).sum()
    return np.array([travel_s[trip] for trip in routes])


def _driven_travel_times(model: FittedModel, matches: Matches, trip_period: Ints) -> Floats:
    """Add up the model's travel times along the route that each trip drove."""
    segment = matches.piece("segment")
    share_driven = matches.piece_length / model.network.shapes.length[segment]
    segment_s = model.travel_times[trip_period[group_ids(matches.indptr)], segment]
    return group_sums(share_driven * segment_s, matches.indptr)


def _hourly_factors(duration_s: Floats, driven_s: Floats, hour: Ints, periods: Periods) -> Floats:
    """Estimate how much slower than usual trips are in each hour of a weekday, and of a weekend."""
    if not len(hour):
        return np.ones(HOURS_PER_WEEK)
    log_ratio = np.log((duration_s + LOG_SHIFT_S) / (driven_s + LOG_SHIFT_S))
    log_ratio = np.clip(log_ratio - np.median(log_ratio), -MAX_LOG_RATIO, MAX_LOG_RATIO)
    cell_of_hour = np.arange(HOURS_PER_WEEK) % 24 + 24 * periods.is_weekend_hour
    cell = cell_of_hour[hour]
    totals = np.bincount(cell, log_ratio - log_ratio.mean(), 48)
    shrunk_means = totals / (np.bincount(cell, minlength=48) + HOUR_PRIOR_TRIPS)
    factor: Floats = np.exp(shrunk_means[cell_of_hour])
    return factor
