"""Z for pairs and its gradient, in numbers that carry an exponent of their own.

This is the elimination of `_elimination.pyx` with the climbs of `_climbs.pyx`, for sums that would
underflow. Its adjoints are flows, the derivatives with respect to logarithms, which stay in range.
"""

cimport cython
from libc.math cimport INFINITY, M_LN2, exp2, floor, frexp, log
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.core.paths._tree cimport DOWN, UP, Tree

import numpy as np


# The number `mantissa * 2 ** exponent`.
cdef struct Wide:
    double mantissa
    int64_t exponent


cdef enum:
    # A term that is so many powers of two below another is nothing beside it.
    SPAN = 128

cdef Wide ZERO = Wide(0, -2**50)
# POWER[SPAN + n] is 2 ** n, and SHRINK[SPAN + n] is that but at most 1. Both begin with zero.
cdef double POWER[2 * SPAN + 1]
cdef double SHRINK[2 * SPAN + 1]
POWER[:] = [0.0, *(2.0**n for n in range(1 - SPAN, SPAN + 1))]
SHRINK[:] = [min(power, 1.0) for power in POWER]


@cython.final
cdef class WideElimination:
    """The LU factors under costs whose sums are known to converge, with their pivots."""

    cdef Tree tree
    cdef const double[::1] pivot
    # The weights of the shortcuts are divided by their state's pivot.
    cdef vector[Wide] arc_weight, weight
    # The flows of the shortcuts, and those of the inverse pivots.
    cdef double[::1] flow, loop_flow

    def __init__(self, Tree tree, const double[::1] cost, const double[::1] pivot):
        cdef vector[Wide] front = vector[Wide](tree.height * tree.height, ZERO)
        cdef Py_ssize_t arc, state
        self.tree = tree
        self.pivot = pivot
        self.flow = np.zeros(tree.shortcut_count + 1)
        self.loop_flow = np.zeros(tree.size)
        with nogil:
            self.weight.resize(tree.shortcut_count + 1)
            for arc in range(cost.shape[0]):
                self.arc_weight.push_back(_exp(-cost[arc]))
            for state in range(tree.size):
                for arc in range(tree.arc_indptr[state], tree.arc_indptr[state + 1]):
                    _add(&front[tree.cell[arc]], self.arc_weight[tree.arc[arc]])
                self._eliminate(state, front.data())

    def log_sums(
        self,
        const int64_t[::1] origins,
        const int64_t[::1] goals,
        const int64_t[::1] origin_rows,
        const int64_t[::1] goal_rows,
        const double[::1] pair_weights,
    ):
        """Compute log Z for pairs of the origins and the goals, and add their weighted flows."""
        cdef Tree tree = self.tree
        cdef Py_ssize_t height = tree.height
        cdef vector[Wide] forward = self._climb(UP, origins)
        cdef vector[Wide] backward = self._climb(DOWN, goals)
        cdef double[:, ::1] forward_flow = np.zeros((origins.shape[0], height))
        cdef double[:, ::1] backward_flow = np.zeros((goals.shape[0], height))
        cdef double[::1] logs = np.full(origin_rows.shape[0], -INFINITY)
        cdef int32_t[::1] ancestors = np.empty(height, np.int32)
        cdef vector[Wide] terms = vector[Wide](height)
        cdef Py_ssize_t pair, origin, goal, common, depth
        cdef Wide total
        cdef double flow
        with nogil:
            for pair in range(logs.shape[0]):
                origin = origin_rows[pair]
                goal = goal_rows[pair]
                common = tree.count_common_ancestors(origins[origin], goals[goal])
                tree.list_ancestors(origins[origin], ancestors)
                total = ZERO
                for depth in range(common):
                    terms[depth] = _product(
                        forward[origin * height + depth], backward[goal * height + depth]
                    )
                    terms[depth].mantissa /= self.pivot[ancestors[depth]]
                    _add(&total, terms[depth])
                if not total.mantissa:
                    continue
                logs[pair] = log(total.mantissa) + M_LN2 * total.exponent
                total = _quotient(pair_weights[pair], total)
                for depth in range(common):
                    flow = _plain(_product(total, terms[depth]))
                    forward_flow[origin, depth] += flow
                    backward_flow[goal, depth] += flow
                    self.loop_flow[ancestors[depth]] += flow
        self._descend(UP, origins, forward, forward_flow)
        self._descend(DOWN, goals, backward, backward_flow)
        return np.asarray(logs)

    def expected_counts(self):
        """Pass the flows of all pairs so far down to the arcs. This can be done only once."""
        cdef Tree tree = self.tree
        # This front holds the derivatives with respect to its cells.
        cdef vector[Wide] front = vector[Wide](tree.height * tree.height, ZERO)
        cdef double[::1] counts = np.empty(self.arc_weight.size())
        cdef Py_ssize_t arc, state
        cdef Wide weight
        with nogil:
            for state in range(tree.size - 1, -1, -1):
                self._eliminate_adjoint(state, front.data())
                for arc in range(tree.arc_indptr[state], tree.arc_indptr[state + 1]):
                    weight = self.arc_weight[tree.arc[arc]]
                    counts[tree.arc[arc]] = _plain(_product(front[tree.cell[arc]], weight))
        return np.asarray(counts)

    cdef void _eliminate(self, Py_ssize_t state, Wide* front) noexcept nogil:
        cdef Py_ssize_t height = self.tree.height
        cdef Py_ssize_t depth = self.tree.depth[state]
        cdef Py_ssize_t direction, shortcut
        cdef Wide* cell
        cdef Wide entering
        front[depth * height + depth] = ZERO
        for direction in range(2):
            for shortcut in range(self._first(direction, state), self._first(direction, state + 1)):
                cell = self._cell(front, direction, depth, shortcut)
                cell.mantissa /= self.pivot[state]
                self.weight[shortcut] = _normalised(cell.mantissa, cell.exponent)
                cell[0] = ZERO
        for shortcut in range(self._first(DOWN, state), self._first(DOWN, state + 1)):
            entering = self.weight[shortcut]
            entering.mantissa *= self.pivot[state]
            self._scatter(UP, state, entering, front + self.tree.head_depth[shortcut] * height)

    cdef void _eliminate_adjoint(self, Py_ssize_t state, Wide* front) noexcept nogil:
        cdef Py_ssize_t height = self.tree.height
        cdef Py_ssize_t depth = self.tree.depth[state]
        cdef Py_ssize_t direction, shortcut
        cdef double pivot = self.pivot[state]
        cdef double loop_flow = self.loop_flow[state]
        cdef double flow
        cdef Wide entering
        cdef Wide* row
        for shortcut in range(self._first(DOWN, state), self._first(DOWN, state + 1)):
            entering = self.weight[shortcut]
            entering.mantissa *= pivot
            row = front + self.tree.head_depth[shortcut] * height
            flow = self._gather(UP, state, entering, row)
            self.flow[shortcut] += flow
            loop_flow -= flow
        for direction in range(2):
            for shortcut in range(self._first(direction, state), self._first(direction, state + 1)):
                flow = self.flow[shortcut]
                loop_flow += flow
                self._cell(front, direction, depth, shortcut)[0] = _quotient(
                    flow / pivot, self.weight[shortcut]
                )
        front[depth * height + depth] = Wide(loop_flow / pivot, 0)

    cdef vector[Wide] _climb(self, Py_ssize_t direction, const int64_t[::1] sources):
        """Sum the upward walks from each source (rows) to its ancestor at each depth."""
        cdef Tree tree = self.tree
        cdef vector[Wide] reached = vector[Wide](sources.shape[0] * tree.height, ZERO)
        cdef Py_ssize_t source, state, depth
        cdef Wide* row
        with nogil:
            for source in range(sources.shape[0]):
                row = &reached[source * tree.height]
                state = sources[source]
                row[tree.depth[state]] = Wide(1, 0)
                for depth in range(tree.depth[state], -1, -1):
                    row[depth] = _normalised(row[depth].mantissa, row[depth].exponent)
                    if row[depth].mantissa:
                        self._scatter(direction, state, row[depth], row)
                    state = tree.parent[state]
        return reached

    cdef void _descend(
        self,
        Py_ssize_t direction,
        const int64_t[::1] sources,
        vector[Wide]& reached,
        double[:, ::1] reached_flow,
    ):
        """Run `_climb` backwards, and add its flows to those of the shortcuts."""
        cdef Tree tree = self.tree
        cdef int32_t[::1] ancestors = np.empty(tree.height, np.int32)
        cdef vector[Wide] derivatives = vector[Wide](tree.height)
        cdef Py_ssize_t source, depth
        cdef double flow
        cdef Wide here
        with nogil:
            for source in range(sources.shape[0]):
                for depth in range(tree.list_ancestors(sources[source], ancestors) + 1):
                    here = reached[source * tree.height + depth]
                    flow = reached_flow[source, depth]
                    if here.mantissa:
                        flow += self._gather(direction, ancestors[depth], here, derivatives.data())
                    derivatives[depth] = _quotient(flow, here)

    cdef inline void _scatter(
        self, Py_ssize_t direction, Py_ssize_t state, Wide here, Wide* sums
    ) noexcept nogil:
        """Pass a sum along a state's shortcuts, to the sums at the depths of their heads."""
        cdef const int32_t* head_depth = &self.tree.head_depth[0]
        cdef const Wide* weight = self.weight.data()
        cdef Py_ssize_t shortcut
        for shortcut in range(self._first(direction, state), self._first(direction, state + 1)):
            _add(&sums[head_depth[shortcut]], _product(here, weight[shortcut]))

    cdef inline double _gather(
        self, Py_ssize_t direction, Py_ssize_t state, Wide here, const Wide* derivatives
    ) noexcept nogil:
        """Add the flows of `_scatter` to the shortcuts, and return their total."""
        cdef const int32_t* head_depth = &self.tree.head_depth[0]
        cdef const Wide* weight = self.weight.data()
        cdef double* flows = &self.flow[0]
        cdef Py_ssize_t shortcut
        cdef double flow, total = 0
        cdef Wide term
        for shortcut in range(self._first(direction, state), self._first(direction, state + 1)):
            term = _product(here, weight[shortcut])
            flow = _plain(_product(term, derivatives[head_depth[shortcut]]))
            flows[shortcut] += flow
            total += flow
        return total

    cdef inline Py_ssize_t _first(self, Py_ssize_t direction, Py_ssize_t state) noexcept nogil:
        return self.tree.start[direction, state]

    cdef inline Wide* _cell(
        self, Wide* front, Py_ssize_t direction, Py_ssize_t depth, Py_ssize_t shortcut
    ) noexcept nogil:
        """Find the cell of the front for a shortcut of the state at this depth."""
        cdef Py_ssize_t head = self.tree.head_depth[shortcut]
        if direction == UP:
            return front + depth * self.tree.height + head
        return front + head * self.tree.height + depth


