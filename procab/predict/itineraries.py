"""Routes in legs, with a length and a duration for every piece, so that all their sums agree."""

from typing import NamedTuple

import numpy as np

from procab._util import (
    Floats,
    Ints,
    group_ids,
    group_sums,
    indptr_from_starts,
    run_starts,
)
from procab.model import ANY_PERIOD, FittedModel
from procab.predict._answers import driven_pieces
from procab.predict.route import Routes


class Itineraries(NamedTuple):
    """Some routes, each of one or more legs. A leg runs from one stop to the next.

    Attributes:
        indptr: Which legs belong to each route.
        legs: The pieces of all legs. A piece has a length, unless it is its leg's only one.
        seconds: The time on each piece. A leg's duration is spread over its pieces in proportion
            to their travel times.
        length_m: The length of each leg, to a tenth.
        duration_s: The duration of each leg, to a tenth.
    """

    indptr: Ints
    legs: Routes
    seconds: Floats
    length_m: Floats
    duration_s: Floats

    @classmethod
    def measure(
        cls, model: FittedModel, legs: Routes, indptr: Ints, straight_m: Floats | None = None
    ) -> "Itineraries":
        """Measure some legs at no particular time.

        Given the straight distance between each leg's points, its duration is from door to door.
        Otherwise it is the travel time along its roads.
        """
        piece_indptr, kept = driven_pieces(legs.indptr, legs.end - legs.start)
        pieces = legs.segment[kept], legs.start[kept], legs.end[kept]
        legs = Routes(legs.row, legs.probability, piece_indptr, *pieces)
        metres = legs.end - legs.start
        share = metres / model.network.shapes.length[legs.segment]
        seconds = share * model.travel_time_s(ANY_PERIOD)[legs.segment]
        duration_s = travel_s = group_sums(seconds, legs.indptr)
        if straight_m is not None:
            any_hour = np.full(len(travel_s), -1)
            duration_s = model.durations.quantiles(travel_s, straight_m, any_hour)[:, 1]
            factor = duration_s / np.where(travel_s > 0, travel_s, np.inf)
            seconds *= factor[group_ids(legs.indptr)]
        length_m = group_sums(metres, legs.indptr)
        return cls(indptr, legs, seconds, length_m.round(1), duration_s.round(1))


def join_legs(legs: Routes, indptr: Ints) -> Routes:
    """Join each group of consecutive legs into one, with one piece for each drive on a segment."""
    leg = group_ids(indptr)[group_ids(legs.indptr)]
    is_first = run_starts(leg, legs.segment)
    is_first[1:] |= legs.start[1:] != legs.end[:-1]
    pieces = indptr_from_starts(is_first)
    first = pieces[:-1]
    return Routes(
        np.arange(len(indptr) - 1),
        np.multiply.reduceat(legs.probability, indptr[:-1]),
        indptr_from_starts(run_starts(leg[first])),
        legs.segment[first],
        legs.start[first],
        legs.end[pieces[1:] - 1],
    )
