"""The filter's transition: one bounded A* search from a cloud of particles to the next candidates.

Particles moved blindly die when fixes are far apart. Here all of them set out together, and where
two meet only the cheaper one goes on; the other is remembered as its rival.
"""

cimport cython
from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t

from procab.matching._ancestry cimport (
    AFTER_GAP,
    AT_JUNCTION,
    NONE,
    U_TURN,
    Ancestry,
    Particle,
    RoadPoint,
    Step,
)
from procab.matching._heap cimport least_cost, least_item, pop, push
from procab.matching._prior_graph cimport Move, PriorGraph, Segment

cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif
    """
    void prefetch(const void* address) noexcept nogil

cdef Path NO_PATH = Path(INFINITY, 0, NONE, NONE)
cdef BestTwo NO_PATHS = BestTwo(NO_PATH, NO_PATH)
cdef Candidate NO_CANDIDATE
# A rival that costs this much more has odds too small to be worth recording.
cdef float MAX_RIVAL_MARGIN = 6
# Single precision can lift a lower bound by less than this.
cdef float ROUNDING_COST = 0.05


@cython.final
cdef class Search:
    def __init__(self, PriorGraph prior_graph, Ancestry ancestry):
        self.prior_graph = prior_graph
        self.ancestry = ancestry
        self.labels.assign(prior_graph.segments.size(), Label(NO_PATHS, 0, NONE, NONE, False))

    cdef void clear_candidates(self) noexcept nogil:
        cdef size_t index
        for index in range(self.candidates.size()):
            self.labels[self.candidates[index].point.segment].first_candidate = NONE
        self.candidates.clear()

    cdef RoadPoint* add_candidate(self, int32_t segment, float error_cost) noexcept nogil:
        """Add a candidate on a segment, and return its point for the caller to fill in."""
        self.candidates.push_back(NO_CANDIDATE)
        cdef Candidate* candidate = &self.candidates.back()
        candidate.point.segment = segment
        candidate.error_cost = error_cost
        candidate.particle.cost = INFINITY
        candidate.next_on_segment = self.labels[segment].first_candidate
        self.labels[segment].first_candidate = self.candidates.size() - 1
        return &candidate.point

    cdef double advance(self, Leg leg, double best) noexcept nogil:
        """Give each candidate a better particle if this leg has one, and return the least cost."""
        cdef int32_t origin, segment, index
        cdef float cost, closed_cost, offset, estimate, remaining
        cdef Particle* particle
        cdef Candidate* candidate
        cdef Move* move
        cdef Path path, extended
        self.leg = leg
        self.bound = best - leg.base_cost + leg.beam
        self.search_id += 1
        self.queue.clear()
        self.recorded.clear()
        # The A* heuristic: reaching a candidate costs at least slope * (distance to fix) + floor.
        self.slope = self.prior_graph.min_cost_per_metre + leg.detour_weight
        self.floor = INFINITY
        for index in range(<int32_t>self.candidates.size()):
            candidate = &self.candidates[index]
            candidate.best_two = NO_PATHS
            cost = candidate.error_cost - self.slope * candidate.point.distance
            self.floor = min(self.floor, cost)

        # Each particle sets out both straight on and after a U-turn.
        for origin in range(leg.cloud_begin, leg.cloud_end):
            particle = &self.ancestry.particles[origin]
            segment = particle.point.segment
            cost = particle.cost + leg.skipped_cost - leg.base_cost
            remaining = self.slope * max(leg.straight - particle.point.distance, 0) + self.floor
            if cost + remaining < self.bound + ROUNDING_COST:
                self._enter(segment, particle.point.offset, Path(cost, 0, origin, NONE))
            closed_cost = self.prior_graph.segments[segment ^ 1].closed_cost
            cost += self.prior_graph.u_turn_cost + closed_cost
            if cost + remaining < self.bound + ROUNDING_COST:
                offset = self.prior_graph.segments[segment].length - particle.point.offset
                self._enter(segment ^ 1, offset, Path(cost, 0, origin, NONE))

        while not self.queue.empty():
            estimate = least_cost(self.queue)
            if estimate >= self.bound:
                break
            segment = pop(self.queue)
            if not self.queue.empty():
                self._prefetch_successors(least_item(self.queue))
            if self.labels[segment].settled:
                continue
            self.labels[segment].settled = True
            path = self.labels[segment].best_two.best
            for index in range(
                self.prior_graph.segments[segment].first_move,
                self.prior_graph.segments[segment].end_move,
            ):
                move = &self.prior_graph.moves[index]
                # The heuristic is consistent, so no later estimate on this path is lower.
                if estimate + move.cost < self.bound + ROUNDING_COST:
                    extended = Path(path.cost + move.cost, path.metres, path.origin, segment)
                    self._enter(move.to_segment, 0, extended)

        for index in range(<int32_t>self.candidates.size()):
            candidate = &self.candidates[index]
            path = candidate.best_two.best
            if path.cost < self.bound and leg.base_cost + path.cost < candidate.particle.cost:
                candidate.particle = Particle(
                    leg.base_cost + path.cost,
                    leg.fix,
                    path.origin,
                    self._record(candidate.point.segment, path),
                    candidate.point,
                    path.metres / leg.seconds,
                )
                best = min(best, candidate.particle.cost)
                self._note_rival(candidate.particle.step, &candidate.best_two)
        # Recording a rival records more labels, but the rivals of rivals are of no interest.
        for index in range(<int32_t>self.recorded.size()):
            segment = self.recorded[index]
            self._note_rival(self.labels[segment].step, &self.labels[segment].best_two)
        return best

    cdef inline void _prefetch_successors(self, int32_t segment) noexcept nogil:
        """Ask for the memory that a later step will read. Much of a search is waiting for it."""
        cdef Segment* road = &self.prior_graph.segments[segment]
        cdef int32_t index, successor
        for index in range(road.first_move, road.end_move):
            successor = self.prior_graph.moves[index].to_segment
            prefetch(&self.prior_graph.segments[successor])
            prefetch(&self.labels[successor].first_candidate)

    cdef inline void _enter(self, int32_t segment, float start, Path path) noexcept nogil:
        """Extend a path from this offset to each candidate on the segment, and then to its end."""
        cdef Segment* road = &self.prior_graph.segments[segment]
        cdef Label* label = &self.labels[segment]
        cdef float per_metre = road.cost_per_metre + self.leg.detour_weight
        cdef float ahead, estimate
        cdef double shortfall
        cdef int32_t index = label.first_candidate
        cdef Candidate* candidate
        cdef Path arrival = path
        while index != NONE:
            candidate = &self.candidates[index]
            ahead = candidate.point.offset - start
            # A candidate behind the particle is GPS error, as when the vehicle stands still.
            arrival.metres = path.metres + max(ahead, 0)
            arrival.cost = path.cost + candidate.error_cost + fabsf(ahead) * per_metre
            arrival.cost += max(-ahead, 0) * self.leg.backward_weight
            # A path shorter than the straight line is as suspect as a longer one.
            shortfall = max(self.leg.min_travel - arrival.metres, 0)
            arrival.cost += shortfall * (self.slope + self.leg.detour_weight)
            if arrival.cost < self.bound and arrival.metres <= self.leg.reach:
                arrival.cost += self._drift_cost(arrival, &candidate.point)
                arrival.cost += self.leg.speed_weight * self._speed_cost(arrival)
                self._offer(&candidate.best_two, segment, arrival)
                self.bound = min(self.bound, arrival.cost + self.leg.beam)
            index = candidate.next_on_segment

        path.metres += road.length - start
        path.cost += (road.length - start) * per_metre
        cdef float east = road.end_x - self.leg.x
        cdef float north = road.end_y - self.leg.y
        estimate = path.cost + self.slope * sqrtf(east * east + north * north) + self.floor
        if estimate >= self.bound or path.metres > self.leg.reach:
            return
        if label.search_id != self.search_id:
            label.best_two = NO_PATHS
            label.search_id = self.search_id
            label.step = NONE
            label.settled = False
        elif label.settled:
            # Other paths have been extended from this label, so a later path can only be its rival.
            path.cost = max(path.cost, label.best_two.best.cost)
        if self._offer(&label.best_two, segment, path):
            push(self.queue, estimate, segment)
            prefetch(self.prior_graph.moves.data() + road.first_move)

    cdef inline float _drift_cost(self, Path path, RoadPoint* point) noexcept nogil:
        """Return the cost of the change in the GPS error, which is small on the right road."""
        cdef RoadPoint* before = &self.ancestry.particles[path.origin].point
        cdef float east = point.east - before.east
        cdef float north = point.north - before.north
        return self.leg.drift_weight * sqrtf(east * east + north * north)

    cdef inline float _speed_cost(self, Path path) noexcept nogil:
        """Interpolate the cost of the change in speed, and extrapolate beyond the table's end."""
        cdef float previous_speed = self.ancestry.particles[path.origin].speed
        cdef float change = path.metres / self.leg.seconds - previous_speed
        if change != change:  # NaN: there are no times, or this is the first leg
            return 0
        change = fabsf(change) / self.leg.speed_unit
        cdef size_t below = <size_t>min(change, <float>(self.speed_cost.size() - 2))
        return self.speed_cost[below] + (change - below) * (
            self.speed_cost[below + 1] - self.speed_cost[below]
        )

    cdef inline bint _offer(self, BestTwo* best_two, int32_t segment, Path path) noexcept nogil:
        """Keep a path as the best or as its rival if it qualifies. Return True if it is best."""
        cdef Path loser = path
        cdef bint leads = path.cost < best_two.best.cost
        if leads:
            loser = best_two.best
            best_two.best = path
        if loser.cost < min(best_two.rival.cost, best_two.best.cost + MAX_RIVAL_MARGIN):
            if self._came_from(segment, loser) != self._came_from(segment, best_two.best):
                best_two.rival = loser
        return leads

    cdef inline int32_t _came_from(self, int32_t segment, Path path) noexcept nogil:
        """Return the segment from which a path enters this one; NONE after a gap."""
        if path.via != NONE:
            return path.via
        cdef Step* step = &self.ancestry.steps[self.ancestry.particles[path.origin].step]
        if step.segment != segment:
            return step.segment
        return NONE if step.entry == AFTER_GAP else self.ancestry.steps[step.parent].segment

    cdef void _note_rival(self, int32_t step, BestTwo* best_two) noexcept nogil:
        """Store in a step the cheapest other path that entered its segment."""
        cdef float margin = best_two.rival.cost - best_two.best.cost
        cdef int32_t rival
        if margin >= MAX_RIVAL_MARGIN:
            return
        if self.ancestry.steps[step].rival == NONE or margin < self.ancestry.steps[step].margin:
            rival = self._record(self.ancestry.steps[step].segment, best_two.rival)
            if self.ancestry.steps[rival].entry != AFTER_GAP:
                self.ancestry.steps[step].rival = self.ancestry.steps[rival].parent
                self.ancestry.steps[step].margin = margin

    cdef int32_t _record(self, int32_t segment, Path path) noexcept nogil:
        """Write the steps of a path up to this segment into the ancestry, and return the last."""
        cdef Particle* origin = &self.ancestry.particles[path.origin]
        cdef float turned_at = self.prior_graph.segments[segment].length - origin.point.offset
        cdef Label* before
        if path.via == NONE:
            if origin.point.segment == segment:
                return origin.step
            return self.ancestry.add_step(segment, origin.step, U_TURN, turned_at)
        before = &self.labels[path.via]
        if before.step == NONE:
            before.step = self._record(path.via, before.best_two.best)
            self.recorded.push_back(path.via)
        return self.ancestry.add_step(segment, before.step, AT_JUNCTION, 0)
