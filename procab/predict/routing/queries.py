"""Route queries as arrays of points on the map's plane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats, Ints
from procab.network import Network
from procab.predict.snap import SWAP_ADVICE, are_on_map, project
from procab.traces import POINT_ROLES, Queries, Trips

BAD_TIME_ERROR = "its time is no date and time of day, such as 2024-05-06 08:30"

# Why some queries have no answer, by row number.
RowErrors = dict[int, str]


class RouteQueries(NamedTuple):
    """A batch of queries for the route between two points.

    Attributes:
        row: The number by which the caller knows each query.
        origin: The first point of each, on the map's plane.
        destination: The last point of each, on the map's plane.
        heading: The vehicle's heading at the origin, in degrees from north; NaN if unknown.
        vehicle: The vehicle's name.
        context: A row for each, with its hour of the week and then an index into the values of each
            of the model's context columns; -1 where one is unknown, and None if all are.
    """

    row: Ints
    origin: Floats
    destination: Floats
    heading: Floats
    vehicle: NDArray[np.object_]
    context: Ints | None = None

    @classmethod
    def from_trips(cls, trips: Trips, network: Network) -> "RouteQueries":
        """Ask for each trip's route from its first fix to its last, without a heading."""
        origin = network.shapes.project(trips.first("lat"), trips.first("lon"))
        destination = network.shapes.project(trips.last("lat"), trips.last("lon"))
        no_heading = np.full(len(trips), np.nan)
        vehicle = trips.table["vehicle"].to_numpy(object)
        return cls(np.arange(len(trips)), origin, destination, no_heading, vehicle)

    def take(self, rows: Ints) -> "RouteQueries":
        """Select queries by their index in this batch."""
        columns = (column[rows] for column in self if column is not None)
        return RouteQueries(*columns)  # type: ignore[arg-type]

    def drop(self, rows: list[int]) -> "RouteQueries":
        """Leave out the queries whose `row` is one of these."""
        return self.take(np.flatnonzero(~np.isin(self.row, rows)))


def project_queries(
    queries: Queries, rows: Ints, network: Network
) -> tuple[RouteQueries, RowErrors]:
    """Project some rows of a table of queries. Return the usable ones, and the others' errors."""
    table = queries.table.iloc[rows]
    from_lat, from_lon, to_lat, to_lon, heading = table[list(POINT_ROLES)].to_numpy().T
    origin = project(network, from_lat, from_lon)
    destination = project(network, to_lat, to_lon)
    projected = RouteQueries(rows, origin, destination, heading, table["vehicle"].to_numpy(object))

    errors = dict.fromkeys(rows[table["bad_time"].to_numpy(bool)].tolist(), BAD_TIME_ERROR)
    for name, lat, lon in (("destination", to_lat, to_lon), ("origin", from_lat, from_lon)):
        # Such a point projects to NaN, so swapped coordinates could not be recognised later.
        beyond = np.abs(lat) > 90
        if beyond.any():
            is_swapped = are_on_map(network, lat=lon[beyond], lon=lat[beyond])
            message = f"the {name} has a latitude beyond 90{SWAP_ADVICE}"
            errors |= dict.fromkeys(rows[beyond][is_swapped].tolist(), message)
    return projected.drop(list(errors)), errors
