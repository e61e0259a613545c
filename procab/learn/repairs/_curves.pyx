"""Kernels for the short lines that repairs are traced along. A line is an array of its points."""

from libc.math cimport INFINITY, exp, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

# Each step of a line counts as this much longer, so that no two points have the same place on it.
cdef double MIN_STEP_M = 1e-6
# A Gaussian kernel is cut off at this many bandwidths.
cdef double MAX_LAG = 6
# The weight of the line's own points, which hold it in place where there are no others.
cdef double OWN_WEIGHT = 0.02


def resample(const double[:, :] line, double spacing_m, Py_ssize_t max_steps):
    """Place points at even distances of about `spacing_m` along a line, with both its ends."""
    cdef vector[double] along = _cumulative_m(line)
    cdef Py_ssize_t steps = <Py_ssize_t>min(max(along.back() / spacing_m, 2), max_steps)
    cdef double[:, ::1] even = np.empty((steps + 1, 2))
    cdef Py_ssize_t point, axis, before = 0
    cdef Py_ssize_t after = min(1, line.shape[0] - 1)
    cdef double place, share
    for point in range(steps + 1):
        place = along.back() * point / steps
        while after + 1 < line.shape[0] and along[after] <= place:
            before = after
            after += 1
        share = (place - along[before]) / max(along[after] - along[before], MIN_STEP_M)
        for axis in range(2):
            even[point, axis] = (1 - share) * line[before, axis] + share * line[after, axis]
    return np.asarray(even)


def nearest_points(const double[:, :] points, const double[:, :] others):
    """Find each point's distance to the nearest of the others, and its index, by trying all."""
    cdef double[::1] distance = np.empty(points.shape[0])
    cdef int64_t[::1] index = np.zeros(points.shape[0], np.int64)
    cdef Py_ssize_t point, other
    cdef double squared, least
    with nogil:
        for point in range(points.shape[0]):
            least = INFINITY
            for other in range(others.shape[0]):
                squared = _squared_distance(points, point, others, other)
                if squared < least:
                    least = squared
                    index[point] = other
            distance[point] = sqrt(least)
    return np.asarray(distance), np.asarray(index)


def points_along(
    const double[:, :] line,
    const double[:, :] points,
    const double[:, :] headings,
    double width_m,
    double reach_m,
    double min_cosine,
):
    """List the points within `reach_m` of a line's, and flag those that head along it.

    Such a point is within `width_m` of one of the line's, where the cosine of the angle with its
    heading, a unit vector, is at least `min_cosine` in either direction.
    """
    cdef double[:, ::1] tangent = _tangents(line)
    cdef int64_t[::1] found = np.empty(points.shape[0], np.int64)
    cdef uint8_t[::1] is_along = np.zeros(points.shape[0], np.uint8)
    cdef double[::1] low = np.min(line, axis=0) - reach_m
    cdef double[::1] high = np.max(line, axis=0) + reach_m
    cdef Py_ssize_t point, at, count = 0
    cdef double squared, dot
    cdef bint is_near
    with nogil:
        for point in range(points.shape[0]):
            if not (
                low[0] <= points[point, 0] <= high[0] and low[1] <= points[point, 1] <= high[1]
            ):
                continue
            is_near = False
            for at in range(line.shape[0]):
                squared = _squared_distance(points, point, line, at)
                is_near |= squared <= reach_m * reach_m
                if squared <= width_m * width_m:
                    dot = tangent[at, 0] * headings[point, 0] + tangent[at, 1] * headings[point, 1]
                    if fabs(dot) > min_cosine * _length(tangent[at, 0], tangent[at, 1]):
                        is_along[count] = True
                        break
            found[count] = point
            count += is_near
    return np.asarray(found)[:count], np.asarray(is_along).view(bool)[:count]


