"""Find the nearest neighbours within a radius, by a sweep over points that are sorted by x."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libcpp.algorithm cimport partial_sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

import numpy as np


def nearest_within(
    const double[:, ::1] trips,
    const double[:, ::1] queries,
    const double[::1] radius,
    Py_ssize_t count,
):
    """Find up to `count` trips within each query's radius, nearest first.

    A row of `trips` or `queries` holds x and y of one point or of several, whose distances add up.
    The trips are sorted by their first column. Returns their rows, their distances and an indptr.
    """
    cdef int64_t[::1] rows = np.empty(queries.shape[0] * count, np.int64)
    cdef double[::1] distances = np.empty(queries.shape[0] * count)
    cdef int64_t[::1] indptr = np.zeros(queries.shape[0] + 1, np.int64)
    cdef vector[pair[double, int64_t]] found
    cdef Py_ssize_t query, trip, column, kept, rank
    cdef double distance, east, north
    with nogil:
        for query in range(queries.shape[0]):
            found.clear()
            for trip in range(
                _first_from(trips, queries[query, 0] - radius[query]),
                _first_from(trips, queries[query, 0] + radius[query]),
            ):
                distance = 0
                for column in range(0, trips.shape[1], 2):
                    east = trips[trip, column] - queries[query, column]
                    north = trips[trip, column + 1] - queries[query, column + 1]
                    distance += sqrt(east * east + north * north)
                if distance < radius[query]:
                    found.push_back(pair[double, int64_t](distance, trip))
            kept = min(count, <Py_ssize_t>found.size())
            partial_sort(found.begin(), found.begin() + kept, found.end())
            for rank in range(kept):
                distances[indptr[query] + rank] = found[rank].first
                rows[indptr[query] + rank] = found[rank].second
            indptr[query + 1] = indptr[query] + kept
    kept = indptr[queries.shape[0]]
    return np.asarray(rows)[:kept], np.asarray(distances)[:kept], np.asarray(indptr)


cdef Py_ssize_t _first_from(const double[:, ::1] trips, double x) noexcept nogil:
    """Find the first row that is not west of `x`, by bisection."""
    cdef Py_ssize_t low = 0
    cdef Py_ssize_t high = trips.shape[0]
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if trips[middle, 0] < x:
            low = middle + 1
        else:
            high = middle
    return low
