"""Recognise a habit: one route that the earlier trips between a query's two places keep taking.

The costs are shared by all trips, so a commuter's own way may be unlikely under them. Two
hypotheses, with even prior odds, explain a driver's trips between two places. Either each chose its
route by the costs, or one did and the others tend to repeat it. Trips that agree on an unlikely
route are strong evidence for the second.
"""

import itertools
from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    concat_ranges,
    distances,
    group_argmax,
    group_ids,
    group_pairs,
    group_sums,
    indptr_from_sizes,
    indptr_from_starts,
    run_starts,
    take_groups,
)
from procab.core.maxent import group_softmax
from procab.core.paths import Walks
from procab.model import FittedModel
from procab.predict.routing._agreement import shared_metres
from procab.predict.routing._trip_index import TripIndex
from procab.predict.routing.end_shares import END_M, log_passing
from procab.predict.routing.endpoints import EndpointPairs
from procab.predict.routing.habit_context import compare_contexts, relevant_trips, similarity
from procab.predict.routing.nearby_trips import (
    MAX_NEARBY_TRIPS,
    NearbyTrips,
    vehicle_numbers,
)
from procab.predict.routing.queries import RouteQueries
from procab.predict.snap import bearings

# A trip ran between a query's two places if the distances at both ends add up to less than this,
# plus a share of the straight distance between the places.
SAME_PLACES_M = 120.0
SAME_PLACES_SHARE = 0.03
# Of so many trips between the places, the `MAX_NEARBY_TRIPS` most like the query are compared.
MAX_SEARCHED_TRIPS = 500
# Two trips took the same route if they share this much of the longer, which allows for mismatches.
MIN_OVERLAP = 0.85
MIN_REPEATS = 2
# Under a habit that k of n trips kept, the next keeps it with the probability k / (n + this).
NEW_ROUTE_PSEUDOCOUNT = 0.5
# A habit overrules the costs if its route is at least this probable.
MIN_PROBABILITY = 1 / 3


class Habits(NamedTuple):
    """The habitual routes of some queries.

    Attributes:
        pair: Each route's index into the endpoint pairs.
        turns: The turns of each route.
        kept: The probability that the trip keeps to the habit, rather than choosing by the costs.
        exact_share: The share of the habit's trips that took exactly this route.
    """

    pair: Ints
    turns: list[Ints]
    kept: Floats
    exact_share: Floats


class _Paths(NamedTuple):
    """Walks on the graph of turns, each for one query and sorted by that.

    `trip` is the row of the walk's trip in the spatial index.
    """

    query: Ints
    trip: Ints
    states: Ints
    indptr: Ints

    @property
    def first(self) -> Ints:
        return self.states[self.indptr[:-1]]

    @property
    def last(self) -> Ints:
        return self.states[self.indptr[1:] - 1]

    def take(self, paths: Ints) -> "_Paths":
        entries, indptr = take_groups(self.indptr, paths)
        return _Paths(self.query[paths], self.trip[paths], self.states[entries], indptr)


class _Tally(NamedTuple):
    """Counts of the earlier trips between each query's places.

    Attributes:
        trips: All of them.
        repeats: Those that took the commonest route, or nearly.
        exact_repeats: Those that took exactly that route.
        one_offs: Those whose route no other took.
    """

    trips: Ints
    repeats: Floats
    exact_repeats: Floats
    one_offs: Floats


