"""The elimination with (min, +) in the place of (+, x): a customizable contraction hierarchy.

A slot is a shortcut in one direction. `halves[slot]` holds the two slots that it stands for, or an
arc of the graph and -1.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.paths._tree cimport DOWN, UP, Tree

import numpy as np


def contract(Tree tree, double[:, ::1] cost, int32_t[:, ::1] halves):
    """Lower each slot's cost to that of the cheapest walk through states below both its ends."""
    cdef int64_t[::1] start = tree.start
    cdef int32_t[::1] head = tree.head
    cdef Py_ssize_t state, lower, upper, joined, downward = DOWN * tree.shortcut_count
    cdef double through
    with nogil:
        for state in range(tree.size):
            for lower in range(start[state], start[state + 1]):
                joined = start[head[lower]]
                for upper in range(lower + 1, start[state + 1]):
                    while head[joined] != head[upper]:
                        joined += 1
                    through = cost[DOWN, lower] + cost[UP, upper]
                    if through < cost[UP, joined]:
                        cost[UP, joined] = through
                        halves[joined, 0], halves[joined, 1] = downward + lower, upper
                    through = cost[DOWN, upper] + cost[UP, lower]
                    if through < cost[DOWN, joined]:
                        cost[DOWN, joined] = through
                        halves[downward + joined, 0] = downward + upper
                        halves[downward + joined, 1] = lower


def table(
    Tree tree,
    const double[:, ::1] cost,
    const int64_t[::1] origins,
    const int64_t[::1] destinations,
):
    """The least cost from every origin to every destination."""
    cdef const double[::1] up = cost[UP], down = cost[DOWN]
    cdef double[:, ::1] least = np.full((origins.shape[0], destinations.shape[0]), INFINITY)
    cdef double[:, ::1] backward = np.empty((destinations.shape[0], tree.height))
    cdef double[::1] forward = np.empty(tree.height)
    cdef int32_t[::1] ancestors = np.empty(tree.height, np.int32)
    cdef Py_ssize_t row, column, level
    with nogil:
        for column in range(destinations.shape[0]):
            _climb(tree, down, destinations[column], ancestors, backward[column])
        for row in range(origins.shape[0]):
            _climb(tree, up, origins[row], ancestors, forward)
            for column in range(destinations.shape[0]):
                for level in range(tree.shared_depth(origins[row], destinations[column]) + 1):
                    least[row, column] = min(
                        least[row, column], forward[level] + backward[column, level]
                    )
    return np.asarray(least)


def walk(
    Tree tree,
    const double[:, ::1] cost,
    const int32_t[:, ::1] halves,
    Py_ssize_t origin,
    Py_ssize_t destination,
):
    """The arcs of the cheapest walk."""
    cdef const double[::1] up = cost[UP], down = cost[DOWN]
    cdef double[::1] forward, backward
    cdef int32_t[::1] above_origin, above_destination
    forward, backward = np.empty((2, tree.height))
    above_origin, above_destination = np.empty((2, tree.height), np.int32)
    cdef vector[Py_ssize_t] rising, falling, arcs
    cdef Py_ssize_t level, index, summit = -1
    cdef double least = INFINITY
    with nogil:
        _climb(tree, up, origin, above_origin, forward)
        _climb(tree, down, destination, above_destination, backward)
        for level in range(tree.shared_depth(origin, destination) + 1):
            if forward[level] + backward[level] < least:
                least, summit = forward[level] + backward[level], level
        if summit >= 0:
            _descend(tree, up, above_origin, forward, summit, tree.depth[origin], rising)
            _descend(
                tree, down, above_destination, backward, summit, tree.depth[destination], falling
            )
            for index in range(<Py_ssize_t>rising.size() - 1, -1, -1):
                _unpack(halves, rising[index], arcs)
            for index in range(<Py_ssize_t>falling.size()):
                _unpack(halves, DOWN * tree.shortcut_count + falling[index], arcs)
    if summit < 0:
        raise LookupError("there is no walk")
    return np.array(arcs, np.int64)


cdef inline void _climb(
    Tree tree, const double[::1] cost, Py_ssize_t source, int32_t[::1] ancestors, double[::1] least
) noexcept nogil:
    """The least cost of a rising walk from the source to each ancestor, by depth."""
    cdef Py_ssize_t level, shortcut, there, depth = tree.list_ancestors(source, ancestors)
    cdef double here
    for level in range(depth):
        least[level] = INFINITY
    least[depth] = 0
    for level in range(depth, 0, -1):
        here = least[level]
        if here < INFINITY:
            for shortcut in range(tree.start[ancestors[level]], tree.start[ancestors[level] + 1]):
                there = tree.head_depth[shortcut]
                least[there] = min(least[there], here + cost[shortcut])


cdef void _descend(
    Tree tree,
    const double[::1] cost,
    int32_t[::1] ancestors,
    double[::1] least,
    Py_ssize_t summit,
    Py_ssize_t depth,
    vector[Py_ssize_t]& shortcuts,
) noexcept nogil:
    """List the shortcuts of a climb from its summit down: those whose costs add up exactly."""
    cdef Py_ssize_t level, shortcut
    for level in range(summit + 1, depth + 1):
        for shortcut in range(tree.start[ancestors[level]], tree.start[ancestors[level] + 1]):
            if tree.head_depth[shortcut] <= summit:
                if tree.head_depth[shortcut] == summit:
                    if least[level] + cost[shortcut] == least[summit]:
                        shortcuts.push_back(shortcut)
                        summit = level
                break


cdef void _unpack(
    const int32_t[:, ::1] halves, Py_ssize_t slot, vector[Py_ssize_t]& arcs
) noexcept nogil:
    cdef vector[Py_ssize_t] pending
    pending.push_back(slot)
    while not pending.empty():
        slot = pending.back()
        pending.pop_back()
        if halves[slot, 1] < 0:
            arcs.push_back(halves[slot, 0])
        else:
            pending.push_back(halves[slot, 1])
            pending.push_back(halves[slot, 0])
