"""Load all the trips from one link or node at once, by a forward and a backward solve.

That is the recursive logit's own assignment. Its time does not grow with the destinations.
"""

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids
from procab.core.paths import MIN_RELIABLE_SUM, Walks
from procab.model import ContextCosts
from procab.predict.routing.end_positions import EndScorer
from procab.predict.routing.queries import DESTINATION, ORIGIN, RouteQueries

# An origin's solves take about as long as this many single queries.
MIN_QUERIES = 10
# They take the time of one more query for each so many states.
STATES_PER_QUERY = 2000


class OriginLoading:
    """The queries of a batch that join links or nodes, and share their origin with many others.

    Attributes:
        is_served: Which queries those are. One without a route, or whose sum underflows, is not.
    """

    def __init__(self, scorer: EndScorer, queries: RouteQueries, costs: ContextCosts) -> None:
        assert queries.fixed is not None
        self._queries = queries
        self._walks = walks = costs.walks
        first, last = queries.fixed
        chosen = _with_busy_origins(queries, first.place, walks)
        _, origin_rows = np.unique(first.place[chosen], return_index=True)
        _, goal_rows, goal = np.unique(last.place[chosen], return_index=True, return_inverse=True)
        self._queries_by_origin = np.split(chosen, origin_rows)[1:]
        self._goal = np.zeros(len(queries.row), np.int64)
        self._goal[chosen] = goal

        self._starts = scorer.on_segments(first.take(chosen[origin_rows]), ORIGIN, costs)
        self._stops = scorer.on_segments(last.take(chosen[goal_rows]), DESTINATION, costs)
        self._stop_goal = group_ids(self._stops.indptr)
        self._sums = np.zeros(len(queries.row))
        for origin, rows in enumerate(self._queries_by_origin):
            at_stops = walks.elimination.row_mixture(*self._departures(origin))
            at_stops = at_stops[self._stops.positions.state] * ~self._stops.is_barred
            self._sums[rows] = np.bincount(self._stop_goal, at_stops)[self._goal[rows]]
        self.is_served: Bools = self._sums >= MIN_RELIABLE_SUM

    def state_flows(self, trips: Floats, walks: Walks, is_avoided: Bools | None = None) -> Floats:
        """Compute the expected trips on each state, given those of each query by its `row`.

        `walks` may enter no state that `is_avoided`. Only the trips that keep off those then count.
        """
        flows = np.zeros(walks.graph.size)
        goal_count = len(self._stops.indptr) - 1
        for origin, rows in enumerate(self._queries_by_origin):
            served = rows[self.is_served[rows]]
            per_walk = trips[self._queries.row[served]] / self._sums[served]
            by_goal = np.bincount(self._goal[served], per_walk, goal_count).astype(np.float64)
            states, weight = self._departures(origin)
            if is_avoided is not None:
                weight *= ~is_avoided[states]
            before = walks.elimination.row_mixture(states, weight)
            arrivals = by_goal[self._stop_goal] * ~self._stops.is_barred
            flows += before * walks.elimination.mixture(self._stops.positions.state, arrivals)
        return flows

    def _departures(self, origin: int) -> tuple[Ints, Floats]:
        """List an origin's first states, with `exp(-cost)` relative to the cheapest of them."""
        starts = self._starts
        rows = slice(*starts.indptr[origin : origin + 2])
        cost = starts.cost_to_end[rows]
        return starts.positions.state[rows], np.exp(cost.min() - cost) * ~starts.is_barred[rows]


def _with_busy_origins(queries: RouteQueries, origin: Ints, walks: Walks) -> Ints:
    """List the queries that are quicker to load together, in the order of their origins."""
    is_eligible = queries.has_fixed_ends & ~queries.stays_in_place & (not walks.depends_on_ends)
    min_queries = MIN_QUERIES + walks.graph.size / STATES_PER_QUERY
    is_busy = np.bincount(origin, is_eligible) >= min_queries
    chosen = np.flatnonzero(is_eligible & is_busy[origin])
    return chosen[np.argsort(origin[chosen], kind="stable")]
