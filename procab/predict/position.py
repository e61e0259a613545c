"""Where a trip under way began, and where it is now."""

from collections.abc import Callable
from typing import NamedTuple

from procab.matching import Matches, Unmatched
from procab.network import Network
from procab.predict.snap import snap


class Position(NamedTuple):
    """The states and offsets of a trip so far. The route between them has no bearing on the future.

    Attributes:
        off_map: The last fix is beyond the map, and the state is where the trip left it.
    """

    first_state: int
    first_offset: float
    state: int
    offset: float
    off_map: bool = False


def locate(matches: Matches, network: Network) -> Callable[[int], Position]:
    """A function that gives each trip's position, or raises UnanswerableError."""
    trips, (first, last) = matches.trips, matches.open_ends(network)
    state = network.segment_state[matches.piece("segment")]
    start, end, last_fix = matches.piece("start"), matches.piece("end"), trips.bounds[1:] - 1
    off_map = matches.place("piece")[last_fix] == Unmatched.OFF_THE_MAP
    xy = network.shapes.project(trips.column("lat")[last_fix], trips.column("lon")[last_fix])

    def position(trip: int) -> Position:
        if (a := first[trip]) >= 0:
            b = last[trip]
            return Position(state[a], start[a], state[b], end[b], off_map[trip])
        # Still in a car park or on private ground: the nearest road is where it will set out.
        nearest = snap(network, xy[trip], "last fix")
        return Position(nearest.state[0], nearest.offset[0], nearest.state[0], nearest.offset[0])

    return position
