"""A spatial hash of the roads: square cells, hashed into buckets that list the steps in them.

A step is the straight line from one shape point to the next; step `i` starts at point `i`. Because
the cells are hashed, memory grows with the length of the roads, not with the area that they span.
"""

cimport cython
from libc.math cimport INFINITY, ceil, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

import numpy as np

cdef double CELL_M = 64
# Rounding must not put a step's closest point in a cell that does not list the step.
cdef double ROUNDING_MARGIN_M = 1e-3
cdef double MAX_COORDINATE_M = 1e9

cdef enum:
    MAX_PASSED = 64
    FIRST_STEP = 1
    LAST_STEP = 2


# The closest point of a road to a query point. `east` and `north` lead from it to the query point.
cdef struct Projection:
    int64_t road
    double offset, distance, east, north


@cython.final
cdef class Grid:
    """Finds the roads near points. Its arrays are those of `Shapes`; `along` is `cumulative_m`."""

    cdef const double[:, ::1] xy
    cdef const double[::1] along
    cdef const int64_t[::1] shape_indptr, road_of_point
    cdef const uint8_t[::1] road_ends
    cdef int64_t[::1] bucket_indptr
    cdef int32_t[::1] steps
    cdef uint64_t bucket_mask
    # The cells that bound all the roads.
    cdef int64_t min_column, max_column, min_row, max_row

    def __init__(self, xy, along, shape_indptr, road_of_point):
        self.xy = xy
        self.along = along
        self.shape_indptr = shape_indptr
        self.road_of_point = road_of_point
        road_ends = np.zeros(len(xy), np.uint8)
        road_ends[shape_indptr[: len(shape_indptr) - 1]] |= FIRST_STEP
        road_ends[shape_indptr[1:] - 2] |= LAST_STEP
        self.road_ends = road_ends
        self.min_column = _cell(xy[:, 0].min()) - 1
        self.max_column = _cell(xy[:, 0].max()) + 1
        self.min_row = _cell(xy[:, 1].min()) - 1
        self.max_row = _cell(xy[:, 1].max()) + 1
        total_length = along[len(along) - 1]
        min_buckets = int(4 * total_length / CELL_M + 64)
        self.bucket_mask = 2 ** min(min_buckets.bit_length(), 26) - 1
        # A counting sort: one pass sizes the buckets, and a second fills them.
        sizes = np.zeros(self.bucket_mask + 1, np.int64)
        self._visit_buckets(sizes, None)
        self.bucket_indptr = np.concatenate([[0], np.cumsum(sizes)])
        self.steps = np.empty(sizes.sum(), np.int32)
        self._visit_buckets(self.bucket_indptr.copy(), self.steps)

    def near(self, const double[:, ::1] points, const double[::1] radius):
        """Project each point onto the roads in its radius. Return the fields of `NearbyRoads`."""
        cdef vector[Projection] projections
        cdef int64_t[::1] indptr = np.zeros(points.shape[0] + 1, np.int64)
        cdef Py_ssize_t point, index
        with nogil:
            for point in range(points.shape[0]):
                self._project(points[point, 0], points[point, 1], radius[point], projections)
                indptr[point + 1] = projections.size()
        cdef int64_t[::1] road = np.empty(projections.size(), np.int64)
        cdef double[::1] offset = np.empty(projections.size())
        cdef double[::1] distance = np.empty(projections.size())
        cdef double[:, ::1] error = np.empty((projections.size(), 2))
        with nogil:
            for index in range(road.shape[0]):
                road[index] = projections[index].road
                offset[index] = projections[index].offset
                distance[index] = projections[index].distance
                error[index, 0] = projections[index].east
                error[index, 1] = projections[index].north
        return tuple(map(np.asarray, (indptr, road, offset, distance, error)))

    def distance_to_road(self, const double[:, ::1] points, double limit):
        """Find each point's distance to the nearest road, by searching ever wider circles."""
        cdef vector[Projection] projections
        cdef double[::1] nearest = np.full(points.shape[0], INFINITY)
        cdef Py_ssize_t point, index
        cdef double radius
        with nogil:
            for point in range(points.shape[0]):
                projections.clear()
                radius = 0
                while projections.empty() and radius < limit:
                    radius = min(3 * radius + CELL_M / 6, limit)
                    self._project(points[point, 0], points[point, 1], radius, projections)
                for index in range(<Py_ssize_t>projections.size()):
                    nearest[point] = min(nearest[point], projections[index].distance)
        return np.asarray(nearest)

    cdef _visit_buckets(self, int64_t[::1] cursor, int32_t[::1] steps):
        """Advance a bucket's cursor once for each step that crosses any of its cells.

        Unless `steps` is None, the step is also written there, at the cursor.
        """
        cdef int32_t[::1] last_step = np.full(self.bucket_mask + 1, -1, np.int32)
        cdef Py_ssize_t step, part, parts, bucket
        cdef int64_t column, row
        cdef double dx, dy, x, y, half_width, half_height
        cdef bint writing = steps is not None
        with nogil:
            for step in range(self.xy.shape[0] - 1):
                if self.road_of_point[step] != self.road_of_point[step + 1]:
                    continue
                # A long step is cut into parts, whose bounding boxes cover only a few cells each.
                parts = <Py_ssize_t>ceil((self.along[step + 1] - self.along[step]) / CELL_M)
                dx = (self.xy[step + 1, 0] - self.xy[step, 0]) / parts
                dy = (self.xy[step + 1, 1] - self.xy[step, 1]) / parts
                half_width = fabs(dx) / 2 + ROUNDING_MARGIN_M
                half_height = fabs(dy) / 2 + ROUNDING_MARGIN_M
                for part in range(parts):
                    x = self.xy[step, 0] + (part + 0.5) * dx
                    y = self.xy[step, 1] + (part + 0.5) * dy
                    for column in range(_cell(x - half_width), _cell(x + half_width) + 1):
                        for row in range(_cell(y - half_height), _cell(y + half_height) + 1):
                            bucket = self._bucket(column, row)
                            if last_step[bucket] != step:
                                last_step[bucket] = step
                                if writing:
                                    steps[cursor[bucket]] = step
                                cursor[bucket] += 1

    cdef void _project(
        self, double x, double y, double radius, vector[Projection]& projections
    ) noexcept nogil:
        """Append each local minimum of the distance from (x, y) to a road, within the radius."""
        cdef int64_t column, row
        cdef Py_ssize_t bucket, entry, count, step
        cdef int32_t passed[MAX_PASSED]
        cdef double limit = (radius + ROUNDING_MARGIN_M) * (radius + ROUNDING_MARGIN_M)
        if not (fabs(x) < MAX_COORDINATE_M and fabs(y) < MAX_COORDINATE_M and radius >= 0):
            return
        cdef int64_t last_column = min(_cell(x + radius), self.max_column)
        cdef int64_t last_row = min(_cell(y + radius), self.max_row)
        for column in range(max(_cell(x - radius), self.min_column), last_column + 1):
            for row in range(max(_cell(y - radius), self.min_row), last_row + 1):
                bucket = self._bucket(column, row)
                entry = self.bucket_indptr[bucket]
                while entry < self.bucket_indptr[bucket + 1]:
                    count = 0
                    while entry < self.bucket_indptr[bucket + 1] and count < MAX_PASSED:
                        passed[count] = self.steps[entry]
                        count += self._may_be_near(self.steps[entry], x, y, limit)
                        entry += 1
                    for step in passed[:count]:
                        self._project_on_step(step, x, y, radius, column, row, projections)

    cdef inline bint _may_be_near(
        self, Py_ssize_t step, double x, double y, double squared_radius
    ) noexcept nogil:
        """Rule out most steps without a branch, which the processor would often mispredict."""
        cdef double dx = self.xy[step + 1, 0] - self.xy[step, 0]
        cdef double dy = self.xy[step + 1, 1] - self.xy[step, 1]
        cdef double east = x - self.xy[step, 0]
        cdef double north = y - self.xy[step, 1]
        cdef double dot = east * dx + north * dy
        cdef double squared_length = dx * dx + dy * dy
        cdef double fraction = dot / (squared_length + 1e-9)
        fraction = (fabs(fraction) - fabs(fraction - 1) + 1) / 2  # clipped to [0, 1]
        east -= fraction * dx
        north -= fraction * dy
        cdef uint8_t ends = self.road_ends[step]
        # The distance has a minimum here only if it falls before the step and rises after it.
        cdef Py_ssize_t before = step - 1 + (ends & FIRST_STEP)
        cdef double dot_before = (
            (x - self.xy[step, 0]) * (self.xy[step, 0] - self.xy[before, 0])
            + (y - self.xy[step, 1]) * (self.xy[step, 1] - self.xy[before, 1])
        )
        return (
            (east * east + north * north <= squared_radius)
            & ((dot < squared_length) | (ends >= LAST_STEP))
            & ((dot > 0) | (dot_before > -ROUNDING_MARGIN_M))
        )

    cdef inline void _project_on_step(
        self,
        Py_ssize_t step,
        double x,
        double y,
        double radius,
        int64_t column,
        int64_t row,
        vector[Projection]& projections,
    ) noexcept nogil:
        """Append the step's closest point, if it is a local minimum in the radius and the cell."""
        cdef double fraction = self._closest_fraction(step, x, y)
        cdef double road_x = self.xy[step, 0] + fraction * (self.xy[step + 1, 0] - self.xy[step, 0])
        cdef double road_y = self.xy[step, 1] + fraction * (self.xy[step + 1, 1] - self.xy[step, 1])
        cdef double squared = (road_x - x) * (road_x - x) + (road_y - y) * (road_y - y)
        if squared > radius * radius or not self._is_local_minimum(step, fraction, x, y):
            return
        # A step is listed in several cells; the one with its closest point reports it.
        if _cell(road_x) != column or _cell(road_y) != row:
            return
        cdef int64_t road = self.road_of_point[step]
        cdef double offset = self.along[step] - self.along[self.shape_indptr[road]]
        offset += fraction * (self.along[step + 1] - self.along[step])
        projections.push_back(Projection(road, offset, sqrt(squared), x - road_x, y - road_y))

    cdef inline double _closest_fraction(self, Py_ssize_t step, double x, double y) noexcept nogil:
        """Return how far along the step its closest point to (x, y) lies, from 0 to 1."""
        cdef double dx = self.xy[step + 1, 0] - self.xy[step, 0]
        cdef double dy = self.xy[step + 1, 1] - self.xy[step, 1]
        cdef double dot = (x - self.xy[step, 0]) * dx + (y - self.xy[step, 1]) * dy
        cdef double squared_length = dx * dx + dy * dy
        return 1 if dot >= squared_length else 0 if dot <= 0 else dot / squared_length

    cdef inline bint _is_local_minimum(
        self, Py_ssize_t step, double fraction, double x, double y
    ) noexcept nogil:
        """Return whether the road comes no closer to (x, y) on the step before or after.

        A shape point between two steps counts for the later one only.
        """
        cdef int64_t road = self.road_of_point[step]
        if fraction == 1:
            return step + 2 == self.shape_indptr[road + 1]
        if fraction == 0:
            return step == self.shape_indptr[road] or self._closest_fraction(step - 1, x, y) == 1
        return True

    cdef inline Py_ssize_t _bucket(self, int64_t column, int64_t row) noexcept nogil:
        # The cells of a column stay neighbours in memory.
        return (<uint64_t>column * 0x9E3779B1ULL + <uint64_t>row) & self.bucket_mask


cdef inline int64_t _cell(double metres) noexcept nogil:
    """Return the column or row of a coordinate: `floor(metres / CELL_M)`."""
    cdef double cells = metres / CELL_M
    return <int64_t>cells - (cells < <int64_t>cells)
