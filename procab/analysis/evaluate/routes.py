"""The task `routes`: predict a trip's route, given its first and last segments."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_ids,
    group_sums,
    indptr_from_sizes,
    parallel_map,
    run_starts,
)
from procab.analysis.evaluate.baselines import Router
from procab.analysis.evaluate.path_similarity import path_similarity
from procab.analysis.evaluate.task import TaskInput, TaskResult
from procab.analysis.evaluate.variants import PROCAB, Variant, map_variants
from procab.context import TripContext
from procab.core.maxent import ObservedPaths
from procab.core.paths import Walks
from procab.io import hours_of_week
from procab.model import ContextCosts
from procab.network import Network
from procab.predict import Route
from procab.predict.routing import RoutePredictor, RouteQueries

# A route counts towards `match_90` if both its precision and its recall reach this.
MIN_MATCH_SHARE = 0.9
PROCAB_RERANKED = "procab_reranked"
BATCH_PATHS = 250


class _Routes:
    """The segments of some routes.

    Attributes:
        segments: The segments of all routes, in order.
        indptr: The range of `segments` that belongs to each route.
        keys: One integer for each distinct pair of a route and a segment on it, in sorted order.
    """

    def __init__(self, network: Network, segments: Ints, indptr: Ints) -> None:
        self._network = network
        self.segments = segments
        self.indptr = indptr
        keys = np.sort(group_ids(indptr) * network.segment_count + segments)
        self.keys = keys[run_starts(keys)]

    @classmethod
    def from_turns(cls, network: Network, origins: Ints, turns: list[Ints]) -> "_Routes":
        """Follow each route's turns from its first state."""
        states, indptr = network.turns.states_along(origins, *_join(turns))
        return cls(network, network.state_segment[states], indptr)

    def as_list(self) -> list[Ints]:
        return _split(self.segments, self.indptr)

    def shared_m(self, other: "_Routes") -> Floats:
        """Measure the distinct segments that each route shares with the same one of `other`."""
        keys = np.intersect1d(self.keys, other.keys, assume_unique=True)
        route, segment = np.divmod(keys, self._network.segment_count)
        length = self._network.shapes.length[segment]
        return np.bincount(route, length, len(self.indptr) - 1).astype(np.float64)

    def lines(self) -> Any:
        shapes = self._network.shapes
        start_offsets = np.zeros(len(self.segments))
        return shapes.lines(self.segments, start_offsets, shapes.length[self.segments], self.indptr)

    def ways(self) -> list[list[Any]]:
        """List the ids of each route's ways or links. One that is driven back is listed again."""
        ids = self._network.way_ids[self.segments]
        is_new = run_starts(group_ids(self.indptr), ids, self.segments & 1)
        return [
            ways.tolist() for ways in _split(ids[is_new], indptr_from_sizes(is_new)[self.indptr])
        ]


