"""Kernels for ragged arrays, where NumPy would need many passes."""

cimport cython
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


def group_ids(const int64_t[:] indptr):
    """Write the index of each group once for each of its elements."""
    result = np.empty(_checked_total(indptr), np.int64)
    cdef int64_t[::1] ids = result
    cdef Py_ssize_t group, row
    for group in range(indptr.shape[0] - 1):
        for row in range(indptr[group] - indptr[0], indptr[group + 1] - indptr[0]):
            ids[row] = group
    return result


@cython.boundscheck(True)
@cython.wraparound(True)
def take_groups(const int64_t[:] indptr, const int64_t[:] groups):
    """List the elements of some groups, with their indptr."""
    new_indptr = np.empty(groups.shape[0] + 1, np.int64)
    cdef int64_t[:] limits = new_indptr
    cdef Py_ssize_t index, row, shift
    limits[0] = 0
    for index in range(groups.shape[0]):
        limits[index + 1] = limits[index] + indptr[groups[index] + 1] - indptr[groups[index]]
    result = np.empty(_checked_total(limits), np.int64)
    cdef int64_t[::1] elements = result
    for index in range(groups.shape[0]):
        shift = indptr[groups[index]] - limits[index]
        with cython.boundscheck(False), cython.wraparound(False):
            for row in range(limits[index], limits[index + 1]):
                elements[row] = row + shift
    return result, new_indptr


def group_argmax(const double[:] values, const int64_t[:] indptr):
    """Find the first maximum of each group."""
    cdef Py_ssize_t group, row, best
    if _checked_total(indptr) and (indptr[0] < 0 or indptr[indptr.shape[0] - 1] > values.shape[0]):
        raise ValueError("the groups run past the values")
    result = np.empty(indptr.shape[0] - 1, np.int64)
    cdef int64_t[::1] maxima = result
    for group in range(maxima.shape[0]):
        if indptr[group] == indptr[group + 1]:
            raise ValueError("a group is empty")
        best = indptr[group]
        for row in range(best + 1, indptr[group + 1]):
            if values[row] > values[best]:
                best = row
        maxima[group] = best
    return result


def group_pairs(const int64_t[:] first_indptr, const int64_t[:] second_indptr):
    """Pair each element of a group of the first array with each of that group of the second."""
    cdef Py_ssize_t group, first, second, pair = 0
    if first_indptr.shape[0] != second_indptr.shape[0]:
        raise ValueError("the numbers of groups differ")
    _checked_total(first_indptr)
    _checked_total(second_indptr)
    indptr = np.zeros(first_indptr.shape[0], np.int64)
    cdef int64_t[::1] limits = indptr
    for group in range(limits.shape[0] - 1):
        first = first_indptr[group + 1] - first_indptr[group]
        limits[group + 1] = limits[group] + first * (second_indptr[group + 1] - second_indptr[group])
    first_indices = np.empty(limits[limits.shape[0] - 1], np.int64)
    second_indices = np.empty_like(first_indices)
    cdef int64_t[::1] firsts = first_indices
    cdef int64_t[::1] seconds = second_indices
    for group in range(limits.shape[0] - 1):
        for first in range(first_indptr[group], first_indptr[group + 1]):
            for second in range(second_indptr[group], second_indptr[group + 1]):
                firsts[pair] = first
                seconds[pair] = second
                pair += 1
    return first_indices, second_indices, indptr


cdef Py_ssize_t _checked_total(const int64_t[:] indptr) except -1:
    """Count the elements of all the groups, none of which may have a negative size."""
    cdef Py_ssize_t group
    for group in range(indptr.shape[0] - 1):
        if indptr[group + 1] < indptr[group]:
            raise ValueError("a group has a negative size")
    return indptr[indptr.shape[0] - 1] - indptr[0] if indptr.shape[0] else 0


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
