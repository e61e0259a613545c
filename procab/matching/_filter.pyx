"""The particle filter: propose candidates near each fix, reach them, weigh, and resample.

Weights are kept as costs, which are their negative logarithms. One further hypothesis is always
kept: that the vehicle is lost, on no road of the map. Particles that descend from it follow a gap.
"""

cimport cython
from libc.math cimport INFINITY, NAN, exp, hypot, isnan, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from procab.matching._ancestry cimport AFTER_GAP, NONE, Ancestry, Particle, Piece, RoadPoint
from procab.matching._resample cimport resample
from procab.matching._prior_graph cimport PriorGraph
from procab.matching._search cimport Candidate, Leg, Search

import numpy as np


# The particles of one fix, as a range of `Ancestry.particles`, with the best one and its cost.
cdef struct Cloud:
    size_t begin, end
    int32_t best
    double cost


@cython.final
cdef class ParticleFilter:
    """A filter for one prior graph. It may be run any number of times, but only by one thread."""

    cdef PriorGraph prior_graph
    cdef Ancestry ancestry
    cdef Search search
    cdef double gap_cost, max_speed, reach_slack
    cdef size_t max_particles
    cdef uint64_t seed, random_state

    # The columns of `Evidence`.
    cdef const int64_t[::1] indptr, earliest_predecessor, candidate_indptr, candidate_road
    cdef const double[::1] time, candidate_offset, candidate_distance, min_travel, beam
    cdef const double[::1] outlier_cost, lost_cost, off_road_cost
    cdef const double[::1] detour_weight, backward_weight, drift_weight, speed_unit, speed_weight
    cdef const double[:, ::1] xy, candidate_error, error_cost, speed_cost

    cdef vector[Cloud] clouds
    cdef vector[double] weights
    # The total costs of being on no road yet, and of having left the roads after `lost_parent`.
    cdef double never_found_total, lost_total
    cdef int32_t lost_parent

    def __init__(self, PriorGraph prior_graph, settings):
        self.prior_graph = prior_graph
        self.ancestry = Ancestry(prior_graph)
        self.search = Search(prior_graph, self.ancestry)
        self.gap_cost = settings.gap_cost
        self.seed = settings.seed
        self.max_speed = settings.max_speed_mps
        self.reach_slack = settings.reach_slack_m
        self.max_particles = settings.max_particles

    cdef _load(self, evidence):
        self.indptr = evidence.indptr
        self.time = evidence.time
        self.xy = evidence.xy
        self.candidate_indptr = evidence.candidates.indptr
        self.candidate_road = evidence.candidates.road
        self.candidate_offset = evidence.candidates.offset
        self.candidate_distance = evidence.candidates.distance
        self.candidate_error = evidence.candidates.error
        self.error_cost = evidence.error_cost
        self.outlier_cost = evidence.outlier_cost
        self.lost_cost = evidence.lost_cost
        self.off_road_cost = evidence.off_road_cost
        self.earliest_predecessor = evidence.earliest_predecessor
        self.min_travel = evidence.min_travel
        self.detour_weight = evidence.detour_weight
        self.drift_weight = evidence.drift_weight
        self.backward_weight = evidence.backward_weight
        self.beam = evidence.beam
        self.speed_cost = evidence.speed_cost
        self.speed_unit = evidence.speed_unit
        self.speed_weight = evidence.speed_weight

    def run(self, evidence):
        """Match every trip, and return the fields of `FilterOutput`."""
        self._load(evidence)
        cdef vector[Piece] pieces
        cdef Py_ssize_t trip, index
        cdef Py_ssize_t fixes = self.time.shape[0]
        cdef int64_t[::1] piece_indptr = np.zeros(self.indptr.shape[0], np.int64)
        cdef int64_t[::1] fix_piece = np.full(fixes, NONE, np.int64)
        cdef double[::1] offset = np.full(fixes, NAN)
        cdef double[::1] distance = np.full(fixes, NAN)
        cdef int32_t last
        with nogil:
            for trip in range(self.indptr.shape[0] - 1):
                last = self._filter_trip(trip)
                if last != NONE:
                    index = self.ancestry.particles[last].fix - self.indptr[trip]
                    self.ancestry.read_route(
                        last,
                        self.clouds[index].begin,
                        self.clouds[index].end,
                        pieces,
                        fix_piece,
                        offset,
                        distance,
                    )
                piece_indptr[trip + 1] = pieces.size()
        cdef double[:, ::1] columns = np.empty((5, pieces.size()))
        for index in range(columns.shape[1]):
            columns[0, index] = pieces[index].segment
            columns[1, index] = pieces[index].starts_run
            columns[2, index] = pieces[index].start
            columns[3, index] = pieces[index].end
            columns[4, index] = pieces[index].rival_odds
        segment, starts_run, start, end, rival_odds = np.asarray(columns)
        return (
            np.asarray(piece_indptr),
            segment.astype(np.int64),
            starts_run.astype(bool),
            start,
            end,
            rival_odds,
            np.asarray(fix_piece),
            np.asarray(offset),
            np.asarray(distance),
        )

    cdef int32_t _filter_trip(self, Py_ssize_t trip) noexcept nogil:
        """Filter one trip, and return the last particle of its likeliest history."""
        cdef Py_ssize_t fix, index
        # Nothing carries over, so a trip's match does not depend on the trips beside it.
        self.random_state = self.seed
        self.never_found_total = 0
        self.lost_total = INFINITY
        self.lost_parent = NONE
        self.clouds.clear()
        self.ancestry.steps.clear()
        self.ancestry.particles.clear()
        self.search.speed_cost.clear()
        for index in range(self.speed_cost.shape[1]):
            self.search.speed_cost.push_back(self.speed_cost[trip, index])
        for fix in range(self.indptr[trip], self.indptr[trip + 1]):
            self._add_off_road_cost(self.off_road_cost[fix])
            self._propose(fix)
            self._select(fix, self._propagate(fix))
            self._add_off_road_cost(self.lost_cost[fix])
            if self.clouds.back().cost < self.lost_total:
                self.lost_total = self.clouds.back().cost
                self.lost_parent = self.clouds.back().best
        if self.clouds.back().cost <= self.lost_total:
            return self.clouds.back().best
        return self.lost_parent

    cdef inline void _add_off_road_cost(self, double cost) noexcept nogil:
        self.never_found_total += cost
        self.lost_total += cost

    cdef void _propose(self, Py_ssize_t fix) noexcept nogil:
        """Give the search two candidates for each road near the fix, one in either direction."""
        cdef Py_ssize_t near, is_backward
        cdef int32_t segment
        cdef float offset
        cdef RoadPoint* point
        self.search.clear_candidates()
        for near in range(self.candidate_indptr[fix], self.candidate_indptr[fix + 1]):
            offset = self.candidate_offset[near]
            for is_backward in range(2):
                segment = 2 * self.candidate_road[near] + is_backward
                if is_backward:
                    offset = max(self.prior_graph.segments[segment].length - offset, 0)
                point = self.search.add_candidate(segment, self.error_cost[near, is_backward])
                point.offset = offset
                point.distance = self.candidate_distance[near]
                point.east = self.candidate_error[near, 0]
                point.north = self.candidate_error[near, 1]

    cdef double _propagate(self, Py_ssize_t fix) noexcept nogil:
        """Reach the candidates from the last cloud, or from an earlier one by skipping fixes.

        Returns the least cost of any candidate.
        """
        cdef Py_ssize_t earlier, index
        cdef double best = INFINITY
        cdef double per_metre, min_cost
        cdef Cloud cloud
        cdef Leg leg
        if self.search.candidates.empty():
            return best
        for index in range(<Py_ssize_t>self.search.candidates.size()):
            best = min(best, self._rejoin_cost(&self.search.candidates[index]))
        leg.fix = fix
        leg.x = self.xy[fix, 0]
        leg.y = self.xy[fix, 1]
        leg.skipped_cost = 0
        leg.detour_weight = self.detour_weight[fix]
        leg.backward_weight = self.backward_weight[fix]
        leg.speed_unit = self.speed_unit[fix]
        leg.beam = self.beam[fix]
        leg.speed_weight = self.speed_weight[fix]
        leg.drift_weight = self.drift_weight[fix]
        for earlier in range(fix - 1, self.earliest_predecessor[fix] - 1, -1):
            cloud = self.clouds[self.clouds.size() - (fix - earlier)]
            leg.straight = hypot(leg.x - self.xy[earlier, 0], leg.y - self.xy[earlier, 1])
            leg.min_travel = self.min_travel[fix] if earlier == fix - 1 else leg.straight
            leg.seconds = self.time[fix] - self.time[earlier]
            leg.reach = self.max_speed * leg.seconds + self.reach_slack
            if isnan(leg.seconds):
                leg.reach = INFINITY
            leg.cloud_begin = cloud.begin
            leg.cloud_end = cloud.end
            leg.base_cost = cloud.cost
            per_metre = leg.detour_weight + self.prior_graph.min_cost_per_metre
            min_cost = leg.skipped_cost + leg.straight * per_metre
            if cloud.best != NONE and (earlier == fix - 1 or cloud.cost + min_cost < best):
                best = self.search.advance(leg, best)
            leg.skipped_cost += self.outlier_cost[earlier]
        return best

    cdef inline double _rejoin_cost(self, Candidate* candidate) noexcept nogil:
        """Return the total cost of a vehicle that was lost and is found at this candidate."""
        cdef double closed_cost = self.prior_graph.segments[candidate.point.segment].closed_cost
        cdef double off_road = min(self.never_found_total, self.lost_total + self.gap_cost)
        return off_road + candidate.error_cost + closed_cost

    cdef void _select(self, Py_ssize_t fix, double best) noexcept nogil:
        """Make the next cloud from the candidates within the beam, and resample if needed."""
        cdef vector[Particle]* particles = &self.ancestry.particles
        cdef Cloud cloud = Cloud(particles.size(), 0, NONE, INFINITY)
        cdef size_t index
        cdef size_t kept = cloud.begin
        cdef Candidate* candidate
        cdef double rejoin_cost
        for index in range(self.search.candidates.size()):
            candidate = &self.search.candidates[index]
            rejoin_cost = self._rejoin_cost(candidate)
            if rejoin_cost < min(candidate.particle.cost, best + self.beam[fix]):
                candidate.particle = self._particle_after_gap(fix, candidate, rejoin_cost)
            if candidate.particle.cost < best + self.beam[fix]:
                particles.push_back(candidate.particle)

        if particles.size() - cloud.begin > self.max_particles:
            self.weights.clear()
            for index in range(cloud.begin, particles.size()):
                self.weights.push_back(exp(best - particles.at(index).cost))
            resample(self.weights, self.max_particles, &self.random_state)
            for index in range(self.weights.size()):
                if self.weights[index] > 0:
                    particles[0][kept] = particles.at(cloud.begin + index)
                    particles.at(kept).cost = best - log(self.weights[index])
                    kept += 1
            particles.resize(kept)

        cloud.end = particles.size()
        for index in range(cloud.begin, cloud.end):
            if particles.at(index).cost < cloud.cost:
                cloud.cost = particles.at(index).cost
                cloud.best = index
        self.clouds.push_back(cloud)

    cdef Particle _particle_after_gap(
        self, Py_ssize_t fix, Candidate* candidate, double cost
    ) noexcept nogil:
        cdef RoadPoint point = candidate.point
        cdef int32_t parent = NONE
        cdef int32_t step = NONE
        if self.lost_total + self.gap_cost < self.never_found_total:
            parent = self.lost_parent
            step = self.ancestry.particles[self.lost_parent].step
        step = self.ancestry.add_step(point.segment, step, AFTER_GAP, point.offset)
        return Particle(cost, fix, parent, step, point, NAN)
