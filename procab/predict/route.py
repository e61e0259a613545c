"""A predicted route."""

from typing import NamedTuple

from procab._util import Floats, Ints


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
