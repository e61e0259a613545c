"""Route queries as arrays: points on the map's plane, and the segments of links and nodes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procab._util import Bools, Floats, Ints, take_groups
from procab.network import Network

if TYPE_CHECKING:
    from procab.traces import Trips

ORIGIN = 0
DESTINATION = 1

# Why some queries have no answer, by row number.
RowErrors = dict[int, str]


class FixedEnds(NamedTuple):
    """At one end of some queries, the segments that a link or a node leaves to choose from.

    A route drives such a segment whole. A query that has a point at this end has no segments.

    Attributes:
        segment: The segments.
        indptr: Which of them belong to each query.
        node: For each query, the index of its node, or -1 if it has none.
        place: For each query, a number that it shares with those that have the same link or node.
    """

    segment: Ints
    indptr: Ints
    node: Ints
    place: Ints

    def take(self, rows: Ints) -> "FixedEnds":
        if not len(self.segment):
            zeros = np.zeros(len(rows) + 1, np.int64)
            return FixedEnds(self.segment, zeros, self.node[rows], self.place[rows])
        entries, indptr = take_groups(self.indptr, rows)
        return FixedEnds(self.segment[entries], indptr, self.node[rows], self.place[rows])


class RouteQueries(NamedTuple):
    """A batch of queries for a route.

    Attributes:
        row: The number by which the caller knows each query.
        origin: The first point of each, on the map's plane.
        destination: The last point of each, on the map's plane.
        heading: The vehicle's heading at the origin, in degrees from north; NaN if unknown.
        vehicle: The vehicle's name.
        context: A row for each, with its hour of the week and then an index into the values of each
            of the model's context columns; -1 where one is unknown, and None if all are.
        fixed: The links and nodes at the origin and at the destination; None if all are points.
    """

    row: Ints
    origin: Floats
    destination: Floats
    heading: Floats
    vehicle: NDArray[np.object_]
    context: Ints | None = None
    fixed: tuple[FixedEnds, FixedEnds] | None = None

    @classmethod
    def from_trips(cls, trips: "Trips", network: Network) -> "RouteQueries":
        """Ask for each trip's route from its first fix to its last, without a heading."""
        origin = network.shapes.project(trips.first("lat"), trips.first("lon"))
        destination = network.shapes.project(trips.last("lat"), trips.last("lon"))
        no_heading = np.full(len(trips), np.nan)
        vehicle = trips.table["vehicle"].to_numpy(object)
        return cls(np.arange(len(trips)), origin, destination, no_heading, vehicle)

    @classmethod
    def between_points(cls, origin: Floats, destination: Floats) -> "RouteQueries":
        """Ask for routes between projected points, without a heading, a vehicle or a context."""
        count = len(origin)
        no_vehicle = np.full(count, "", object)
        return cls(np.arange(count), origin, destination, np.full(count, np.nan), no_vehicle)

    @classmethod
    def between_segments(
        cls, network: Network, first: Ints, last: Ints, vehicle: NDArray[np.object_]
    ) -> "RouteQueries":
        """Ask for routes from segment to segment, as for links that run one way."""
        count = len(first)
        shapes = network.shapes
        origin, destination = (shapes.point_at(s, shapes.length[s] / 2) for s in (first, last))
        start, stop = (
            FixedEnds(s, np.arange(count + 1), np.full(count, -1), s) for s in (first, last)
        )
        no_heading = np.full(count, np.nan)
        return cls(np.arange(count), origin, destination, no_heading, vehicle, fixed=(start, stop))

    def points(self, end: int) -> Floats:
        return self.origin if end == ORIGIN else self.destination

    def is_fixed(self, end: int) -> Bools:
        """Mark the queries that have a link or a node at this end."""
        if self.fixed is None:
            return np.zeros(len(self.row), bool)
        indptr = self.fixed[end].indptr
        return indptr[1:] > indptr[:-1]

    @property
    def has_fixed_ends(self) -> Bools:
        """Whether each query has a link or a node at both of its ends."""
        return self.is_fixed(ORIGIN) & self.is_fixed(DESTINATION)

    @property
    def stays_in_place(self) -> Bools:
        """Whether each query leads from a point or a node to itself, and so needs no road."""
        stays: Bools = (self.origin == self.destination).all(axis=1)
        if self.fixed is None:
            return stays
        first, last = self.fixed
        has_points = ~self.is_fixed(ORIGIN) & ~self.is_fixed(DESTINATION)
        return np.where(has_points, stays, (first.node == last.node) & (first.node >= 0))

    def take(self, rows: Ints) -> "RouteQueries":
        """Select queries by their index in this batch."""
        return RouteQueries(
            self.row[rows],
            self.origin[rows],
            self.destination[rows],
            self.heading[rows],
            self.vehicle[rows],
            None if self.context is None else self.context[rows],
            self.fixed and (self.fixed[ORIGIN].take(rows), self.fixed[DESTINATION].take(rows)),
        )

    def drop(self, rows: list[int]) -> "RouteQueries":
        """Leave out the queries whose `row` is one of these."""
        return self.take(np.flatnonzero(~np.isin(self.row, rows))) if rows else self
