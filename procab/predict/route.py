"""Predicted routes: one at a time, and many as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, indptr_from_sizes, take_groups


class Route(NamedTuple):
    """A route as a sequence of pieces, each the driven part of a segment.

    Attributes:
        segment: The segment of each piece.
        start: Where each piece begins, in metres along its segment.
        end: Where each piece ends, in metres along its segment.
        probability: The route's probability, given the query's points. Unless the model has fitted
            its choice of ends, it is given the route's first and last segments.
    """

    segment: Ints
    start: Floats
    end: Floats
    probability: float


class Routes(NamedTuple):
    """Many routes as flat arrays. Those of one query are together, and the best comes first.

    Attributes:
        row: The number by which the caller knows each route's query.
        probability: Each route's probability, as in `Route`.
        indptr: Which pieces belong to each route.
        segment: The segment of each piece.
        start: Where each piece begins, in metres along its segment.
        end: Where each piece ends, in metres along its segment.
    """

    row: Ints
    probability: Floats
    indptr: Ints
    segment: Ints
    start: Floats
    end: Floats

    @classmethod
    def from_list(cls, routes: Sequence[Route]) -> "Routes":
        """Join single routes, each with its position in the list as its row."""
        return cls.concatenate(
            [
                cls(np.array([row]), np.array([p]), np.array([0, len(s)]), s, start, end)
                for row, (s, start, end, p) in enumerate(routes)
            ]
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Routes"]) -> "Routes":
        if len(parts) == 1:
            return parts[0]
        no_ints = np.zeros(0, np.int64)
        no_floats = np.zeros(0)
        empty = no_ints, no_floats, no_ints, no_ints, no_floats, no_floats
        sized = (part._replace(indptr=np.diff(part.indptr)) for part in parts)
        joined = cls._make(map(np.concatenate, zip(empty, *sized, strict=True)))
        return joined._replace(indptr=indptr_from_sizes(joined.indptr))

    def take(self, routes: Ints) -> "Routes":
        pieces, indptr = take_groups(self.indptr, routes)
        columns = self.segment[pieces], self.start[pieces], self.end[pieces]
        return Routes(self.row[routes], self.probability[routes], indptr, *columns)

    def route(self, index: int) -> Route:
        pieces = slice(self.indptr[index], self.indptr[index + 1])
        probability = float(self.probability[index])
        return Route(self.segment[pieces], self.start[pieces], self.end[pieces], probability)

    def by_row(self) -> dict[int, list[Route]]:
        """List the routes of each row."""
        routes: dict[int, list[Route]] = {}
        for index, row in enumerate(self.row.tolist()):
            routes.setdefault(row, []).append(self.route(index))
        return routes
