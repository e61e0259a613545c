"""Fit the weights of the route features, which rerank candidate routes, on validation trips."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_argmax,
    group_ids,
    group_sums,
    indptr_from_starts,
    run_starts,
)
from procab.context import TripContext
from procab.core.maxent import group_softmax
from procab.core.optim import minimise
from procab.matching import Matches
from procab.model import MAX_ROUTE_DRAWS, ROUTE_FEATURES, CostCache
from procab.network import Network
from procab.predict.routing import (
    EndpointChooser,
    RouteFeatures,
    RouteQueries,
    RouteSample,
    agreement_scores,
    estimate_log_normalisers,
    sample_routes,
)

MIN_TRIPS = 100
MAX_TRIPS = 1000
TRIPS_PER_BATCH = 200
# The driven route is often not among the candidates, so the labels are soft: a candidate counts as
# the driven route with the weight `exp(OVERLAP_WEIGHT * overlap)`.
OVERLAP_WEIGHT = 2.0
L2_PENALTY = 10.0
# Even a useless feature gains half a nat on average, so the weights must gain well over that.
MIN_GAIN = 1.5 * len(ROUTE_FEATURES)
# These weights leave the candidates' probabilities as they are without reranking.
NEUTRAL_WEIGHTS = {"endpoint_score": 1.0}
# The scale of the probabilities is shrunk towards 1, as if so many more predictions had come true.
SCALE_PSEUDOCOUNT = 10.0


class Reranking(NamedTuple):
    """What `learn_reranking` finds. `FittedModel` describes the two fields."""

    weights: dict[str, float]
    probability_scale: float = 1.0


class _Candidates(NamedTuple):
    """The candidate routes of some trips. Those of a trip are together, and those of a pair too.

    Attributes:
        trip: The index of each route's trip.
        pair: Tells apart the endpoint pairs of one trip.
        log_prob: As in `RouteSample`.
        inclusion_probability: As in `RouteSample`.
        features: A column for each of `ROUTE_FEATURES`.
        overlap: The route's agreement with the driven one.
        has_driven_ends: Whether the trip drove the route's first and last segments.
        is_driven: Whether it drove exactly this route between them.
    """

    trip: Ints
    pair: Ints
    log_prob: Floats
    inclusion_probability: Floats
    features: Floats
    overlap: Floats
    has_driven_ends: Bools
    is_driven: Bools


def learn_reranking(cost_cache: CostCache, validation: Matches) -> Reranking:
    """Fit the weights, by key, on trips that the costs were not fitted on.

    There are none if the trips are too few, or the weights gain too little.
    """
    trips = np.flatnonzero(validation.is_complete())
    if len(trips) < MIN_TRIPS:
        return Reranking({})
    evenly_spaced = np.unique(np.linspace(0, len(trips) - 1, MAX_TRIPS).astype(int))
    batches = list(_sample_candidates(cost_cache, validation.take(trips[evenly_spaced])))
    if sum(run_starts(batch.trip).sum() for batch in batches) < MIN_TRIPS:
        return Reranking({})
    candidates = _Candidates(*map(np.concatenate, zip(*batches, strict=True)))
    weights, gain = _fit_weights(candidates)
    if gain <= MIN_GAIN:
        return Reranking({})
    keys = [feature.key for feature in ROUTE_FEATURES]
    by_key = dict(zip(keys, weights.tolist(), strict=True))
    return Reranking(by_key, _probability_scale(candidates, weights))


def _sample_candidates(cost_cache: CostCache, matches: Matches) -> Iterator[_Candidates]:
    """Draw routes between each trip's first and last fix, as a prediction would, in batches."""
    network = cost_cache.model.network
    trips = matches.trips
    chooser = EndpointChooser(cost_cache.model)
    route_features = RouteFeatures(cost_cache.model)
    queries = _queries_of(matches, network)
    cells = group_ids(matches.indptr), matches.piece("segment")
    shape = len(trips), network.segment_count
    driven_m = sparse.csr_array((matches.piece_length, cells), shape)
    # Pieces are numbered from 1. For a segment that was driven twice, the sum fits no sequence.
    piece_number = sparse.csr_array((np.arange(matches.indptr[-1]) + 1, cells), shape)

    def describe(sample: RouteSample) -> _Candidates:
        routes = sample.routes
        indptr = routes.state_indptr
        trip = routes.endpoints.queries.row[routes.query]
        route_cells = trip[group_ids(indptr)], network.state_segment[routes.states]
        shared_m = group_sums(np.minimum(driven_m[route_cells], routes.metres), indptr)
        piece = piece_number[route_cells]
        follows_on = np.diff(piece, prepend=0) == 1
        follows_on[indptr[:-1]] = True
        return _Candidates(
            trip=trip,
            pair=routes.pair,
            log_prob=sample.log_prob,
            inclusion_probability=sample.inclusion_probability,
            features=route_features.matrix(routes),
            overlap=agreement_scores(shared_m, routes.length, matches.length()[trip]),
            has_driven_ends=(piece[indptr[:-1]] > 0) & (piece[indptr[1:] - 1] > 0),
            is_driven=np.logical_and.reduceat(follows_on, indptr[:-1]),
        )

    for context_key, rows in cost_cache.largest_groups(TripContext.from_trips(trips)).items():
        context_costs = cost_cache.costs_for(context_key)
        for batch in np.split(rows, range(TRIPS_PER_BATCH, len(rows), TRIPS_PER_BATCH)):
            for endpoints in chooser.choose(queries.take(batch), context_costs)[0]:
                sample = sample_routes(network, context_costs.walks, endpoints, MAX_ROUTE_DRAWS)
                if len(sample.log_prob):
                    yield describe(sample)


