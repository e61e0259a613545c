"""Repairs: the changes to a map that a fleet's trips call for. `repairing` applies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints


class RepairKind(StrEnum):
    """The kinds of repair. The values are what users read."""

    WAY_OPENED = "closed way opened"
    DIRECTION_OPENED = "direction opened"
    TURN_ALLOWED = "turn allowed"
    ROAD_ADDED = "road added"


class Junction(NamedTuple):
    """Where an added road meets another road.

    Attributes:
        road: A road of the drawn map, or minus the `number` of an earlier repair that adds a road.
        fraction: The share of that road's length that lies before the junction. At 0 and at 1 the
            junction is the road's own node. Anywhere else it cuts the road.
    """

    road: int
    fraction: float


@dataclass(frozen=True, eq=False)
class AddedRoad:
    """A road that the map lacks.

    Attributes:
        shape_points: Its longitudes and latitudes, ends included, as in `Roads.shape_points`.
        start: Where it begins; None at a dead end.
        end: Where it ends; None at a dead end.
        is_two_way: Whether it is also open from its end to its start.
        road_class: An index into `ROAD_CLASSES`.
        speed_kmh: What stands for its speed limit.
    """

    shape_points: Ints
    start: Junction | None
    end: Junction | None
    is_two_way: bool
    road_class: int
    speed_kmh: float

    @property
    def parents(self) -> list[int]:
        """The numbers of the repairs whose roads this one joins."""
        return [-end.road for end in (self.start, self.end) if end and end.road < 0]


@dataclass(frozen=True, eq=False)
class Repair:
    """One change to the drawn map.

    Attributes:
        number: A positive number that no other repair of the map has. The ids of an added road and
            of its new nodes follow from it, so they are the same in any subset of the repairs.
        kind: What is changed.
        segments: The segments of the drawn map that are opened; or the two that a turn connects.
        road: The road that is added.
        trips: The training trips that drove it, in ascending order.
    """

    number: int
    kind: RepairKind
    segments: tuple[int, ...] = ()
    road: AddedRoad | None = None
    trips: Ints = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass(frozen=True, eq=False)
class Provenance:
    """Where the roads, states and turns of a repaired network come from.

    Attributes:
        repairs: The repairs that were applied.
        whole_road: The road that each road is a part of, named as in `Junction.road`.
        span: The fractions of that road at which each road begins and ends.
        drawn_state: The state of the drawn map that each state is a part of; -1 if it has none.
        segment_repair: The index of the repair that opens or adds each segment; -1 if none does.
        turn_repair: The index of the repair that allows each turn; -1 if none does. A turn into or
            out of a repaired segment has -1.
    """

    repairs: tuple[Repair, ...]
    whole_road: Ints
    span: Floats
    drawn_state: Ints
    segment_repair: Ints
    turn_repair: Ints


def select_repairs(repairs: Sequence[Repair], is_wanted: Bools) -> list[Repair]:
    """Keep the wanted repairs, except for added roads that join one which is not kept."""
    kept: dict[int, Repair] = {}
    for repair, wanted in zip(repairs, is_wanted.tolist(), strict=True):
        parents = repair.road.parents if repair.road else []
        if wanted and all(parent in kept for parent in parents):
            kept[repair.number] = repair
    return list(kept.values())


def renumber_repairs(repairs: Sequence[Repair], new_number: Mapping[int, int]) -> list[Repair]:
    """Give the repairs other numbers. Only the ids of added roads and nodes change with them."""

    def junction(end: Junction | None) -> Junction | None:
        return end._replace(road=-new_number[-end.road]) if end and end.road < 0 else end

    def road(old: AddedRoad | None) -> AddedRoad | None:
        return old and replace(old, start=junction(old.start), end=junction(old.end))

    return [
        replace(repair, number=new_number[repair.number], road=road(repair.road))
        for repair in repairs
    ]