def evaluate_routes(task: TaskInput) -> TaskResult:
    """Compare each method's route with the one driven: by length, by edit distance and by BLEU.

    Only trips that consist of a single observed path have a route to compare with.
    """
    task.ledger.progress("Scoring routes", 0, None)
    network = task.model.network
    trip_count = len(task.matches)
    is_whole_trip = np.bincount(task.paths.trip)[task.paths.trip] == 1
    paths = task.paths.take(np.flatnonzero(is_whole_trip))
    driven = _Routes.from_turns(network, paths.origin, _split(paths.arcs, paths.indptr))
    driven_list = driven.as_list()
    driven_m = driven.shared_m(driven)

    def by_trip(values: Floats | Bools) -> Floats:
        return np.bincount(paths.trip, values, trip_count).astype(np.float64)

    def measure(predicted: _Routes) -> dict[str, Floats | None]:
        shared_m = predicted.shared_m(driven)
        recall = shared_m / driven_m
        precision = shared_m / predicted.shared_m(predicted)
        edit_distance, bleu = path_similarity(predicted.as_list(), driven_list)
        return {
            "distance_matched": by_trip(recall),
            "precision": by_trip(precision),
            "match_90": by_trip(np.minimum(recall, precision) >= MIN_MATCH_SHARE),
            "edit_distance": by_trip(edit_distance),
            "bleu": by_trip(bleu),
            "log_probability": None,
        }

    def follow(turns: list[Ints]) -> _Routes:
        return _Routes.from_turns(network, paths.origin, turns)

    def measure_baseline(baseline: tuple[str, Router]) -> tuple[str, dict[str, Floats | None]]:
        name, router = baseline
        return name, measure(follow(router(paths.origin, paths.destination)))

    predictions = map_variants(task.variants, partial(_predict, paths))
    totals = {
        name: measure(follow(turns)) | {"log_probability": by_trip(log_probs)}
        for name, (turns, log_probs) in predictions.items()
    }
    listed = {"ways": follow(predictions[PROCAB][0]), "driven_ways": driven}
    if task.model.rerank_weights:
        listed["reranked_ways"] = _Routes(network, *_join(_rerank(task, paths)))
        totals[PROCAB_RERANKED] = measure(listed["reranked_ways"])
    totals.update(parallel_map(measure_baseline, task.baselines.routers(), task.jobs))

    columns = {name: np.full(trip_count, None) for name in (*listed, "geometry")}
    if len(paths):
        for name, routes in listed.items():
            columns[name][paths.trip] = np.fromiter(routes.ways(), object)
        columns["geometry"][paths.trip] = listed["ways"].lines()
    return TaskResult(by_trip(np.ones(len(paths))), totals, extra_columns=columns)


def _predict(paths: ObservedPaths, variant: Variant) -> tuple[list[Ints], Floats]:
    """Find the cheapest route between the ends of each path, and the path's log-probability."""
    routes: dict[int, Ints] = {}
    log_probs = np.empty(len(paths))
    for rows, walks in _cost_groups(paths, variant):
        group = paths.take(rows)
        cheapest = walks.cheapest.walk_list(group.origin, group.destination)
        routes.update(zip(rows.tolist(), cheapest, strict=True))
        path_costs = group_sums(walks.cost[group.arcs], group.indptr)
        log_probs[rows] = -path_costs - walks.log_pairs(group.origin, group.destination)
    return [routes[row] for row in range(len(paths))], log_probs


def _rerank(task: TaskInput, paths: ObservedPaths) -> list[Ints]:
    """List the segments of the route that a query between each path's end links would get."""
    model = task.model
    network = model.network
    context = TripContext.from_trips(task.matches.trips).take(paths.trip)
    queries = RouteQueries.between_segments(
        network,
        network.state_segment[paths.origin],
        network.state_segment[paths.destination],
        context.vehicle,
    )
    hour = hours_of_week(context.time, model.timezone)
    queries = queries._replace(
        context=np.column_stack([hour, context.value_indices(model.effects.columns)])
    )
    predictor = RoutePredictor(model)

    def predict(batch: tuple[Ints, Walks]) -> dict[int, list[Route]]:
        rows, walks = batch
        all_open = ContextCosts(walks, np.zeros(network.turns.size, bool))
        return predictor.predict(queries.take(rows), all_open)[0].by_row()

    batches = (
        (rows, walks)
        for trips, walks in task.variants[PROCAB](paths.trip)
        for rows in np.array_split(
            np.searchsorted(paths.trip, trips), len(trips) // BATCH_PATHS + 1
        )
    )
    routes: dict[int, list[Route]] = {}
    for found in parallel_map(predict, batches, task.jobs):
        routes |= found
    return [routes[row][0].segment for row in range(len(paths))]


def _cost_groups(paths: ObservedPaths, variant: Variant) -> Iterator[tuple[Ints, Walks]]:
    """Yield the paths that share their costs, with the walks under those."""
    for trips, context_walks in variant(paths.trip):
        rows = np.searchsorted(paths.trip, trips)
        for chosen, walks in context_walks.by_pair(paths.origin[rows], paths.destination[rows]):
            yield rows[chosen], walks


def _join(lists: list[Ints]) -> tuple[Ints, Ints]:
    sizes = np.array([len(each) for each in lists], np.int64)
    # The empty array lets this work without any lists.
    return np.concatenate([sizes[:0], *lists]), indptr_from_sizes(sizes)


def _split(values: NDArray[Any], indptr: Ints) -> list[NDArray[Any]]:
    return [values[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]
