"""Kernels for ragged arrays, where NumPy would need many passes."""

from cython.operator cimport dereference
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t, uint64_t
from libcpp.algorithm cimport max_element, nth_element
from libcpp.vector cimport vector

import numpy as np


def concat_ranges(const int64_t[:] starts, const int64_t[:] sizes):
    """Concatenate the ranges with these starts and sizes."""
    cdef Py_ssize_t group, step, total = 0
    if starts.shape[0] != sizes.shape[0]:
        raise ValueError("every range needs a start and a size")
    for group in range(sizes.shape[0]):
        if sizes[group] < 0:
            raise ValueError("a range has a negative size")
        total += sizes[group]
    cdef int64_t[::1] ranges = np.empty(total, np.int64)
    cdef int64_t start
    total = 0
    with nogil:
        for group in range(sizes.shape[0]):
            start = starts[group]
            for step in range(sizes[group]):
                ranges[total + step] = start + step
            total += sizes[group]
    return np.asarray(ranges)


def group_sums(const double[:] values, const int64_t[:] indptr):
    """Add up each group, from its first value to its last."""
    cdef double[::1] sums = np.empty(indptr.shape[0] - 1)
    cdef Py_ssize_t group, row
    cdef double total
    _check_groups(indptr, values.shape[0])
    with nogil:
        for group in range(sums.shape[0]):
            total = 0
            for row in range(indptr[group], indptr[group + 1]):
                total += values[row]
            sums[group] = total
    return np.asarray(sums)


def group_hashes(const int64_t[:] values, const int64_t[:] indptr):
    """Hash each value, and add up the hashes of each group, so that their order does not matter."""
    cdef int64_t[::1] hashes = np.empty(indptr.shape[0] - 1, np.int64)
    cdef Py_ssize_t group, row
    cdef uint64_t bits, total
    with nogil:
        for group in range(hashes.shape[0]):
            total = 0
            for row in range(indptr[group], indptr[group + 1]):
                bits = (<uint64_t>values[row] + 1) * 0x9E3779B97F4A7C15ULL
                bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL
                total += bits ^ (bits >> 32)
            hashes[group] = <int64_t>total
    return np.asarray(hashes)


def group_medians(const double[:] values, const int64_t[:] indptr):
    """Select the middle numbers of each group, without sorting it."""
    cdef double[::1] medians = np.full(indptr.shape[0] - 1, NAN)
    cdef vector[double] numbers
    cdef vector[double].iterator upper, lower
    cdef Py_ssize_t group, row
    _check_groups(indptr, values.shape[0])
    with nogil:
        for group in range(medians.shape[0]):
            numbers.clear()
            for row in range(indptr[group], indptr[group + 1]):
                if not isnan(values[row]):
                    numbers.push_back(values[row])
            if not numbers.empty():
                upper = numbers.begin() + numbers.size() // 2
                nth_element(numbers.begin(), upper, numbers.end())
                lower = upper if numbers.size() % 2 else max_element(numbers.begin(), upper)
                medians[group] = (dereference(lower) + dereference(upper)) / 2
    return np.asarray(medians)


cdef _check_groups(const int64_t[:] indptr, Py_ssize_t size):
    cdef Py_ssize_t group
    for group in range(indptr.shape[0]):
        if not 0 <= indptr[group] <= size:
            raise ValueError("the groups run past the values")
