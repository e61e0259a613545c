"""Sample candidate routes for a batch of queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from procab._util import (
    Floats,
    Ints,
    concat_ranges,
    group_hashes,
    group_ids,
    indptr_from_sizes,
    indptr_from_starts,
    run_starts,
    take_groups,
)
from procab.core.paths import Walks
from procab.network import Network
from procab.predict.route import Routes
from procab.predict.routing import _agreement
from procab.predict.routing.endpoints import EndpointPairs

DRAWS_PER_QUERY = 100
# Endpoint weights are flattened by this power, so that reranking has several pairs to choose from.
ENDPOINT_WEIGHT_POWER = 0.7


@dataclass(frozen=True, eq=False)
class CandidateRoutes:
    """Distinct routes, sorted by query and then by endpoint pair.

    Attributes:
        network: The roads.
        walks: The distribution that the routes come from.
        endpoints: The endpoint pairs of the queries.
        pair: Each route's index into `endpoints`.
        turns: The turns of all routes, one route after another.
        indptr: Which turns belong to each route.
        draws: The number of walks that were drawn between each route's endpoints. It is infinite
            for a route that was certain to be included, such as the cheapest.
    """

    network: Network
    walks: Walks
    endpoints: EndpointPairs
    pair: Ints
    turns: Ints
    indptr: Ints
    draws: Floats

    def __len__(self) -> int:
        return len(self.pair)

    @classmethod
    def sample(cls, network: Network, walks: Walks, endpoints: EndpointPairs) -> Self:
        """Take the cheapest walk and draw random ones between each likely pair of endpoints."""
        origin, goal = endpoints.start.state, endpoints.stop.state
        draws = _allocate_draws(endpoints, group_ids(endpoints.indptr))
        likely = np.flatnonzero(draws)
        cheapest_turns, cheapest_indptr = walks.cheapest.walks(origin[likely], goal[likely])

        # Draws towards one goal share their work, and goals close in rank need the same memory.
        by_goal = likely[np.argsort(walks.hierarchy.rank[goal[likely]], kind="stable")]
        # A seed does not depend on the other queries in the batch, so neither does an answer.
        pair_code = origin[by_goal] * network.turns.size + goal[by_goal]
        seeds = concat_ranges(pair_code * (DRAWS_PER_QUERY + 1), draws[by_goal])
        drawn_turns, drawn_indptr, walk = walks.draw_distinct(
            origin[by_goal], goal[by_goal], seeds, indptr_from_sizes(draws[by_goal])
        )
        first_draw = np.full(len(drawn_indptr) - 1, len(walk))
        np.minimum.at(first_draw, walk, np.arange(len(walk)))
        draw_pair = np.repeat(by_goal, draws[by_goal])[first_draw]

        turns = np.append(cheapest_turns, drawn_turns)
        indptr = np.append(cheapest_indptr, len(cheapest_turns) + drawn_indptr[1:])
        pair = np.append(likely, draw_pair)
        # Of walks with the same turns, the cheapest walk's copy is kept, or else the first drawn.
        precedence = np.append(np.full(len(likely), -1), first_draw)
        hashes = group_hashes(turns, indptr)
        order = np.lexsort((precedence, hashes, pair))
        distinct = order[run_starts(pair[order], hashes[order])]
        rows, indptr = take_groups(indptr, distinct)
        is_cheapest = distinct < len(likely)
        route_draws = np.where(is_cheapest, np.inf, draws[pair[distinct]])
        return cls(network, walks, endpoints, pair[distinct], turns.take(rows), indptr, route_draws)

    @classmethod
    def from_turns(
        cls,
        network: Network,
        walks: Walks,
        endpoints: EndpointPairs,
        pair: Ints,
        turns: Sequence[Ints],
    ) -> Self:
        """Collect given routes, from the endpoint pair and the turns of each."""
        indptr = indptr_from_sizes(np.array([len(route) for route in turns]))
        draws = np.full(len(turns), np.inf)
        return cls(network, walks, endpoints, pair, np.concatenate(turns), indptr, draws)

    def turns_of(self, route: int) -> Ints:
        return self.turns[self.indptr[route] : self.indptr[route + 1]]

    def to_routes(self, routes: Ints, probability: Floats) -> Routes:
        """Convert some routes, given by their indices, each with its probability."""
        pieces, indptr = take_groups(self.state_indptr, routes)
        segment = self.network.state_segment[self.states[pieces]]
        start = np.zeros(len(segment))
        end = self.network.shapes.length[segment]
        start[indptr[:-1]] = self.endpoints.start.offset[self.pair[routes]]
        end[indptr[1:] - 1] = self._stop_offset[routes]
        row = self.endpoints.queries.row[self.query[routes]]
        return Routes(row, probability, indptr, segment, start, end)

    @cached_property
    def query(self) -> Ints:
        """Each route's index into `endpoints.queries`."""
        return group_ids(self.endpoints.indptr)[self.pair]

    @cached_property
    def query_indptr(self) -> Ints:
        """Which routes belong to each query that has any."""
        return indptr_from_starts(run_starts(self.query))

    @property
    def states(self) -> Ints:
        """The states of all routes, one route after another."""
        return self._states_and_indptr[0]

    @property
    def state_indptr(self) -> Ints:
        """Which of `states` belong to each route."""
        return self._states_and_indptr[1]

    @cached_property
    def _states_and_indptr(self) -> tuple[Ints, Ints]:
        origins = self.endpoints.start.state[self.pair]
        return self.walks.graph.states_along(origins, self.turns, self.indptr)

    @cached_property
    def _stop_offset(self) -> Floats:
        """Where each route ends, in metres along its last segment. It never drives backwards."""
        has_no_turns = self.indptr[1:] == self.indptr[:-1]
        entered = self.endpoints.start.offset[self.pair] * has_no_turns
        offset: Floats = np.maximum(self.endpoints.stop.offset[self.pair], entered)
        return offset

    @cached_property
    def metres(self) -> Floats:
        """The distance driven on each of `states`."""
        metres = self.network.state_length.take(self.states)
        metres[self.state_indptr[1:] - 1] = self._stop_offset
        metres[self.state_indptr[:-1]] -= self.endpoints.start.offset[self.pair]
        return metres

    @cached_property
    def length(self) -> Floats:
        """Each route's length in metres, and at least 1."""
        length: Floats = np.add.reduceat(self.metres, self.state_indptr[:-1])
        return np.maximum(length, 1)

    @cached_property
    def log_prob(self) -> Floats:
        """Each route's log-probability among all walks between its first and last states."""
        pairs, route_pair = np.unique(self.pair, return_inverse=True)
        log_sums = self.walks.log_pairs(
            self.endpoints.start.state[pairs], self.endpoints.stop.state[pairs]
        )
        costs = np.add.reduceat(np.append(self.walks.cost.take(self.turns), 0), self.indptr[:-1])
        # `reduceat` gives an empty group the next element, where its sum is zero.
        has_turns = np.diff(self.indptr) > 0
        log_prob: Floats = -costs * has_turns - log_sums[route_pair]
        return np.minimum(log_prob, 0)

    @cached_property
    def inclusion_probability(self) -> Floats:
        """Each route's probability of being in the sample: `1 - (1 - p) ** draws`."""
        log_miss = np.log1p(-np.exp(self.log_prob.clip(-300, -1e-12)))
        inclusion: Floats = -np.expm1(self.draws * log_miss)
        return inclusion

    def shared_metres(self) -> Floats:
        """Compute the length common to every two routes of a query, as flat square matrices."""
        return _agreement.shared_metres(
            self.query_indptr, self.state_indptr, self.states, self.metres, self.network.turns.size
        )


def _allocate_draws(endpoints: EndpointPairs, pair_query: Ints) -> Ints:
    """Share each query's draws among its endpoint pairs. The best pair gets at least one."""
    best = endpoints.best
    weight = np.exp(ENDPOINT_WEIGHT_POWER * (endpoints.score - endpoints.score[best][pair_query]))
    total = np.add.reduceat(weight, endpoints.indptr[:-1])
    draws: Ints = np.round(DRAWS_PER_QUERY * weight / total[pair_query]).astype(np.int64)
    draws[best] = np.maximum(draws[best], 1)
    return draws
