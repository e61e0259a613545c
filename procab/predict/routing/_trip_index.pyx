"""Find the trips whose ends lie nearest to some points, in a k-d tree."""

cimport cython
from libc.math cimport INFINITY, nextafter, sqrt
from libc.stdint cimport int64_t
from libcpp.algorithm cimport nth_element, sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array

import numpy as np

cdef enum:
    LEAF_TRIPS = 32

# This coordinate stands in for one that is unknown.
cdef double FAR_AWAY = 1e15


@cython.final
cdef class TripIndex:
    """A spatial index of trips.

    A row of `points` has x and y of one end, or of both, whose distances then add up.
    """

    def __init__(self, points):
        padded = _padded(np.where(np.isfinite(points), points, FAR_AWAY))
        cdef const double[:, ::1] view = padded
        self.trip = np.arange(len(padded))
        with nogil:
            self._build(view, 1, 0, view.shape[0])
        self.coordinates = np.ascontiguousarray(padded[self.trip].T)

    def near(self, points, const double[::1] radius, Py_ssize_t count):
        """Find up to `count` trips within the radius of each row of points, nearest first.

        Returns:
            For each trip that is found: the row of the points, its own row, and their distance.
        """
        cdef const double[:, ::1] queries = _padded(points)
        cdef vector[Neighbour] neighbours
        cdef vector[int64_t] rows, trips
        cdef vector[double] distances
        cdef Py_ssize_t row
        with nogil:
            for row in range(queries.shape[0]):
                self.find(&queries[row, 0], radius[row], count, neighbours)
                sort(neighbours.begin(), neighbours.end(), _is_nearer)
                for neighbour in neighbours:
                    rows.push_back(row)
                    trips.push_back(neighbour.trip)
                    distances.push_back(neighbour.distance)
        return int_array(rows), int_array(trips), float_array(distances)

    cdef int find(
        self, const double* point, double radius, Py_ssize_t count, vector[Neighbour]& neighbours
    ) except -1 nogil:
        """List, in any order, up to `count` of the trips nearer than the radius to AXES numbers."""
        cdef Search search
        cdef Py_ssize_t axis
        for axis in range(AXES):
            search.point[axis] = point[axis]
        search.count = count
        search.bound = nextafter(radius, -INFINITY)
        search.found = 0
        search.next_pruning = count + 1
        neighbours.resize(min(2 * count, self.trip.shape[0]) + LEAF_TRIPS + 1)
        search.neighbours = neighbours.data()
        self._visit(&search, 1, 0, self.trip.shape[0])
        if search.found > count:
            _keep_nearest(&search)
        neighbours.resize(search.found)
        return 0

    cdef int _build(
        self, const double[:, ::1] points, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop
    ) except -1 nogil:
        """Bound a node's trips, and split them at the median of their widest axis."""
        cdef Box box
        cdef Py_ssize_t axis, index, widest = 0
        cdef Py_ssize_t middle = (first + stop) // 2
        cdef vector[pair[double, int64_t]] keys
        for axis in range(AXES):
            box.low[axis] = INFINITY
            box.high[axis] = -INFINITY
            for index in range(first, stop):
                box.low[axis] = min(box.low[axis], points[self.trip[index], axis])
                box.high[axis] = max(box.high[axis], points[self.trip[index], axis])
            if box.high[axis] - box.low[axis] > box.high[widest] - box.low[widest]:
                widest = axis
        self.boxes.resize(max(<Py_ssize_t>self.boxes.size(), node + 1))
        self.boxes[node] = box
        if stop - first <= LEAF_TRIPS:
            return 0
        for index in range(first, stop):
            keys.push_back(pair[double, int64_t](points[self.trip[index], widest], self.trip[index]))
        nth_element(keys.begin(), keys.begin() + (middle - first), keys.end())
        for index in range(first, stop):
            self.trip[index] = keys[index - first].second
        self._build(points, 2 * node, first, middle)
        return self._build(points, 2 * node + 1, middle, stop)

    cdef void _visit(
        self, Search* search, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil:
        """Search a node's halves, the nearer one first, unless they lie beyond the bound."""
        if stop - first <= LEAF_TRIPS:
            self._scan(search, first, stop)
            return
        cdef Py_ssize_t[3] limits = [first, (first + stop) // 2, stop]
        cdef double[2] distance = [
            _distance_to_box(search.point, &self.boxes[2 * node]),
            _distance_to_box(search.point, &self.boxes[2 * node + 1]),
        ]
        cdef Py_ssize_t turn, half
        for turn in range(2):
            half = turn ^ (distance[1] < distance[0])
            if distance[half] <= search.bound:
                self._visit(search, 2 * node + half, limits[half], limits[half + 1])

    cdef void _scan(self, Search* search, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Add the trips of a leaf that lie within the bound, without a branch for each."""
        cdef double[LEAF_TRIPS] distance
        cdef double[AXES] apart
        cdef Py_ssize_t index, axis, found = search.found
        cdef double bound = search.bound
        for index in range(first, stop):
            for axis in range(AXES):
                apart[axis] = self.coordinates[axis, index] - search.point[axis]
            distance[index - first] = _length(apart)
        for index in range(first, stop):
            search.neighbours[found] = Neighbour(distance[index - first], self.trip[index])
            found += distance[index - first] <= bound
        search.found = found
        if found >= search.next_pruning:
            _keep_nearest(search)
            search.next_pruning = search.count + search.count // 2 + 1


cdef void _keep_nearest(Search* search) noexcept nogil:
    """Drop all but the nearest `count` trips and lower the bound, by a branchless quickselect."""
    cdef Neighbour* neighbours = search.neighbours
    cdef Neighbour pivot, neighbour
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t last = search.found - 1
    cdef Py_ssize_t middle, index
    while first < last:
        middle = (first + last) // 2
        pivot = neighbours[middle]
        neighbours[middle] = neighbours[last]
        middle = first
        for index in range(first, last):
            neighbour = neighbours[index]
            neighbours[index] = neighbours[middle]
            neighbours[middle] = neighbour
            middle += _is_nearer(neighbour, pivot)
        neighbours[last] = neighbours[middle]
        neighbours[middle] = pivot
        if middle <= search.count - 1:
            first = middle + 1
        if middle >= search.count - 1:
            last = middle - 1
    search.found = search.count
    search.bound = neighbours[search.count - 1].distance


cdef inline bint _is_nearer(Neighbour first, Neighbour second) noexcept nogil:
    cdef bint is_tied = first.distance == second.distance
    return (first.distance < second.distance) | (is_tied & (first.trip < second.trip))


cdef inline double _distance_to_box(const double* point, const Box* box) noexcept nogil:
    cdef double[AXES] apart
    cdef Py_ssize_t axis
    for axis in range(AXES):
        apart[axis] = min(max(point[axis], box.low[axis]), box.high[axis]) - point[axis]
    return _length(apart)


cdef inline double _length(const double* apart) noexcept nogil:
    """Add the lengths of the two vectors in AXES numbers."""
    cdef double first = sqrt(apart[0] * apart[0] + apart[1] * apart[1])
    return first + sqrt(apart[2] * apart[2] + apart[3] * apart[3])


cdef _padded(points):
    padded = np.zeros((len(points), AXES))
    padded[:, : points.shape[1]] = points
    return padded
