"""Propose roads where trips keep leaving the network."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from procab._util import Bools, Floats, run_starts
from procab.learn.repairs._curves import nearest_points
from procab.learn.repairs.centrelines import SPACING_M, resample, trace_centrelines
from procab.learn.repairs.junctions import missing_roads
from procab.learn.repairs.residuals import OFF_ROAD_TOLERANCES, Fixes
from procab.learn.repairs.trial import MIN_TRIPS
from procab.network import UNITS_PER_DEGREE, AddedRoad, Network

# A road is not proposed if this share of it lies along those that are proposed already.
MAX_OVERLAP = 0.6
# A road is a ridge in the density of fixes. It has a band of one GPS tolerance in width, and the
# two such bands beside it together hold at most this multiple of its fixes.
MAX_FLANK_RATIO = 0.8


class RoadProposer:
    """Proposes roads along the ridges in the density of the fixes that are off their routes.

    Args:
        fixes: The fixes of all trips.
        distance: Their distances from their routes; NaN if they are unmatched.
    """

    def __init__(self, fixes: Fixes, distance: Floats) -> None:
        is_moving = run_starts(fixes.track, fixes.along_m // SPACING_M)
        self._strays = KDTree(fixes.xy[is_moving & ~(distance <= fixes.tolerance_m / 2)])

    def propose(self, fixes: Fixes, is_unexplained: Bools, network: Network) -> list[AddedRoad]:
        """Propose roads for these subtracks. Of roads that overlap, only the first is kept."""
        tolerance = fixes.typical_tolerance_m
        index = network.spatial_index
        is_off_road = np.isinf(index.distance_to_road(fixes.xy, OFF_ROAD_TOLERANCES * tolerance))
        proposed: list[AddedRoad] = []
        taken = np.zeros((0, 2))
        for line in trace_centrelines(fixes, is_unexplained, is_off_road, MIN_TRIPS):
            earlier = taken
            for run in missing_roads(line, network, tolerance):
                shapes = [_points_of(road, network) for road in run]
                is_new = [_share_near(each, earlier, tolerance) < MAX_OVERLAP for each in shapes]
                if any(is_new) and self._is_ridge(resample(np.vstack(shapes)), network, tolerance):
                    proposed += itertools.compress(run, is_new)
                    taken = np.vstack([taken, *shapes])
        return proposed

    def _is_ridge(self, points: Floats, network: Network, tolerance_m: float) -> bool:
        """Tell a road from drift or a car park, by its points that are clear of the known roads."""
        reach_m = 1.5 * tolerance_m
        is_clear = np.isinf(network.spatial_index.distance_to_road(points, reach_m))
        if not is_clear.any():
            return True
        nearby = np.concatenate(self._strays.query_ball_point(points[is_clear], reach_m))
        distance, nearest = nearest_points(self._strays.data[np.unique(nearby).astype(int)], points)
        is_on_road = np.extract(is_clear[nearest], distance < tolerance_m / 2)
        return bool((~is_on_road).sum() <= MAX_FLANK_RATIO * is_on_road.sum())


def _share_near(points: Floats, others: Floats, distance_m: float) -> float:
    return float(np.mean(nearest_points(points, others)[0] < distance_m))


def _points_of(road: AddedRoad, network: Network) -> Floats:
    lon, lat = road.shape_points.T / UNITS_PER_DEGREE
    return resample(network.shapes.project(lat, lon))
