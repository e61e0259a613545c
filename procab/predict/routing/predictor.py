"""Predict the route of a query, and its alternatives."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_argmax,
    group_ids,
    indptr_from_starts,
    run_starts,
)
from procab.core.maxent import group_softmax
from procab.core.paths import Walks
from procab.model import ROUTE_FEATURES, ContextCosts, FittedModel
from procab.predict.circuits import cheapest_circuit, log_circuit_sum
from procab.predict.route import Routes
from procab.predict.routing._agreement import expected_agreement
from procab.predict.routing.alternatives import MAX_OVERLAP, add_via_routes, select_alternatives
from procab.predict.routing.candidates import CandidateRoutes
from procab.predict.routing.end_shares import end_shares
from procab.predict.routing.endpoints import EndpointChooser, EndpointPairs
from procab.predict.routing.habits import HabitFinder, Habits
from procab.predict.routing.normalisers import estimate_log_normalisers
from procab.predict.routing.queries import RouteQueries, RowErrors
from procab.predict.routing.route_features import RouteFeatures

# Probabilities are raised to this power when expected agreement is computed. That favours agreement
# with the likelier routes, since the others are hard to predict anyway.
INVERSE_TEMPERATURE = 1.5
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
        parts = []
        for batch in endpoint_batches:
            for endpoints, walks in batch.by_walks(context_costs.walks):
                parts.append(self.predict_between(endpoints, walks, count))
        routes = Routes.concatenate(parts)
        return routes.take(np.argsort(routes.row, kind="stable")), errors

    def predict_between(self, endpoints: EndpointPairs, walks: Walks, count: int = 1) -> Routes:
        """Find the routes of queries whose endpoint pairs are given."""
        habitual, others = self._habitual_routes(endpoints, walks)
        parts = []
        for best in (*habitual, *self._best_routes(others, walks)):
            parts += self._with_alternatives(best, count - 1)
        return Routes.concatenate(parts)

    def _habitual_routes(
        self, endpoints: EndpointPairs, walks: Walks
    ) -> tuple[list[_BestRoutes], EndpointPairs]:
        """Answer the queries that have a habit. Also return the endpoint pairs of the others."""
        habits = self._habit_finder.find(endpoints, walks) if self._habit_finder else None
        if habits is None:
            return [], endpoints
        network = self._network
        routes = CandidateRoutes.from_turns(network, walks, endpoints, habits.pair, habits.turns)
        others = endpoints.select(~np.isin(group_ids(endpoints.indptr), routes.query))
        return [_BestRoutes(routes, routes.log_prob, habits=habits)], others

    def _best_routes(self, endpoints: EndpointPairs, walks: Walks) -> list[_BestRoutes]:
        """Choose each query's route by reranking, as the cheapest walk, or as a circuit."""
        best_pair = endpoints.best
        is_reranked = endpoints.is_rerankable & (self._features is not None)
        is_circuit = endpoints.is_circuit[best_pair]
        batches = []
        if is_reranked.any():
            batches.append(self._rerank(endpoints, is_reranked, walks))
        plain_pairs = best_pair[~is_reranked[best_pair] & ~is_circuit]
        if len(plain_pairs):
            batches.append(self._cheapest_walks(endpoints, plain_pairs, walks))
        batches += [self._circuit(endpoints, pair, walks) for pair in best_pair[is_circuit]]
        return batches

    def _cheapest_walks(self, endpoints: EndpointPairs, pairs: Ints, walks: Walks) -> _BestRoutes:
        turns = walks.cheapest.walk_list(endpoints.start.state[pairs], endpoints.stop.state[pairs])
        routes = CandidateRoutes.from_turns(self._network, walks, endpoints, pairs, turns)
        return _BestRoutes(routes, routes.log_prob)

    def _circuit(self, endpoints: EndpointPairs, pair: int, walks: Walks) -> _BestRoutes:
        state = endpoints.start.state[pair]
        turns = cheapest_circuit(walks, state)
        pairs = np.array([pair])
        routes = CandidateRoutes.from_turns(self._network, walks, endpoints, pairs, [turns])
        log_prob = -walks.cost[turns].sum(keepdims=True) - log_circuit_sum(walks, state)
        return _BestRoutes(routes, np.minimum(log_prob, 0))

    def _rerank(self, endpoints: EndpointPairs, is_reranked: Bools, walks: Walks) -> _BestRoutes:
        sample = CandidateRoutes.sample(self._network, walks, endpoints.select(is_reranked))
        rerank_score = self._rerank_scores(sample)
        score = sample.log_prob + rerank_score
        is_fixed = sample.endpoints.queries.has_fixed_ends[sample.query]
        best = _maximise_agreement(sample, score + is_fixed * sample.endpoints.score[sample.pair])
        log_normaliser = _log_normalisers(sample, rerank_score, best)
        log_normaliser -= np.log(self.model.rerank_probability_scale)
        turns = [sample.turns_of(route) for route in best.tolist()]
        # The other pairs stay, as they count in the probability.
        pairs = np.flatnonzero(is_reranked)[sample.pair[best]]
        return _BestRoutes(
            CandidateRoutes.from_turns(self._network, walks, endpoints, pairs, turns),
            np.minimum(score[best] - log_normaliser, 0),
            log_normaliser,
        )

    def _rerank_scores(self, routes: CandidateRoutes) -> Floats:
        assert self._features is not None
        matrix = self._features.matrix(routes)
        is_fixed = routes.endpoints.queries.has_fixed_ends[routes.query]
        matrix[np.ix_(is_fixed, IS_ENDPOINT_FEATURE)] = 0
        scores: Floats = np.einsum("ij,j", matrix, self._weights)
        return scores

    def _with_alternatives(self, best: _BestRoutes, count: int) -> list[Routes]:
        """List the best routes, and then up to `count` alternatives to each."""
        routes = best.routes
        endpoints = routes.endpoints
        has_fitted_ends = bool(self.model.endpoint_choice.weights)
        share = end_shares(routes) if has_fitted_ends else self._last_state_shares(routes)
        is_fixed = endpoints.queries.has_fixed_ends[routes.query]
        if is_fixed.any():
            pair_probability, _ = group_softmax(endpoints.score, endpoints.indptr)
            share[is_fixed] = pair_probability[routes.pair[is_fixed]]
        probability = np.exp(best.log_prob) * share
        if best.habits is not None:
            kept = best.habits.kept
            probability = kept * best.habits.exact_share + (1 - kept) * probability
            share *= 1 - kept
        may_vary = endpoints.start.state[routes.pair] != endpoints.stop.state[routes.pair]
        may_vary |= is_fixed & ~endpoints.queries.stays_at_node[routes.query]
        parts = [routes.to_routes(np.arange(len(routes)), probability)]
        if count > 0 and may_vary.any():
            varied = np.flatnonzero(may_vary)
            parts.append(self._alternatives(best, varied, probability, share, count))
        return parts

    def _alternatives(
        self, best: _BestRoutes, indices: Ints, best_probability: Floats, share: Floats, count: int
    ) -> Routes:
        """Find up to `count` alternatives to some of the best routes."""
        routes = add_via_routes(best.routes, indices, self._junction, count)
        endpoints = routes.endpoints
        index = indices[group_ids(routes.query_indptr)]
        log_prob = routes.log_prob
        if best.log_normaliser is not None:
            score = log_prob + self._rerank_scores(routes)
            log_prob = np.minimum(score - best.log_normaliser[index], 0)
        log_odds = endpoints.score[routes.pair] - endpoints.score[best.routes.pair[index]]
        probability = np.exp(log_prob + log_odds) * share[index]
        probability[routes.query_indptr[:-1]] = best_probability[indices]
        chosen = select_alternatives(routes, probability, count)
        return routes.to_routes(chosen, probability[chosen])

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
        share = np.ones(len(routes))
        for route in np.flatnonzero(np.diff(indptr) > 1):
            last_states = states[indptr[route] : indptr[route + 1]]
            log_sums = routes.walks.log_table(origin[[route]], last_states)[0]
            log_share = log_sums[last_states == goal[route]] - np.logaddexp.reduce(log_sums)
            share[route] = np.exp(log_share).item()
        return share


def _maximise_agreement(routes: CandidateRoutes, score: Floats) -> Ints:
    """Pick each query's route with the best expected agreement with its sampled routes.

    A route is passed over if a clearly different one between the same endpoints is likelier.
    """
    indptr = routes.query_indptr
    max_score = np.maximum.reduceat(score, indptr[:-1])[group_ids(indptr)]
    weight = np.exp(INVERSE_TEMPERATURE * (score - max_score)) / routes.inclusion_probability
    shared_m = routes.shared_metres()
    expected = expected_agreement(indptr, shared_m, weight, routes.pair, score, MAX_OVERLAP)
    return group_argmax(expected, indptr)


def _log_normalisers(routes: CandidateRoutes, rerank_score: Floats, best: Ints) -> Floats:
    """Estimate each query's log normaliser, among the routes with the ends of its `best` one."""
    route_query = group_ids(routes.query_indptr)
    rivals = np.flatnonzero(routes.pair == routes.pair[best][route_query])
    return estimate_log_normalisers(
        routes.log_prob[rivals],
        routes.inclusion_probability[rivals],
        rerank_score[rivals],
        indptr_from_starts(run_starts(route_query[rivals])),
    )