class HabitFinder:
    """Finds the queries whose trip is likely to repeat the route of earlier trips."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._network = model.network
        self._ends = ends = model.trip_ends
        self._first_row, last_row = _spans(model.training.first_leg(ends.trip))
        fixes = np.hstack([ends.fixes[self._first_row, :2], ends.fixes[last_row, 2:]])
        self._index = TripIndex(fixes)
        values = model.training.context_values[ends.trip[self._first_row]]
        self._context = np.column_stack([ends.hour[self._first_row], values])
        self._state_length = self._network.state_length
        path_trip = model.training.paths.trip
        self._first_path = np.searchsorted(path_trip, ends.trip[self._first_row], "left")
        stop_path = np.searchsorted(path_trip, ends.trip[last_row], "right")
        # A route through a repair that may not be used is ruled out, as one through a closure is.
        lost_so_far = indptr_from_sizes(np.isinf(model.training.paths.gap_length))
        is_possible = lost_so_far[stop_path] == lost_so_far[self._first_path]
        self._path_counts = np.maximum(stop_path - self._first_path, 0) * is_possible

    def find(self, endpoints: EndpointPairs, walks: Walks) -> Habits | None:
        """Find the habits among these queries. `walks` holds the costs of their context."""
        nearby = self._earlier_trips(endpoints.queries)
        if not len(nearby.query):
            return None
        cores = self._cores(endpoints.queries, self._most_alike(endpoints.queries, nearby))
        if not len(cores.query):
            return None
        cores = self._in_context(endpoints.queries, cores)
        commonest, tally = self._commonest(cores)
        cores = cores.take(commonest)
        _, pooled_log_prob = self._join(endpoints, cores, self._model.walks)
        pair, log_prob = self._join(endpoints, cores, walks)
        kept = _probability_kept(tally, pooled_log_prob, log_prob)
        is_likely = kept + (1 - kept) * np.exp(log_prob) > MIN_PROBABILITY
        chosen = np.flatnonzero(is_likely & (tally.repeats >= MIN_REPEATS))
        if not len(chosen):
            return None
        turns = self._turns(endpoints, pair[chosen], cores.take(chosen), walks)
        exact_share = tally.exact_repeats[chosen] / tally.repeats[chosen]
        return Habits(pair[chosen], turns, kept[chosen], exact_share)

    def _earlier_trips(self, queries: RouteQueries) -> NearbyTrips:
        """Find one driver's trips between each query's places.

        That is the query's vehicle if it has repeated the trip, or else a driver who made most of
        the trips. Where many drivers agree, the costs and the reranking have learned it already.
        """
        training = self._model.training
        straight_m = distances(queries.origin, queries.destination)
        points = np.concatenate([queries.origin, queries.destination], axis=1)
        # Within one place the radius shrinks, or a round trip would pass for the way across it.
        radius_m = np.minimum(SAME_PLACES_M + SAME_PLACES_SHARE * straight_m, straight_m / 2)
        nearby = NearbyTrips(*self._index.near(points, radius_m, MAX_SEARCHED_TRIPS))
        if len(nearby.query) < MIN_REPEATS:
            return nearby.select(nearby.query[:0])
        if np.count_nonzero(np.isfinite(queries.heading)):
            heading = queries.heading[nearby.query]
            nearby = nearby.select(~self._leaves_against(nearby.trip, heading))
        query = nearby.query
        vehicle = training.vehicle[self._ends.trip[self._first_row[nearby.trip]]]
        is_own = vehicle == vehicle_numbers(self._model, queries.vehicle)[query]
        has_own = np.bincount(query, is_own)[query] >= MIN_REPEATS
        # Logs without ids may all be one driver's.
        driver = np.where(training.vehicles_given[vehicle], vehicle + 1, 0)
        cells = query * (len(training.vehicles) + 1) + driver
        in_order = np.sort(cells)
        counts = in_order.searchsorted(cells, "right") - in_order.searchsorted(cells)
        made_most = (counts >= MIN_REPEATS) & (2 * counts > np.bincount(query)[query])
        return nearby.select(np.where(has_own, is_own, made_most))

    def _compare(self, queries: RouteQueries, trips: NearbyTrips | _Paths) -> Bools:
        """Mark the respects in which the context of each trip is like that of its query."""
        context = self._context[trips.trip]
        asked = (
            np.full_like(context, -1) if queries.context is None else queries.context[trips.query]
        )
        return compare_contexts(asked, context, self._model.periods)

    def _most_alike(self, queries: RouteQueries, nearby: NearbyTrips) -> NearbyTrips:
        """Keep each query's trips with the most similar context, and among equals the nearest."""
        score = similarity(nearby.query, self._compare(queries, nearby))
        order = np.lexsort((nearby.distance, -score, nearby.query))
        rank = np.arange(len(order)) - np.searchsorted(nearby.query, nearby.query)
        return nearby.select(np.sort(order[rank < MAX_NEARBY_TRIPS]))

    def _in_context(self, queries: RouteQueries, cores: _Paths) -> _Paths:
        """Drop the trips of other contexts, for the queries whose route depends on the context."""
        query_indptr = indptr_from_starts(run_starts(cores.query))
        path, other, overlap = self._overlaps(cores, query_indptr)
        # The first trip that took a route is its label.
        route = np.arange(len(cores.query))
        is_same = overlap >= MIN_OVERLAP
        np.minimum.at(route, path[is_same], other[is_same])
        is_alike = self._compare(queries, cores)
        is_kept = np.ones(len(route), bool)
        for start, stop in itertools.pairwise(query_indptr.tolist()):
            if (route[start:stop] != start).any():
                is_kept[start:stop] = relevant_trips(route[start:stop], is_alike[start:stop])
        return cores.take(np.flatnonzero(is_kept))

    def _leaves_against(self, trip: Ints, heading: Floats) -> Bools:
        """Mark the trips that set out more than a right angle off a heading, if that is known."""
        row = self._first_row[trip]
        segment = self._network.state_segment[self._ends.first_state[row]]
        bearing = bearings(self._network, segment, self._ends.first_offset[row])
        return np.cos(np.radians(bearing - heading)) < 0

    def _cores(self, queries: RouteQueries, nearby: NearbyTrips) -> _Paths:
        """Trim each trip's route to the part that is clear of both places, and bridge its gaps."""
        path_counts = self._path_counts[nearby.trip]
        observed = concat_ranges(self._first_path[nearby.trip], path_counts)
        states, indptr = self._model.training.paths.take(observed).states(self._network.turns)
        path = group_ids(indptr[indptr_from_sizes(path_counts)])
        query = nearby.query[path]
        shapes = self._network.shapes
        segment = self._network.state_segment[states]
        # All the trips of a query are trimmed alike, so that equal routes stay equal.
        radius_m = np.zeros(len(queries.row))
        np.maximum.at(radius_m, nearby.query, np.maximum(nearby.distance, END_M))
        tail = shapes.point_at(segment, np.zeros(len(states)))
        head = shapes.point_at(segment, shapes.length[segment])
        is_clear = distances(head, queries.origin[query]) > radius_m[query]
        is_clear &= distances(tail, queries.destination[query]) > radius_m[query]
        sizes = np.bincount(path[is_clear], minlength=len(nearby.query))
        nearby = nearby.select(sizes > 0)
        indptr = indptr_from_sizes(sizes[sizes > 0])
        cores = _Paths(nearby.query, nearby.trip, states[is_clear], indptr)
        return self._bridge_gaps(cores)

    def _bridge_gaps(self, paths: _Paths) -> _Paths:
        """Fill each gap with the cheapest walk across it. Drop a path for which there is none."""
        graph = self._network.turns
        cheapest = self._model.walks.cheapest

        def states_after_gaps(paths: _Paths) -> Ints:
            is_gap = graph.arcs_between(np.roll(paths.states, 1), paths.states) < 0
            is_gap[paths.indptr[:-1]] = False
            return np.flatnonzero(is_gap)

        after = states_after_gaps(paths)
        has_no_walk = cheapest.pairs(paths.states[after - 1], paths.states[after]) == np.inf
        broken = group_ids(paths.indptr)[after[has_no_walk]]
        paths = paths.take(np.setdiff1d(np.arange(len(paths.query)), broken))

        after = states_after_gaps(paths)
        turns, indptr = cheapest.walks(paths.states[after - 1], paths.states[after])
        # A bridge ends on the state after its gap, and takes that state's place.
        copies = np.ones(len(paths.states), np.int64)
        copies[after] = np.diff(indptr)
        new_indptr = indptr_from_sizes(copies)
        states = np.repeat(paths.states, copies)
        states[concat_ranges(new_indptr[after], copies[after])] = graph.target[turns]
        return _Paths(paths.query, paths.trip, states, new_indptr[paths.indptr])

    def _overlaps(self, cores: _Paths, query_indptr: Ints) -> tuple[Ints, Ints, Floats]:
        """List every two paths of a query, with the share of the longer that both drive."""
        metres = self._state_length[cores.states]
        shared_m = shared_metres(
            query_indptr, cores.indptr, cores.states, metres, len(self._state_length)
        )
        path, other, _ = group_pairs(query_indptr, query_indptr)
        length_m = np.maximum(shared_m[path == other], 1)
        return path, other, shared_m / np.maximum(length_m[path], length_m[other])

    def _commonest(self, cores: _Paths) -> tuple[Ints, _Tally]:
        """Find each query's path that most others repeat, and among such paths the medoid."""
        query_indptr = indptr_from_starts(run_starts(cores.query))
        path, _, overlap = self._overlaps(cores, query_indptr)
        path_indptr = indptr_from_starts(run_starts(path))
        trips = np.diff(query_indptr)
        repeats = group_sums(overlap >= MIN_OVERLAP, path_indptr)
        mean_overlap = group_sums(overlap, path_indptr) / np.diff(path_indptr)
        best = group_argmax(repeats + mean_overlap, query_indptr)
        exact_repeats = group_sums(overlap == 1, path_indptr)
        one_offs = group_sums(repeats == 1, query_indptr)
        return best, _Tally(trips, repeats[best], exact_repeats[best], one_offs)

    def _join(self, endpoints: EndpointPairs, cores: _Paths, walks: Walks) -> tuple[Ints, Floats]:
        """Find each core's likeliest endpoint pair, and its log-probability over all the pairs."""
        _, log_normalisers = group_softmax(endpoints.score, endpoints.indptr)
        pair, indptr = take_groups(endpoints.indptr, cores.query)
        core = group_ids(indptr)
        log_joint = endpoints.score[pair] - log_normalisers[cores.query[core]]
        log_joint += log_passing(walks, endpoints, pair, indptr, cores.first, cores.last)
        turns, turn_indptr = self._turns_within(cores)
        log_prob = np.logaddexp.reduceat(log_joint, indptr[:-1])
        log_prob -= group_sums(walks.cost[turns], turn_indptr)
        return pair[group_argmax(log_joint, indptr)], np.minimum(log_prob, 0)

    def _turns_within(self, paths: _Paths) -> tuple[Ints, Ints]:
        """Convert paths from states to turns, with their indptr."""
        turns = self._network.turns.arcs_between(np.roll(paths.states, 1), paths.states)
        return np.delete(turns, paths.indptr[:-1]), paths.indptr - np.arange(len(paths.indptr))

    def _turns(
        self, endpoints: EndpointPairs, pair: Ints, cores: _Paths, walks: Walks
    ) -> list[Ints]:
        """Extend each core to the ends of its pair, by the cheapest walks."""
        turns, indptr = self._turns_within(cores)
        parts = zip(
            walks.cheapest.walk_list(endpoints.start.state[pair], cores.first),
            np.split(turns, indptr[1:])[:-1],
            walks.cheapest.walk_list(cores.last, endpoints.stop.state[pair]),
            strict=True,
        )
        return [np.concatenate(three_parts) for three_parts in parts]


