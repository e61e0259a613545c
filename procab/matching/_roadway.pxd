cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef struct Segment:
    float length, cost_per_metre, end_x, end_y
    # The cost of coming onto a segment that is closed to cars.
    float trespass
    int32_t first_move, last_move


cdef struct Move:
    int32_t onto
    float cost


@cython.final
cdef class Roadway:
    cdef vector[Segment] segments
    cdef vector[Move] moves
    cdef double least_cost_per_metre, turn_round
