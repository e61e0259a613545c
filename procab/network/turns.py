"""Classify the turns by their angle, and find the junctions at which a driver has a choice."""

from enum import IntEnum

import numpy as np

from procab._util import Bools, Ints
from procab.network.network import Network

MAX_STRAIGHT_DEGREES = 30
MAX_SOFT_TURN_DEGREES = 110


class TurnKind(IntEnum):
    """The kinds of turn. Left and right include the right angle; sharp turns double back."""

    STRAIGHT_ON = 0
    LEFT = 1
    SHARP_LEFT = 2
    RIGHT = 3
    SHARP_RIGHT = 4
    U_TURN = 5

    @property
    def label(self) -> str:
        return "u-turn" if self is TurnKind.U_TURN else self.name.lower().replace("_", " ")


def turn_kinds(
    network: Network,
    max_straight_degrees: float = MAX_STRAIGHT_DEGREES,
    max_soft_degrees: float = MAX_SOFT_TURN_DEGREES,
) -> Ints:
    """Return the `TurnKind` of each arc of the turn graph."""
    from_segment, to_segment = network.turn_segments
    angle = network.shapes.turn_angle(from_segment, to_segment)
    # The first case that holds counts.
    cases = {
        TurnKind.U_TURN: to_segment == from_segment ^ 1,
        TurnKind.SHARP_LEFT: angle < -max_soft_degrees,
        TurnKind.LEFT: angle < -max_straight_degrees,
        TurnKind.SHARP_RIGHT: angle > max_soft_degrees,
        TurnKind.RIGHT: angle > max_straight_degrees,
    }
    return np.select(list(cases.values()), list(cases), TurnKind.STRAIGHT_ON)


def is_decision_point(network: Network) -> Bools:
    """Tell whether each state has two or more turns out of it, not counting the U-turn."""
    from_segment, to_segment = network.turn_segments
    is_onward = to_segment != from_segment ^ 1
    return np.bincount(network.turns.source, is_onward, network.turns.size) > 1
