"""Trace the lines that trips keep following where the map does not explain them.

One trip's unexplained subtrack is the seed of a line. It may have only a fix or two, so the fixes
of other trips along it are pooled, and a principal curve is fitted to them.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from procab._util import Bools, Floats, Ints, distances, group_sums, run_starts
from procab.learn.repairs import _curves
from procab.learn.repairs.residuals import Fixes

# A line extends at least this far along the known roads at both ends.
OVERLAP_M = 60.0
# A subtrack that is longer than this many times the distance between its ends leads nowhere.
MAX_CIRCUITY = 3.0
# Fixes are pooled if they head along the line, either way, and lie within a corridor. The seed's
# steps cut corners, so its corridor is wider by this share of their length.
MIN_COSINE = 0.5
CORRIDOR_TOLERANCES = 1.5
CORNER_PER_STEP = 0.4
# A line is threaded through at most so many fixes, and then smoothed with so many.
MAX_THREADED_FIXES = 150
MAX_SMOOTHED_FIXES = 400
# A line has no longer part without a fix. Its shape there would be a guess.
MAX_UNSEEN_M = 150.0
# A subtrack seeds no line if this share of its unexplained fixes lie along earlier lines.
MAX_TRACED_SHARE = 0.6
# The points of a line are this far apart, unless it would need more than so many.
SPACING_M = 10.0
MAX_LINE_POINTS = 300
# The smoothing kernel's width along the line: so many GPS tolerances, or gaps between fixes.
MIN_BANDWIDTH_TOLERANCES = 0.55
BANDWIDTH_FIXES = 1.5
# Its widths across the line in successive iterations, as shares of the GPS tolerance.
LATERAL_BANDWIDTHS = (1.0, 0.6, 0.4)


class _Pool:
    """The fixes that lines are fitted to. A vehicle that stands gives only one."""

    def __init__(self, fixes: Fixes, flags: Bools) -> None:
        self._fixes = fixes
        self._rows = np.flatnonzero(flags & run_starts(fixes.track, fixes.along_m // SPACING_M))
        indptr = fixes.tracks.indptr
        track = fixes.track[self._rows]
        previous = np.maximum(self._rows - 1, indptr[track])
        following = np.minimum(self._rows + 1, indptr[track + 1] - 1)
        bearing = np.arctan2(*(fixes.xy[following] - fixes.xy[previous]).T)
        self._heading = np.column_stack([np.sin(bearing), np.cos(bearing)])
        self.xy = fixes.xy[self._rows]

    def along(self, line: Floats, width_m: float, corner_m: float) -> Ints:
        """Find the fixes within a width of a line that head along it, in either direction.

        The tracks with such a fix also give their others, up to `corner_m` further out.
        """
        found, is_along = _curves.points_along(
            line, self.xy, self._heading, width_m, width_m + corner_m, MIN_COSINE
        )
        near = self._rows[found]
        track = self._fixes.track[near]
        is_track_along = np.zeros(len(self._fixes.tracks), bool)
        is_track_along[track[is_along]] = True
        along: Ints = near[is_track_along[track]]
        return along


def trace_centrelines(
    fixes: Fixes, is_unexplained: Bools, is_off_road: Bools, min_trips: int
) -> Iterator[Floats]:
    """Yield a line for each place where enough trips are unexplained, the busiest first.

    A line goes on for as long as its trips are off the roads, and a little further.
    """
    # The matcher may hold the fixes in a short gap to a dead end, and break only beyond it.
    is_in_gap = is_off_road & fixes.widen(is_unexplained, 1, 2 * OVERLAP_M)
    is_in_subtrack = fixes.widen(fixes.grow(is_unexplained | is_in_gap, is_off_road), 1, OVERLAP_M)
    pool = _Pool(fixes, is_in_subtrack)
    is_traced = np.zeros(len(is_unexplained), bool)
    for seed in _seeds(fixes, is_unexplained, is_in_subtrack, pool):
        core = seed[is_unexplained[seed]]
        if is_traced[core].mean() > MAX_TRACED_SHARE:
            continue
        tolerance = float(fixes.tolerance_m[seed[0]].clip(max=2 * fixes.typical_tolerance_m))
        width_m = CORRIDOR_TOLERANCES * tolerance
        step_m = np.diff(fixes.along_m[seed]).max()
        corner_m = min(CORNER_PER_STEP * step_m, MAX_UNSEEN_M)
        rows = pool.along(resample(fixes.xy[seed]), width_m, corner_m)
        if len(set(fixes.trip[rows[is_unexplained[rows]]].tolist())) < min_trips:
            continue
        ends = fixes.xy[seed[0]], fixes.xy[seed[-1]]
        line = resample(_thread(*ends, fixes.xy[_thinned(rows, MAX_THREADED_FIXES)]))
        rows = pool.along(line, width_m, width_m)
        if not _is_shared(line, core, rows, fixes):
            continue
        points = fixes.xy[_thinned(rows, MAX_SMOOTHED_FIXES)]
        min_bandwidth_m = MIN_BANDWIDTH_TOLERANCES * tolerance
        for share in LATERAL_BANDWIDTHS:
            line = _curves.smooth(line, points, share * tolerance, min_bandwidth_m, BANDWIDTH_FIXES)
            line = resample(line)
        traced, _ = _curves.points_along(line[::2], fixes.xy, fixes.xy, 0, width_m, MIN_COSINE)
        is_traced[traced] = True
        yield line


def _seeds(fixes: Fixes, is_unexplained: Bools, is_in_subtrack: Bools, pool: _Pool) -> list[Ints]:
    """List the fixes of each subtrack between known roads, those in the densest places first."""
    rows, indptr = fixes.runs(is_in_subtrack)
    first, last = rows[indptr[:-1]], rows[indptr[1:] - 1]
    length = fixes.along_m[last] - fixes.along_m[first]
    is_seed = length < MAX_CIRCUITY * distances(fixes.xy[first], fixes.xy[last])
    is_seed &= ~is_unexplained[first] & ~is_unexplained[last]
    is_seed &= group_sums(is_unexplained[rows], indptr) > 0
    neighbours = KDTree(pool.xy).query_ball_point(fixes.xy[rows], OVERLAP_M, return_length=True)
    # A geometric mean puts last the subtracks that stray from the others anywhere.
    log_density = group_sums(np.log(neighbours.clip(1)), indptr) / np.diff(indptr)
    is_seed &= log_density > np.log(2)
    order = np.argsort(-log_density, kind="stable")
    return [rows[indptr[each] : indptr[each + 1]] for each in order[is_seed[order]]]


def _is_shared(line: Floats, core: Ints, rows: Ints, fixes: Fixes) -> bool:
    """Tell whether other trips have fixes all along the line, where the seed is unexplained."""
    others = rows[fixes.trip[rows] != fixes.trip[core[0]]]
    first, last = sorted(_curves.nearest_points(fixes.xy[core[[0, -1]]], line)[1])
    distance, _ = _curves.nearest_points(line[first : last + 1], fixes.xy[others])
    return bool(np.max(distance) < MAX_UNSEEN_M / 2)


def _thinned(rows: Ints, count: int) -> Ints:
    return rows[np.arange(count) * (len(rows) - 1) // (count - 1)] if len(rows) > count else rows


def _thread(start: Floats, end: Floats, points: Floats) -> Floats:
    """Find the path through the points with the least sum of squared steps. It cuts no corner."""
    points = np.vstack([start, end, points])
    count = len(points)
    cost = cdist(points, points, "sqeuclidean").ravel() + 1
    vertices = np.arange(count + 1)
    return points[
        _curves.cheapest_path(count * vertices, np.tile(vertices[:-1], count), cost, 0, 1)
    ]


def resample(line: Floats) -> Floats:
    """Place points at even distances of about `SPACING_M` along a line, with both its ends."""
    return _curves.resample(line, SPACING_M, MAX_LINE_POINTS)
