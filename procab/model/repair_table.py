"""A repaired network as the model file holds it: the drawn map, and its repairs as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from procab._util import Bools, Floats, Ints, indptr_from_sizes, is_indptr
from procab.network import AddedRoad, Junction, Network, Repair, RepairKind, apply_repairs

# The kinds of repair are stored by these keys, so that their labels may change.
KIND_OF_KEY = {
    "way": RepairKind.WAY_OPENED,
    "direction": RepairKind.DIRECTION_OPENED,
    "turn": RepairKind.TURN_ALLOWED,
    "road": RepairKind.ROAD_ADDED,
}
KINDS = tuple(KIND_OF_KEY.values())
DEAD_END = Junction(0, np.nan)


@dataclass(frozen=True, eq=False)
class AddedRoadTable:
    """The fields of `AddedRoad`, with a row for each road.

    Attributes:
        junction_road: `Junction.road` at the start and at the end.
        junction_fraction: `Junction.fraction` at the start and at the end; NaN at a dead end.
    """

    shape_points: Ints
    shape_indptr: Ints
    junction_road: Ints
    junction_fraction: Floats
    is_two_way: Bools
    road_class: Ints
    speed_kmh: Floats

    def __post_init__(self) -> None:
        count = len(self.road_class)
        if not (
            self.is_two_way.shape == self.road_class.shape == self.speed_kmh.shape == (count,)
            and self.junction_road.shape == self.junction_fraction.shape == (count, 2)
            and self.shape_points.shape == (len(self.shape_points), 2)
            and _is_ragged(self.shape_points, self.shape_indptr, count)
        ):
            raise ValueError("the columns of the added roads do not fit together")

    @classmethod
    def from_roads(cls, roads: Sequence[AddedRoad]) -> Self:
        ends = [end or DEAD_END for road in roads for end in (road.start, road.end)]
        shapes = [road.shape_points for road in roads]
        return cls(
            shape_points=np.vstack([np.zeros((0, 2), np.int64), *shapes]),
            shape_indptr=_indptr(shapes),
            junction_road=np.array([end.road for end in ends], np.int64).reshape(-1, 2),
            junction_fraction=np.array([end.fraction for end in ends]).reshape(-1, 2),
            is_two_way=np.array([road.is_two_way for road in roads], bool),
            road_class=np.array([road.road_class for road in roads], np.int64),
            speed_kmh=np.array([road.speed_kmh for road in roads]),
        )

    def to_roads(self) -> list[AddedRoad]:
        return [
            AddedRoad(
                shape_points=shape_points,
                start=self._junction(row, 0),
                end=self._junction(row, 1),
                is_two_way=bool(self.is_two_way[row]),
                road_class=int(self.road_class[row]),
                speed_kmh=float(self.speed_kmh[row]),
            )
            for row, shape_points in enumerate(_split(self.shape_points, self.shape_indptr))
        ]

    def _junction(self, row: int, side: int) -> Junction | None:
        fraction = float(self.junction_fraction[row, side])
        return (
            None if np.isnan(fraction) else Junction(int(self.junction_road[row, side]), fraction)
        )


@dataclass(frozen=True, eq=False)
class RepairTable:
    """The fields of `Repair`, with a row for each repair.

    Attributes:
        kind: An index into `KINDS`.
        roads: The roads of those repairs that add one, in their order.
    """

    number: Ints
    kind: Ints
    segments: Ints
    segment_indptr: Ints
    trips: Ints
    trip_indptr: Ints
    roads: AddedRoadTable

    def __post_init__(self) -> None:
        count = len(self.number)
        if not (
            self.number.shape == self.kind.shape == (count,)
            and self.segments.ndim == self.trips.ndim == 1
            and _is_ragged(self.segments, self.segment_indptr, count)
            and _is_ragged(self.trips, self.trip_indptr, count)
            and len(self.roads.road_class)
            == (self.kind == KINDS.index(RepairKind.ROAD_ADDED)).sum()
        ):
            raise ValueError("the columns of the repairs do not fit together")

    @classmethod
    def from_repairs(cls, repairs: Sequence[Repair]) -> Self:
        segments = [np.array(repair.segments, np.int64) for repair in repairs]
        trips = [repair.trips for repair in repairs]
        return cls(
            number=np.array([repair.number for repair in repairs], np.int64),
            kind=np.array([KINDS.index(repair.kind) for repair in repairs], np.int64),
            segments=np.concatenate([np.zeros(0, np.int64), *segments]),
            segment_indptr=_indptr(segments),
            trips=np.concatenate([np.zeros(0, np.int64), *trips]),
            trip_indptr=_indptr(trips),
            roads=AddedRoadTable.from_roads([repair.road for repair in repairs if repair.road]),
        )

    def to_repairs(self) -> list[Repair]:
        roads = iter(self.roads.to_roads())
        segments = _split(self.segments, self.segment_indptr)
        trips = _split(self.trips, self.trip_indptr)
        return [
            Repair(
                number=int(self.number[row]),
                kind=KINDS[kind],
                segments=tuple(segments[row].tolist()),
                road=next(roads) if KINDS[kind] == RepairKind.ROAD_ADDED else None,
                trips=trips[row],
            )
            for row, kind in enumerate(self.kind.tolist())
        ]


@dataclass(frozen=True, eq=False)
class DrawnAndRepairs:
    """The two parts from which a repaired network is built when its model is loaded."""

    drawn: Network
    repairs: RepairTable

    @classmethod
    def from_network(cls, network: Network) -> Self:
        return cls(network.drawn, RepairTable.from_repairs(network.repairs))

    def to_network(self) -> Network:
        return apply_repairs(self.drawn, self.repairs.to_repairs())


def _indptr(groups: Sequence[NDArray[Any]]) -> Ints:
    return indptr_from_sizes(np.array([len(group) for group in groups], np.int64))


def _split(values: Ints, indptr: Ints) -> list[Ints]:
    return np.split(values, indptr[1:])[:-1]


def _is_ragged(values: Ints, indptr: Ints, count: int) -> bool:
    return indptr.shape == (count + 1,) and is_indptr(indptr, len(values))
