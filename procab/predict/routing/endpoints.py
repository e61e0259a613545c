"""Choose the first and last segments that the route of a query may have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_argmax,
    group_ids,
    group_pairs,
    take_groups,
)
from procab.core.paths import Walks
from procab.model import ContextCosts, FittedModel
from procab.predict.circuits import circuit_costs
from procab.predict.routing.end_positions import SAME_POINT_M, EndPositions, EndScorer
from procab.predict.routing.queries import DESTINATION, ORIGIN, RouteQueries, RowErrors
from procab.predict.snap import SEARCHES, Search, SnapCandidates

# Under fitted weights, a pair that scores this much less than the best is not worth sampling.
RERANK_MARGIN = 1.5
# So many queries are worth sorting by place, as neighbours find their roads in the cache.
MIN_SORTED_QUERIES = 100
Z_ORDER_BITS = 4
CLOSED_ERROR = "closed roads cut every route between the two points"
NO_ROUTE_ERROR = "no permitted route leads from the origin to the destination"


class EndpointPairs(NamedTuple):
    """The pairs of a start and a stop that some route joins, grouped by query.

    Attributes:
        queries: The queries. Each has at least one pair.
        indptr: Which pairs belong to each query.
        start: The position near the origin at which each pair starts.
        stop: The position near the destination at which each pair stops.
        is_circuit: Whether the stop lies behind the start on the same state.
        cost: The least cost from the start to the stop.
        score: The log of the pair's unnormalised weight.
        rerank_margin: A pair whose score falls this far short of the best is not reranked.
    """

    queries: RouteQueries
    indptr: Ints
    start: SnapCandidates
    stop: SnapCandidates
    is_circuit: Bools
    cost: Floats
    score: Floats
    rerank_margin: float = np.inf

    @property
    def best(self) -> Ints:
        """The index of each query's pair with the highest score.

        Between links or nodes it is the pair of the likeliest route, which is the cheapest.
        """
        if self.queries.fixed is None:
            return group_argmax(self.score, self.indptr)
        is_fixed = self.queries.has_fixed_ends[group_ids(self.indptr)]
        return group_argmax(np.where(is_fixed, -self.cost, self.score), self.indptr)

    def select(self, kept: Bools) -> "EndpointPairs":
        """Select pairs by a mask, and drop the queries that are left without any."""
        (pairs,) = kept.nonzero()
        indptr = pairs.searchsorted(self.indptr)
        (queries,) = (indptr[1:] > indptr[:-1]).nonzero()
        if len(pairs) == len(kept) and len(queries) == len(self.queries.row):
            return self
        return self._take(queries, pairs, np.append(indptr[queries], len(pairs)))

    def without_needless_moves(self) -> "EndpointPairs":
        """Keep a query from a point to itself on one state, if any of its pairs allows that."""
        stays = self.queries.stays_in_place
        if not np.count_nonzero(stays):
            return self
        query = group_ids(self.indptr)
        is_still = stays[query] & (self.start.state == self.stop.state) & ~self.is_circuit
        return self.select(is_still | (np.bincount(query, is_still)[query] == 0))

    def in_blocks(self, size: int, is_kept: Bools) -> Iterator["EndpointPairs"]:
        """Split the marked queries into blocks of at most this many."""
        (kept,) = is_kept.nonzero()
        for first in range(0, len(kept), size):
            queries = kept[first : first + size]
            is_all = len(queries) == len(is_kept)
            yield self if is_all else self._take(queries, *take_groups(self.indptr, queries))

    def by_walks(self, walks: Walks) -> Iterator[tuple["EndpointPairs", Walks]]:
        """Group the queries by the walks that hold for them, which differ only by the link size.

        A query's link sizes are those between the states of its best pair.
        """
        if not walks.depends_on_ends:
            yield self, walks
            return
        best = self.best
        for queries, own in walks.by_pair(self.start.state[best], self.stop.state[best]):
            yield self._take(queries, *take_groups(self.indptr, queries)), own

    def _take(self, queries: Ints, pairs: Ints, indptr: Ints) -> "EndpointPairs":
        return EndpointPairs(
            self.queries.take(queries),
            indptr,
            self.start.take(pairs),
            self.stop.take(pairs),
            self.is_circuit.take(pairs),
            self.cost.take(pairs),
            self.score.take(pairs),
            self.rerank_margin,
        )


class EndpointChooser:
    """Scores the pairs of segments near a query's two points.

    The scores are the utilities of a multinomial logit. A pair scores well if its segments are near
    the points, if earlier trips from there used them, and if the route between them is cheap.
    """

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._network = model.network
        self._ends = EndScorer(model)
        self._margin = RERANK_MARGIN if model.endpoint_choice.weights else np.inf

    def choose(
        self, queries: RouteQueries, context_costs: ContextCosts
    ) -> tuple[list[EndpointPairs], RowErrors]:
        """Find and score the endpoint pairs of each query.

        Queries that no route serves are tried again with roads that lie further from their points.

        Returns:
            The pairs, in one batch for each attempt that found any; and the errors of the queries
            that have none. The queries may come in another order.
        """
        if queries.fixed is not None and not any(len(end.segment) for end in queries.fixed):
            queries = queries._replace(fixed=None)
        if len(queries.row) >= MIN_SORTED_QUERIES:
            queries = queries.take(_z_order(np.hstack([queries.origin, queries.destination])))
        batches = []
        errors = RowErrors()
        for search in SEARCHES:
            pairs, snap_errors = self._score_pairs(queries, search, context_costs)
            if len(pairs.score):
                batches.append(pairs)
            if len(pairs.queries.row) == len(queries.row):
                return batches, errors
            errors |= snap_errors
            queries = queries.drop([*pairs.queries.row, *snap_errors])
            # A closure must not move a query to other roads that merely lie near it.
            # A schedule may, but only to those of the wide margin.
            is_shut_off = context_costs.shut is not None and search is not SEARCHES[0]
            if len(queries.row) and (context_costs.closed.any() or is_shut_off):
                cut_off = self._served_if_open(queries, search)
                errors |= dict.fromkeys(cut_off, CLOSED_ERROR)
                queries = queries.drop(cut_off)
            if not len(queries.row):
                break
        errors |= dict.fromkeys(queries.row.tolist(), NO_ROUTE_ERROR)
        return batches, errors

    def _served_if_open(self, queries: RouteQueries, search: Search) -> list[int]:
        """List the rows of the queries that would have a route if nothing were closed."""
        all_open = ContextCosts(self._model.walks, np.zeros(self._network.turns.size, bool))
        rows: list[int] = self._score_pairs(queries, search, all_open)[0].queries.row.tolist()
        return rows

    def _score_pairs(
        self, queries: RouteQueries, search: Search, context_costs: ContextCosts
    ) -> tuple[EndpointPairs, RowErrors]:
        """Return the pairs that a route joins, and the errors of points that are off the map."""
        starts = self._ends.positions(queries, ORIGIN, search, context_costs)
        stops = self._ends.positions(queries, DESTINATION, search, context_costs)
        pairs = self.pair_up(queries, starts, stops, context_costs)
        errors = RowErrors()
        if len(pairs.queries.row) < len(queries.row) and not search.skips_cut_off_roads:
            errors = self._ends.snap_errors(queries, DESTINATION, stops.indptr)
            errors |= self._ends.snap_errors(queries, ORIGIN, starts.indptr)
        return pairs.without_needless_moves(), errors

    def pair_up(
        self,
        queries: RouteQueries,
        starts: EndPositions,
        stops: EndPositions,
        context_costs: ContextCosts,
    ) -> EndpointPairs:
        """Score each query's pairs of a start and a stop, and keep those that a route joins."""
        walks = context_costs.walks
        start_rows, stop_rows, indptr = group_pairs(starts.indptr, stops.indptr)
        start = starts.positions.take(start_rows)
        stop = stops.positions.take(stop_rows)
        # A walk's cost runs from the end of its first segment to the end of its last.
        end_cost = starts.cost_to_end.take(start_rows) - stops.cost_to_end.take(stop_rows)
        is_barred = starts.is_barred.take(start_rows) | stops.is_barred.take(stop_rows)

        if queries.fixed is not None:
            # From a node to itself there is one route, which stops where it starts.
            query = group_ids(indptr)
            stays = (queries.stays_in_place & queries.has_fixed_ends)[query]
            stop.state[stays] = start.state[stays]
            stop.offset[stays] = 0
            end_cost[stays] = 0
            is_barred[stays] = np.flatnonzero(stays) != indptr[query[stays]]

        is_circuit = (start.state == stop.state) & (start.offset > stop.offset + SAME_POINT_M)
        cost = _least_walk_costs(start, stop, indptr, is_circuit, walks) + end_cost
        is_joined = (cost < np.inf) & ~is_barred
        pair_cost = np.where(is_joined, cost, 0)
        score = starts.score.take(start_rows) + stops.score.take(stop_rows)

        if queries.fixed is not None:
            # The segments of a link or a node are chosen with the route, by the sums over walks. So
            # the pairs that differ only in those form a nest, which is scored as its cheapest is.
            has_fixed_start = queries.is_fixed(ORIGIN)[query]
            has_fixed_stop = queries.is_fixed(DESTINATION)[query]
            if len(nested := np.flatnonzero((has_fixed_start | has_fixed_stop) & is_joined)):
                first = np.where(has_fixed_start, starts.indptr[query], start_rows)[nested]
                last = np.where(has_fixed_stop, stops.indptr[query], stop_rows)[nested]
                _, nest = np.unique(first * len(stops.score) + last, return_inverse=True)
                log_sums = walks.log_pairs(start.state[nested], stop.state[nested])
                score[nested] += _log_shares(log_sums - end_cost[nested], nest)
                pair_cost[nested] = -_nest_maxima(-cost[nested], nest)
        score += self._ends.cost_weight * pair_cost
        pairs = EndpointPairs(queries, indptr, start, stop, is_circuit, cost, score, self._margin)
        return pairs.select(is_joined)


