"""Least-cost walks that avoid some states, by A* with CH-Potentials (Strasser and Zeitz 2021).

The potential is the least cost to the destination if nothing is avoided. The contraction hierarchy
gives it on demand. It is consistent, so arcs may have negative costs.
"""

cimport cython
from cython.operator cimport dereference
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from procab.core.paths._tree cimport DOWN, UP, Tree

import numpy as np


@cython.final
cdef class Potentials:
    """The least costs to one destination, computed only where asked for. States are by rank."""

    cdef Tree tree
    cdef const double[::1] cost
    # The least cost from each state, or NaN; and the states for which it has been computed.
    cdef double[::1] least
    cdef vector[int32_t] computed
    cdef int32_t[::1] ancestors
    cdef Py_ssize_t destination

    def __init__(self, Tree tree, const double[::1] cost):
        self.tree = tree
        self.cost = cost
        self.least = np.full(tree.size, np.nan)
        self.ancestors = np.empty(tree.height, np.int32)
        self.destination = -1

    def from_all(self, Py_ssize_t destination):
        """Give the least cost from each state. The next call overwrites the array."""
        cdef Py_ssize_t state
        with nogil:
            self.set_destination(destination)
            for state in range(self.tree.size - 1, -1, -1):
                if isnan(self.least[state]):
                    self._complete(state, INFINITY)
        return np.asarray(self.least)

    cdef void set_destination(self, Py_ssize_t destination) noexcept nogil:
        """Search upwards from the destination, and complete the costs of its ancestors."""
        cdef Py_ssize_t depth, destination_depth, state, shortcut, head
        cdef double here
        if destination == self.destination:
            return
        self.destination = destination
        for state in self.computed:
            self.least[state] = NAN
        self.computed.clear()
        destination_depth = self.tree.list_ancestors(destination, self.ancestors)
        for depth in range(destination_depth):
            self.least[self.ancestors[depth]] = INFINITY
        self.least[destination] = 0
        for depth in range(destination_depth, 0, -1):
            state = self.ancestors[depth]
            here = self.least[state]
            for shortcut in range(self.tree.start[DOWN, state], self.tree.start[DOWN, state + 1]):
                head = self.tree.head[shortcut]
                self.least[head] = min(self.least[head], here + self.cost[shortcut])
        for depth in range(destination_depth + 1):
            self._complete(self.ancestors[depth], self.least[self.ancestors[depth]])

    cdef double at(self, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t index, count = 0
        cdef Py_ssize_t ancestor = state
        while ancestor >= 0 and isnan(self.least[ancestor]):
            self.ancestors[count] = ancestor
            count += 1
            ancestor = self.tree.parent[ancestor]
        for index in range(count - 1, -1, -1):
            self._complete(self.ancestors[index], INFINITY)
        return self.least[state]

    cdef inline void _complete(self, Py_ssize_t state, double least) noexcept nogil:
        cdef Py_ssize_t shortcut
        for shortcut in range(self.tree.start[UP, state], self.tree.start[UP, state + 1]):
            least = min(least, self.cost[shortcut] + self.least[self.tree.head[shortcut]])
        self.least[state] = least
        self.computed.push_back(state)


@cython.final
cdef class BackwardFlood:
    """Finds, a state at a time, all that lead to a destination without entering an avoided state.

    If the avoided states cut a small part off, this ends long before A* has searched the rest.
    """

    cdef const int64_t[::1] indptr, source, arc
    cdef const double[::1] cost
    # The number of the last query that found or avoids each state, and the states still to visit.
    cdef int64_t[::1] marked
    cdef vector[int64_t] stack
    cdef Py_ssize_t query, origin
    cdef bint has_met_origin

    def __init__(self, indptr, source, arc, const double[::1] cost):
        self.indptr = indptr
        self.source = source
        self.arc = arc
        self.cost = cost
        self.marked = np.zeros(len(indptr) - 1, np.int64)

    cdef void start(
        self, Py_ssize_t origin, Py_ssize_t destination, const int64_t[::1] avoided
    ) noexcept nogil:
        cdef Py_ssize_t entry
        self.query += 1
        self.origin = origin
        self.has_met_origin = False
        for entry in range(avoided.shape[0]):
            self.marked[avoided[entry]] = self.query
        self.stack.assign(1, destination)

    cdef bint step(self) noexcept nogil:
        """Visit one more state. Return False once it is certain that there is no walk."""
        cdef Py_ssize_t entry, state
        if self.has_met_origin or self.stack.empty():
            return self.has_met_origin
        state = self.stack.back()
        self.stack.pop_back()
        for entry in range(self.indptr[state], self.indptr[state + 1]):
            if self.cost[self.arc[entry]] < INFINITY:
                self.has_met_origin |= self.source[entry] == self.origin
                if self.marked[self.source[entry]] != self.query:
                    self.marked[self.source[entry]] = self.query
                    self.stack.push_back(self.source[entry])
        return True


cdef struct Label:
    # The least cost to a state so far, with the last arc of that walk and the state before it.
    double cost
    int64_t arc, previous
    bint is_closed, is_known


cdef Label UNSEEN = Label(INFINITY, -1, -1, False, False)


cdef struct Step:
    # The least cost from a state to the destination, the first arc of that walk, and its next step.
    double cost
    int32_t arc, next


# The first two steps are the ends of all walks, and of all searches that found none.
cdef enum:
    UNKNOWN = -1
    ARRIVED = 0
    NO_WALK = 1


@cython.final
cdef class Search:
    """A* that ends at the first state from which the rest of the walk is known."""

    cdef Potentials potentials
    cdef BackwardFlood flood
    cdef const int64_t[::1] rank, indptr, target
    cdef const double[::1] cost
    cdef vector[Label] labels
    cdef vector[int64_t] seen
    cdef vector[Step] steps
    # The step from a state in a tree of walks, under the key `tree * state count + state`.
    cdef unordered_map[int64_t, int32_t] step_of

    def __init__(self, potentials, flood, rank, indptr, target, cost):
        self.potentials = potentials
        self.flood = flood
        self.rank = rank
        self.indptr = indptr
        self.target = target
        self.cost = cost
        self.labels.assign(<size_t>len(rank), UNSEEN)
        self.forget()

    @property
    def step_count(self):
        return self.step_of.size()

    def forget(self):
        self.step_of.clear()
        self.steps.assign(1, Step(0, -1, UNKNOWN))
        self.steps.push_back(Step(INFINITY, -1, UNKNOWN))

    def run(
        self,
        const int64_t[::1] order,
        const int64_t[::1] origins,
        const int64_t[::1] destinations,
        const int64_t[::1] trees,
        const int64_t[::1] avoided,
        const int64_t[::1] avoided_indptr,
    ):
        """Answer the queries in this order. Return the arcs of all walks, and their indptr."""
        cdef int32_t[::1] first_step = np.empty(origins.shape[0], np.int32)
        cdef int64_t[::1] indptr = np.zeros(origins.shape[0] + 1, np.int64)
        cdef vector[int64_t] arcs
        cdef Py_ssize_t index, query, step
        with nogil:
            for index in range(order.shape[0]):
                query = order[index]
                first_step[query] = self._first_step(
                    origins[query],
                    destinations[query],
                    trees[query] * self.rank.shape[0],
                    avoided[avoided_indptr[query] : avoided_indptr[query + 1]],
                )
            for query in range(origins.shape[0]):
                step = first_step[query]
                while step > NO_WALK:
                    arcs.push_back(self.steps[step].arc)
                    step = self.steps[step].next
                indptr[query + 1] = arcs.size()
            arcs.push_back(0)  # A view may not be empty.
        all_arcs = np.array(<int64_t[:arcs.size()]>arcs.data())[:indptr[origins.shape[0]]]
        return all_arcs, np.asarray(indptr)

    cdef Py_ssize_t _first_step(
        self,
        Py_ssize_t origin,
        Py_ssize_t destination,
        int64_t tree_key,
        const int64_t[::1] avoided,
    ) noexcept nogil:
        cdef Py_ssize_t entry, arc, step = self._known_step(tree_key + origin)
        cdef Py_ssize_t state
        if step != UNKNOWN and origin != destination:
            return step
        for entry in range(avoided.shape[0]):
            if avoided[entry] == destination:
                return NO_WALK
        self.step_of[tree_key + destination] = ARRIVED
        self.potentials.set_destination(self.rank[destination])
        self.flood.start(origin, destination, avoided)
        for entry in range(avoided.shape[0]):
            self.labels[avoided[entry]].is_closed = True
            self.seen.push_back(avoided[entry])
        state = self._reach_known_state(origin, tree_key)
        step = NO_WALK if state < 0 else self._known_step(tree_key + state)
        while state >= 0:
            arc = self.labels[state].arc
            self.steps.push_back(Step(self.cost[arc] + self.steps[step].cost, arc, step))
            step = self.steps.size() - 1
            state = self.labels[state].previous
            if state >= 0:
                self.step_of[tree_key + state] = step
        if origin != destination:
            self.step_of[tree_key + origin] = step
        for state in self.seen:
            self.labels[state] = UNSEEN
        self.seen.clear()
        return step

    cdef Py_ssize_t _reach_known_state(self, Py_ssize_t origin, int64_t tree_key) noexcept nogil:
        """Search until the best state has a known step, and return it; -1 if there is none."""
        cdef priority_queue[pair[double, int64_t]] queue
        # The origin starts without a label, so that a walk may come back to it.
        cdef Py_ssize_t arc, onward, step, state = origin, previous = -1
        cdef double through, rest, so_far = 0
        while self.flood.step():
            for arc in range(self.indptr[state], self.indptr[state + 1]):
                onward = self.target[arc]
                through = so_far + self.cost[arc]
                if not self.labels[onward].is_closed and through < self.labels[onward].cost:
                    step = self._known_step(tree_key + onward)
                    if step == UNKNOWN:
                        rest = self.potentials.at(self.rank[onward])
                    else:
                        rest = self.steps[step].cost
                    if rest < INFINITY:
                        self.labels[onward] = Label(through, arc, previous, False, step != UNKNOWN)
                        self.seen.push_back(onward)
                        queue.push(pair[double, int64_t](-(through + rest), onward))
            while not queue.empty() and self.labels[queue.top().second].is_closed:
                queue.pop()
            if queue.empty():
                break
            state = previous = queue.top().second
            if self.labels[state].is_known:
                return state
            self.labels[state].is_closed = True
            so_far = self.labels[state].cost
        return -1

    cdef inline Py_ssize_t _known_step(self, int64_t key) noexcept nogil:
        cdef unordered_map[int64_t, int32_t].iterator found = self.step_of.find(key)
        return UNKNOWN if found == self.step_of.end() else dereference(found).second
