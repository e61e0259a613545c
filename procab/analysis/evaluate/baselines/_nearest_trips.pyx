"""Choose, among the trips that drove some states, those that began nearest to a point."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libcpp.algorithm cimport partial_sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

import numpy as np


def nearest_trips(
    const int64_t[:, ::1] states,
    const double[:, ::1] origins,
    const int64_t[::1] trips_by_state,
    const int64_t[::1] indptr,
    const double[:, ::1] trip_origins,
    double penalty_m,
    Py_ssize_t count,
):
    """List the `count` nearest trips for each row of states and its origin, filled up with -1.

    A trip that did not drive the row's first state counts as `penalty_m` further away. Of trips
    that are equally near, the first that is found comes first.
    """
    cdef int64_t[:, ::1] nearest = np.full((states.shape[0], count), -1, np.int64)
    cdef int64_t[::1] last_row = np.full(trip_origins.shape[0], -1, np.int64)
    cdef vector[int64_t] trips
    # Each trip's distance, and its index in `trips`.
    cdef vector[pair[double, int64_t]] ranked
    cdef Py_ssize_t row, column, entry, trip, kept
    cdef double east, north, metres
    with nogil:
        for row in range(states.shape[0]):
            trips.clear()
            ranked.clear()
            for column in range(states.shape[1]):
                for entry in range(indptr[states[row, column]], indptr[states[row, column] + 1]):
                    trip = trips_by_state[entry]
                    if last_row[trip] != row:
                        last_row[trip] = row
                        east = trip_origins[trip, 0] - origins[row, 0]
                        north = trip_origins[trip, 1] - origins[row, 1]
                        metres = sqrt(east * east + north * north) + (penalty_m if column else 0)
                        ranked.push_back(pair[double, int64_t](metres, trips.size()))
                        trips.push_back(trip)
            kept = min(count, <Py_ssize_t>trips.size())
            partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end())
            for column in range(kept):
                nearest[row, column] = trips[ranked[column].second]
    return np.asarray(nearest)
