"""Compute the features of the positions at which routes may begin or end."""

cimport cython
from libc.math cimport exp, log, log1p, sqrt, tanh
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from procab.predict.routing._trip_index cimport AXES, Neighbour, TripIndex

import numpy as np

from procab.model import END_FEATURES

cdef Py_ssize_t DISTANCE = END_FEATURES.index("distance")
cdef Py_ssize_t LOG_DISTANCE = END_FEATURES.index("log_distance")
cdef Py_ssize_t ON_THE_RIGHT = END_FEATURES.index("on_the_right")
cdef Py_ssize_t UNDRIVEN = END_FEATURES.index("undriven")
cdef Py_ssize_t TRIP_ENDS = END_FEATURES.index("trip_ends")
cdef Py_ssize_t NEARBY_TRIPS = END_FEATURES.index("nearby_trips")
cdef Py_ssize_t SIMILAR_TRIPS = END_FEATURES.index("similar_trips")
cdef Py_ssize_t OWN_TRIPS = END_FEATURES.index("own_trips")

# A trip further away than this many times `nearby_scale_m` is left out.
cdef double MAX_NEARBY_SCALES = 5
# A position this near the end of its segment is at the junction.
cdef double AT_JUNCTION_M = 0.5


cdef struct Counts:
    double nearby, similar, own


@cython.final
cdef class GeometricFeatures:
    """The features that describe where a position lies, seen from its query's point.

    Args:
        length: The metres of each state.
        is_two_way: Whether each state's road may be driven the other way too.
        is_origin: Whether routes begin at the positions.
        error_scale_m: See `EndpointChoice`.
    """

    cdef const double[::1] length
    cdef const uint8_t[::1] is_two_way
    cdef bint is_origin
    cdef double scale_m

    def __init__(self, length, is_two_way, is_origin, error_scale_m):
        self.length = length
        self.is_two_way = is_two_way
        self.is_origin = is_origin
        self.scale_m = error_scale_m

    def fill(
        self,
        double[:, ::1] matrix,
        const double[:, :] points,
        positions,
        const int64_t[::1] indptr,
        const double[:, :, ::1] around,
    ):
        """Fill these columns of the matrix, which has a row for each of the `SnapCandidates`.

        `around` holds three points for each position: behind it, on it, and ahead of it.
        """
        cdef const int64_t[::1] state = positions.state
        cdef const double[::1] offset = positions.offset
        cdef const double[::1] distance = positions.distance
        cdef Py_ssize_t query, row
        cdef double right_m, driven_m
        with nogil:
            for query in range(indptr.shape[0] - 1):
                for row in range(indptr[query], indptr[query + 1]):
                    matrix[row, DISTANCE] = distance[row]
                    matrix[row, LOG_DISTANCE] = log1p(distance[row] / self.scale_m)
                    matrix[row, ON_THE_RIGHT] = 0
                    if self.is_two_way[state[row]]:
                        right_m = _right_of(&around[row, 0, 0], points[query, 0], points[query, 1])
                        matrix[row, ON_THE_RIGHT] = tanh(right_m / self.scale_m)
                    driven_m = self.length[state[row]] - offset[row] if self.is_origin else offset[row]
                    matrix[row, UNDRIVEN] = driven_m < AT_JUNCTION_M


cdef inline double _right_of(const double* around, double x, double y) noexcept nogil:
    """Measure how far a point lies to the right of the middle one of three along a road."""
    cdef double east = around[4] - around[0]
    cdef double north = around[5] - around[1]
    cdef double span = sqrt(east * east + north * north)
    return ((x - around[2]) * north - (y - around[3]) * east) / span if span else x - around[2]


