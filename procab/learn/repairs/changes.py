"""Collect changes to a map, and group them into repairs."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import Bools, Ints
from procab.network import (
    ROAD_CLASSES,
    AddedRoad,
    Network,
    Repair,
    RepairKind,
    apply_repairs,
    renumber_repairs,
)

IS_DIVIDED = np.isin(ROAD_CLASSES, ["motorway", "trunk"])


def whole_segments(network: Network) -> Ints:
    """Name each segment by its uncut road, so that the name holds whatever the repairs.

    A drawn segment has its own number. Those of the `n`th added road are `-2 n` and `-2 n + 1`.
    """
    return (2 * network.provenance.whole_road).repeat(2) + np.arange(network.segment_count) % 2


def are_never_opened(segments: Ints, network: Network) -> Bools:
    """Flag the wrong ways of motorways and trunk roads, where a carriageway must be missing."""
    roads = network.roads
    is_divided: Bools = IS_DIVIDED[roads.road_class[segments >> 1]]
    return is_divided & ~roads.direction_allowed.ravel()[segments]


@dataclass(frozen=True)
class Changes:
    """The changes to a drawn map. Segments are named as in `whole_segments`.

    Attributes:
        roads: The added roads. Each is open forwards, and backwards if that segment is opened.
        opened: The segments that are opened.
        turns: The banned turns that are allowed, as pairs of segments.
    """

    roads: tuple[AddedRoad, ...] = ()
    opened: frozenset[int] = frozenset()
    turns: frozenset[tuple[int, int]] = frozenset()

    @classmethod
    def of(cls, network: Network) -> Self:
        """List the changes of a network whose repairs are `numbered_in_order`."""
        repairs = network.repairs
        roads = tuple(repair.road for repair in repairs if repair.road)
        opened = {1 - 2 * number for number, road in enumerate(roads, 1) if road.is_two_way}
        turns = set()
        for repair in repairs:
            if repair.kind == RepairKind.TURN_ALLOWED:
                turns.add((repair.segments[0], repair.segments[1]))
            else:
                opened.update(repair.segments)
        return cls(roads, frozenset(opened), frozenset(turns))

    def includes(self, repair: Repair) -> bool:
        """Tell whether a repair of these and further changes makes any of these."""
        if repair.kind == RepairKind.TURN_ALLOWED:
            return repair.segments in self.turns
        return repair.number <= len(self.roads) or not self.opened.isdisjoint(repair.segments)

    def with_candidates(self, roads: Sequence[AddedRoad], segments: Iterable[int]) -> Self:
        """Add these roads, open in both directions, and open these segments."""
        numbers = range(len(self.roads) + 1, len(self.roads) + len(roads) + 1)
        opened = self.opened.union(segments, (1 - 2 * number for number in numbers))
        return replace(self, roads=(*self.roads, *roads), opened=opened)

    def with_accepted(
        self,
        candidates: Sequence[AddedRoad],
        segments: Mapping[int, int],
        turns: set[tuple[int, int]],
    ) -> Self:
        """Add the segments and turns of `with_candidates` that have passed their trial.

        `segments` has the passages of each. A road is drawn in its busier direction.
        """
        roads = list(self.roads)
        opened = {segment for segment in segments if segment >= -2 * len(self.roads)}
        for number, road in enumerate(candidates, len(self.roads) + 1):
            forward, backward = segments.get(-2 * number, 0), segments.get(1 - 2 * number, 0)
            if forward or backward:
                roads.append(road if forward >= backward else _reversed(road))
            if forward and backward:
                opened.add(1 - 2 * len(roads))
        return type(self)(tuple(roads), self.opened | opened, self.turns | turns)

    def applied_to(self, drawn: Network) -> Network:
        """Build the repaired network. Adjoining opened segments of one way are one repair."""
        repairs = [
            Repair(number, RepairKind.ROAD_ADDED, road=replace(road, is_two_way=is_two_way))
            for number, road in enumerate(self.roads, 1)
            for is_two_way in [1 - 2 * number in self.opened]
        ]
        numbers = itertools.count(len(repairs) + 1)
        for run in _runs_along_ways(sorted(s for s in self.opened if s >= 0), drawn):
            is_accessible = drawn.roads.accessible[run[0] >> 1]
            kind = RepairKind.DIRECTION_OPENED if is_accessible else RepairKind.WAY_OPENED
            repairs.append(Repair(next(numbers), kind, run))
        repairs += [Repair(next(numbers), RepairKind.TURN_ALLOWED, t) for t in sorted(self.turns)]
        return apply_repairs(drawn, repairs)


def numbered_in_order(network: Network) -> Network:
    """Number the repairs from 1, as a search for further ones needs. Only ids change."""
    in_order = {repair.number: index for index, repair in enumerate(network.repairs, 1)}
    return apply_repairs(network.drawn, renumber_repairs(network.repairs, in_order))


def _reversed(road: AddedRoad) -> AddedRoad:
    return replace(road, shape_points=road.shape_points[::-1], start=road.end, end=road.start)


def _runs_along_ways(segments: Sequence[int], drawn: Network) -> list[tuple[int, ...]]:
    """Group sorted segments into runs along one way in one direction, in the order of driving."""
    start_node = drawn.roads.start_node
    runs: list[list[int]] = []
    for segment in sorted(segments, key=lambda segment: segment & 1):
        road = segment >> 1
        continues = (
            runs
            and runs[-1][-1] == segment - 2
            and drawn.way_ids[segment - 2] == drawn.way_ids[segment]
            and start_node[road - 1, 1] == start_node[road, 0]
        )
        if continues:
            runs[-1].append(segment)
        else:
            runs.append([segment])
    return [tuple(run[::-1] if run[0] & 1 else run) for run in sorted(runs)]
