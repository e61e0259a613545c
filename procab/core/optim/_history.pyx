"""The correction pairs of L-BFGS and its two-loop recursion, for up to millions of variables."""

cimport cython

from procab.core.paths._vectors cimport add_and_dot

import numpy as np


@cython.final
cdef class History:
    """A ring buffer of the last `memory` steps, each with the change of the gradient along it.

    They only choose the direction of the search, so single precision will do. The initial inverse
    Hessian is `gamma` times what `precondition` applies, and every new pair sets `gamma` afresh.
    """

    # In the notation of Nocedal and Wright: s, y, and their dot product 1 / rho.
    cdef float[:, ::1] step, change
    cdef double[::1] curvature
    cdef object precondition
    cdef double gamma
    cdef Py_ssize_t count, memory, size

    def __init__(self, Py_ssize_t memory, Py_ssize_t size, precondition, double gamma):
        # The spare column gives each row an address even if there are no variables.
        self.step, self.change = np.empty((2, memory, size + 1), np.float32)
        self.curvature = np.empty(memory)
        self.memory = memory
        self.size = size
        self.precondition = precondition
        self.gamma = gamma

    def update(self, const double[::1] step, const double[::1] change):
        """Store a step and its change of gradient, if the curvature along it is positive."""
        cdef Py_ssize_t i
        cdef Py_ssize_t row = self.count % self.memory
        cdef double curvature = 0, scaled_square = 0
        cdef const double[::1] scaled = self.precondition(np.asarray(change))
        with nogil:
            for i in range(self.size):
                curvature += step[i] * change[i]
                scaled_square += scaled[i] * change[i]
            if curvature > 0:
                for i in range(self.size):
                    self.step[row, i] = step[i]
                    self.change[row, i] = change[i]
                self.curvature[row] = curvature
                self.gamma = curvature / scaled_square
                self.count += 1

    def newton_step(self, gradient):
        """Compute the quasi-Newton step (Nocedal and Wright 2006, algorithm 7.4).

        Each row's update of the direction is fused with the next row's dot product, so that the
        two-loop recursion makes one pass over the direction for each row.
        """
        cdef Py_ssize_t size = self.size
        cdef Py_ssize_t oldest = max(self.count - self.memory, 0)
        cdef double[::1] direction = np.append(-gradient, 0)
        cdef double[::1] alpha = np.empty(self.memory)
        cdef Py_ssize_t pair, previous, i, row = 0
        cdef double product, factor = 0
        if not self.count:
            return self.precondition(-gradient) * self.gamma
        with nogil:
            for pair in range(self.count - 1, oldest - 1, -1):
                previous = row
                row = pair % self.memory
                product = add_and_dot(
                    &direction[0], factor, &self.change[previous, 0], &self.step[row, 0], size
                )
                alpha[row] = product / self.curvature[row]
                factor = -alpha[row]
            for i in range(size):
                direction[i] += factor * self.change[row, i]
        cdef const double[::1] scaled = self.precondition(np.asarray(direction)[:size])
        with nogil:
            for i in range(size):
                direction[i] = self.gamma * scaled[i]
            factor = 0
            for pair in range(oldest, self.count):
                previous = row
                row = pair % self.memory
                product = add_and_dot(
                    &direction[0], factor, &self.step[previous, 0], &self.change[row, 0], size
                )
                factor = alpha[row] - product / self.curvature[row]
            for i in range(size):
                direction[i] += factor * self.step[row, i]
        return np.asarray(direction)[:size]
