"""Compare queries and their `CandidateRoutes` with the training trips."""

cimport cython
from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int32_t, int64_t
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array
from procab.predict.routing._trip_index cimport AXES, Neighbour, TripIndex

import numpy as np


@cython.final
cdef class StateSets:
    """Sets of states, one after another, such as those that each trip drove."""

    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] states
    cdef Py_ssize_t state_count

    def __init__(self, indptr, states, state_count):
        self.indptr = indptr
        self.states = np.ascontiguousarray(states, np.int32)
        self.state_count = state_count

    def metres_within(self, routes, const int64_t[::1] chosen):
        """Sum each route's metres on the states of the set `chosen` for its query, if not -1."""
        cdef Overlaps overlaps = Overlaps(self, routes)
        cdef Py_ssize_t group, query
        with nogil:
            for group in range(overlaps.query_indptr.shape[0] - 1):
                query = overlaps.begin(group)
                if chosen[query] >= 0:
                    overlaps.add(chosen[query], 1)
                overlaps.finish(group)
        return float_array(overlaps.sums)

    def similar_metres(self, routes, TripIndex index, constants, double straight_share):
        """Average each route's metres on the sets of the trips whose ends are most like its query's.

        The sets are those of the indexed trips. A trip's weight falls by a factor of e over
        `straight_share` of the query's straight distance, plus `min_distance_m` of the constants.
        """
        cdef const double[:, :] origin = routes.endpoints.queries.origin
        cdef const double[:, :] destination = routes.endpoints.queries.destination
        cdef Py_ssize_t max_trips = constants.max_similar_trips
        cdef double min_distance_m = constants.min_distance_m
        cdef double pseudocount = constants.similar_pseudocount
        cdef Overlaps overlaps = Overlaps(self, routes)
        cdef vector[Neighbour] similar
        cdef double[AXES] ends
        cdef Py_ssize_t group, query, axis, route
        cdef double east, north, scale_m, weight, total
        with nogil:
            for group in range(overlaps.query_indptr.shape[0] - 1):
                query = overlaps.begin(group)
                for axis in range(2):
                    ends[axis] = origin[query, axis]
                    ends[2 + axis] = destination[query, axis]
                east = ends[2] - ends[0]
                north = ends[3] - ends[1]
                scale_m = straight_share * sqrt(east * east + north * north) + min_distance_m
                index.find(ends, INFINITY, max_trips, similar)
                total = pseudocount
                for each in similar:
                    weight = exp(-each.distance / scale_m)
                    overlaps.add(each.trip, weight)
                    total += weight
                overlaps.finish(group)
                for route in range(overlaps.query_indptr[group], overlaps.query_indptr[group + 1]):
                    overlaps.sums[route] /= total
        return float_array(overlaps.sums)


@cython.final
cdef class Overlaps:
    """Sums the metres that routes have in common with weighted sets, one query at a time."""

    cdef StateSets sets
    cdef const int64_t[::1] query, query_indptr, state_indptr, states
    cdef const double[::1] metres
    cdef double[::1] state_weight
    cdef vector[double] sums

    def __init__(self, StateSets sets, routes):
        self.sets = sets
        self.query = routes.query
        self.query_indptr = routes.query_indptr
        self.state_indptr = routes.state_indptr
        self.states = routes.states
        self.metres = routes.metres
        self.state_weight = np.zeros(sets.state_count)

    cdef Py_ssize_t begin(self, Py_ssize_t group) noexcept nogil:
        """Reset the states of one query's routes, as the others are not read. Return the query."""
        cdef Py_ssize_t entry, first = self.query_indptr[group]
        for entry in range(self.state_indptr[first], self.state_indptr[self.query_indptr[group + 1]]):
            self.state_weight[self.states[entry]] = 0
        return self.query[first]

    cdef void add(self, Py_ssize_t chosen, double weight) noexcept nogil:
        cdef Py_ssize_t entry
        for entry in range(self.sets.indptr[chosen], self.sets.indptr[chosen + 1]):
            self.state_weight[self.sets.states[entry]] += weight

    cdef int finish(self, Py_ssize_t group) except -1 nogil:
        cdef Py_ssize_t route, entry
        cdef double total
        for route in range(self.query_indptr[group], self.query_indptr[group + 1]):
            total = 0
            for entry in range(self.state_indptr[route], self.state_indptr[route + 1]):
                total += self.metres[entry] * self.state_weight[self.states[entry]]
            self.sums.push_back(total)
        return 0


@cython.final
cdef class TripEndDensity:
    """A kernel estimate, along each state, of where training trips began or where they ended.

    The kernel is exponential, so the ends on either side of a position count as one, at the nearest.
    """

    cdef const int64_t[::1] indptr
    cdef const double[::1] offset
    # The count at each end: of itself and those before it, and of itself and those after it.
    cdef double[::1] before, after
    cdef double scale_m, pseudocount

    def __init__(self, state, offset, Py_ssize_t state_count, double scale_m, double pseudocount):
        cdef Py_ssize_t each, end
        self.indptr = np.append(0, np.bincount(state, minlength=state_count).cumsum())
        self.offset = np.asarray(offset[np.lexsort((offset, state))], np.float64)
        self.before, self.after = np.ones((2, len(state)))
        self.scale_m = scale_m
        self.pseudocount = pseudocount
        for each in range(state_count):
            for end in range(self.indptr[each] + 1, self.indptr[each + 1]):
                self.before[end] += self.before[end - 1] * self._decay(end - 1, self.offset[end])
            for end in range(self.indptr[each + 1] - 2, self.indptr[each] - 1, -1):
                self.after[end] += self.after[end + 1] * self._decay(end + 1, self.offset[end])

    def log_counts(self, positions, const int64_t[::1] rows):
        """Compute the smoothed log count of the trip ends near some of the `SnapCandidates`."""
        cdef const int64_t[::1] state = positions.state
        cdef const double[::1] offset = positions.offset
        cdef vector[double] log_counts
        cdef Py_ssize_t index, row
        cdef double log_count = 0
        with nogil:
            for index in range(rows.shape[0]):
                row = rows[index]
                if not index or row != rows[index - 1]:
                    log_count = log(self._count(state[row], offset[row]) + self.pseudocount)
                log_counts.push_back(log_count)
        return float_array(log_counts)

    cdef double _count(self, Py_ssize_t state, double offset) noexcept nogil:
        cdef Py_ssize_t first = self.indptr[state]
        cdef Py_ssize_t stop = self.indptr[state + 1]
        if first == stop:
            return 0
        cdef double* offsets = <double*>&self.offset[0]
        cdef Py_ssize_t ahead = upper_bound(offsets + first, offsets + stop, offset) - offsets
        cdef double count = 0
        if ahead > first:
            count += self.before[ahead - 1] * self._decay(ahead - 1, offset)
        if ahead < stop:
            count += self.after[ahead] * self._decay(ahead, offset)
        return count

    cdef inline double _decay(self, Py_ssize_t end, double offset) noexcept nogil:
        return exp(-abs(self.offset[end] - offset) / self.scale_m)
