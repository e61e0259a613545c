"""Columns of Z, or of least costs, that are computed only where they are asked for.

One climb serves LANES goals, each in one lane of a SIMD vector. A state's values then follow from
those of its ancestors, by back substitution or as in lazy PHAST (Strasser and Zeitz 2021). No lane
affects another. `_tree.pyx` explains shortcuts and climbs, and `_cheapest.pyx` their children.

A query meets few states, so their values are packed in the order in which they are met. A state's
place in that order is its slot. Its values are complete once they include the walks that climb.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc
from libcpp.algorithm cimport count as occurrences, reverse
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array
from procab.core.paths._tree cimport DOWN, UP, Tree
from procab.core.paths._vectors cimport LANES

import numpy as np

cdef extern from *:
    """
    #include <string.h>
    #define ADD_PRODUCT(total, weight, value) ((total) + (weight) * (value))
    #define MIN_OF_SUM(total, cost, value) ((cost) + (value) < (total) ? (cost) + (value) : (total))

    // Without the copy to `there`, GCC fuses two rounds of the inner loop and loses the vectors.
    #define SWEEP(name, each_shortcut, after) VECTORISED void name( \\
        double* values, const int32_t* slot, const int32_t* states, Py_ssize_t count, \\
        const int64_t* indptr, const int32_t* head, const double* weight \\
    ) { \\
        while (count--) { \\
            const int64_t state = states[count], stop = indptr[state + 1]; \\
            double* const own = values + LANES * (Py_ssize_t)slot[state]; \\
            double here[LANES], there[LANES]; \\
            EACH_LANE here[lane] = own[lane]; \\
            for (int64_t i = indptr[state]; i < stop; i++) { \\
                double* const other = values + LANES * (Py_ssize_t)slot[head[i]]; \\
                const double step = weight[i]; \\
                each_shortcut; \\
            } \\
            after; \\
        } \\
    }
    #define SCATTER(name, JOIN) SWEEP( \\
        name, EACH_LANE other[lane] = JOIN(other[lane], step, here[lane]), \\
    )
    #define GATHER(name, JOIN) SWEEP( \\
        name, \\
        memcpy(there, other, sizeof there); \\
        EACH_LANE here[lane] = JOIN(here[lane], step, there[lane]), \\
        EACH_LANE own[lane] = here[lane] \\
    )
    SCATTER(scatter_sums, ADD_PRODUCT)
    SCATTER(scatter_minima, MIN_OF_SUM)
    GATHER(gather_sums, ADD_PRODUCT)
    GATHER(gather_minima, MIN_OF_SUM)
    typedef void (*Sweep)(
        double*, const int32_t*, const int32_t*, Py_ssize_t, const int64_t*, const int32_t*,
        const double*
    );
    static const Sweep SCATTERS[] = {scatter_sums, scatter_minima};
    static const Sweep GATHERS[] = {gather_sums, gather_minima};
    """
    # A sweep visits some states, the last one first. It passes the values of each on to the heads
    # of its shortcuts, or else collects theirs. Each list has the sweep for sums, then for minima.
    ctypedef void (*Sweep)(
        double* values,
        const int32_t* slot,
        const int32_t* states,
        Py_ssize_t count,
        const int64_t* indptr,
        const int32_t* head,
        const double* weight,
    ) noexcept nogil
    const Sweep* SCATTERS
    const Sweep* GATHERS

cdef enum:
    NO_LANE = -1
    VECTOR_BYTES = 64


@cython.final
cdef class LazyColumns:
    """The values from any state to each of up to LANES goals.

    Args:
        tree: The elimination tree.
        rank: The rank of each state.
        weight: The weight of each shortcut in the LU factors, or else its least cost.
        pivot: The pivots of the LU factors, or None for least costs.
    """

    def __cinit__(self, Tree tree not None, rank, weight, pivot=None):
        self.tree = tree
        self.rank = rank
        self.weight = weight
        self.is_least = pivot is None
        self.pivot = pivot
        self.slot = <int32_t*>calloc(tree.size + 1, sizeof(int32_t))
        self.slot_state = <int32_t*>malloc((tree.size + 1) * sizeof(int32_t))
        self.pending = <int32_t*>malloc((tree.size + 1) * sizeof(int32_t))
        self.is_complete = <int8_t*>malloc(tree.size + 1)
        self.goal_lane = <int8_t*>malloc(tree.size + 1)
        self.memory = <char*>malloc((tree.size + 2) * VECTOR_BYTES)
        if not (
            self.slot and self.slot_state and self.pending
            and self.is_complete and self.goal_lane and self.memory
        ):
            raise MemoryError
        self.values = <double*>(self.memory + -<size_t>self.memory % VECTOR_BYTES)
        self.slot_count = 1
        self.is_complete[0] = False
        self.goal_lane[0] = NO_LANE

    def __dealloc__(self):
        free(self.slot)
        free(self.slot_state)
        free(self.pending)
        free(self.is_complete)
        free(self.goal_lane)
        free(self.memory)

    cdef void set_goals(self, const int64_t* goals, Py_ssize_t count) noexcept nogil:
        """Forget the columns so far, and climb from the first LANES distinct ones of some goals."""
        cdef Py_ssize_t index, state, path_start, lane = 0, listed = 0
        cdef double empty_walk = 0 if self.is_least else 1
        for index in range(1, self.slot_count):
            self.slot[self.slot_state[index]] = 0
        self.slot_count = 1
        for index in range(count):
            if self.lane_of(goals[index]) != NO_LANE:
                continue
            # Every state is listed after its parent, and so is visited before it.
            path_start = listed
            state = self.rank[goals[index]]
            while state >= 0 and not self.slot[state]:
                self._add_slot(state)
                self.pending[listed] = state
                listed += 1
                state = self.tree.parent[state]
            reverse(&self.pending[path_start], &self.pending[listed])
            state = self.rank[goals[index]]
            self.goal_lane[self.slot[state]] = lane
            self.values[LANES * <Py_ssize_t>self.slot[state] + lane] = empty_walk
            lane += 1
            if lane == LANES:
                break
        _sweep(self, SCATTERS[self.is_least], DOWN, listed)
        if not self.is_least:
            for index in range(1, self.slot_count):
                _scale(self.values + LANES * index, 1 / self.pivot[self.slot_state[index]])

    cdef Py_ssize_t lane_of(self, Py_ssize_t goal) noexcept nogil:
        """Return the lane of a state, or -1 if it is not one of the goals."""
        return self.goal_lane[self.slot[self.rank[goal]]]

    cdef void _complete(self, Py_ssize_t state) noexcept nogil:
        """Compute the values at a rank and at those of its ancestors that lack them."""
        cdef Py_ssize_t listed = 0
        while state >= 0 and not self.is_complete[self.slot[state]]:
            if not self.slot[state]:
                self._add_slot(state)
            self.is_complete[self.slot[state]] = True
            self.pending[listed] = state
            listed += 1
            state = self.tree.parent[state]
        _sweep(self, GATHERS[self.is_least], UP, listed)

    cdef inline void _add_slot(self, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t lane, slot = self.slot_count
        cdef double* own = self.values + LANES * slot
        cdef double no_walk = INFINITY if self.is_least else 0
        self.slot_count += 1
        self.slot_state[slot] = state
        self.slot[state] = slot
        for lane in range(LANES):
            own[lane] = no_walk
        self.is_complete[slot] = False
        self.goal_lane[slot] = NO_LANE

    def pairs(
        self,
        const int64_t[::1] origins,
        const int64_t[::1] goals,
        const int64_t[::1] indptr,
        const int32_t[:, ::1] children=None,
    ):
        """Compute the value of each pair. The pairs of one group in `indptr` share their work.

        Returns:
            The values; and, given the `children` of the shortcuts, the arcs of the cheapest walks
            and their indptr. Otherwise no walk has any arcs.
        """
        cdef vector[double] values = vector[double](origins.shape[0])
        cdef vector[int64_t] waiting, waiting_goals, arcs, arc_indptr = [0]
        cdef Py_ssize_t batch, pair, lane, left
        cdef Tracer tracer = None if children is None else Tracer(self, origins.shape[0])
        cdef bint is_traced = tracer is not None
        cdef vector[int64_t] batches = batch_pairs(origins, goals, indptr, self.tree.size)
        with nogil:
            for batch in range(<Py_ssize_t>batches.size() - 1):
                for pair in range(batches[batch], batches[batch + 1]):
                    waiting.push_back(pair)
                    waiting_goals.push_back(goals[pair])
                # Each climb answers the pairs of LANES goals. The others wait for the next.
                while not waiting.empty():
                    self.set_goals(waiting_goals.data(), waiting.size())
                    if is_traced:
                        tracer.keep_climb()
                    left = 0
                    for pair in waiting:
                        lane = self.lane_of(goals[pair])
                        if lane == NO_LANE:
                            waiting[left] = pair
                            waiting_goals[left] = goals[pair]
                            left += 1
                            continue
                        values[pair] = self.at(origins[pair])[lane]
                        if is_traced and values[pair] < INFINITY:
                            tracer.trace(pair, self.rank[origins[pair]], self.rank[goals[pair]], lane)
                    waiting.resize(left)
                    waiting_goals.resize(left)
            if is_traced:
                for pair in range(origins.shape[0]):
                    tracer.unpack(pair, children, arcs)
                    arc_indptr.push_back(arcs.size())
        return float_array(values), int_array(arcs), int_array(arc_indptr)


cdef vector[int64_t] batch_pairs(
    const int64_t[::1] origins, const int64_t[::1] goals, const int64_t[::1] indptr, size_t size
) except *:
    """Validate some pairs of states, and join their groups for as long as the goals fit the lanes.

    Returns:
        The indptr of the joined groups.
    """
    cdef vector[int64_t] batches = [0], distinct
    cdef Py_ssize_t index, group
    if origins.shape[0] != goals.shape[0]:
        raise ValueError("every pair needs an origin and a destination")
    for index in range(origins.shape[0]):
        if <size_t>origins[index] >= size or <size_t>goals[index] >= size:
            raise IndexError("no such state")
    for group in range(indptr.shape[0]):
        if not (indptr[group - 1] if group else 0) <= indptr[group] <= origins.shape[0]:
            raise IndexError("no such pair")
    with nogil:
        for group in range(indptr.shape[0] - 1):
            _add_distinct(distinct, goals, indptr[group], indptr[group + 1])
            if distinct.size() > LANES and indptr[group] > batches.back():
                batches.push_back(indptr[group])
                distinct.clear()
                _add_distinct(distinct, goals, indptr[group], indptr[group + 1])
        batches.push_back(origins.shape[0])
    return batches


cdef int _add_distinct(
    vector[int64_t]& distinct, const int64_t[::1] goals, Py_ssize_t first, Py_ssize_t stop
) except -1 nogil:
    """Add some goals to a set, until it has more than LANES."""
    cdef Py_ssize_t index
    for index in range(first, stop):
        if distinct.size() > LANES:
            break
        if not occurrences(distinct.begin(), distinct.end(), goals[index]):
            distinct.push_back(goals[index])
    return 0


cdef inline void _sweep(
    LazyColumns columns, Sweep sweep, Py_ssize_t direction, Py_ssize_t count
) noexcept nogil:
    sweep(
        columns.values,
        columns.slot,
        columns.pending,
        count,
        &columns.tree.start[direction, 0],
        &columns.tree.head[0],
        &columns.weight[0],
    )


cdef inline void _scale(double* values, double factor) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        values[lane] *= factor


@cython.final
cdef class Tracer:
    """Finds the walks behind some least costs.

    No predecessors are stored: a walk takes the shortcuts whose costs add up exactly.
    """

    cdef LazyColumns columns
    cdef Tree tree
    # By slot and lane, the least cost straight down to the goal.
    cdef vector[double] descent
    cdef int32_t[::1] ancestors
    # The walk of each pair is `shortcuts[first[pair]:stop[pair]]`.
    cdef vector[int32_t] shortcuts, stack
    cdef vector[Py_ssize_t] first, stop

    def __init__(self, LazyColumns columns, Py_ssize_t pair_count):
        self.columns = columns
        self.tree = columns.tree
        self.ancestors = np.empty(self.tree.height, np.int32)
        self.first.resize(pair_count)
        self.stop.resize(pair_count)

    cdef int keep_climb(self) except -1 nogil:
        """Copy the result of the climb from the goals, before any values are completed."""
        cdef double* values = self.columns.values
        self.descent.assign(values, values + LANES * self.columns.slot_count)
        return 0

    cdef int trace(
        self, Py_ssize_t pair, Py_ssize_t origin, Py_ssize_t goal, Py_ssize_t lane
    ) except -1 nogil:
        """List the shortcuts of the cheapest walk between two ranks, as the walk of a pair."""
        self.first[pair] = self.shortcuts.size()
        self._trace_down(self._trace_up(origin, lane), goal, lane)
        self.stop[pair] = self.shortcuts.size()
        return 0

    cdef Py_ssize_t _trace_up(self, Py_ssize_t state, Py_ssize_t lane) except -1 nogil:
        """List the shortcuts from a rank to the highest of its walk, and return that."""
        cdef const double* least = self.columns.values + lane
        cdef const int32_t* slot = self.columns.slot
        cdef Py_ssize_t shortcut, head
        cdef double through_head
        while True:
            for shortcut in range(self.tree.start[UP, state], self.tree.start[UP, state + 1]):
                head = self.tree.head[shortcut]
                through_head = self.columns.weight[shortcut] + least[LANES * slot[head]]
                if through_head == least[LANES * slot[state]]:
                    self.shortcuts.push_back(shortcut)
                    state = head
                    break
            else:
                return state

    cdef int _trace_down(self, Py_ssize_t top, Py_ssize_t goal, Py_ssize_t lane) except -1 nogil:
        """List the shortcuts from one of the goal's ancestors down to the goal."""
        cdef const double* descent = self.descent.data() + lane
        cdef const int32_t* slot = self.columns.slot
        cdef Py_ssize_t depth, state, shortcut
        cdef Py_ssize_t goal_depth = self.tree.list_ancestors(goal, self.ancestors)
        cdef double rest
        for depth in range(self.tree.depth[top] + 1, goal_depth + 1):
            state = self.ancestors[depth]
            rest = descent[LANES * slot[state]]
            if rest == INFINITY:
                continue
            # The nearest heads come last.
            shortcut = self.tree.start[DOWN, state + 1] - 1
            while shortcut > self.tree.start[DOWN, state] and self.tree.head[shortcut] < top:
                shortcut -= 1
            if shortcut < self.tree.start[DOWN, state] or self.tree.head[shortcut] != top:
                continue
            if self.columns.weight[shortcut] + rest == descent[LANES * slot[top]]:
                self.shortcuts.push_back(shortcut)
                top = state
        return 0

    cdef int unpack(
        self, Py_ssize_t pair, const int32_t[:, ::1] children, vector[int64_t]& arcs
    ) except -1 nogil:
        """Append the arcs that the shortcuts of a pair's walk stand for."""
        cdef Py_ssize_t index, shortcut
        for index in range(self.stop[pair] - 1, self.first[pair] - 1, -1):
            self.stack.push_back(self.shortcuts[index])
        while not self.stack.empty():
            shortcut = self.stack.back()
            self.stack.pop_back()
            while children[shortcut, 1] >= 0:
                self.stack.push_back(children[shortcut, 1])
                shortcut = children[shortcut, 0]
            arcs.push_back(children[shortcut, 0])
        return 0
