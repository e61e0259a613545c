"""Predict the routes of a table of queries, as a GeoDataFrame."""

from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import from_shapely
from numpy.typing import NDArray

from procab._util import Floats, Ints, distances, group_ids, indptr_from_sizes
from procab.context import TripContext
from procab.io import hours_of_week, wgs84
from procab.model import CostCache
from procab.network import Network
from procab.predict.answers import ROUTE_COLUMNS, route_columns
from procab.predict.frames import NUMERIC_SUFFIXES
from procab.predict.route import Route
from procab.predict.routing.locator import QueryLocator
from procab.predict.routing.predictor import RoutePredictor
from procab.predict.routing.queries import DESTINATION, ORIGIN, RowErrors
from procab.traces import Queries

DISTANCE_COLUMNS = ["from_distance_m", "to_distance_m"]
COLUMNS = [*ROUTE_COLUMNS, *DISTANCE_COLUMNS]


def route_frame(
    predictor: RoutePredictor,
    cost_cache: CostCache,
    locator: QueryLocator,
    queries: Queries,
    alternatives: int,
) -> gpd.GeoDataFrame:
    """Give each query a row for its best route and one for each alternative, or else an error.

    Each of the locator's zones must have one connector.
    """
    model = predictor.model
    trip_context = TripContext.from_queries(queries)
    row_hour = hours_of_week(trip_context.time, model.timezone)
    row_context = np.column_stack([row_hour, trip_context.value_indices(model.effects.columns)])
    routes_by_row: dict[int, list[Route]] = {}
    errors = RowErrors()
    points, snapped = np.zeros((2, 2, len(queries), 2))
    for rows, context_costs in cost_cache.groups(trip_context):
        located = locator.locate(queries, rows)
        found = located.table_row[located.queries.row]
        batch = located.queries._replace(row=found, context=row_context[found])
        routes, routing_errors = predictor.predict(batch, context_costs, 1 + alternatives)
        for end in (ORIGIN, DESTINATION):
            points[end, found] = batch.points(end)
            snapped[end, found] = np.where(batch.is_fixed(end)[:, None], np.nan, batch.points(end))
        routes_by_row |= routes.by_row()
        errors |= located.table_errors({}) | routing_errors

    # The frame has a line for each route, and one for each query that failed.
    sizes = np.array([len(routes_by_row.get(row, ())) for row in range(len(queries))])
    indptr = indptr_from_sizes(np.maximum(sizes, 1))
    line_row = group_ids(indptr)
    has_route = sizes[line_row] > 0
    line_route = {
        line: route
        for row, routes in routes_by_row.items()
        for line, route in enumerate(routes, int(indptr[row]))
    }
    columns = {name: _empty_column(name, len(line_row)) for name in [*COLUMNS, "geometry"]}
    straight_m = distances(*points)
    # Travel times depend on the period, so routes are described one period at a time.
    line_period = trip_context.period_indices(model.periods, model.timezone)[line_row]
    for period in set(line_period[has_route].tolist()):
        lines = np.flatnonzero(has_route & (line_period == period))
        rows = line_row[lines]
        period_routes = [line_route[line] for line in lines.tolist()]
        quantiles = partial(
            model.durations.quantiles, straight_m=straight_m[rows], hour=row_hour[rows]
        )
        travel_time_s = model.known_s(model.travel_time_s(period))
        described = route_columns(model.network, period_routes, travel_time_s, quantiles)
        described |= _end_distances(model.network, period_routes, snapped[:, rows])
        for name, values in described.items():
            columns[name][lines] = np.fromiter(values, columns[name].dtype)

    rank = np.arange(len(line_row)) - indptr[line_row] + 1
    geometry = columns.pop("geometry")
    table: dict[str, Any] = {
        "id": queries.table["id"].array.take(line_row),
        "rank": pd.arrays.IntegerArray(rank, ~has_route),
        **columns,
        "error": pd.array([errors.get(row) for row in line_row.tolist()], "str"),
        "geometry": from_shapely(geometry, wgs84()),
    }
    _copy_extra_columns(queries, line_row, table)
    return gpd.GeoDataFrame(table, index=queries.table.index.take(line_row), copy=False)


def _empty_column(name: str, size: int) -> NDArray[Any]:
    return np.full(size, np.nan) if name.endswith(NUMERIC_SUFFIXES) else np.full(size, None)


def _end_distances(network: Network, routes: list[Route], points: Floats) -> dict[str, list[float]]:
    """Give `DISTANCE_COLUMNS`: how far each route's ends lie from its origin and destination.

    A point of NaN stands for a link or a node, which the route reaches exactly.
    """
    segment = np.array([(route.segment[0], route.segment[-1]) for route in routes])
    offset = np.array([(route.start[0], route.end[-1]) for route in routes])
    on_road = network.shapes.point_at(segment.T.ravel(), offset.T.ravel())
    metres = np.nan_to_num(distances(on_road, points.reshape(-1, 2))).round(1)
    return dict(zip(DISTANCE_COLUMNS, metres.reshape(2, -1).tolist(), strict=True))


def _copy_extra_columns(queries: Queries, rows: Ints, table: dict[str, Any]) -> None:
    """Add these rows of the user's own columns, with the prefix `query_` where a name is taken."""
    for name, column in queries.extra_columns.items():
        new_name = str(name)
        while new_name in table or (new_name != name and new_name in queries.extra_columns):
            new_name = f"query_{new_name}"
        table[new_name] = column.array.take(rows)
