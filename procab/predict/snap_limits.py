"""Limits on the roads that a point may stand for, by their distance and their direction."""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, wrap_degrees
from procab.network import Network
from procab.predict.snap import (
    MAX_CUT_OFF_DISTANCE_M,
    MAX_SNAP_DISTANCE_M,
    SnapCandidates,
    bearings,
    snap_points,
)

ANY_DIRECTION_DEGREES = 180


class SnapLimits(NamedTuple):
    """The limits of some points.

    Attributes:
        radius_m: How far from each point its road may be; infinite if there is no limit.
        bearing: The direction of travel at each point, in degrees clockwise from north.
        tolerance: By how many degrees that of the road may differ; 180 if there is no limit.
    """

    radius_m: Floats
    bearing: Floats
    tolerance: Floats

    @classmethod
    def none(cls, count: int) -> "SnapLimits":
        return cls(np.full(count, np.inf), np.zeros(count), np.full(count, 180.0))

    @property
    def can_bind(self) -> bool:
        """Whether they may rule out a position that snapping would find."""
        is_near = self.radius_m < MAX_CUT_OFF_DISTANCE_M
        return bool((is_near | (self.tolerance < ANY_DIRECTION_DEGREES)).any())

    def take(self, points: Ints) -> "SnapLimits":
        return SnapLimits(self.radius_m[points], self.bearing[points], self.tolerance[points])

    def allow(self, network: Network, candidates: SnapCandidates, point: Ints) -> Bools:
        """Test each candidate against the limits of its point."""
        bearing = bearings(network, network.state_segment[candidates.state], candidates.offset)
        is_aligned = np.abs(wrap_degrees(bearing - self.bearing[point])) <= self.tolerance[point]
        is_allowed: Bools = is_aligned & (candidates.distance <= self.radius_m[point])
        return is_allowed


def nearest_roads(
    network: Network, xy: Floats, limits: SnapLimits, avoided: Bools, count: int
) -> list[SnapCandidates]:
    """Find, for each point, the nearest position on each of up to `count` roads, nearest first."""
    candidates, indptr = snap_points(network, xy, MAX_SNAP_DISTANCE_M, avoided)
    point = group_ids(indptr)
    is_allowed = limits.allow(network, candidates, point)
    is_allowed &= candidates.distance <= MAX_SNAP_DISTANCE_M
    road = network.state_segment[candidates.state] >> 1
    found = []
    for each in range(len(xy)):
        rows = np.flatnonzero(is_allowed & (point == each))
        _, first_of_road = np.unique(road[rows], return_index=True)
        found.append(candidates.take(rows[np.sort(first_of_road)[:count]]))
    return found
