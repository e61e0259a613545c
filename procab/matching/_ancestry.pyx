"""The particles of one trip and the roads that they took, from which the route is read."""

cimport cython
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.matching._prior_graph cimport PriorGraph

# A rival that has not met the route within this many segments is followed no further back.
cdef Py_ssize_t MAX_RIVAL_STEPS = 200
# The route since a rival left it is no longer than this many times the rival's own, plus the slack.
cdef double MAX_LENGTH_RATIO = 3
cdef double RIVAL_SLACK_M = 500


@cython.final
cdef class Ancestry:
    def __init__(self, PriorGraph prior_graph):
        self.prior_graph = prior_graph
        self.piece_on_segment.assign(prior_graph.segments.size(), NONE)

    cdef int32_t add_step(
        self, int32_t segment, int32_t parent, Entry entry, float start
    ) noexcept nogil:
        self.steps.push_back(Step(segment, parent, entry, start, NONE, 0))
        return self.steps.size() - 1

    cdef void read_route(
        self,
        int32_t last,
        int32_t cloud_begin,
        int32_t cloud_end,
        vector[Piece]& pieces,
        int64_t[::1] fix_piece,
        double[::1] fix_offset,
        double[::1] fix_distance,
    ) noexcept nogil:
        """Append the route of the last particle, and place the fixes of its ancestors on it."""
        cdef vector[int32_t] route
        cdef Py_ssize_t index
        cdef Py_ssize_t first = pieces.size()
        # The first piece since the last gap.
        cdef Py_ssize_t run_start = first
        cdef int32_t at = self.particles[last].step
        cdef double along = 0
        cdef Step* step
        cdef Particle* particle
        while at != NONE:
            route.push_back(at)
            at = self.steps[at].parent

        for index in range(<Py_ssize_t>route.size() - 1, -1, -1):
            step = &self.steps[route[index]]
            if step.entry == AFTER_GAP:
                run_start = pieces.size()
            elif step.entry == U_TURN:
                pieces[pieces.size() - 1].end -= step.start
            if step.rival != NONE:
                self._add_rival_odds(pieces, run_start, step.rival, step.margin)
            self.piece_on_segment[step.segment] = pieces.size()
            along += self.prior_graph.segments[step.segment].length - step.start
            pieces.push_back(
                Piece(
                    step.segment,
                    step.start,
                    self.prior_graph.segments[step.segment].length,
                    0,
                    along,
                    step.entry == AFTER_GAP,
                )
            )
        # The other particles of the last cloud are rivals too.
        for at in range(cloud_begin, cloud_end):
            particle = &self.particles[at]
            self._add_rival_odds(
                pieces, run_start, particle.step, particle.cost - self.particles[last].cost
            )
        for index in range(first, <Py_ssize_t>pieces.size()):
            self.piece_on_segment[pieces[index].segment] = NONE

        # Walk back through the particles. The last fix of each unbroken run ends its piece.
        cdef bint ends_run = True
        at = last
        index = pieces.size() - 1
        while at != NONE:
            particle = &self.particles[at]
            while route[pieces.size() - 1 - index] != particle.step:
                ends_run = pieces[index].starts_run
                index -= 1
            if ends_run:
                pieces[index].end = particle.point.offset
                ends_run = False
            fix_piece[particle.fix] = index
            fix_offset[particle.fix] = particle.point.offset
            fix_distance[particle.fix] = particle.point.distance
            at = particle.parent

    cdef void _add_rival_odds(
        self, vector[Piece]& pieces, Py_ssize_t first, int32_t rival, double margin
    ) noexcept nogil:
        """Add a rival's odds to the pieces since it left the route."""
        cdef Py_ssize_t index
        cdef Py_ssize_t shared = NONE
        cdef Py_ssize_t stop = pieces.size()
        cdef double odds = exp(-max(margin, 0))
        cdef double rival_metres = 0
        cdef double route_metres
        for index in range(MAX_RIVAL_STEPS):
            shared = self.piece_on_segment[self.steps[rival].segment]
            # A trip may drive a segment again, and an earlier lap is not where the two parted.
            if shared >= first:
                route_metres = pieces[stop - 1].along - pieces[shared].along
                if route_metres > MAX_LENGTH_RATIO * rival_metres + RIVAL_SLACK_M:
                    shared = NONE
            if shared >= first or self.steps[rival].entry == AFTER_GAP:
                break
            rival_metres += self.prior_graph.segments[self.steps[rival].segment].length
            rival = self.steps[rival].parent
        for index in range(max(shared + 1, first, stop - MAX_RIVAL_STEPS), stop):
            pieces[index].rival_odds += odds
