"""List the roads that meet at each junction of a route, and which of them may be entered."""

import itertools
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, take_groups
from procab.network.network import Network
from procab.network.shapes import BEARING_SPAN_M


class Arm(NamedTuple):
    """A road at a junction, as seen by a vehicle that arrives there.

    Attributes:
        bearing: The direction in which it leaves the junction, in whole degrees from north.
        segment: Its segment that leaves the junction.
        angle: The turn into it, in degrees to the right.
        is_permitted: Whether the vehicle may turn into it.
    """

    bearing: int
    segment: int
    angle: float
    is_permitted: bool


class Intersection(NamedTuple):
    """A place at which a route passes from one segment to the next.

    Attributes:
        arms: The roads there, in the order of their bearings.
        came: The index of the arm by which the route comes.
        goes: The index of the arm by which it goes on.
    """

    arms: list[Arm]
    came: int
    goes: int

    @property
    def way_in(self) -> Arm:
        return self.arms[self.came]

    @property
    def way_out(self) -> Arm:
        return self.arms[self.goes]

    @property
    def other_arms(self) -> list[Arm]:
        return [arm for index, arm in enumerate(self.arms) if index not in (self.came, self.goes)]


def find_intersections(
    network: Network, segment: Ints, start: Floats, turn_cost: Floats
) -> list[Intersection]:
    """Describe the start of each of a route's pieces but the first.

    Args:
        network: The roads.
        segment: The segment of each piece.
        start: Where each begins. After the first, it is above 0 only for a U-turn in a street.
        turn_cost: The cost of each turn of the network; infinite where it is closed.
    """
    at_junction = np.append(False, network.are_consecutive(segment[:-1], segment[1:]))
    at_junction &= start <= 0
    state = network.states_along(segment, at_junction)
    moves, indptr = take_groups(network.all_turns.indptr, segment[:-1])
    piece = np.repeat(np.arange(len(segment) - 1), np.diff(indptr))
    arm = network.all_turns.target[moves]
    is_driven = (arm == segment[piece + 1]) | (arm == segment[piece] ^ 1)
    is_kept = is_driven | (network.segment_state[arm] >= 0) | (network.segment_state[arm ^ 1] >= 0)
    piece = piece[is_kept]
    arm = arm[is_kept]
    is_permitted = _are_permitted(network, state[:-1], turn_cost, piece, arm)
    is_permitted |= arm == segment[piece + 1]
    angle = network.shapes.turn_angle(segment[piece], arm)
    bearing = network.shapes.start_bearing[arm].round().astype(np.int64) % 360

    arms: list[list[Arm]] = [[] for _ in segment[1:]]
    columns = (each.tolist() for each in (piece, bearing, arm, angle, is_permitted))
    for index, *values in zip(*columns, strict=True):
        arms[index].append(Arm(*values))
    found = []
    for index, (before, after) in enumerate(itertools.pairwise(segment.tolist())):
        if at_junction[index + 1]:
            around = sorted(arms[index])
            leaving = [each.segment for each in around]
            found.append(Intersection(around, leaving.index(before ^ 1), leaving.index(after)))
        else:
            found.append(_turning_round(network, after, start[index + 1]))
    return found


def _are_permitted(
    network: Network, state: Ints, turn_cost: Floats, piece: Ints, arm: Ints
) -> Bools:
    """Tell whether an open turn leads from the state of each piece into its arm."""
    is_open = np.flatnonzero(state >= 0)
    turns, indptr = take_groups(network.turns.indptr, state[is_open])
    keys = is_open.repeat(np.diff(indptr)) * network.segment_count
    keys += network.turn_segments[1][turns]
    return np.isin(piece * network.segment_count + arm, keys[turn_cost[turns] < np.inf])


def _turning_round(network: Network, segment: int, offset: float) -> Intersection:
    ahead = np.array([offset + BEARING_SPAN_M])
    (bearing,) = network.shapes.bearing(np.array([segment]), np.array([offset]), ahead)
    return Intersection([Arm(round(bearing) % 360, segment, 180.0, is_permitted=True)], 0, 0)
