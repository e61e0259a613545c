"""Sample candidate routes for a batch of queries."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, indptr_from_sizes, take_groups
from procab.core.paths import Walks
from procab.model import MAX_ROUTE_DRAWS
from procab.network import Network
from procab.predict.route import Routes
from procab.predict.routing import _agreement, _candidates
from procab.predict.routing.endpoints import EndpointPairs


class CandidateRoutes(NamedTuple):
    """Routes between endpoint pairs, sorted by query. `along` makes them.

    Attributes:
        network: The roads.
        walks: The distribution that the routes come from.
        endpoints: The endpoint pairs of the queries.
        pair: Each route's index into `endpoints`.
        turns: The turns of all routes, one route after another.
        indptr: Which turns belong to each route.
        query: Each route's index into `endpoints.queries`.
        query_indptr: Which routes belong to each query that has any.
        states: The states of all routes, one route after another.
        state_indptr: Which of `states` belong to each route.
        metres: The distance driven on each of `states`.
        stop_offset: Where each route ends, in metres along its last segment.
        length: Each route's length in metres, and at least 1.
        cost: The sum of the costs of each route's turns.
    """

    network: Network
    walks: Walks
    endpoints: EndpointPairs
    pair: Ints
    turns: Ints
    indptr: Ints
    query: Ints
    query_indptr: Ints
    states: Ints
    state_indptr: Ints
    metres: Floats
    stop_offset: Floats
    length: Floats
    cost: Floats

    @classmethod
    def along(
        cls,
        network: Network,
        walks: Walks,
        endpoints: EndpointPairs,
        pair: Ints,
        turns: Ints,
        indptr: Ints,
    ) -> "CandidateRoutes":
        """Collect routes, from the endpoint pair and the turns of each."""
        query, by_query = _candidates.group_by_query(pair, endpoints.indptr)
        followed = _candidates.follow_turns(
            endpoints, pair, turns, indptr, walks.graph.target, network.state_length, walks.cost
        )
        return cls(network, walks, endpoints, pair, turns, indptr, query, by_query, *followed)

    @classmethod
    def from_lists(
        cls,
        network: Network,
        walks: Walks,
        endpoints: EndpointPairs,
        pair: Ints,
        turns: Sequence[Ints],
    ) -> "CandidateRoutes":
        """Collect routes as `along` does, from an array of turns for each."""
        indptr = indptr_from_sizes(np.array([len(route) for route in turns]))
        return cls.along(network, walks, endpoints, pair, np.concatenate(turns), indptr)

    def take(self, routes: Ints) -> "CandidateRoutes":
        entries, indptr = take_groups(self.indptr, routes)
        selection = self.pair[routes], self.turns[entries], indptr
        return self.along(self.network, self.walks, self.endpoints, *selection)

    def to_routes(self, probability: Floats) -> Routes:
        """Convert the routes to pieces of segments, given the probability of each."""
        indptr = self.state_indptr
        segment = self.network.state_segment[self.states]
        start = np.zeros(len(segment))
        end = self.network.state_length[self.states]
        start[indptr[:-1]] = self.endpoints.start.offset[self.pair]
        end[indptr[1:] - 1] = self.stop_offset
        row = self.endpoints.queries.row[self.query]
        return Routes(row, probability, indptr, segment, start, end)

    def log_prob(self) -> Floats:
        """Compute each route's log-probability among all walks between its end states."""
        ends = self.endpoints.start.state[self.pair], self.endpoints.stop.state[self.pair]
        return np.minimum(-self.cost - self.walks.log_pairs(*ends, self.query_indptr), 0)

    def shared_metres(self) -> Floats:
        """Compute the length common to every two routes of a query, as flat square matrices."""
        return _agreement.shared_metres(
            self.query_indptr, self.state_indptr, self.states, self.metres, self.network.turns.size
        )


class RouteSample(NamedTuple):
    """The distinct routes that were sampled between the likely endpoint pairs of some queries.

    Attributes:
        routes: The routes. Those of one pair are together.
        pair_indptr: Which routes belong to each of those pairs.
        log_prob: As in `CandidateRoutes`.
        inclusion_probability: Each route's probability of being in the sample. It is
            `1 - (1 - p) ** draws`, or 1 for the cheapest of a pair.
    """

    routes: CandidateRoutes
    pair_indptr: Ints
    log_prob: Floats
    inclusion_probability: Floats


def sample_routes(
    network: Network, walks: Walks, endpoints: EndpointPairs, min_draws: int
) -> RouteSample:
    """Take the cheapest walk between each likely pair of endpoints, and draw random ones.

    A query whose best pair lies on one state gets no routes.
    """
    best = endpoints.best
    draw_counts = _draw_counts(walks, endpoints, best, min_draws)
    likely, by_query, seeds, seed_indptr = _candidates.allocate_draws(
        endpoints, best, draw_counts, network.turns.size
    )
    origin = endpoints.start.state[likely]
    goal = endpoints.stop.state[likely]
    cheapest = walks.cheapest.walks(origin, goal, by_query)
    drawn = walks.draw_distinct(origin, goal, by_query, seeds, seed_indptr)
    turns, indptr, pair_indptr, draws = _candidates.merge_walks(*cheapest, drawn, seed_indptr)
    sizes = pair_indptr[1:] - pair_indptr[:-1]
    routes = CandidateRoutes.along(network, walks, endpoints, likely.repeat(sizes), turns, indptr)
    log_prob = np.minimum(-routes.cost - drawn.log_sums.repeat(sizes), 0)
    log_miss = np.log1p(-np.exp(np.minimum(np.maximum(log_prob, -300), -1e-12)))
    return RouteSample(routes, pair_indptr, log_prob, -np.expm1(draws * log_miss))


def _draw_counts(walks: Walks, endpoints: EndpointPairs, best: Ints, min_draws: int) -> Floats:
    """Give each query so many draws that its likeliest route is expected `min_draws` times.

    A few draws settle a query with one obvious route, whereas one with many rivals needs more.
    """
    ends = endpoints.start.state[best], endpoints.stop.state[best], np.arange(len(best) + 1)
    surprisal = walks.cheapest.pairs(*ends) + walks.log_pairs(*ends)
    log_factor = np.minimum(np.maximum(surprisal, 0), math.log(MAX_ROUTE_DRAWS))
    counts: Floats = np.minimum(min_draws * np.exp(log_factor), MAX_ROUTE_DRAWS)
    return counts
