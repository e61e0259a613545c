"""Turn-by-turn directions: what a driver does at the intersections of a route.

The names of the manoeuvres are those of OSRM, which navigation apps turn into sentences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procab.network.intersections import Arm, Intersection
from procab.network.network import Network
from procab.network.roads import ROAD_CLASSES

# The greatest angles of going straight, of a slight turn, and of an ordinary one.
MAX_STRAIGHT_DEGREES = 20
MAX_SLIGHT_DEGREES = 45
MAX_ORDINARY_DEGREES = 125
# The way on is obvious if every other bends away twice as much, and by this margin more.
MIN_OBVIOUS_MARGIN_DEGREES = 30
# Being a lesser road, and leaving the street's name behind, count as bends of these angles.
LESSER_ROAD_DEGREES = 30
OTHER_NAME_DEGREES = 15
# A road is a lesser one if its class is so many steps below, or if it is a ramp.
MIN_CLASS_DIFFERENCE = 2
LINK_CLASS = ROAD_CLASSES.index("link")
# Motorways and trunk roads are entered and left by ramps.
LAST_HIGHWAY_CLASS = ROAD_CLASSES.index("trunk")


class Manoeuvre(NamedTuple):
    """An instruction to a driver.

    Attributes:
        kind: What to do, such as "turn", "fork" or "off ramp".
        direction: Which way, such as "slight left".
        name: The street that it leads to.
        exit: The number of the exit by which a roundabout is left.
        circle: The name of that roundabout, if it has one of its own.
    """

    kind: str
    direction: str
    name: str
    exit: int | None = None
    circle: str = ""


def direction_of(angle: float) -> str:
    """Name an angle in degrees to the right, from "straight" to "sharp left"."""
    side = "right" if angle > 0 else "left"
    if abs(angle) <= MAX_STRAIGHT_DEGREES:
        return "straight"
    if abs(angle) <= MAX_SLIGHT_DEGREES:
        return f"slight {side}"
    return side if abs(angle) <= MAX_ORDINARY_DEGREES else f"sharp {side}"


class Guidance:
    """Finds the manoeuvres along routes on one network.

    Attributes:
        drives_on_left: Whether traffic goes clockwise round most of the map's roundabouts.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        roads = network.roads
        self._class: list[int] = roads.road_class.repeat(2).tolist()
        self._name = network.street_names(np.arange(network.segment_count))
        self._is_ferry: list[bool] = network.is_ferry.tolist()
        is_circular = roads.roundabout.repeat(2)
        self._is_circular: list[bool] = is_circular.tolist()
        left, entered = network.turn_segments
        goes_round = is_circular[left] & is_circular[entered] & (entered != left ^ 1)
        angles = network.shapes.turn_angle(left[goes_round], entered[goes_round])
        self.drives_on_left = bool(np.sign(angles).sum() > 0)

    def manoeuvres(self, intersections: Sequence[Intersection]) -> dict[int, Manoeuvre]:
        """Give the instructions along a route, by the index of the intersection that needs one."""
        found: dict[int, Manoeuvre] = {}
        entry = None
        exits = 0
        street = ""
        to_highway = self._lead_to_highway(intersections)
        for index, here in enumerate(intersections):
            before = here.way_in.segment
            after = here.way_out.segment
            # A road without a name, such as a bridge, does not make the street after it new.
            street = self._name[before] or street
            if self._is_circular[after] and here.came != here.goes:
                if not self._is_circular[before]:
                    entry = index
                    exits = 0
                    direction = direction_of(here.way_out.angle)
                    found[index] = Manoeuvre("roundabout", direction, self._name[after])
                    continue
                exits += any(self._is_exit(arm) for arm in here.other_arms)
                if branches := [arm for arm in here.other_arms if self._is_branch(arm)]:
                    side = _side_among(here.way_out, branches)
                    found[index] = Manoeuvre("fork", side, self._name[after])
            elif self._is_circular[before] and here.came != here.goes:
                found |= self._leave_roundabout(intersections, entry, index, exits + 1)
            elif instruction := self._instruction(here, street, to_highway[index]):
                found[index] = Manoeuvre(*instruction, self._name[after])
                street = ""
        return dict(sorted(found.items()))

    def _is_exit(self, arm: Arm) -> bool:
        """Tell whether a driver counts the arm as an exit, which a closed road still is."""
        is_outward = self._network.segment_state[arm.segment] >= 0
        return bool(is_outward) and not self._is_circular[arm.segment]

    def _is_branch(self, arm: Arm) -> bool:
        """Tell whether an arm at a roundabout is another way round, as across its middle."""
        return arm.is_permitted and self._is_circular[arm.segment]

    def _leave_roundabout(
        self, intersections: Sequence[Intersection], entry: int | None, last: int, number: int
    ) -> dict[int, Manoeuvre]:
        """Give the instructions at the entry of a roundabout, if it has one, and at the exit."""
        way_in = intersections[entry or 0].way_in
        way_out = intersections[last].way_out
        name = self._name[way_out.segment]
        circle = self._name[intersections[last].way_in.segment]
        if circle in (name, self._name[way_in.segment]):
            circle = ""
        kind = "rotary" if circle else "roundabout"
        found = {last: Manoeuvre(f"exit {kind}", direction_of(way_out.angle), name, number)}
        if entry is not None:
            direction = direction_of(intersections[entry].way_out.angle)
            found[entry] = Manoeuvre(kind, direction, name, number, circle)
        return found

    def _instruction(
        self, here: Intersection, street: str, to_highway: bool
    ) -> tuple[str, str] | None:
        """Choose the kind and the direction of a manoeuvre, unless the way on is plain."""
        before = here.way_in.segment
        taken = here.way_out
        name = self._name[taken.segment]
        if here.came == here.goes:
            return "continue", "uturn"
        if self._is_ferry[before] != self._is_ferry[taken.segment]:
            return "notification", direction_of(taken.angle)
        others = here.other_arms
        if not others or abs(taken.angle) <= MAX_SLIGHT_DEGREES:
            rivals = [arm for arm in others if self._is_rival(arm, taken, before)]
            choices = [arm for arm in others if arm.is_permitted]
            if choices and (ramp := self._ramp_kind(here, to_highway)):
                return ramp, _side_among(taken, choices)
            if not rivals and (side := self._merging_side(here)):
                return "merge", side
            if not rivals:
                return ("new name", direction_of(taken.angle)) if name not in ("", street) else None
            forks = [arm for arm in rivals if abs(arm.angle) <= MAX_SLIGHT_DEGREES]
            if forks:
                return "fork", _side_among(taken, forks)
        return self._turn_kind(here, to_highway), direction_of(taken.angle)

    def _is_rival(self, arm: Arm, taken: Arm, before: int) -> bool:
        """Tell whether a driver without an instruction might follow an arm, and not the route."""
        if not arm.is_permitted:
            return False
        own_class = self._class[taken.segment]
        if self._class[arm.segment] == LINK_CLASS:
            is_lesser = own_class != LINK_CLASS
        else:
            is_lesser = self._class[arm.segment] >= own_class + MIN_CLASS_DIFFERENCE
        street = self._name[before]
        leaves_street = self._name[taken.segment] == street != self._name[arm.segment]
        bend = abs(arm.angle) + LESSER_ROAD_DEGREES * is_lesser + OTHER_NAME_DEGREES * leaves_street
        return bend < 2 * abs(taken.angle) + MIN_OBVIOUS_MARGIN_DEGREES

    def _merging_side(self, here: Intersection) -> str | None:
        """Tell towards which side a driver moves from a ramp onto a highway, if at all."""
        leaves_ramp = self._class[here.way_in.segment] == LINK_CLASS
        joins_highway = self._class[here.way_out.segment] <= LAST_HIGHWAY_CLASS
        if not (leaves_ramp and joins_highway and here.other_arms):
            return None
        # The highway's own traffic comes from that side.
        behind = max(here.other_arms, key=lambda arm: abs(arm.angle))
        return "slight right" if behind.angle > 0 else "slight left"

    def _ramp_kind(self, here: Intersection, to_highway: bool) -> str | None:
        left_class = self._class[here.way_in.segment]
        if self._class[here.way_out.segment] != LINK_CLASS or left_class == LINK_CLASS:
            return None
        if left_class <= LAST_HIGHWAY_CLASS:
            return "off ramp"
        return "on ramp" if to_highway else None

    def _lead_to_highway(self, intersections: Sequence[Intersection]) -> list[bool]:
        """Tell whether the first road from each intersection on that is no ramp is a highway."""
        flags = []
        is_highway = False
        for here in reversed(intersections):
            if (road_class := self._class[here.way_out.segment]) != LINK_CLASS:
                is_highway = road_class <= LAST_HIGHWAY_CLASS
            flags.append(is_highway)
        return flags[::-1]

    def _turn_kind(self, here: Intersection, to_highway: bool) -> str:
        if ramp := self._ramp_kind(here, to_highway):
            return ramp
        name = self._name[here.way_out.segment]
        if name and name == self._name[here.way_in.segment]:
            return "continue"
        other, *more = here.other_arms
        angles = sorted((other.angle, here.way_out.angle))
        is_t_junction = (
            not more and angles[0] < -MAX_SLIGHT_DEGREES < MAX_SLIGHT_DEGREES < angles[1]
        )
        return "end of road" if is_t_junction else "turn"


def _side_among(taken: Arm, others: Sequence[Arm]) -> str:
    """Tell on which side of the other branches of a fork the route keeps."""
    nearest = min(abs(arm.angle) for arm in others) + MAX_SLIGHT_DEGREES
    sides = {arm.angle < taken.angle for arm in others if abs(arm.angle) <= nearest}
    if len(sides) > 1:
        return "straight"
    return "slight right" if sides.pop() else "slight left"
