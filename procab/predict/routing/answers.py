"""Answer a batch of route queries, from their columns to those of the results."""

from typing import Any, NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, distances, group_ids, indptr_from_sizes
from procab.context import TripContext
from procab.io import Lines, NullableInts, Results, Text, hours_of_week
from procab.model import CostCache, FittedModel
from procab.network import Network
from procab.predict.answers import route_columns
from procab.predict.route import Routes
from procab.predict.routing.locator import QueryLocator
from procab.predict.routing.predictor import RoutePredictor
from procab.predict.routing.queries import DESTINATION, ORIGIN, RowErrors
from procab.traces import Queries


class RouteAnswers(NamedTuple):
    """The answers to some queries.

    Attributes:
        table: A line for each route, and one for each query that failed, in the queries' order.
        routes: The routes of those lines. Their `row` indexes the queries.
        errors: Why the other queries have none, by their index.
        network: The network whose segments the routes drive.
    """

    table: Results
    routes: Routes
    errors: RowErrors
    network: Network


def answer_queries(
    predictor: RoutePredictor,
    cost_cache: CostCache,
    locator: QueryLocator,
    queries: Queries,
    alternatives: int,
) -> RouteAnswers:
    """Give each query its best route and its alternatives, or else an error.

    Each of the locator's zones must have one connector.
    """
    model = predictor.model
    trip_context = TripContext.from_queries(queries)
    hour = hours_of_week(trip_context.time, model.timezone)
    context = np.column_stack([hour, trip_context.value_indices(model.effects.columns)])
    parts = []
    errors = RowErrors()
    points = np.zeros((2, len(queries), 2))
    is_fixed = np.zeros((2, len(queries)), bool)
    for rows, context_costs in cost_cache.groups(trip_context):
        located = locator.locate(queries, rows)
        found = located.table_row[located.queries.row]
        batch = located.queries._replace(row=found, context=context[found])
        routes, routing_errors = predictor.predict(batch, context_costs, 1 + alternatives)
        for end in (ORIGIN, DESTINATION):
            points[end, found] = batch.points(end)
            is_fixed[end, found] = batch.is_fixed(end)
        parts.append(routes)
        errors |= located.table_errors({}) | routing_errors
    if queries.problem:
        errors = dict.fromkeys(errors, queries.problem)
    routes = parts[0]
    if len(parts) > 1:
        routes = Routes.concatenate(parts)
        routes = routes.take(np.argsort(routes.row, kind="stable"))

    row = routes.row
    period = np.where(hour < 0, queries.period, model.periods.period_of_hour[hour])
    columns = describe_routes(model, routes, distances(*points)[row], hour[row], period[row])
    columns |= _end_distances(model.network, routes, points[:, row], is_fixed[:, row])
    return RouteAnswers(_tabulate(queries, row, columns, errors), routes, errors, model.network)


def describe_routes(
    model: FittedModel, routes: Routes, straight_m: Floats, hour: Ints, period: Ints
) -> dict[str, Any]:
    """Give `route_columns`, with the durations from door to door.

    Args:
        model: The model.
        routes: The routes.
        straight_m: The distance between the points of each route's query.
        hour: Its hour of the week, or -1.
        period: Its period of the week, or -1.
    """

    def quantiles(travel_s: Floats) -> Floats:
        return model.durations.quantiles(model.known_s(travel_s), straight_m, hour)

    if not model.travel_times.size:
        return route_columns(model.network, routes, model.network.free_flow_s[None], 0, quantiles)
    return route_columns(model.network, routes, model.travel_times, period, quantiles)


def _end_distances(
    network: Network, routes: Routes, points: Floats, is_fixed: Bools
) -> dict[str, Floats]:
    """Measure how far each route's ends lie from its points; 0 for a link or a node."""
    first, last = routes.indptr[:-1], routes.indptr[1:] - 1
    segment = routes.segment[np.concatenate([first, last])]
    offset = np.concatenate([routes.start[first], routes.end[last]])
    metres = distances(network.shapes.point_at(segment, offset), points.reshape(-1, 2))
    from_m, to_m = np.where(is_fixed, 0, metres.reshape(2, -1).round(1))
    return {"from_distance_m": from_m, "to_distance_m": to_m}


def _tabulate(queries: Queries, row: Ints, columns: dict[str, Any], errors: RowErrors) -> Results:
    """Put the columns of the routes, whose queries are `row`, among the queries that failed."""
    sizes = np.bincount(row, minlength=len(queries))
    indptr = indptr_from_sizes(np.maximum(sizes, 1))
    line_row = group_ids(indptr)
    has_failed = sizes[line_row] == 0
    if len(line_row) > len(row):
        columns = {name: _with_gaps(column, has_failed) for name, column in columns.items()}
    geometry = columns.pop("geometry")
    table = {
        "id": Text(queries.id[line_row].tolist()),
        "rank": NullableInts(np.arange(1, len(line_row) + 1) - indptr[line_row], has_failed),
        **columns,
        "error": Text(map(errors.get, line_row.tolist())),
        "geometry": geometry,
    }
    for name, cells in queries.extra_columns.items():
        # The user's own column gets a prefix if its name is taken.
        new_name = name
        while new_name in table or (new_name != name and new_name in queries.extra_columns):
            new_name = f"query_{new_name}"
        table[new_name] = cells.take(line_row)
    return Results(table, queries.row[line_row])


def _with_gaps(column: Any, is_gap: Bools) -> Any:
    """Spread a column over the rows that are no gap. The gaps get missing values."""
    if isinstance(column, Lines):
        return Lines(column.points, column.indptr[indptr_from_sizes(~is_gap)])
    if isinstance(column, list):
        values = iter(column)
        return [None if each else next(values) for each in is_gap.tolist()]
    spread = np.full(len(is_gap), np.nan)
    spread[~is_gap] = column
    return spread