def _spans(whole_trip: Ints) -> tuple[Ints, Ints]:
    """List the first and the last row of every leg, and then of every trip that has several."""
    rows = np.arange(len(whole_trip))
    indptr = indptr_from_starts(run_starts(whole_trip))
    is_cut = np.diff(indptr) > 1
    return np.append(rows, indptr[:-1][is_cut]), np.append(rows, indptr[1:][is_cut] - 1)


def _probability_kept(tally: _Tally, pooled_log_prob: Floats, log_prob: Floats) -> Floats:
    """Compute the probability that there is a habit, and that the next trip keeps to it.

    Args:
        tally: The counts of the earlier trips. Those that repeat another route are no evidence.
        pooled_log_prob: The route's log-probability under the pooled costs.
        log_prob: The same in the query's context. An incident that makes the route less likely
            lowers the odds of keeping to it in proportion, and a closure rules it out.
    """
    is_possible = (pooled_log_prob > -np.inf) & (log_prob > -np.inf)
    pooled_log_prob = np.where(is_possible, pooled_log_prob, 0)
    rate = tally.repeats / (tally.trips + NEW_ROUTE_PSEUDOCOUNT)
    log_odds = (tally.repeats - 1) * (np.log(rate) - pooled_log_prob)
    log_odds += tally.one_offs * np.log1p(-rate)
    kept = rate * np.exp(-np.logaddexp(0, -log_odds))
    weight = kept * np.exp(np.minimum(log_prob - pooled_log_prob, 0)) * is_possible
    probability: Floats = weight / (weight + 1 - kept)
    return probability
