"""Choose the first and last segments that a route between two points may have."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_argmax,
    group_ids,
    group_pairs,
    indptr_from_sizes,
    wrap_degrees,
)
from procab.core.paths import Walks
from procab.model import END_FEATURES, END_NAMES, ENDPOINT_KEYS, ContextCosts, FittedModel
from procab.predict.circuits import circuit_costs
from procab.predict.cut_off import CutOffStates, find_cut_off_states
from procab.predict.routing.endpoint_features import DESTINATION, ORIGIN, EndFeatures
from procab.predict.routing.queries import RouteQueries, RowErrors
from procab.predict.snap import (
    SEARCHES,
    SNAP_MARGIN_M,
    Search,
    SnapCandidates,
    bearings,
    describe_snap_failure,
    expand_to_all_states,
    is_among_forbidden_roads,
    snap_points,
    states_without_ends,
)

# The cost of setting out at right angles to the query's heading. It is quadratic in the angle.
HEADING_COST = 10.0
# Positions this close count as one. A destination so little behind the origin needs no circuit.
SAME_POINT_M = 10.0
# Under fitted weights, a pair that scores this much less than the best is not worth sampling.
RERANK_MARGIN = 2.0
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
        """The index of each query's pair with the highest score."""
        return group_argmax(self.score, self.indptr)

    @property
    def is_rerankable(self) -> Bools:
        """Which pairs take part in reranking.

        They are likely enough and join two different states, as does the best pair of their query.
        """
        best = self.best[group_ids(self.indptr)]
        differs = self.start.state != self.stop.state
        is_likely = self.score > self.score[best] - self.rerank_margin
        is_rerankable: Bools = is_likely & differs & differs[best]
        return is_rerankable

    def select(self, kept: Bools) -> "EndpointPairs":
        """Select pairs by a mask, and drop the queries that are left without any."""
        sizes = np.bincount(group_ids(self.indptr)[kept])
        pairs = np.flatnonzero(kept)
        return EndpointPairs(
            self.queries.take(np.flatnonzero(sizes)),
            indptr_from_sizes(sizes[sizes > 0]),
            self.start.take(pairs),
            self.stop.take(pairs),
            self.is_circuit[pairs],
            self.cost[pairs],
            self.score[pairs],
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
        self._constants = model.route_constants
        self._state_length = self._network.shapes.length[self._network.state_segment]
        self._own_cost_per_m = self._costs_per_metre()
        self._features = [EndFeatures(model, end) for end in (ORIGIN, DESTINATION)]
        self._weights = model.endpoint_choice.weights or self._fixed_weights()
        self._margin = RERANK_MARGIN if model.endpoint_choice.weights else np.inf

    def choose(
        self, queries: RouteQueries, context_costs: ContextCosts
    ) -> tuple[list[EndpointPairs], RowErrors]:
        """Find and score the endpoint pairs of each query.

        Queries that no route serves are tried again with roads that lie further from their points.

        Returns:
            The pairs, in one batch for each attempt that found any; and the errors of the queries
            that have none.
        """
        batches = []
        errors = RowErrors()
        for search in SEARCHES:
            pairs, snap_errors = self._score_pairs(queries, search, context_costs)
            if len(pairs.score):
                batches.append(pairs)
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

    @cached_property
    def _cut_off(self) -> CutOffStates:
        return find_cut_off_states(self._model)

    def _served_if_open(self, queries: RouteQueries, search: Search) -> list[int]:
        """List the rows of the queries that would have a route if nothing were closed."""
        all_open = ContextCosts(self._model.walks, np.zeros(self._network.turns.size, bool))
        rows: list[int] = self._score_pairs(queries, search, all_open)[0].queries.row.tolist()
        return rows

    def _costs_per_metre(self) -> Floats:
        """Divide the cost of the cheapest turn into each state by the state's length."""
        entry_cost = self._network.turns.least_entry_costs(self._model.cost)
        cost_per_m = np.maximum(entry_cost, 0) / np.maximum(self._state_length, 1)
        return np.where(np.isfinite(cost_per_m), cost_per_m, self._constants.cost_per_m)

    def _fixed_weights(self) -> dict[str, float]:
        """Give the weights of a model that has fitted none."""
        weights = dict.fromkeys(ENDPOINT_KEYS, 0.0) | {"cost": -self._constants.cost_weight}
        for name in END_NAMES:
            weights[f"{name}:distance"] = -1 / self._constants.snap_scale_m
            weights[f"{name}:trip_ends"] = self._constants.end_count_weight
        return weights

    def _score_end(
        self, end: int, queries: RouteQueries, positions: SnapCandidates, indptr: Ints
    ) -> Floats:
        """Score the positions at one end. Beyond the usual margin, the snapping weight rules."""
        nearest_m = positions.distance[indptr[group_ids(indptr)]]
        distance = np.minimum(positions.distance, nearest_m + SNAP_MARGIN_M)
        matrix = self._features[end].matrix(queries, positions._replace(distance=distance), indptr)
        weights = np.array([self._weights[f"{END_NAMES[end]}:{key}"] for key in END_FEATURES])
        # What remains of the snapping weight is the heading and the distance beyond the margin.
        remainder = positions.log_weight + distance / self._constants.snap_scale_m
        score: Floats = (matrix * weights).sum(axis=1) + remainder
        return score

    def _score_pairs(
        self, queries: RouteQueries, search: Search, context_costs: ContextCosts
    ) -> tuple[EndpointPairs, RowErrors]:
        """Return the pairs that a route joins, and the errors of points that are off the map."""
        network = self._network
        no_start = no_stop = states_without_ends(network, context_costs.shut)
        if search.skips_cut_off_roads:
            no_start = no_start | self._cut_off.no_way_out
            no_stop = no_stop | self._cut_off.no_way_in
        starts, start_indptr = self._snap(queries.origin, search, no_start)
        starts = self._apply_heading(starts, queries.heading[group_ids(start_indptr)])
        stops, stop_indptr = self._snap(queries.destination, search, no_stop)
        stops, stop_indptr = expand_to_all_states(network, stops, stop_indptr)

        start_rows, stop_rows, indptr = group_pairs(start_indptr, stop_indptr)
        start, stop = starts.take(start_rows), stops.take(stop_rows)
        is_circuit = (start.state == stop.state) & (start.offset > stop.offset + SAME_POINT_M)
        cost = self._least_costs(start, stop, is_circuit, context_costs.walks)
        score = self._score_end(ORIGIN, queries, starts, start_indptr)[start_rows]
        score += self._score_end(DESTINATION, queries, stops, stop_indptr)[stop_rows]
        score += self._weights["cost"] * np.where(cost < np.inf, cost, 0)
        pairs = EndpointPairs(queries, indptr, start, stop, is_circuit, cost, score, self._margin)

        is_barred = _are_barred(starts, start_indptr, context_costs.closed)[start_rows]
        is_barred |= _are_barred(stops, stop_indptr, context_costs.closed)[stop_rows]
        errors = RowErrors()
        if not search.skips_cut_off_roads:
            errors = self._snap_errors(queries.row, queries.destination, stop_indptr, "destination")
            errors |= self._snap_errors(queries.row, queries.origin, start_indptr, "origin")
        return pairs.select((cost < np.inf) & ~is_barred), errors

    def _snap(self, xy: Floats, search: Search, avoided: Bools) -> tuple[SnapCandidates, Ints]:
        scale_m = self._constants.snap_scale_m
        return snap_points(self._network, xy, search.margin_m, avoided, scale_m, search.limit_m)

    def _snap_errors(self, rows: Ints, points: Floats, indptr: Ints, point_name: str) -> RowErrors:
        """Describe the points without candidates, but leave a private estate to the last search."""
        return {
            int(rows[query]): describe_snap_failure(self._network, points[query], point_name)
            for query in np.flatnonzero(np.diff(indptr) == 0)
            if not is_among_forbidden_roads(self._network, points[query])
        }

    def _apply_heading(self, starts: SnapCandidates, heading: Floats) -> SnapCandidates:
        """Lower the weights of the starts whose road points away from the heading."""
        is_known = np.isfinite(heading)
        if not is_known.any():
            return starts
        segment = self._network.state_segment[starts.state]
        bearing = bearings(self._network, segment, starts.offset)
        right_angles = wrap_degrees(bearing - np.where(is_known, heading, bearing)) / 90
        return starts._replace(log_weight=starts.log_weight - HEADING_COST * right_angles**2)

    def _least_costs(
        self, start: SnapCandidates, stop: SnapCandidates, is_circuit: Bools, walks: Walks
    ) -> Floats:
        walk_cost = walks.cheapest.pairs(start.state, stop.state)
        for pair in np.flatnonzero(is_circuit):
            walk_cost[pair] = circuit_costs(walks, stop.state[pair]).min(initial=np.inf)
        # A walk's cost runs from the end of its first segment to the end of its last.
        cost: Floats = walk_cost + (self._cost_to_end(start) - self._cost_to_end(stop))
        return cost

    def _cost_to_end(self, positions: SnapCandidates) -> Floats:
        """Estimate the cost of driving from each position to the end of its segment."""
        rest_m = self._state_length[positions.state] - positions.offset
        flat_m = np.minimum(rest_m, self._constants.flat_rate_m)
        own_cost = self._own_cost_per_m[positions.state] * (rest_m - flat_m)
        cost: Floats = self._constants.cost_per_m * flat_m + own_cost
        return cost


def _are_barred(candidates: SnapCandidates, indptr: Ints, closed: Bools) -> Bools:
    """Mark the closed candidates and, for a point on a closed road, those clearly further away."""
    is_barred: Bools = closed[candidates.state]
    nearest = indptr[group_ids(indptr)]
    is_further = candidates.distance > candidates.distance[nearest] + SAME_POINT_M
    is_barred |= is_barred[nearest] & is_further
    return is_barred