def smooth(
    const double[:, :] line,
    const double[:, :] points,
    double lateral_m,
    double min_bandwidth_m,
    double bandwidth_points,
):
    """Project the points onto the line, and regress them on their place along it (local linear).

    A point's weight falls off over `lateral_m` from the line. The bandwidth along the line spans
    `bandwidth_points` of full weight.
    """
    cdef vector[double] along = _cumulative_m(line)
    cdef double[:, ::1] tangent = _tangents(line)
    distance, nearest_array = nearest_points(points, line)
    cdef const int64_t[::1] nearest = nearest_array
    weights = np.exp(-0.5 * (distance / lateral_m) ** 2)
    cdef const double[::1] weight = weights
    cdef double bandwidth = bandwidth_points * along.back() / (1 + weights.sum())
    bandwidth = max(bandwidth, min_bandwidth_m)
    cdef vector[Moments] moments = vector[Moments](line.shape[0])
    cdef double[:, ::1] smoothed = np.empty((line.shape[0], 2))
    cdef Py_ssize_t point, at, axis
    cdef double place, span
    cdef Moments* sums
    with nogil:
        for point in range(points.shape[0]):
            at = nearest[point]
            span = along[min(at + 1, line.shape[0] - 1)] - along[max(at - 1, 0)]
            place = along[at]
            for axis in range(2):
                place += (points[point, axis] - line[at, axis]) * tangent[at, axis] / span
            _add_point(moments, along, bandwidth, place, weight[point], points, point)
        for at in range(line.shape[0]):
            _add_point(moments, along, bandwidth, along[at], OWN_WEIGHT, line, at)
        for at in range(line.shape[0]):
            sums = &moments[at]
            for axis in range(2):
                smoothed[at, axis] = (
                    sums.lag_squared * sums.value[axis] - sums.lag * sums.lag_value[axis]
                ) / (sums.lag_squared * sums.weight - sums.lag * sums.lag)
    return np.asarray(smoothed)


def cheapest_path(
    const int64_t[::1] indptr,
    const int64_t[::1] target,
    const double[::1] cost,
    Py_ssize_t start,
    Py_ssize_t end,
):
    """List the vertices of the cheapest path in a graph in CSR form (Dijkstra).

    Raises:
        ValueError: If there is none.
    """
    cdef vector[double] least = vector[double](indptr.shape[0] - 1, INFINITY)
    cdef vector[int64_t] previous = vector[int64_t](indptr.shape[0] - 1, -1)
    # The queue puts the greatest first, so it holds minus the costs.
    cdef priority_queue[pair[double, int64_t]] queue
    cdef Py_ssize_t arc, vertex
    cdef double so_far
    least[start] = 0
    queue.push(pair[double, int64_t](0, start))
    with nogil:
        while not queue.empty() and queue.top().second != end:
            so_far = -queue.top().first
            vertex = queue.top().second
            queue.pop()
            if so_far > least[vertex]:
                continue
            for arc in range(indptr[vertex], indptr[vertex + 1]):
                if so_far + cost[arc] < min(least[target[arc]], least[end]):
                    least[target[arc]] = so_far + cost[arc]
                    previous[target[arc]] = vertex
                    queue.push(pair[double, int64_t](-least[target[arc]], target[arc]))
    if queue.empty():
        raise ValueError("there is no path")
    path = [end]
    while end != start:
        end = previous[end]
        path.append(end)
    return np.array(path[::-1])


# The weighted sums of a local linear regression. A lag is in bandwidths.
cdef struct Moments:
    double weight, lag, lag_squared
    double value[2]
    double lag_value[2]


cdef inline void _add_point(
    vector[Moments]& moments,
    vector[double]& along,
    double bandwidth,
    double place,
    double weight,
    const double[:, :] points,
    Py_ssize_t point,
) noexcept nogil:
    """Add a point at this place along the line to the regression at each of the line's points."""
    cdef size_t at, axis
    cdef double lag, kernel
    for at in range(along.size()):
        if fabs(place - along[at]) < MAX_LAG * bandwidth:
            lag = (place - along[at]) / bandwidth
            kernel = weight * exp(-0.5 * lag * lag)
            moments[at].weight += kernel
            moments[at].lag += kernel * lag
            moments[at].lag_squared += kernel * lag * lag
            for axis in range(2):
                moments[at].value[axis] += kernel * points[point, axis]
                moments[at].lag_value[axis] += kernel * lag * points[point, axis]


cdef double[:, ::1] _tangents(const double[:, :] line):
    """Compute the vector from the point before each of the line's points to the point after it."""
    cdef double[:, ::1] tangent = np.empty((line.shape[0], 2))
    cdef Py_ssize_t at, after, axis
    for at in range(line.shape[0]):
        after = min(at + 1, line.shape[0] - 1)
        for axis in range(2):
            tangent[at, axis] = line[after, axis] - line[max(at - 1, 0), axis]
    return tangent


cdef vector[double] _cumulative_m(const double[:, :] line) noexcept nogil:
    cdef vector[double] along = vector[double](1, 0)
    cdef Py_ssize_t at
    for at in range(1, line.shape[0]):
        along.push_back(along.back() + sqrt(_squared_distance(line, at, line, at - 1)) + MIN_STEP_M)
    return along


cdef inline double _squared_distance(
    const double[:, :] points, Py_ssize_t point, const double[:, :] others, Py_ssize_t other
) noexcept nogil:
    cdef double east = points[point, 0] - others[other, 0]
    cdef double north = points[point, 1] - others[other, 1]
    return east * east + north * north


cdef inline double _length(double east, double north) noexcept nogil:
    return sqrt(east * east + north * north)
