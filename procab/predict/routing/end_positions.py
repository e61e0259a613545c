"""List and score the positions at which a route may begin or end, one end at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_ids,
    indptr_from_sizes,
    take_groups,
    wrap_degrees,
)
from procab.model import (
    END_FEATURES,
    END_NAMES,
    ENDPOINT_KEYS,
    ContextCosts,
    FirstSegmentCosts,
    FittedModel,
)
from procab.predict.cut_off import CutOffStates, find_cut_off_states
from procab.predict.routing.endpoint_features import EndFeatures
from procab.predict.routing.queries import DESTINATION, ORIGIN, FixedEnds, RouteQueries, RowErrors
from procab.predict.snap import (
    SNAP_MARGIN_M,
    Search,
    SnapCandidates,
    are_among_forbidden_roads,
    bearings,
    describe_snap_failures,
    expand_to_all_states,
    snap_points,
    states_without_ends,
)

# The cost of setting out at right angles to the query's heading. It is quadratic in the angle.
HEADING_COST = 10.0
# Positions this close count as one. A destination so little behind the origin needs no circuit.
SAME_POINT_M = 10.0


class EndPositions(NamedTuple):
    """The positions at one end of some queries.

    Attributes:
        positions: The positions.
        indptr: Which of them belong to each query.
        score: The log of each one's unnormalised weight.
        cost_to_end: The cost of driving from each to the end of its segment.
        is_barred: Whether a closure rules each out.
    """

    positions: SnapCandidates
    indptr: Ints
    score: Floats
    cost_to_end: Floats
    is_barred: Bools

    def take(self, queries: Ints) -> "EndPositions":
        rows, indptr = take_groups(self.indptr, queries)
        columns = self.score[rows], self.cost_to_end[rows], self.is_barred[rows]
        return EndPositions(self.positions.take(rows), indptr, *columns)

    @classmethod
    def merge(cls, parts: Sequence[tuple[Ints, "EndPositions"]], count: int) -> "EndPositions":
        """Join the positions of disjoint sets of queries, each given by its indices among all."""
        query = np.concatenate([queries[group_ids(part.indptr)] for queries, part in parts])
        order = np.argsort(query, kind="stable")
        rows = ((*p.positions, p.score, p.cost_to_end, p.is_barred) for _, p in parts)
        *positions, score, cost_to_end, is_barred = (
            np.concatenate(column)[order] for column in zip(*rows, strict=True)
        )
        indptr = indptr_from_sizes(np.bincount(query, minlength=count))
        return cls(SnapCandidates(*positions), indptr, score, cost_to_end, is_barred)


class EndScorer:
    """Finds the positions near a point, or on a link or at a node, and scores them.

    A position near a point scores well if it is close, and if earlier trips from there used it.
    The positions of a link or a node all score zero.

    Attributes:
        cost_weight: What one unit of the route's cost adds to the score of a pair of positions.
    """

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._network = model.network
        self._constants = model.route_constants
        self._state_length = self._network.state_length
        self._without_ends = states_without_ends(self._network, None)
        self._first_segments = FirstSegmentCosts(model)
        self._weights = model.endpoint_choice.weights or self._fixed_weights()
        self.cost_weight = self._weights["cost"]
        self._feature_weights = np.array(
            [[self._weights[f"{name}:{key}"] for key in END_FEATURES] for name in END_NAMES]
        )

    def positions(
        self, queries: RouteQueries, end: int, search: Search, context_costs: ContextCosts
    ) -> EndPositions:
        """List the positions at one end of each query. A point that is off the map has none."""
        if queries.fixed is None or not len(queries.fixed[end].segment):
            return self._near_points(queries, end, search, context_costs)
        is_fixed = queries.is_fixed(end)
        parts = [
            (np.arange(len(is_fixed)), self.on_segments(queries.fixed[end], end, context_costs))
        ]
        if len(points := np.flatnonzero(~is_fixed)):
            near = self._near_points(queries.take(points), end, search, context_costs)
            parts.append((points, near))
        return EndPositions.merge(parts, len(is_fixed))

    def on_segments(self, fixed: FixedEnds, end: int, context_costs: ContextCosts) -> EndPositions:
        """Place each origin at the start of its segments, and each destination at their end.

        As in a recursive logit, a trip from a link has no cost for that link. A trip from a node
        chooses its first segment, and so bears that segment's cost.
        """
        state = self._network.segment_state[fixed.segment]
        zeros = np.zeros(len(state))
        positions = SnapCandidates(state, self._state_length[state] * (end != ORIGIN), zeros, zeros)
        indptr = fixed.indptr
        if end == DESTINATION:
            positions, indptr = expand_to_all_states(self._network, positions, indptr)
        cost_to_end = np.zeros(len(positions.state))
        is_barred = context_costs.closed[positions.state]
        if end == ORIGIN and len(chosen := np.flatnonzero(fixed.node[group_ids(indptr)] >= 0)):
            cost_to_end[chosen] = self._first_segments.costs(context_costs.walks, state[chosen])
            if context_costs.shut is not None:
                is_barred[chosen] |= context_costs.shut[state[chosen]]
        return EndPositions(positions, indptr, np.zeros(len(is_barred)), cost_to_end, is_barred)

    def snap_errors(self, queries: RouteQueries, end: int, indptr: Ints) -> RowErrors:
        """Describe the points without positions, but leave a private estate to the last search."""
        network = self._network
        points = queries.points(end)
        (unplaced,) = (indptr[1:] == indptr[:-1]).nonzero()
        if not len(unplaced):
            return {}
        failed = unplaced[~are_among_forbidden_roads(network, points[unplaced])]
        reasons = describe_snap_failures(network, points[failed], END_NAMES[end])
        return dict(zip(queries.row[failed].tolist(), reasons, strict=True))

    def cut_off(self, end: int) -> Bools:
        """Mark the states that lead to no town or, at the destination, that none leads to."""
        return self._cut_off.no_way_out if end == ORIGIN else self._cut_off.no_way_in

    @cached_property
    def _cut_off(self) -> CutOffStates:
        return find_cut_off_states(self._model)

    @cached_property
    def _features(self) -> list[EndFeatures]:
        return [EndFeatures(self._model, end) for end in (ORIGIN, DESTINATION)]

    @cached_property
    def _own_cost_per_m(self) -> Floats:
        """The cost of the cheapest turn into each state, divided by the state's length."""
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

    def _near_points(
        self, queries: RouteQueries, end: int, search: Search, context_costs: ContextCosts
    ) -> EndPositions:
        network = self._network
        shut = context_costs.shut
        avoided = self._without_ends if shut is None else self._without_ends | shut
        if search.skips_cut_off_roads:
            avoided = avoided | self.cut_off(end)
        scale_m = self._constants.snap_scale_m
        positions, indptr = snap_points(
            network, queries.points(end), search.margin_m, avoided, scale_m, search.limit_m
        )
        if end == ORIGIN:
            positions = self._apply_heading(positions, indptr, queries.heading)
        else:
            positions, indptr = expand_to_all_states(network, positions, indptr)
        return EndPositions(
            positions,
            indptr,
            self._score(end, queries, positions, indptr, search),
            self._cost_to_end(positions),
            _are_barred(positions, indptr, context_costs.closed),
        )

    def _score(
        self,
        end: int,
        queries: RouteQueries,
        positions: SnapCandidates,
        indptr: Ints,
        search: Search,
    ) -> Floats:
        """Score the positions near points. Beyond the usual margin, the snapping weight rules."""
        if search.margin_m > SNAP_MARGIN_M:
            max_m = positions.distance[indptr[group_ids(indptr)]] + SNAP_MARGIN_M
            positions = positions._replace(distance=np.minimum(positions.distance, max_m))
        matrix = self._features[end].matrix(queries, positions, indptr)
        # What remains of the snapping weight is the heading and the distance beyond the margin.
        remainder = positions.log_weight + positions.distance / self._constants.snap_scale_m
        score: Floats = np.einsum("ij,j", matrix, self._feature_weights[end]) + remainder
        return score

    def _apply_heading(
        self, starts: SnapCandidates, indptr: Ints, heading: Floats
    ) -> SnapCandidates:
        """Lower the weights of the starts whose road points away from their query's heading."""
        if not np.count_nonzero(np.isfinite(heading)):
            return starts
        heading = heading[group_ids(indptr)]
        is_known = np.isfinite(heading)
        segment = self._network.state_segment[starts.state]
        bearing = bearings(self._network, segment, starts.offset)
        right_angles = wrap_degrees(bearing - np.where(is_known, heading, bearing)) / 90
        return starts._replace(log_weight=starts.log_weight - HEADING_COST * right_angles**2)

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
    if not np.count_nonzero(is_barred):
        return is_barred
    nearest = indptr[group_ids(indptr)]
    is_further = candidates.distance > candidates.distance[nearest] + SAME_POINT_M
    is_barred |= is_barred[nearest] & is_further
    return is_barred
