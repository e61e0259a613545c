"""Predict the route of a query, and its alternatives."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids
from procab.core.maxent import group_softmax
from procab.core.paths import Walks
from procab.model import ROUTE_FEATURES, ContextCosts, FittedModel
from procab.predict.circuits import cheapest_circuit, log_circuit_sum
from procab.predict.route import Routes
from procab.predict.routing._agreement import maximise_agreement
from procab.predict.routing._probabilities import estimate_log_normalisers
from procab.predict.routing.alternatives import MAX_OVERLAP, add_via_routes, select_alternatives
from procab.predict.routing.candidates import CandidateRoutes, RouteSample, sample_routes
from procab.predict.routing.end_shares import end_shares
from procab.predict.routing.endpoints import EndpointChooser, EndpointPairs
from procab.predict.routing.habits import HabitFinder, Habits
from procab.predict.routing.queries import RouteQueries, RowErrors
from procab.predict.routing.route_features import RouteFeatures

# The candidate routes of so many queries fit in the processor's cache.
QUERIES_PER_BLOCK = 128
# These features judge how well a position stands for a point, and do not apply to a link or node.
IS_ENDPOINT_FEATURE = np.array([feature.kind == "endpoints" for feature in ROUTE_FEATURES])


class _BestRoutes(NamedTuple):
    """The one route that was chosen for each of some queries.

    Attributes:
        routes: The routes.
        log_prob: Each route's log-probability among all between its first and last states.
        log_normaliser: The log normaliser of the reranked distribution between those states; None
            if the routes were not reranked.
        habits: The habits that the routes follow; None if the costs chose them.
    """

    routes: CandidateRoutes
    log_prob: Floats
    log_normaliser: Floats | None = None
    habits: Habits | None = None


class RoutePredictor:
    """Chooses a route for each query.

    Without reranking weights in the model, that is the most probable route between the best pair
    of endpoints. With them, routes are sampled, each probability is multiplied by
    `exp(rerank_score)`, and the route with the best expected agreement with the sample is chosen
    (minimum Bayes risk). A habit of earlier trips between the same two places comes before both.
    """

    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self._network = model.network
        self._constants = model.route_constants
        self._endpoint_chooser = EndpointChooser(model)
        has_habits = model.endpoint_choice.weights and len(model.trip_ends.fixes)
        self._habit_finder = HabitFinder(model) if has_habits else None
        self._features: RouteFeatures | None = None
        self._weights = np.zeros(0)
        if model.rerank_weights and (model.is_shared or len(model.training.paths)):
            self._features = RouteFeatures(model)
            self._weights = np.array([model.rerank_weights[f.key] for f in ROUTE_FEATURES])

    def predict(
        self, queries: RouteQueries, context_costs: ContextCosts, count: int = 1
    ) -> tuple[Routes, RowErrors]:
        """Find each query's best route, and up to `count - 1` alternatives, likeliest first.

        Returns:
            The routes, sorted by row number; and the errors of the rows that have none.
        """
        endpoint_batches, errors = self._endpoint_chooser.choose(queries, context_costs)
        parts = [
            self.predict_between(endpoints, walks, count)
            for batch in endpoint_batches
            for endpoints, walks in batch.by_walks(context_costs.walks)
        ]
        return _sorted_by_row(Routes.concatenate(parts)), errors

    def predict_between(self, endpoints: EndpointPairs, walks: Walks, count: int = 1) -> Routes:
        """Find the routes, sorted by row number, of queries whose endpoint pairs are given."""
        parts = []
        for best in self._best_routes(endpoints, walks):
            parts += self._with_alternatives(best, count - 1)
        return _sorted_by_row(Routes.concatenate(parts))

    def _best_routes(self, endpoints: EndpointPairs, walks: Walks) -> Iterator[_BestRoutes]:
        """Choose each query's route by a habit, by reranking, as the cheapest, or as a circuit."""
        network = self._network
        habits = self._habit_finder.find(endpoints, walks) if self._habit_finder else None
        is_open = np.ones(len(endpoints.queries.row), bool)
        if habits is not None:
            routes = CandidateRoutes.from_lists(
                network, walks, endpoints, habits.pair, habits.turns
            )
            yield _BestRoutes(routes, routes.log_prob(), habits=habits)
            is_open[routes.query] = False
        for block in endpoints.in_blocks(QUERIES_PER_BLOCK, is_open):
            is_plain = np.ones(len(block.queries.row), bool)
            if self._features is not None:
                sample = sample_routes(network, walks, block, self._constants.draws)
                if len(sample.log_prob):
                    yield self._rerank(sample)
                    is_plain[sample.routes.query] = False
            if np.count_nonzero(is_plain):
                yield from self._plain_routes(block, block.best[is_plain], walks)

    def _plain_routes(
        self, endpoints: EndpointPairs, pairs: Ints, walks: Walks
    ) -> Iterator[_BestRoutes]:
        """Take the cheapest walk, or the cheapest circuit, of each of some pairs."""
        is_circuit = endpoints.is_circuit[pairs]
        if len(direct := pairs[~is_circuit]):
            ends = endpoints.start.state[direct], endpoints.stop.state[direct]
            turns, indptr = walks.cheapest.walks(*ends)
            routes = CandidateRoutes.along(self._network, walks, endpoints, direct, turns, indptr)
            yield _BestRoutes(routes, routes.log_prob())
        for pair in pairs[is_circuit]:
            yield self._circuit(endpoints, pair, walks)

    def _circuit(self, endpoints: EndpointPairs, pair: int, walks: Walks) -> _BestRoutes:
        state = endpoints.start.state[pair]
        turns = cheapest_circuit(walks, state)
        pairs = np.array([pair])
        routes = CandidateRoutes.from_lists(self._network, walks, endpoints, pairs, [turns])
        log_prob = -routes.cost - log_circuit_sum(walks, state)
        return _BestRoutes(routes, np.minimum(log_prob, 0))

    def _rerank(self, sample: RouteSample) -> _BestRoutes:
        routes = sample.routes
        rerank_score = self._rerank_scores(routes)
        score = sample.log_prob + rerank_score
        joint_score = score
        if (is_fixed := _have_fixed_ends(routes)) is not None:
            joint_score = score + is_fixed * routes.endpoints.score[routes.pair]
        power = self._constants.agreement_power
        best = maximise_agreement(sample, routes.shared_metres(), joint_score, power, MAX_OVERLAP)
        by_pair = estimate_log_normalisers(
            sample.log_prob, sample.inclusion_probability, rerank_score, sample.pair_indptr
        )
        log_normaliser = by_pair[sample.pair_indptr[1:].searchsorted(best, "right")]
        log_normaliser -= math.log(self.model.rerank_probability_scale)
        log_prob = np.minimum(score[best] - log_normaliser, 0)
        return _BestRoutes(routes.take(best), log_prob, log_normaliser)

    def _rerank_scores(self, routes: CandidateRoutes) -> Floats:
        assert self._features is not None
        matrix = self._features.matrix(routes)
        if (is_fixed := _have_fixed_ends(routes)) is not None:
            matrix[np.ix_(is_fixed, IS_ENDPOINT_FEATURE)] = 0
        scores: Floats = np.einsum("ij,j", matrix, self._weights)
        return scores

    def _with_alternatives(self, best: _BestRoutes, count: int) -> list[Routes]:
        """List the best routes, and then up to `count` alternatives to each."""
        routes = best.routes
        endpoints = routes.endpoints
        has_fitted_ends = bool(self.model.endpoint_choice.weights)
        share = end_shares(routes) if has_fitted_ends else self._last_state_shares(routes)
        if (is_fixed := _have_fixed_ends(routes)) is not None:
            pair_probability, _ = group_softmax(endpoints.score, endpoints.indptr)
            share[is_fixed] = pair_probability[routes.pair[is_fixed]]
        probability = np.exp(best.log_prob) * share
        if best.habits is not None:
            kept = best.habits.kept
            probability = kept * best.habits.exact_share + (1 - kept) * probability
            share *= 1 - kept
        parts = [routes.to_routes(probability)]
        if count > 0 and len(varied := np.flatnonzero(_may_vary(routes))):
            parts.append(self._alternatives(best, varied, probability, share, count))
        return parts

    def _alternatives(
        self, best: _BestRoutes, indices: Ints, best_probability: Floats, share: Floats, count: int
    ) -> Routes:
        """Find up to `count` alternatives to some of the best routes."""
        routes = add_via_routes(best.routes, indices, self._junction, count)
        endpoints = routes.endpoints
        index = indices[group_ids(routes.query_indptr)]
        log_prob = routes.log_prob()
        if best.log_normaliser is not None:
            score = log_prob + self._rerank_scores(routes)
            log_prob = np.minimum(score - best.log_normaliser[index], 0)
        log_odds = endpoints.score[routes.pair] - endpoints.score[best.routes.pair[index]]
        probability = np.exp(log_prob + log_odds) * share[index]
        probability[routes.query_indptr[:-1]] = best_probability[indices]
        chosen = select_alternatives(routes, probability, count)
        return routes.take(chosen).to_routes(probability[chosen])

    @cached_property
    def _junction(self) -> Ints:
        """The number, from zero, of the node at which each state starts."""
        node = self._network.roads.start_node.ravel()[self._network.state_segment]
        return np.unique(node, return_inverse=True)[1]

    def _last_state_shares(self, routes: CandidateRoutes) -> Floats:
        """Compute the probability that a walk to each route's last segment ends on its last state.

        It is below 1 only where turn restrictions give that segment several states.
        """
        origin = routes.endpoints.start.state[routes.pair]
        goal = routes.endpoints.stop.state[routes.pair]
        states, indptr = self._network.states_of(self._network.state_segment[goal])
        share = np.ones(len(goal))
        for route in np.flatnonzero(np.diff(indptr) > 1):
            last_states = states[indptr[route] : indptr[route + 1]]
            log_sums = routes.walks.log_table(origin[[route]], last_states)[0]
            log_share = log_sums[last_states == goal[route]] - np.logaddexp.reduce(log_sums)
            share[route] = np.exp(log_share).item()
        return share


def _have_fixed_ends(routes: CandidateRoutes) -> Bools | None:
    """Mark the routes that have a link or a node at both ends; None if there are none."""
    queries = routes.endpoints.queries
    if queries.fixed is None:
        return None
    is_fixed = queries.has_fixed_ends[routes.query]
    return is_fixed if is_fixed.any() else None


def _may_vary(routes: CandidateRoutes) -> Bools:
    """Mark the routes that may have alternatives."""
    endpoints = routes.endpoints
    queries = endpoints.queries
    may_vary: Bools = endpoints.start.state[routes.pair] != endpoints.stop.state[routes.pair]
    return may_vary | (queries.has_fixed_ends & ~queries.stays_in_place)[routes.query]


def _sorted_by_row(routes: Routes) -> Routes:
    is_sorted = not np.count_nonzero(routes.row[1:] < routes.row[:-1])
    return routes if is_sorted else routes.take(np.argsort(routes.row, kind="stable"))
