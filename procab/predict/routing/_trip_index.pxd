cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cdef enum:
    # The x and y of two points. If trips are indexed by one, the second is zero.
    AXES = 4


cdef struct Neighbour:
    double distance
    int64_t trip


cdef struct Box:
    double low[AXES]
    double high[AXES]


cdef struct Search:
    double point[AXES]
    Py_ssize_t count
    # No further trip can be among the nearest. It is lowered when so many have been found.
    double bound
    Py_ssize_t found, next_pruning
    Neighbour* neighbours


@cython.final
cdef class TripIndex:
    # The trips in the order of the leaves, and their coordinates, with a row for each axis.
    cdef int64_t[::1] trip
    cdef double[:, ::1] coordinates
    # The root is node 1. Nodes `2 * n` and `2 * n + 1` each hold half of the trips of node `n`.
    cdef vector[Box] boxes

    cdef int find(
        self, const double* point, double radius, Py_ssize_t count, vector[Neighbour]& neighbours
    ) except -1 nogil
    cdef int _build(
        self, const double[:, ::1] points, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop
    ) except -1 nogil
    cdef void _visit(
        self, Search* search, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil
    cdef void _scan(self, Search* search, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
