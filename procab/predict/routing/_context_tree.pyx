"""A variable-order Markov model of turns, stored as a context tree.

A context is a state and the last few turns that led to it. Its node counts the turns taken next,
and has a child for each turn that can have come before. The tree is one array, in which a node is
those counts followed by the positions of its children. Position 0 stands for no node.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array

import numpy as np

cdef enum:
    MAX_SLOT_BITS = 14

cdef uint64_t HASH_FACTOR = 0x9E3779B97F4A7C15ULL
# A product of ratios is moved into its logarithm before it can underflow or overflow.
cdef double MAX_PRODUCT = 1e100


cdef struct Result:
    int64_t turn
    uint64_t history
    double ratio


@cython.final
cdef class ContextTree:
    """Counts the turns of some paths, after every context of up to `max_depth` turns."""

    cdef vector[int32_t] nodes
    # The position of each state's node for the empty context.
    cdef int32_t[::1] root
    cdef const int64_t[::1] source, target
    cdef int32_t[::1] out_degree, in_degree
    # Each turn's rank among those that leave its source, and among those that enter its target.
    cdef int32_t[::1] out_rank, in_rank
    # A history has `rank_bits` for each of its turns, which hold the turn's `in_rank` plus one.
    cdef Py_ssize_t max_depth, rank_bits

    def __init__(self, graph, const int64_t[::1] turns, const int64_t[::1] indptr, max_depth):
        cdef Py_ssize_t turn, path, step, depth
        self.source = graph.source
        self.target = graph.target
        self.max_depth = max_depth
        self.root = np.zeros(graph.size, np.int32)
        self.out_degree = np.zeros(graph.size, np.int32)
        self.in_degree = np.zeros(graph.size, np.int32)
        self.out_rank = np.empty(graph.arc_count, np.int32)
        self.in_rank = np.empty(graph.arc_count, np.int32)
        with nogil:
            for turn in range(self.target.shape[0]):
                self.out_rank[turn] = self.out_degree[self.source[turn]]
                self.out_degree[self.source[turn]] += 1
                self.in_rank[turn] = self.in_degree[self.target[turn]]
                self.in_degree[self.target[turn]] += 1
            self.nodes.push_back(0)
            for path in range(indptr.shape[0] - 1):
                depth = -1
                for step in range(indptr[path], indptr[path + 1]):
                    depth = self._depth_at(&turns[step], depth)
                    self._count(&turns[step], depth)
        self.rank_bits = int(np.max(self.in_degree, initial=0)).bit_length()

    def log_ratios(self, const int64_t[::1] turns, const int64_t[::1] indptr, double pseudocount):
        """Compute each path's log-probability given its contexts, less that given its states."""
        cdef vector[double] sums = vector[double](indptr.shape[0] - 1)
        # Neighbouring paths overlap, so the latest results are kept, in a hash table.
        cdef Py_ssize_t slot_bits = min((<object>turns.shape[0]).bit_length() + 1, MAX_SLOT_BITS)
        cdef vector[Result] results = vector[Result](1 << slot_bits, Result(-1, 0, 0))
        cdef bint history_fits = self.rank_bits * self.max_depth < 64
        cdef uint64_t mask = (1ULL << (self.rank_bits * self.max_depth * history_fits)) - 1
        cdef Result* last
        cdef uint64_t history = 0
        cdef Py_ssize_t path, step, turn, depth
        cdef double product
        with nogil:
            for path in range(indptr.shape[0] - 1):
                product = 1
                depth = -1
                for step in range(indptr[path], indptr[path + 1]):
                    turn = turns[step]
                    depth = self._depth_at(&turns[step], depth)
                    if not depth:
                        history = 0
                    last = &results[((history << 24) + turn) * HASH_FACTOR >> (64 - slot_bits)]
                    if last.turn != turn or last.history != history or not history_fits:
                        last[0] = Result(turn, history, self._ratio(&turns[step], depth, pseudocount))
                    product *= last.ratio
                    if not 1 / MAX_PRODUCT < product < MAX_PRODUCT:
                        sums[path] += log(product)
                        product = 1
                    history = ((history << self.rank_bits) + self.in_rank[turn] + 1) & mask
                sums[path] += log(product)
        return float_array(sums)

    cdef inline Py_ssize_t _depth_at(self, const int64_t* turn, Py_ssize_t previous) noexcept nogil:
        """Measure the context of `turn[0]`, given the depth before it, which is -1 at the start."""
        # A damaged model may hold turns that do not connect, and no node has a place for those.
        if previous < 0 or self.target[(turn - 1)[0]] != self.source[turn[0]]:
            return 0
        return min(previous + 1, self.max_depth)

    cdef int _count(self, const int64_t* turn, Py_ssize_t depth) except -1 nogil:
        """Count `turn[0]` after each context of up to `depth` turns, from `turn[-1]` backwards."""
        cdef Py_ssize_t state = self.source[turn[0]]
        cdef Py_ssize_t choices = self.out_degree[state]
        cdef Py_ssize_t node, back, slot, child
        if choices == 1:
            return 0
        if not self.root[state]:
            self.root[state] = self._add_node(choices + self.in_degree[state])
        node = self.root[state]
        self.nodes[node + self.out_rank[turn[0]]] += 1
        for back in range(1, depth + 1):
            slot = node + choices + self.in_rank[turn[-back]]
            if not self.nodes[slot]:
                child = self._add_node(choices + self.in_degree[self.source[turn[-back]]])
                self.nodes[slot] = child
            node = self.nodes[slot]
            self.nodes[node + self.out_rank[turn[0]]] += 1
        return 0

    cdef Py_ssize_t _add_node(self, Py_ssize_t size) except -1 nogil:
        self.nodes.resize(self.nodes.size() + size)
        return self.nodes.size() - size

    cdef double _ratio(
        self, const int64_t* turn, Py_ssize_t depth, double pseudocount
    ) noexcept nogil:
        """Compare the probability of `turn[0]` after its longest context with that after none."""
        cdef Py_ssize_t state = self.source[turn[0]]
        cdef Py_ssize_t choices = self.out_degree[state]
        cdef Py_ssize_t node = self.root[state]
        cdef Py_ssize_t back
        cdef double without_context, probability
        if not node:
            return 1
        without_context = self._smooth(node, turn[0], 1.0 / choices, pseudocount)
        probability = without_context
        for back in range(1, depth + 1):
            node = self.nodes[node + choices + self.in_rank[turn[-back]]]
            if not node:
                break
            # Successive depths hold nearly the same trips, so only 1, 3, 7 and so on count.
            if not back & (back + 1):
                probability = self._smooth(node, turn[0], probability, pseudocount)
        return probability / without_context

    cdef inline double _smooth(
        self, Py_ssize_t node, Py_ssize_t turn, double prior, double pseudocount
    ) noexcept nogil:
        """Compute a turn's posterior mean at a node, under a Dirichlet prior."""
        cdef Py_ssize_t choice, total = 0
        for choice in range(self.out_degree[self.source[turn]]):
            total += self.nodes[node + choice]
        cdef double count = self.nodes[node + self.out_rank[turn]]
        return (count + pseudocount * prior) / (total + pseudocount)
