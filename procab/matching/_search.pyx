"""Moves a cloud of particles to the places near the next fix, with one bounded A* search.

Particles moved blindly die when fixes are far apart. Here all of them set out together, and where
two meet only the cheaper one goes on; the other is remembered as its rival.
"""

cimport cython
from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair

from procab.matching._ancestry cimport (
    AFTER_GAP,
    AT_JUNCTION,
    NONE,
    TURNING_ROUND,
    Ancestry,
    Particle,
    Spot,
    Step,
)
from procab.matching._roadway cimport Move, Roadway, Segment

cdef Bid NO_BID = Bid(INFINITY, 0, NONE, NONE)
cdef Contest NO_CONTEST = Contest(NO_BID, NO_BID)
# A rival that costs this much more casts no doubt worth recording.
cdef float WIDEST_MARGIN = 6


@cython.final
cdef class Search:
    def __init__(self, Roadway roadway, Ancestry ancestry):
        self.roadway, self.ancestry = roadway, ancestry
        self.labels.assign(roadway.segments.size(), Label(NO_CONTEST, 0, NONE, NONE, False))

    cdef void clear_places(self) noexcept nogil:
        cdef size_t index
        for index in range(self.places.size()):
            self.labels[self.places[index].spot.segment].first_place = NONE
        self.places.clear()

    cdef void add_place(self, Spot spot, float error_cost) noexcept nogil:
        cdef Place place
        place.spot, place.error_cost, place.particle.cost = spot, error_cost, INFINITY
        place.next_on_segment = self.labels[spot.segment].first_place
        self.labels[spot.segment].first_place = self.places.size()
        self.places.push_back(place)

    cdef double advance(self, Leg leg, double best) noexcept nogil:
        """Give each place a better particle if this leg has one; return the least cost so far."""
        cdef int32_t owner, segment, index
        cdef float cost, offset
        cdef Particle* particle
        cdef Place* place
        cdef Move* move
        cdef Bid bid
        self.leg, self.bound = leg, best - leg.base_cost + leg.beam
        self.number += 1
        self.queue.clear()
        self.recorded.clear()
        # No place can be had for less than slope * (distance to the fix) + floor.
        self.slope, self.floor = self.roadway.least_cost_per_metre + leg.directness, INFINITY
        for index in range(<int32_t>self.places.size()):
            place = &self.places[index]
            place.contest = NO_CONTEST
            self.floor = min(self.floor, place.error_cost - self.slope * place.spot.distance)

        for owner in range(leg.cloud_begin, leg.cloud_end):
            particle = &self.ancestry.particles[owner]
            segment, cost = particle.spot.segment, particle.cost + leg.missed - leg.base_cost
            self._start(owner, segment, particle.spot.offset, cost)
            cost += self.roadway.turn_round + self.roadway.segments[segment ^ 1].trespass
            offset = self.roadway.segments[segment].length - particle.spot.offset
            self._start(owner, segment ^ 1, offset, cost)

        while not self.queue.empty() and -self.queue.front().first < self.bound:
            segment = self.queue.front().second
            pop_heap(self.queue.begin(), self.queue.end())
            self.queue.pop_back()
            if self.labels[segment].settled:
                continue
            self.labels[segment].settled = True
            bid = self.labels[segment].contest.winner
            for index in range(
                self.roadway.segments[segment].first_move, self.roadway.segments[segment].last_move
            ):
                move = &self.roadway.moves[index]
                self._enter(move.onto, 0, Bid(bid.cost + move.cost, bid.metres, bid.owner, segment))

        for index in range(<int32_t>self.places.size()):
            place = &self.places[index]
            bid = place.contest.winner
            if bid.cost < self.bound and leg.base_cost + bid.cost < place.particle.cost:
                place.particle = Particle(
                    leg.base_cost + bid.cost,
                    leg.fix,
                    bid.owner,
                    self._record(place.spot.segment, bid),
                    place.spot,
                    bid.metres / leg.seconds,
                )
                best = min(best, place.particle.cost)
                self._note_rival(place.particle.step, &place.contest)
        # Recording a rival records more labels, but the rivals of rivals are of no interest.
        for index in range(<int32_t>self.recorded.size()):
            segment = self.recorded[index]
            self._note_rival(self.labels[segment].step, &self.labels[segment].contest)
        return best

    cdef void _start(self, int32_t owner, int32_t segment, float offset, float cost) noexcept nogil:
        if cost + self.floor < self.bound:
            self._enter(segment, offset, Bid(cost, 0, owner, NONE))

    cdef inline void _enter(self, int32_t segment, float start, Bid bid) noexcept nogil:
        """Drive on from this offset: bid for the segment's places, then for its end."""
        cdef Segment* road = &self.roadway.segments[segment]
        cdef Label* label = &self.labels[segment]
        cdef float per_metre = road.cost_per_metre + self.leg.directness, ahead, least
        cdef int32_t index = label.first_place
        cdef Place* place
        cdef Bid there = bid
        while index != NONE:
            place = &self.places[index]
            ahead = place.spot.offset - start
            # A place behind the particle is GPS error, as when the vehicle stands still.
            there.metres = bid.metres + max(ahead, 0)
            there.cost = bid.cost + place.error_cost + fabsf(ahead) * per_metre
            there.cost += max(-ahead, 0) * self.leg.slip
            # A way shorter than the straight line is as suspect as a longer one.
            there.cost += max(self.leg.covered - there.metres, 0) * (self.slope + self.leg.directness)
            if there.cost < self.bound and there.metres <= self.leg.reach:
                there.cost += self._drift_cost(there, &place.spot)
                there.cost += self.leg.speed_weight * self._speed_cost(there)
                self._contest(&place.contest, segment, there)
                self.bound = min(self.bound, there.cost + self.leg.beam)
            index = place.next_on_segment

        bid.metres += road.length - start
        bid.cost += (road.length - start) * per_metre
        cdef float east = road.end_x - self.leg.x, north = road.end_y - self.leg.y
        least = bid.cost + self.slope * sqrtf(east * east + north * north) + self.floor
        if least >= self.bound or bid.metres > self.leg.reach:
            return
        if label.search != self.number:
            label.contest, label.search, label.step = NO_CONTEST, self.number, NONE
            label.settled = False
        elif label.settled:
            # Others have set out from this label, so a later bid can only be its rival.
            bid.cost = max(bid.cost, label.contest.winner.cost)
        if self._contest(&label.contest, segment, bid):
            self.queue.push_back(pair[float, int32_t](-least, segment))
            push_heap(self.queue.begin(), self.queue.end())

    cdef inline float _drift_cost(self, Bid bid, Spot* spot) noexcept nogil:
        """On the right road, the GPS error changes little from one fix to the next."""
        cdef Spot* before = &self.ancestry.particles[bid.owner].spot
        cdef float east = spot.east - before.east, north = spot.north - before.north
        return self.leg.drift * sqrtf(east * east + north * north)

    cdef inline float _speed_cost(self, Bid bid) noexcept nogil:
        """The motion model: a table by change in speed, whose last step goes on for ever."""
        cdef float change = bid.metres / self.leg.seconds - self.ancestry.particles[bid.owner].speed
        if change != change:
            return 0
        change = fabsf(change) / self.leg.speed_unit
        cdef size_t below = <size_t>min(change, <float>(self.speed_cost.size() - 2))
        return self.speed_cost[below] + (change - below) * (
            self.speed_cost[below + 1] - self.speed_cost[below]
        )

    cdef inline bint _contest(self, Contest* contest, int32_t segment, Bid bid) noexcept nogil:
        """Enter a bid; True if it takes the lead."""
        cdef Bid loser = bid
        cdef bint leads = bid.cost < contest.winner.cost
        if leads:
            loser, contest.winner = contest.winner, bid
        if loser.cost < min(contest.rival.cost, contest.winner.cost + WIDEST_MARGIN):
            if self._came_from(segment, loser) != self._came_from(segment, contest.winner):
                contest.rival = loser
        return leads

    cdef inline int32_t _came_from(self, int32_t segment, Bid bid) noexcept nogil:
        if bid.via != NONE:
            return bid.via
        cdef Step* step = &self.ancestry.steps[self.ancestry.particles[bid.owner].step]
        if step.segment != segment:
            return step.segment
        return NONE if step.entry == AFTER_GAP else self.ancestry.steps[step.parent].segment

    cdef void _note_rival(self, int32_t step, Contest* contest) noexcept nogil:
        """Tell a recorded step which other way onto its segment came closest."""
        cdef float margin = contest.rival.cost - contest.winner.cost
        cdef int32_t rival
        if margin >= WIDEST_MARGIN:
            return
        if self.ancestry.steps[step].rival == NONE or margin < self.ancestry.steps[step].margin:
            rival = self._record(self.ancestry.steps[step].segment, contest.rival)
            if self.ancestry.steps[rival].entry != AFTER_GAP:
                self.ancestry.steps[step].rival = self.ancestry.steps[rival].parent
                self.ancestry.steps[step].margin = margin

    cdef int32_t _record(self, int32_t segment, Bid bid) noexcept nogil:
        """Write a bid's way onto the segment into the ancestry, and return its last step."""
        cdef Particle* owner = &self.ancestry.particles[bid.owner]
        cdef float turned_at = self.roadway.segments[segment].length - owner.spot.offset
        cdef Label* before
        if bid.via == NONE:
            if owner.spot.segment == segment:
                return owner.step
            return self.ancestry.add_step(segment, owner.step, TURNING_ROUND, turned_at)
        before = &self.labels[bid.via]
        if before.step == NONE:
            before.step = self._record(bid.via, before.contest.winner)
            self.recorded.push_back(bid.via)
        return self.ancestry.add_step(segment, before.step, AT_JUNCTION, 0)
