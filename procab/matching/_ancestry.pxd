cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.matching._prior_graph cimport PriorGraph

cdef enum:
    NONE = -1


# How a route enters a segment.
cdef enum Entry:
    AT_JUNCTION
    U_TURN
    AFTER_GAP


# One segment on a particle's route. Routes with the same past share their steps.
cdef struct Step:
    int32_t segment, parent
    Entry entry
    float start
    # The last step of the best route that entered this segment another way, and its extra cost.
    int32_t rival
    float margin


# A point on a segment, and the GPS error from there to a fix: its length and its components.
cdef struct RoadPoint:
    int32_t segment
    float offset, distance, east, north


# A hypothesis of where the vehicle was at a fix. Its cost is the negative log of its weight.
cdef struct Particle:
    double cost
    int32_t fix, parent, step
    RoadPoint point
    float speed


# The driven part of a segment on the chosen route.
cdef struct Piece:
    int64_t segment
    double start, end, rival_odds
    # The length of the route up to the end of this piece.
    double along
    bint starts_run


@cython.final
cdef class Ancestry:
    cdef PriorGraph prior_graph
    cdef vector[Step] steps
    cdef vector[Particle] particles
    # While a route is read, the latest piece on each segment; otherwise NONE.
    cdef vector[int32_t] piece_on_segment

    cdef int32_t add_step(
        self, int32_t segment, int32_t parent, Entry entry, float start
    ) noexcept nogil
    cdef void read_route(
        self,
        int32_t last,
        int32_t cloud_begin,
        int32_t cloud_end,
        vector[Piece]& pieces,
        int64_t[::1] fix_piece,
        double[::1] fix_offset,
        double[::1] fix_distance,
    ) noexcept nogil
    cdef void _add_rival_odds(
        self, vector[Piece]& pieces, Py_ssize_t first, int32_t rival, double margin
    ) noexcept nogil
