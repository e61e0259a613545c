"""Where a trip under way began, and where it is now."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from procab.globe import distances
from procab.matching import Matches, Unmatched
from procab.network import Network
from procab.predict.snap import snap

# Further than this from its last road open to cars, a vehicle is no longer on that road.
ASTRAY_METRES = 100.0


class Position(NamedTuple):
    """The states and offsets of a trip so far. The route between them has no bearing on the future.

    Attributes:
        off_map: The vehicle is beyond the map, and the state is where it left.
        astray: It has gone onto a closed or unmapped road, and the state is the nearest open one.
    """

    first_state: int
    first_offset: float
    state: int
    offset: float
    off_map: bool = False
    astray: bool = False


def locate(matches: Matches, network: Network) -> Callable[[int], Position]:
    """A function that gives each trip's position, or raises UnanswerableError."""
    trips, (first, last) = matches.trips, matches.open_ends(network)
    segment, start, end = map(matches.piece, ("segment", "start", "end"))
    state, last_fix = network.segment_state[segment], trips.bounds[1:] - 1
    xy = network.shapes.project(trips.column("lat")[last_fix], trips.column("lon")[last_fix])
    piece, length = matches.fix_piece, matches.length()
    off_map = piece[last_fix] == Unmatched.OFF_THE_MAP
    # One fix away from the road may be wild; two in a row, or one on another road, are believed.
    believed = (piece[last_fix] >= 0) | (piece[np.maximum(last_fix - 1, trips.bounds[:-1])] < 0)
    astray = believed & (last >= 0) & (piece[last_fix] != last) & ~off_map
    last_open = matches.end_points(last[astray], network)
    astray[astray] = distances(last_open, xy[astray]) > ASTRAY_METRES

    def position(trip: int) -> Position:
        a, b = first[trip], last[trip]
        if a >= 0 and not astray[trip]:
            return Position(state[a], start[a], state[b], end[b], off_map[trip])
        nearest = snap(network, xy[trip], "last fix")
        here = nearest.state[0], nearest.offset[0]
        if a >= 0:
            return Position(state[a], start[a], *here, astray=True)
        # Still in a car park or on private ground: the nearest road is where it will set out.
        return Position(*here, *here, astray=length[trip] > ASTRAY_METRES)

    return position
