"""Narrow a driver's earlier trips to those in a query's context, where the route depends on it.

A trip may be like the query in several respects: the kind of day, the hour, and each context
column. A respect counts only if a Bayes factor shows that such trips took other routes than the
rest, so that a habit which ignores it keeps all its evidence.
"""

import math

import numpy as np

from procab._util import Bools, Floats, Ints
from procab.context import Periods

# Trips are alike in time if their hours of the day differ by no more than one of these.
HOUR_TOLERANCES = (0, 1, 3)
MIN_ALIKE_TRIPS = 2
# This is "substantial" evidence on Jeffreys's scale.
MIN_BAYES_FACTOR = 3.0
# Jeffreys's prior for the shares of the routes.
ROUTE_PSEUDOCOUNT = 0.5


def compare_contexts(first: Ints, second: Ints, periods: Periods) -> Bools:
    """Mark, with a column for each respect, where rows of `RouteQueries.context` are alike."""
    is_known = (first >= 0) & (second >= 0)
    first_hour = first[:, 0]
    second_hour = second[:, 0]
    hours_apart = np.abs((first_hour - second_hour + 12) % 24 - 12)
    same_kind_of_day = periods.is_weekend_hour[first_hour] == periods.is_weekend_hour[second_hour]
    in_time = np.column_stack([same_kind_of_day, hours_apart[:, None] <= HOUR_TOLERANCES])
    return np.hstack([in_time & is_known[:, :1], ((first == second) & is_known)[:, 1:]])


def similarity(query: Ints, is_alike: Bools) -> Floats:
    """Score how like its query each trip is. Rare respects weigh most (inverse frequency)."""
    trips = np.bincount(query)[query]
    score = np.zeros(len(query))
    for column in is_alike.T:
        alike_trips = np.bincount(query, column)[query]
        score += column * np.log(trips / np.maximum(alike_trips, 1))
    return score


def relevant_trips(route: Ints, is_alike: Bools) -> Bools:
    """Mark one query's trips that are like it in the respects that matter, by forward selection.

    Args:
        route: A label for each trip, which the trips on one route share.
        is_alike: The trips' rows of `compare_contexts`.
    """
    is_kept = np.ones(len(route), bool)
    while True:
        log_factors = [_log_bayes_factor(route[is_kept], each) for each in is_alike[is_kept].T]
        if max(log_factors) < math.log(MIN_BAYES_FACTOR):
            return is_kept
        is_kept &= is_alike[:, np.argmax(log_factors)]


def _log_bayes_factor(route: Ints, is_alike: Bools) -> float:
    """Weigh separate shares of the routes, for the alike trips and the rest, against one set."""
    if not MIN_ALIKE_TRIPS <= is_alike.sum() < len(route):
        return 0.0
    _, index, counts = np.unique(route, return_inverse=True, return_counts=True)
    alike_counts = np.bincount(index[is_alike], minlength=len(counts))
    separate = _log_evidence(alike_counts) + _log_evidence(counts - alike_counts)
    return separate - _log_evidence(counts)


def _log_evidence(counts: Ints) -> float:
    """Compute the Dirichlet-multinomial log-probability of a sequence with these counts."""
    prior_total = ROUTE_PSEUDOCOUNT * len(counts)
    by_route = sum(math.lgamma(count + ROUTE_PSEUDOCOUNT) for count in counts.tolist())
    by_route -= len(counts) * math.lgamma(ROUTE_PSEUDOCOUNT)
    return by_route + math.lgamma(prior_total) - math.lgamma(prior_total + counts.sum())
