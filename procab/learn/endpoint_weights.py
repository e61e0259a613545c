"""Fit the logit that chooses a route's first and last segments, by leaving one trip out."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from procab._util import Bools, Floats, Ints, group_ids, group_sums
from procab.core.maxent import group_softmax
from procab.core.optim import minimise
from procab.matching import Matches
from procab.model import END_FEATURES, ENDPOINT_KEYS, ContextKey, CostCache, FittedModel
from procab.predict.routing import (
    DESTINATION,
    ORIGIN,
    CandidateRoutes,
    EndFeatures,
    EndpointChooser,
    EndpointPairs,
    RouteQueries,
    agreement_scores,
)

MAX_TRIPS = 1500
MAX_PAIRS_PER_TRIP = 20
# Many pairs give nearly the same route, so the labels are soft: a pair counts as the true one with
# the weight `exp(AGREEMENT_WEIGHT * agreement)` of its cheapest route with the driven one.
AGREEMENT_WEIGHT = 5.0
# The mean and the standard deviation of each weight's normal prior. It decides if trips are few.
END_PRIORS = {
    "distance": (-0.04, 0.02),
    "log_distance": (-1.3, 0.5),
    "on_the_right": (0.0, 0.3),
    "undriven": (-1.0, 0.5),
    "trip_ends": (0.1, 0.2),
    "nearby_trips": (0.4, 0.3),
    "similar_trips": (0.8, 0.4),
    "own_trips": (0.3, 0.3),
}
COST_PRIOR = (-0.45, 0.15)
PRIOR_MEAN, PRIOR_SD = np.array([*(END_PRIORS[key] for key in END_FEATURES * 2), COST_PRIOR]).T


def learn_endpoint_weights(model: FittedModel, matches: Matches) -> FittedModel:
    """Add the posterior mode of the weights to the model. `matches` are its training trips."""
    trips = np.flatnonzero(matches.has_matched_ends() & ~matches.trips.cut_off)
    evenly_spaced = np.linspace(0, len(trips) - 1, min(len(trips), MAX_TRIPS)).astype(int)
    queries = RouteQueries.from_trips(matches.trips, model.network).take(trips[evenly_spaced])
    # The choice sets must not owe anything to a trip's own ends.
    without_trips = replace(model, trip_ends=model.trip_ends.take(np.zeros(0, np.int64)))
    chooser = EndpointChooser(_with_weights(without_trips, PRIOR_MEAN))
    batches, _ = chooser.choose(queries, CostCache(model).costs_for(ContextKey()))
    if not batches:
        return _with_weights(model, PRIOR_MEAN)
    # Later batches hold the few queries whose nearest roads do not connect.
    pairs = batches[0].select(_are_likeliest(batches[0]))
    features = [
        EndFeatures(model, end).matrix(pairs.queries, positions, pairs.indptr, leave_one_out=True)
        for end, positions in ((ORIGIN, pairs.start), (DESTINATION, pairs.stop))
    ]
    log_label = AGREEMENT_WEIGHT * _agreements(model, pairs, matches)
    weights = _fit_logit(np.column_stack([*features, pairs.cost]), log_label, pairs.indptr)
    return _with_weights(model, weights)


def _with_weights(model: FittedModel, weights: Floats) -> FittedModel:
    by_key = dict(zip(ENDPOINT_KEYS, weights.tolist(), strict=True))
    return replace(model, endpoint_choice=replace(model.endpoint_choice, weights=by_key))


def _are_likeliest(pairs: EndpointPairs) -> Bools:
    """Mark each query's `MAX_PAIRS_PER_TRIP` best pairs."""
    query = group_ids(pairs.indptr)
    rank = np.empty(len(query), np.int64)
    rank[np.lexsort((-pairs.score, query))] = np.arange(len(query)) - pairs.indptr[query]
    return rank < MAX_PAIRS_PER_TRIP


def _agreements(model: FittedModel, pairs: EndpointPairs, matches: Matches) -> Floats:
    """Compute the agreement of each pair's cheapest route with the route that its trip drove."""
    network = model.network
    turns, indptr = model.walks.cheapest.walks(pairs.start.state, pairs.stop.state, pairs.indptr)
    pair = np.arange(len(pairs.score))
    routes = CandidateRoutes.along(network, model.walks, pairs, pair, turns, indptr)
    cells = group_ids(matches.indptr), matches.piece("segment")
    shape = len(matches), network.segment_count
    driven_m = sparse.csr_array((matches.piece_length, cells), shape)
    trip = pairs.queries.row[routes.query]
    on_piece_m = driven_m[
        trip[group_ids(routes.state_indptr)], network.state_segment[routes.states]
    ]
    shared_m = group_sums(np.minimum(on_piece_m, routes.metres), routes.state_indptr)
    return agreement_scores(shared_m, routes.length, matches.length()[trip])


def _fit_logit(features: Floats, log_label: Floats, indptr: Ints) -> Floats:
    """Maximise the posterior of a multinomial logit with soft labels."""
    means = np.add.reduceat(features, indptr[:-1]) / np.diff(indptr)[:, None]
    centred = np.ascontiguousarray((features - means[group_ids(indptr)]).T)

    def loss(weights: Floats) -> tuple[float, Floats]:
        score = np.einsum("i,ij", weights, centred)
        probability, log_normalisers = group_softmax(score, indptr)
        posterior, labelled_log_normalisers = group_softmax(score + log_label, indptr)
        z_score = (weights - PRIOR_MEAN) / PRIOR_SD
        value = (log_normalisers - labelled_log_normalisers).sum() + (z_score**2).sum() / 2
        return value, np.einsum("ij,j", centred, probability - posterior) + z_score / PRIOR_SD

    curvature = len(means) * centred.var(axis=1) + 1 / PRIOR_SD**2
    return minimise(loss, PRIOR_MEAN, 1 / curvature, tolerance=1e-6).point
