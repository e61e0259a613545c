"""Z to a fixed set of targets, for several queries in one sweep: each has a lane of a SIMD vector.

Lanes never mix, so a result does not depend on the other queries. States are numbered by rank;
`_tree.pyx` explains shortcuts and climbs.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from procab.core.paths._factor cimport Factor
from procab.core.paths._tree cimport Tree
from procab.core.paths._vectors cimport LANES

import numpy as np

from procab._util import aligned_zeros


cdef extern from *:
    """
    #include <string.h>
    // Without the copy, GCC fuses two rounds of the loop round this and loses the vectors.
    #define LOAD_LANES(name, values, row) \\
        double name[LANES]; memcpy(name, values + LANES * (Py_ssize_t)(row), sizeof name)

    VECTORISED void substitute_lanes(
        double* sums, const int64_t* indptr, const int32_t* head, const double* weight,
        Py_ssize_t size
    ) {
        for (Py_ssize_t row = 0; row < size; row++) {
            double total[LANES];
            EACH_LANE total[lane] = sums[LANES * row + lane];
            for (int64_t i = indptr[row]; i < indptr[row + 1]; i++) {
                LOAD_LANES(there, sums, head[i]);
                EACH_LANE total[lane] += weight[i] * there[lane];
            }
            EACH_LANE sums[LANES * row + lane] = total[lane];
        }
    }

    VECTORISED void substitute_lanes_transposed(
        double* sums, const int64_t* indptr, const int32_t* head, const double* weight,
        Py_ssize_t size
    ) {
        for (Py_ssize_t row = size - 1; row >= 0; row--) {
            double here[LANES];
            EACH_LANE here[lane] = sums[LANES * row + lane];
            for (int64_t i = indptr[row]; i < indptr[row + 1]; i++) {
                double* there = sums + LANES * (Py_ssize_t)head[i];
                const double factor = weight[i];
                EACH_LANE there[lane] += factor * here[lane];
            }
        }
    }

    VECTORISED void gather_lanes(
        double* __restrict total, const double* __restrict values, const int32_t* slot,
        const int32_t* head, const double* weight, Py_ssize_t size
    ) {
        double sums[LANES] = {0};
        for (Py_ssize_t i = 0; i < size; i++) {
            LOAD_LANES(there, values, slot[head[i]]);
            EACH_LANE sums[lane] += weight[i] * there[lane];
        }
        EACH_LANE total[lane] += sums[lane];
    }

    VECTORISED int64_t count_below(const double* x, double limit, Py_ssize_t size) {
        int64_t count = 0;
        for (Py_ssize_t i = 0; i < size; i++) count += x[i] < limit;
        return count;
    }
    """
    int64_t count_below(const double* x, double limit, Py_ssize_t size) noexcept nogil

    # Back substitution: for each row in turn, sums[row] += weight[i] * sums[head[i]]
    void substitute_lanes(
        double* sums, const int64_t* indptr, const int32_t* head, const double* weight, Py_ssize_t size
    ) noexcept nogil

    # Its transpose: from the last row to the first, sums[head[i]] += weight[i] * sums[row]
    void substitute_lanes_transposed(
        double* sums, const int64_t* indptr, const int32_t* head, const double* weight, Py_ssize_t size
    ) noexcept nogil

    # total += weight[i] * values[slot[head[i]]]
    void gather_lanes(
        double* total,
        const double* values,
        const int32_t* slot,
        const int32_t* head,
        const double* weight,
        Py_ssize_t size,
    ) noexcept nogil


@cython.final
cdef class TargetSelection:
    """The DOWN factor restricted to some targets and their ancestors, which is all that they need.

    The selected states are numbered afresh, so that a sweep runs through contiguous memory.
    """

    cdef Factor up
    cdef const double[::1] pivot
    # The index in the selection of each state, or -1; and that of each target.
    cdef int32_t[::1] index_of, target_index
    # The selected shortcuts, in CSR form. A spare one gives an empty array an address.
    cdef int64_t[::1] indptr
    cdef int32_t[::1] head
    cdef double[::1] weight

    def __init__(self, Factor up, Factor down, const double[::1] pivot, const int64_t[::1] targets):
        cdef Tree tree = up.tree
        cdef Py_ssize_t state, shortcut, index, copied = 0
        cdef const int64_t[::1] selected
        self.up = up
        self.pivot = pivot
        self.index_of = np.full(tree.size, -1, np.int32)
        for index in range(targets.shape[0]):
            state = targets[index]
            while state >= 0 and self.index_of[state] < 0:
                self.index_of[state] = 0
                state = tree.parent[state]
        states = np.flatnonzero(np.asarray(self.index_of) == 0)
        degree = np.diff(down.indptr)[states]
        # By depth, so that heads come first; then by degree, which helps the branch predictor.
        order = np.lexsort((degree, np.asarray(tree.depth)[states]))
        selected = states[order]
        self.indptr = np.append(0, degree[order].cumsum())
        self.head = np.empty(degree.sum() + 1, np.int32)
        self.weight = np.empty(degree.sum() + 1)
        with nogil:
            for index in range(selected.shape[0]):
                state = selected[index]
                self.index_of[state] = index
                for shortcut in range(down.indptr[state], down.indptr[state + 1]):
                    self.head[copied] = self.index_of[down.head[shortcut]]
                    self.weight[copied] = down.weight[shortcut]
                    copied += 1
        self.target_index = np.asarray(self.index_of)[targets]

    def rows(self, const int64_t[::1] origins, double tiny):
        """Compute Z from each origin (rows) to each target (columns). Count each row's tiny sums."""
        cdef int32_t[::1] ancestors = np.empty(self.up.tree.height, np.int32)
        cdef double[::1] reached = np.empty(self.up.tree.height)
        cdef Py_ssize_t size = self.indptr.shape[0] - 1
        cdef double[:, ::1] sums = aligned_zeros(size + 1, LANES)
        cdef double[:, ::1] result = np.empty((origins.shape[0], self.target_index.shape[0]))
        cdef int64_t[::1] tiny_counts = np.empty(origins.shape[0], np.int64)
        cdef Py_ssize_t sweep, first, count, lane, depth, index, target
        with nogil:
            for sweep in range((origins.shape[0] + LANES - 1) // LANES):
                first = sweep * LANES
                count = min(<Py_ssize_t>LANES, origins.shape[0] - first)
                if first:
                    memset(&sums[0, 0], 0, size * LANES * sizeof(double))
                for lane in range(count):
                    for depth in range(self.up.climb(origins[first + lane], ancestors, reached) + 1):
                        index = self.index_of[ancestors[depth]]
                        if index >= 0:
                            sums[index, lane] = reached[depth] / self.pivot[ancestors[depth]]
                substitute_lanes(&sums[0, 0], &self.indptr[0], &self.head[0], &self.weight[0], size)
                for target in range(result.shape[1]):
                    for lane in range(count):
                        result[first + lane, target] = sums[self.target_index[target], lane]
                for lane in range(first, first + count):
                    tiny_counts[lane] = count_below(&result[lane, 0], tiny, result.shape[1])
        return np.asarray(result), np.asarray(tiny_counts)

    def mixtures(
        self, const double[:, ::1] weights, const int64_t[::1] rows, const int64_t[::1] origins
    ):
        """Compute `Z[origin, targets] @ weights[row]` for each pair. The rows must be ascending."""
        cdef Py_ssize_t size = self.indptr.shape[0] - 1
        cdef double[:, ::1] sums = aligned_zeros(size + 1, LANES)
        cdef double[::1] result = np.empty(origins.shape[0])
        cdef LazyMixtures mixtures = LazyMixtures(self, sums)
        cdef Py_ssize_t first, count, lane, target, pair = 0
        with nogil:
            while pair < rows.shape[0]:
                first = rows[pair]
                count = min(<Py_ssize_t>LANES, weights.shape[0] - first)
                if pair:
                    memset(&sums[0, 0], 0, size * LANES * sizeof(double))
                    mixtures.clear()
                for target in range(weights.shape[1]):
                    for lane in range(count):
                        sums[self.target_index[target], lane] += weights[first + lane, target]
                substitute_lanes_transposed(
                    &sums[0, 0], &self.indptr[0], &self.head[0], &self.weight[0], size
                )
                while pair < rows.shape[0] and rows[pair] < first + count:
                    result[pair] = mixtures.at(origins[pair], rows[pair] - first)
                    pair += 1
        return np.asarray(result)


@cython.final
cdef class LazyMixtures:
    """Back substitution with the UP factor, only at the states asked for and at their ancestors."""

    cdef TargetSelection selection
    # The result of forward substitution, at the selected states.
    cdef double[:, ::1] sums
    # The states that have been computed, and their lanes. `slot` is each state's index there, or -1.
    cdef vector[int32_t] computed
    cdef vector[double] values
    cdef int32_t[::1] slot, ancestors

    def __init__(self, TargetSelection selection, double[:, ::1] sums):
        self.selection = selection
        self.sums = sums
        self.slot = np.full(selection.up.tree.size, -1, np.int32)
        self.ancestors = np.empty(selection.up.tree.height, np.int32)

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t state
        for state in self.computed:
            self.slot[state] = -1
        self.computed.clear()
        self.values.clear()

    cdef double at(self, Py_ssize_t state, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t index, count = 0
        cdef Py_ssize_t ancestor = state
        while ancestor >= 0 and self.slot[ancestor] < 0:
            self.ancestors[count] = ancestor
            count += 1
            ancestor = self.selection.up.tree.parent[ancestor]
        for index in range(count - 1, -1, -1):
            self._compute(self.ancestors[index])
        return self.values[LANES * <Py_ssize_t>self.slot[state] + lane]

    cdef inline void _compute(self, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t lane, start = self.values.size()
        cdef Py_ssize_t index = self.selection.index_of[state]
        cdef Py_ssize_t shortcut = self.selection.up.indptr[state]
        self.slot[state] = self.computed.size()
        self.computed.push_back(state)
        self.values.resize(start + LANES)
        if index >= 0:
            for lane in range(LANES):
                self.values[start + lane] = self.sums[index, lane] / self.selection.pivot[state]
        gather_lanes(
            &self.values[start],
            self.values.data(),
            &self.slot[0],
            &self.selection.up.head[shortcut],
            &self.selection.up.weight[shortcut],
            self.selection.up.indptr[state + 1] - shortcut,
        )