@cython.final
cdef class TripCounts:
    """The features that count the training trips which used a position's state.

    Args:
        model: The fitted model, for its constants.
        points: Where each trip began, or else where it ended.
        states: A row for each, with the state on which it did so and then its nearest other states,
            padded with -1.
        other_points: Where the other end of each lies, or None if that is unknown.
        vehicle: The number of each one's vehicle. It is read only with `other_points`.
        max_trips: Only so many of the nearest trips count.
    """

    cdef TripIndex index
    cdef const int32_t[:, ::1] states
    cdef const double[:, :] other_points
    cdef const int64_t[::1] vehicle, end_counts
    cdef bint has_other_ends
    cdef Py_ssize_t max_trips
    cdef double scale_m, other_end_share, pseudocount, end_pseudocount

    def __init__(self, model, points, states, other_points, vehicle, max_trips):
        self.index = TripIndex(points)
        self.states = np.ascontiguousarray(states, np.int32)
        self.end_counts = np.bincount(states[:, 0], minlength=model.network.turns.size)
        self.has_other_ends = other_points is not None
        self.other_points = other_points
        self.vehicle = vehicle
        self.max_trips = max_trips
        self.scale_m = model.endpoint_choice.nearby_scale_m
        self.other_end_share = model.endpoint_choice.other_end_share
        self.pseudocount = model.endpoint_choice.pseudocount
        self.end_pseudocount = model.route_constants.end_pseudocount

    def fill(
        self,
        double[:, ::1] matrix,
        const double[:, :] points,
        const double[:, :] other_points,
        const int64_t[::1] vehicle,
        const int64_t[::1] left_out,
        const int64_t[::1] state,
        const int64_t[::1] indptr,
    ):
        """Fill these columns of the matrix, which has a row for each position on a `state`.

        `indptr` groups the positions by query. The other arrays have an entry for each query.
        `left_out` is the row of a trip that does not count, or -1; None stands for all -1.
        """
        # By state plus one, the index of its counts. Those at index 0 belong to no position.
        cdef int32_t[::1] cell = np.zeros(self.end_counts.shape[0] + 1, np.int32)
        cdef vector[Counts] counts
        cdef vector[Neighbour] nearby
        cdef double[AXES] point = [0, 0, 0, 0]
        cdef Counts weight
        cdef Counts* total
        cdef Py_ssize_t query, row, column, end_count, excluded = -1
        cdef double other_scale_m, apart_m
        cdef bint leaves_out = left_out is not None
        with nogil:
            for query in range(indptr.shape[0] - 1):
                if leaves_out:
                    excluded = left_out[query]
                counts.assign(indptr[query + 1] - indptr[query] + 1, Counts(0, 0, 0))
                for row in range(indptr[query], indptr[query + 1]):
                    cell[state[row] + 1] = row - indptr[query] + 1
                point[0] = points[query, 0]
                point[1] = points[query, 1]
                other_scale_m = self.other_end_share * _distance(points, query, other_points, query)
                other_scale_m += self.scale_m
                self.index.find(point, MAX_NEARBY_SCALES * self.scale_m, self.max_trips, nearby)
                for each in nearby:
                    if each.trip == excluded:
                        continue
                    weight = Counts(exp(-each.distance / self.scale_m), 0, 0)
                    if self.has_other_ends:
                        apart_m = _distance(self.other_points, each.trip, other_points, query)
                        weight.similar = weight.nearby * exp(-apart_m / other_scale_m)
                        weight.own = weight.nearby * (self.vehicle[each.trip] == vehicle[query])
                    for column in range(self.states.shape[1]):
                        total = &counts[cell[self.states[each.trip, column] + 1]]
                        total.nearby += weight.nearby
                        total.similar += weight.similar
                        total.own += weight.own
                for row in range(indptr[query], indptr[query + 1]):
                    total = &counts[cell[state[row] + 1]]
                    matrix[row, NEARBY_TRIPS] = log1p(total.nearby / self.pseudocount)
                    matrix[row, SIMILAR_TRIPS] = log1p(total.similar / self.pseudocount)
                    matrix[row, OWN_TRIPS] = log1p(total.own / self.pseudocount)
                    end_count = self.end_counts[state[row]]
                    end_count -= excluded >= 0 and self.states[excluded, 0] == state[row]
                    matrix[row, TRIP_ENDS] = log(end_count + self.end_pseudocount)
                for row in range(indptr[query], indptr[query + 1]):
                    cell[state[row] + 1] = 0


cdef inline double _distance(
    const double[:, :] points, Py_ssize_t row, const double[:, :] others, Py_ssize_t other_row
) noexcept nogil:
    cdef double east = points[row, 0] - others[other_row, 0]
    cdef double north = points[row, 1] - others[other_row, 1]
    return sqrt(east * east + north * north)
