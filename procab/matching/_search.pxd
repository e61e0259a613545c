cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libcpp.vector cimport vector

from procab.matching._ancestry cimport Ancestry, Particle, RoadPoint
from procab.matching._prior_graph cimport PriorGraph


# The way from a particle, its origin, to a candidate or to the end of a segment.
cdef struct Path:
    float cost, metres
    int32_t origin
    # The segment before this one in the search; NONE if the origin starts on this road.
    int32_t via


# The best path, and the best of those that enter the segment from another one.
cdef struct BestTwo:
    Path best, rival


# What the search knows of the end of a segment. It holds only if `search_id` is current.
cdef struct Label:
    BestTwo best_two
    uint32_t search_id
    int32_t step, first_candidate
    bint settled


# A point on a road near the fix, and the particle that has reached it most cheaply.
cdef struct Candidate:
    RoadPoint point
    float error_cost
    int32_t next_on_segment
    BestTwo best_two
    Particle particle


# What is known of the drive from an earlier fix to the present one.
cdef struct Leg:
    int32_t fix, cloud_begin, cloud_end
    # The costs of paths are relative to this, which keeps them small enough for single precision.
    double base_cost
    # The cost of the fixes that the leg skips.
    double skipped_cost
    # The present fix, its seconds and metres from the earlier one, and the longest route.
    double x, y, seconds, straight, reach
    # The present fix's values of these columns of `Evidence`.
    double min_travel, detour_weight, backward_weight, drift_weight, speed_unit, speed_weight, beam


@cython.final
cdef class Search:
    cdef PriorGraph prior_graph
    cdef Ancestry ancestry
    cdef vector[Candidate] candidates
    cdef vector[Label] labels
    # A heap of segments, by their cost estimates.
    cdef vector[int64_t] queue
    # The segments whose labels have been written into the ancestry.
    cdef vector[int32_t] recorded
    cdef vector[float] speed_cost
    # Unsigned, because a live matcher may run for long enough that this count wraps round.
    cdef uint32_t search_id
    cdef Leg leg
    # A path that costs `bound` or more is outside the beam. The others define the A* heuristic.
    cdef float bound, slope, floor

    cdef void clear_candidates(self) noexcept nogil
    cdef RoadPoint* add_candidate(self, int32_t segment, float error_cost) noexcept nogil
    cdef double advance(self, Leg leg, double best) noexcept nogil
    cdef inline void _prefetch_successors(self, int32_t segment) noexcept nogil
    cdef inline void _enter(self, int32_t segment, float start, Path path) noexcept nogil
    cdef inline float _drift_cost(self, Path path, RoadPoint* point) noexcept nogil
    cdef inline float _speed_cost(self, Path path) noexcept nogil
    cdef inline bint _offer(self, BestTwo* best_two, int32_t segment, Path path) noexcept nogil
    cdef inline int32_t _came_from(self, int32_t segment, Path path) noexcept nogil
    cdef void _note_rival(self, int32_t step, BestTwo* best_two) noexcept nogil
    cdef int32_t _record(self, int32_t segment, Path path) noexcept nogil
