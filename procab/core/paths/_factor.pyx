"""Entries, rows and columns of Z, by triangular solves with the LU factors of I - A.

States are numbered by rank; `_tree.pyx` explains shortcuts and climbs.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from procab.core.paths._tree cimport Tree

import numpy as np


@cython.final
cdef class Factor:
    """One triangular factor: the shortcuts of one direction, with their weights."""

    def __init__(self, Tree tree, Py_ssize_t direction, double[::1] weight):
        self.tree = tree
        self.indptr = tree.start[direction]
        self.head = tree.head
        self.head_depth = tree.head_depth
        self.weight = weight

    cdef Py_ssize_t climb(
        self, Py_ssize_t source, int32_t[::1] ancestors, double[::1] reached
    ) noexcept nogil:
        """Sum the upward walks from the source to each ancestor. Return the source's depth.

        The ancestors and their sums are written to `ancestors` and `reached`, by depth.
        """
        cdef Py_ssize_t depth, state, shortcut
        cdef Py_ssize_t source_depth = self.tree.list_ancestors(source, ancestors)
        cdef double here
        for depth in range(source_depth):
            reached[depth] = 0
        reached[source_depth] = 1
        for depth in range(source_depth, 0, -1):
            here = reached[depth]
            if here != 0:
                state = ancestors[depth]
                for shortcut in range(self.indptr[state], self.indptr[state + 1]):
                    reached[self.head_depth[shortcut]] += here * self.weight[shortcut]
        return source_depth


def table(
    Factor up,
    Factor down,
    const double[::1] pivot,
    const int64_t[::1] origins,
    const int64_t[::1] destinations,
):
    """Compute Z from every origin to every destination, with one climb from each."""
    cdef Tree tree = up.tree
    cdef double[:, ::1] sums = np.zeros((origins.shape[0], destinations.shape[0]))
    cdef double[:, ::1] backward = np.empty((destinations.shape[0], tree.height))
    cdef double[::1] forward = np.empty(tree.height)
    cdef int32_t[::1] ancestors = np.empty(tree.height, np.int32)
    cdef Py_ssize_t row, column, depth, origin_depth
    with nogil:
        for column in range(destinations.shape[0]):
            down.climb(destinations[column], ancestors, backward[column])
        for row in range(origins.shape[0]):
            origin_depth = up.climb(origins[row], ancestors, forward)
            for depth in range(origin_depth + 1):
                forward[depth] /= pivot[ancestors[depth]]
            for column in range(destinations.shape[0]):
                for depth in range(tree.count_common_ancestors(origins[row], destinations[column])):
                    sums[row, column] += forward[depth] * backward[column, depth]
    return np.asarray(sums)


def solve_unit(Factor climbing, Factor descending, const double[::1] pivot, Py_ssize_t source):
    """Solve for a unit vector: a row of Z if `climbing` is the UP factor, or else a column."""
    cdef Tree tree = climbing.tree
    cdef int32_t[::1] ancestors = np.empty(tree.height, np.int32)
    cdef double[::1] reached = np.empty(tree.height)
    cdef double[::1] sums = np.zeros(tree.size)
    cdef Py_ssize_t depth, source_depth
    with nogil:
        source_depth = climbing.climb(source, ancestors, reached)
        for depth in range(source_depth + 1):
            sums[ancestors[depth]] = reached[depth] / pivot[ancestors[depth]]
    substitute_back(descending, sums)
    return np.asarray(sums)


def substitute_forward(Factor climbing, const double[::1] pivot, double[::1] sums):
    """Apply forward substitution to `sums` in place, and divide by the pivots."""
    cdef Py_ssize_t state, shortcut
    cdef double here
    with nogil:
        for state in range(sums.shape[0]):
            here = sums[state]
            if here != 0:
                for shortcut in range(climbing.indptr[state], climbing.indptr[state + 1]):
                    sums[climbing.head[shortcut]] += here * climbing.weight[shortcut]
                sums[state] = here / pivot[state]


def substitute_back(Factor descending, double[::1] sums):
    """Apply back substitution to `sums` in place, in one sweep from the root down."""
    cdef Py_ssize_t state, shortcut
    cdef double total
    with nogil:
        for state in range(sums.shape[0] - 1, -1, -1):
            total = sums[state]
            for shortcut in range(descending.indptr[state], descending.indptr[state + 1]):
                total += descending.weight[shortcut] * sums[descending.head[shortcut]]
            sums[state] = total
