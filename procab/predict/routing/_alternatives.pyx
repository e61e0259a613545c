"""Search for alternative routes by the via-node method, and select among them.

The search is A* with exact costs to the goal, which come from the contraction hierarchy (Strasser
and Zeitz 2021). It therefore reaches the states in the order of the cheapest walks through them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t
from libcpp.algorithm cimport reverse
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport int_array
from procab.core.paths._columns cimport LazyColumns

import numpy as np

cdef enum:
    NO_ARC = -1
    UNKNOWN_ARC = -2
    # The number of loops of a walk that never arrives.
    ENDLESS = 0x7FFFFFFF
    # Each has one bit of a word.
    MAX_DISTINCT_ROUTES = 32
    # So many walks are kept although they resemble an earlier one, as reranking may prefer them.
    MAX_VARIANTS = 40


cdef struct Label:
    # The cheapest known way from the origin, and the first arc of the cheapest way to the goal.
    double cost
    int32_t last_arc, next_arc
    # A bit for each of the distinct routes that pass the state.
    uint32_t routes
    bint is_settled


cdef Label UNSEEN = Label(INFINITY, NO_ARC, UNKNOWN_ARC, 0, False)


@cython.final
cdef class ViaSearch:
    """Finds the cheapest walks through single states that differ from a given route.

    Args:
        walks: The `Walks`, for their graph and costs.
        length: The metres of each state.
        junction: The junction at which each state starts, numbered from zero.
        max_overlap: The share of the shorter of two different routes that they may have in common.
        max_detour: How much more than the cheapest walk another may cost.
        max_states: How many states to try for each pair, besides those of the cheapest walk.
    """

    cdef const int64_t[::1] indptr, source, target, junction
    cdef const double[::1] arc_cost, length
    cdef double max_overlap, max_detour
    cdef Py_ssize_t max_states
    cdef LazyColumns to_goal
    cdef vector[Label] labels
    cdef vector[int32_t] labelled
    # The number of the last walk that passed each junction.
    cdef int64_t[::1] last_pass
    cdef Py_ssize_t walk_number, variants_left
    # The arcs of the walk in hand, and the lengths of the routes that all differ from each other.
    cdef vector[int64_t] walk
    cdef vector[double] distinct_m
    # The results.
    cdef vector[int64_t] arcs, walk_indptr

    def __init__(self, walks, length, junction, max_overlap, max_detour, max_states):
        self.indptr = walks.graph.indptr
        self.source = walks.graph.source
        self.target = walks.graph.target
        self.arc_cost = walks.cost
        self.to_goal = walks.cheapest.lazy_columns()
        self.length = length
        self.junction = junction
        self.max_overlap = max_overlap
        self.max_detour = max_detour
        self.max_states = max_states
        self.labels.assign(walks.graph.size, UNSEEN)
        self.last_pass = np.zeros(np.max(junction) + 1, np.int64)

    def find(
        self,
        const int64_t[:, ::1] ends,
        const double[:, ::1] end_m,
        const int64_t[::1] route_indptr,
        const int64_t[::1] route_states,
        const double[::1] route_m,
        Py_ssize_t count,
    ):
        """Search between pairs of states, until `count` walks of each differ from one another.

        Args:
            ends: A row for each pair, with its origin and its goal.
            end_m: The metres that are driven on those two.
            route_indptr: Which of `route_states` belong to each pair.
            route_states: The states of the route from which a pair's walks must differ.
            route_m: The length of that route.
            count: How many different walks are enough.

        Returns:
            The arcs of the walks, their indptr, and the number of walks of each pair.
        """
        cdef int64_t[::1] found = np.zeros(ends.shape[0], np.int64)
        cdef Py_ssize_t row, entry, state, before
        self.arcs.clear()
        self.walk_indptr.assign(1, 0)
        count = min(count, MAX_DISTINCT_ROUTES - 1)
        with nogil:
            for row in range(ends.shape[0]):
                for entry in range(route_indptr[row], route_indptr[row + 1]):
                    self.labels[route_states[entry]].routes = 1
                    self.labelled.push_back(route_states[entry])
                self.distinct_m.assign(1, route_m[row])
                self.variants_left = MAX_VARIANTS
                before = self.walk_indptr.size()
                self._search(ends[row, 0], ends[row, 1], &end_m[row, 0], count)
                found[row] = self.walk_indptr.size() - before
                for state in self.labelled:
                    self.labels[state] = UNSEEN
                self.labelled.clear()
        return int_array(self.arcs), int_array(self.walk_indptr), np.asarray(found)

    cdef int _search(
        self, Py_ssize_t origin, int64_t goal, const double* end_m, size_t count
    ) except -1 nogil:
        # Minus the cost of the cheapest walk through a state, and that state.
        cdef priority_queue[pair[double, int32_t]] queue
        cdef Py_ssize_t state, arc, head, forced_loops, states_left
        cdef double cost, via_cost, max_cost
        self.to_goal.set_goals(&goal, 1)
        max_cost = self.to_goal.at(origin)[0] + self.max_detour
        if max_cost == INFINITY:
            return 0
        self.labels[origin].cost = 0
        self.labels[goal].next_arc = NO_ARC
        self.labelled.push_back(origin)
        self.labelled.push_back(goal)
        # One-way streets may force even the cheapest route through a junction twice.
        forced_loops = self._trace(origin)
        if forced_loops == ENDLESS:
            return 0
        self._keep_if_different(origin, end_m)
        states_left = self.max_states + self.walk.size()
        queue.push(pair[double, int32_t](0, origin))
        while not queue.empty() and states_left and self.distinct_m.size() <= count:
            state = queue.top().second
            queue.pop()
            if self.labels[state].is_settled:
                continue
            self.labels[state].is_settled = True
            states_left -= 1
            # A state gives the same walk as the one before it, unless it turns off that walk.
            arc = self.labels[state].last_arc
            if arc != NO_ARC and arc != self._next_arc(self.source[arc]):
                if self._trace(state) <= forced_loops:
                    self._keep_if_different(origin, end_m)
            for arc in range(self.indptr[state], self.indptr[state + 1]):
                head = self.target[arc]
                cost = self.labels[state].cost + self.arc_cost[arc]
                if cost < self.labels[head].cost and not self.labels[head].is_settled:
                    via_cost = cost + self.to_goal.at(head)[0]
                    if via_cost < max_cost:
                        self.labels[head].cost = cost
                        self.labels[head].last_arc = arc
                        self.labelled.push_back(head)
                        queue.push(pair[double, int32_t](-via_cost, head))
        return 0

    cdef inline Py_ssize_t _next_arc(self, Py_ssize_t state) except? -1 nogil:
        """Find the first arc of the cheapest walk from a state to the goal."""
        cdef Py_ssize_t arc
        cdef double cost, least = INFINITY
        if self.labels[state].next_arc == UNKNOWN_ARC:
            self.labelled.push_back(state)
            self.labels[state].next_arc = NO_ARC
            for arc in range(self.indptr[state], self.indptr[state + 1]):
                cost = self.arc_cost[arc] + self.to_goal.at(self.target[arc])[0]
                if cost < least:
                    least = cost
                    self.labels[state].next_arc = arc
        return self.labels[state].next_arc

    cdef Py_ssize_t _trace(self, Py_ssize_t via) except -1 nogil:
        """Put the cheapest walk through a state in hand, and count its returns to a junction."""
        cdef Py_ssize_t junction, loops = 0
        cdef Py_ssize_t arc = self.labels[via].last_arc
        self.walk.clear()
        while arc != NO_ARC:
            self.walk.push_back(arc)
            arc = self.labels[self.source[arc]].last_arc
        reverse(self.walk.begin(), self.walk.end())
        arc = self._next_arc(via)
        while arc != NO_ARC:
            # Beside an enormous cost, that of a cycle is lost in rounding.
            if self.walk.size() > 2 * self.labels.size():
                return ENDLESS
            self.walk.push_back(arc)
            arc = self._next_arc(self.target[arc])
        self.walk_number += 1
        for arc in self.walk:
            junction = self.junction[self.target[arc]]
            loops += self.last_pass[junction] == self.walk_number
            self.last_pass[junction] = self.walk_number
        return loops

    cdef int _keep_if_different(self, Py_ssize_t origin, const double* end_m) except -1 nogil:
        """Keep the walk in hand if it differs from the given route. Note if it differs from all."""
        cdef Py_ssize_t arc, route
        cdef uint32_t bit = <uint32_t>1 << self.distinct_m.size()
        cdef double length_m = self._metres_on(0, origin, end_m)
        cdef double shared_m
        for route in range(<Py_ssize_t>self.distinct_m.size()):
            shared_m = self._metres_on(<uint32_t>1 << route, origin, end_m)
            if shared_m > self.max_overlap * min(length_m, self.distinct_m[route]):
                if route == 0 or not self.variants_left:
                    return 0
                self.variants_left -= 1
                break
        else:
            self.distinct_m.push_back(length_m)
            self.labels[origin].routes |= bit
            for arc in self.walk:
                self.labels[self.target[arc]].routes |= bit
        self.arcs.insert(self.arcs.end(), self.walk.begin(), self.walk.end())
        self.walk_indptr.push_back(self.arcs.size())
        return 0

    cdef double _metres_on(
        self, uint32_t routes, Py_ssize_t origin, const double* end_m
    ) noexcept nogil:
        """Measure the part of the walk in hand that lies on all the routes with these bits."""
        cdef size_t step
        cdef Py_ssize_t state
        cdef double metres = end_m[0] if self.labels[origin].routes & routes == routes else 0
        for step in range(self.walk.size()):
            state = self.target[self.walk[step]]
            if self.labels[state].routes & routes == routes:
                metres += self.length[state] if step + 1 < self.walk.size() else end_m[1]
        return metres


def select_different(
    const int64_t[::1] query_indptr,
    const int64_t[::1] likeliest_first,
    const double[::1] shared,
    const double[::1] probability,
    double max_overlap,
    size_t count,
):
    """Greedily pick up to `count` routes of each query, that differ from its first and each other.

    `likeliest_first` orders the routes of each query, and `shared` comes from `shared_metres`.
    """
    cdef int64_t[::1] picked = np.empty(probability.shape[0], np.int64)
    cdef vector[Py_ssize_t] chosen
    cdef Py_ssize_t query, first, size, position, route, other, picked_count = 0
    cdef const double* matrix = &shared[0]
    cdef double unclaimed, shorter_m
    with nogil:
        for query in range(query_indptr.shape[0] - 1):
            first = query_indptr[query]
            size = query_indptr[query + 1] - first
            chosen.assign(1, 0)
            # Reranked probabilities are estimates, which could otherwise add up to more than one.
            unclaimed = 1 + 1e-9 - probability[first]
            for position in range(first, first + size):
                route = likeliest_first[position] - first
                if chosen.size() > count:
                    break
                if not (route and 0 < probability[first + route] <= min(probability[first], unclaimed)):
                    continue
                for other in chosen:
                    shorter_m = min(matrix[route * size + route], matrix[other * size + other])
                    if matrix[route * size + other] > max_overlap * shorter_m:
                        break
                else:
                    chosen.push_back(route)
                    unclaimed -= probability[first + route]
                    picked[picked_count] = first + route
                    picked_count += 1
            matrix += size * size
    return np.asarray(picked)[:picked_count]
