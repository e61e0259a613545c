"""Find the fastest route between the ends of a predicted one, to compare the two."""

import numpy as np

from procab._util import LRUCache, distances
from procab.context import TripContext
from procab.core.paths import CheapestPaths
from procab.io import Results, hours_of_week
from procab.model import ContextKey, CostCache
from procab.predict.route import Route, Routes
from procab.predict.routing.answers import describe_routes
from procab.predict.routing.locator import QueryLocator
from procab.predict.routing.queries import DESTINATION, ORIGIN
from procab.traces import Queries

CACHE_SIZE = 4


class FastestRouter:
    """Minimises the model's travel times of the period. It heeds closures, but no preference."""

    def __init__(self, cost_cache: CostCache, locator: QueryLocator) -> None:
        self._cost_cache = cost_cache
        self._locator = locator
        self._model = cost_cache.model
        self._paths: LRUCache[CheapestPaths] = LRUCache(CACHE_SIZE)

    def answer(self, query: Queries, predicted: Route) -> Results:
        """Describe the fastest route of one query, between the ends of its predicted route."""
        model = self._model
        context = TripContext.from_queries(query)
        period = context.period_indices(model.periods, model.timezone)
        key = self._cost_cache.keys_for(context)[0]._replace(levels=()), int(period[0])
        route = self._route(self._paths.get(key, lambda: self._customise(*key)), predicted)
        row = np.zeros(1, np.int64)
        located = self._locator.locate(query, row).queries
        straight_m = distances(located.points(ORIGIN), located.points(DESTINATION))
        hour = hours_of_week(context.time, model.timezone)
        columns = describe_routes(model, Routes.from_list([route]), straight_m, hour, period)
        del columns["probability"]
        return Results(columns, row)

    def _customise(self, context_key: ContextKey, period: int) -> CheapestPaths:
        walks = self._cost_cache.costs_for(context_key).walks
        _, to_segment = self._model.network.turn_segments
        seconds = self._model.travel_time_s(period)[to_segment]
        return CheapestPaths(walks.hierarchy, np.where(np.isinf(walks.cost), np.inf, seconds))

    def _route(self, paths: CheapestPaths, predicted: Route) -> Route:
        network = self._model.network
        first = predicted.segment[:1]
        last = predicted.segment[-1:]
        origin = network.segment_state[first]
        goals, _ = network.states_of(last)
        (seconds,) = paths.table(origin, goals)
        # A route that returns to its first segment, or never leaves it, has no rival.
        if first == last or np.isinf(seconds.min()):
            return predicted
        turns = paths.walk(origin[0], goals[seconds.argmin()])
        segment = np.concatenate([first, network.turn_segments[1][turns]])
        start = np.zeros(len(segment))
        start[0] = predicted.start[0]
        end = network.shapes.length[segment]
        end[-1] = predicted.end[-1]
        return Route(segment, start, end, np.nan)