def _z_order(points: Floats) -> Ints:
    """Sort rows along a Z-order curve through the quantiles of each column."""
    count, axes = points.shape
    cell = (points.argsort(axis=0, kind="stable").argsort(axis=0) << Z_ORDER_BITS) // count
    bit = np.arange(Z_ORDER_BITS)
    place = axes * bit + np.arange(axes)[:, None]
    code = ((cell[:, :, None] >> bit & 1) << place).sum(axis=(1, 2))
    return np.argsort(code, kind="stable")


def _least_walk_costs(
    start: SnapCandidates, stop: SnapCandidates, indptr: Ints, is_circuit: Bools, walks: Walks
) -> Floats:
    cost = walks.cheapest.pairs(start.state, stop.state, indptr)
    for pair in is_circuit.nonzero()[0]:
        cost[pair] = circuit_costs(walks, stop.state[pair]).min(initial=np.inf)
    return cost


def _nest_maxima(values: Floats, nest: Ints) -> Floats:
    """Replace each value by the greatest in its nest."""
    maxima = np.full(nest.max() + 1, -np.inf)
    np.maximum.at(maxima, nest, values)
    return maxima[nest]


def _log_shares(log_weights: Floats, nest: Ints) -> Floats:
    """Compute the log of each weight's share in its nest."""
    relative = log_weights - _nest_maxima(log_weights, nest)
    log_shares: Floats = relative - np.log(np.bincount(nest, np.exp(relative)))[nest]
    return log_shares