def _queries_of(matches: Matches, network: Network) -> RouteQueries:
    """Ask for the routes between the trips' end points or, without coordinates, their end links."""
    queries = RouteQueries.from_trips(matches.trips, network)
    if network.has_coordinates:
        return queries
    first, last = matches.routable_end_pieces(network)
    segment = matches.piece("segment")
    return RouteQueries.between_segments(network, segment[first], segment[last], queries.vehicle)


def _fit_weights(candidates: _Candidates) -> tuple[Floats, float]:
    """Fit a multinomial logit to the soft labels, with an L2 penalty towards the neutral weights.

    Returns:
        The weights, and the penalised log-likelihood that they gain over the neutral ones.
    """
    indptr = indptr_from_starts(run_starts(candidates.trip))
    # This is the correction for sampled alternatives.
    utility_offset = candidates.log_prob - np.log(candidates.inclusion_probability)
    log_label = OVERLAP_WEIGHT * candidates.overlap
    means = np.add.reduceat(candidates.features, indptr[:-1]) / np.diff(indptr)[:, None]
    features = np.ascontiguousarray((candidates.features - means[group_ids(indptr)]).T)
    neutral = np.array([NEUTRAL_WEIGHTS.get(feature.key, 0.0) for feature in ROUTE_FEATURES])
    variance = features.var(axis=1) + 1e-6

    def loss(weights: Floats) -> tuple[float, Floats]:
        score = utility_offset + np.einsum("i,ij", weights, features)
        probability, log_normalisers = group_softmax(score, indptr)
        posterior, labelled_log_normalisers = group_softmax(score + log_label, indptr)
        penalty_gradient = L2_PENALTY * variance * (weights - neutral)
        penalty = (penalty_gradient * (weights - neutral)).sum() / 2
        value = (log_normalisers - labelled_log_normalisers).sum() + penalty
        return value, np.einsum("ij,j", features, probability - posterior) + penalty_gradient

    minimum = minimise(loss, neutral, 1 / (len(means) * variance), tolerance=1e-6)
    return minimum.point, loss(neutral)[0] - minimum.value


def _probability_scale(candidates: _Candidates, weights: Floats) -> float:
    """Compare how often the likeliest route between driven ends was driven with its probability.

    Soft labels reward confidence in routes that are only nearly right, so the probabilities of
    exact routes come out too high.
    """
    indptr = indptr_from_starts(run_starts(candidates.trip, candidates.pair))
    rerank_score = np.einsum("ij,j", candidates.features, weights)
    log_normalisers = estimate_log_normalisers(
        candidates.log_prob, candidates.inclusion_probability, rerank_score, indptr
    )
    score = candidates.log_prob + rerank_score
    likeliest = group_argmax(score, indptr)
    # A trip counts once, with the best of the pairs that it drove.
    trip_indptr = indptr_from_starts(run_starts(candidates.trip[likeliest]))
    has_driven_ends = candidates.has_driven_ends[likeliest]
    pairs = group_argmax(np.where(has_driven_ends, score[likeliest], -np.inf), trip_indptr)
    pairs = pairs[has_driven_ends[pairs]]
    stated = np.exp(score[likeliest[pairs]] - log_normalisers[pairs]).sum()
    driven = candidates.is_driven[likeliest[pairs]].sum()
    return min(float((driven + SCALE_PSEUDOCOUNT) / (stated + SCALE_PSEUDOCOUNT)), 1.0)
