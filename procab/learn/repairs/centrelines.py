"""Trace the lines that trips keep following where the map does not explain them.

Stretches of track are clustered by their middle and their direction. A cluster's fixes are pooled,
since each trip may give only one or two, and a principal curve is fitted to them.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from procab._util import Bools, Floats, Ints, concat_ranges, distances, run_starts
from procab.learn.repairs.residuals import Fixes

# A line extends at least this far along the known roads at both ends.
OVERLAP_M = 50.0
# Stretches are alike if their middles are within this distance, plus this share of their length.
CLUSTER_RADIUS_M = 40.0
CLUSTER_RADIUS_PER_M = 0.3
MAX_ANGLE_DEGREES = 45.0
# A stretch that is longer than this many times the distance between its ends leads nowhere.
MAX_CIRCUITY = 3.0
MAX_POOLED_STRETCHES = 40
MAX_POOLED_FIXES = 300
# The points of a line are this far apart.
SPACING_M = 10.0
# The smoothing kernel's width along the line: this many metres, or mean distances between fixes.
MIN_BANDWIDTH_M = 12.0
BANDWIDTH_FIXES = 1.5
# Its widths across the line in successive iterations, as shares of the GPS tolerance.
LATERAL_BANDWIDTHS = (1.0, 0.6, 0.4)


def trace_centrelines(fixes: Fixes, is_unexplained: Bools, min_trips: int) -> Iterator[Floats]:
    """Yield a line for each place where enough trips are unexplained, the busiest first."""
    rows, indptr = fixes.runs(fixes.widen(is_unexplained, 1, OVERLAP_M))
    first, last = rows[indptr[:-1]], rows[indptr[1:] - 1]
    length = fixes.along_m[last] - fixes.along_m[first]
    span = distances(fixes.xy[first], fixes.xy[last])
    is_through = ~is_unexplained[first] & ~is_unexplained[last] & (length < MAX_CIRCUITY * span)
    first, last = first[is_through], last[is_through]
    core = np.flatnonzero(is_unexplained)
    # From the last explained fix to the next, unless the route itself fails between two fixes.
    core_first = core[np.searchsorted(core, first)]
    core_last = core[np.searchsorted(core, last) - 1]
    middle_m = (fixes.along_m[core_first] + fixes.along_m[core_last]) / 2
    middle = _interpolate(fixes.xy, fixes.along_m, middle_m)
    reach_m = fixes.along_m[core_last + 1] - fixes.along_m[core_first - 1]
    heading = fixes.xy[core_last + 1] - fixes.xy[core_first - 1]
    for members in _cluster(middle, heading, reach_m):
        if len(np.unique(fixes.trip[first[members]])) >= min_trips:
            members = members[:MAX_POOLED_STRETCHES]
            yield _fit_line(fixes, first[members], last[members])


def _cluster(middle: Floats, heading: Floats, length: Floats) -> Iterator[Ints]:
    """Group the stretches greedily, round those with the most neighbours. Each group's is first."""
    if not len(middle):
        return
    radius = CLUSTER_RADIUS_M + CLUSTER_RADIUS_PER_M * length
    angle = np.arctan2(*heading.T)
    tree = KDTree(middle)
    density = tree.query_ball_point(middle, radius, return_length=True) / np.sqrt(radius)
    is_free = np.ones(len(middle), bool)
    for seed in np.argsort(-density, kind="stable").tolist():
        if not is_free[seed]:
            continue
        near = np.array(tree.query_ball_point(middle[seed], radius[seed], return_sorted=True))
        # Both directions of travel are pooled.
        is_parallel = np.abs(np.cos(angle[near] - angle[seed])) > np.cos(
            np.radians(MAX_ANGLE_DEGREES)
        )
        is_as_long = np.abs(np.log(radius[near] / radius[seed])) < np.log(2)
        members = near[is_free[near] & is_parallel & is_as_long]
        is_free[members] = False
        yield members[np.argsort(members != seed, kind="stable")]


def _fit_line(fixes: Fixes, first: Ints, last: Ints) -> Floats:
    """Fit a line to the fixes of these stretches, between the ends of the first."""
    rows = concat_ranges(first, last - first + 1)
    # A vehicle that stands counts once.
    rows = rows[run_starts(fixes.track[rows], fixes.along_m[rows] // SPACING_M)]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, MAX_POOLED_FIXES).astype(np.int64))]
    points = fixes.xy[rows]
    line = _thread(fixes.xy[first[0]], fixes.xy[last[0]], points)
    tolerance = float(np.median(fixes.tolerance_m[rows]))
    for share in LATERAL_BANDWIDTHS:
        line = _smooth(resample(line), points, share * tolerance)
    return resample(line)


def _thread(start: Floats, end: Floats, points: Floats) -> Floats:
    """Find the path through the points with the least sum of squared steps. It cuts no corner."""
    points = np.vstack([start, end, points])
    graph = sparse.csr_array(cdist(points, points, "sqeuclidean") + 1)
    return points[cheapest_path(graph, 0, 1)]


def cheapest_path(graph: "sparse.csr_array[np.float64]", start: int, end: int) -> Ints:
    """List the vertices of the cheapest path in a connected, undirected graph (Dijkstra)."""
    _, following = dijkstra(graph, directed=False, indices=[end], return_predecessors=True)
    path = [start]
    while path[-1] != end:
        path.append(following[0, path[-1]])
    return np.array(path)


def _smooth(line: Floats, points: Floats, lateral_bandwidth: float) -> Floats:
    """Project the points onto the line, and regress them on their place along it (local linear)."""
    along = _cumulative_m(line)
    distance, nearest = KDTree(line).query(points)
    tangent = np.gradient(line, axis=0)[nearest] / np.gradient(along)[nearest, None]
    place = along[nearest] + ((points - line[nearest]) * tangent).sum(axis=1)
    weight = np.exp(-0.5 * (distance / lateral_bandwidth) ** 2)
    bandwidth = max(MIN_BANDWIDTH_M, BANDWIDTH_FIXES * along[-1] / (1 + weight.sum()))
    # The line's own points hold it in place where there are no fixes.
    points, place = np.vstack([points, line]), np.append(place, along)
    weight = np.append(weight, np.full(len(line), 0.02))
    lag = (place - along[:, None]) / bandwidth
    kernel = weight * np.exp(-0.5 * lag**2)
    first_moment, second_moment = ((kernel * lag**k).sum(axis=1, keepdims=True) for k in (1, 2))
    kernel *= second_moment - first_moment * lag
    smoothed: Floats = np.einsum("ij,jk->ik", kernel, points) / kernel.sum(axis=1, keepdims=True)
    return smoothed


def resample(line: Floats) -> Floats:
    """Place points at even distances of about `SPACING_M` along a line, with both its ends."""
    along = _cumulative_m(line)
    count = int(np.clip(along[-1] / SPACING_M, 2, MAX_POOLED_FIXES)) + 1
    return _interpolate(line, along, np.linspace(0, along[-1], count))


def _cumulative_m(line: Floats) -> Floats:
    return np.append(0, np.cumsum(distances(line[1:], line[:-1]) + 1e-6))


def _interpolate(line: Floats, along: Floats, at: Floats) -> Floats:
    return np.column_stack([np.interp(at, along, axis) for axis in line.T])