cdef inline void _add(Wide* total, Wide term) noexcept nogil:
    cdef int64_t lead = _within_span(term.exponent - total.exponent)
    total.mantissa = total.mantissa * SHRINK[SPAN - lead] + term.mantissa * SHRINK[SPAN + lead]
    total.exponent = max(total.exponent, term.exponent)


cdef inline Wide _product(Wide first, Wide second) noexcept nogil:
    return Wide(first.mantissa * second.mantissa, first.exponent + second.exponent)


cdef inline Wide _quotient(double flow, Wide value) noexcept nogil:
    """Divide a flow by the value that carries it. A value of zero carries none."""
    return Wide(flow / value.mantissa, -value.exponent) if value.mantissa else ZERO


cdef inline Wide _normalised(double mantissa, int64_t exponent) noexcept nogil:
    cdef int shift
    mantissa = frexp(mantissa, &shift)
    return Wide(mantissa, exponent + shift) if mantissa else ZERO


cdef inline Wide _exp(double value) noexcept nogil:
    cdef double power = value / M_LN2
    cdef double whole = floor(power)
    return Wide(exp2(power - whole), <int64_t>whole) if power > ZERO.exponent else ZERO


cdef inline double _plain(Wide value) noexcept nogil:
    """Convert a number that is not huge. A tiny one becomes zero."""
    return value.mantissa * POWER[SPAN + _within_span(value.exponent)]


cdef inline int64_t _within_span(int64_t exponent) noexcept nogil:
    return min(max(exponent, -<int64_t>SPAN), <int64_t>SPAN)
