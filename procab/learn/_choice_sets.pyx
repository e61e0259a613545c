"""A multinomial logit on a sparse design matrix, which may hold tens of millions of entries."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

import numpy as np


def logit_sums(
    const int64_t[::1] indptr,
    const int32_t[::1] indices,
    const float[::1] data,
    const double[::1] utility_offset,
    const double[::1] weights,
    bint squared,
    const int64_t[::1] set_indptr,
):
    """Sum the log normaliser, and the expected value of each column, over the choice sets.

    `indptr`, `indices` and `data` are the design matrix in CSR form, with a row for each
    alternative. `set_indptr` groups the rows into choice sets. The utilities are
    `utility_offset - design @ weights`. With `squared`, the expectations are of the columns'
    squares.
    """
    cdef double[::1] expected = np.zeros(weights.shape[0])
    cdef vector[double] terms  # The utilities of one choice set, and then their exponentials.
    cdef Py_ssize_t choice_set, first_row, end_row, row, entry
    cdef double total_log_normaliser = 0
    cdef double utility, max_utility, normaliser, probability, multiplier
    with nogil:
        for choice_set in range(set_indptr.shape[0] - 1):
            first_row = set_indptr[choice_set]
            end_row = set_indptr[choice_set + 1]

            terms.clear()
            max_utility = -INFINITY
            for row in range(first_row, end_row):
                utility = utility_offset[row]
                for entry in range(indptr[row], indptr[row + 1]):
                    utility -= data[entry] * weights[indices[entry]]
                max_utility = max(max_utility, utility)
                terms.push_back(utility)

            normaliser = 0
            for row in range(end_row - first_row):
                terms[row] = exp(terms[row] - max_utility)
                normaliser += terms[row]
            total_log_normaliser += max_utility + log(normaliser)

            for row in range(first_row, end_row):
                probability = terms[row - first_row] / normaliser
                for entry in range(indptr[row], indptr[row + 1]):
                    multiplier = data[entry] if squared else 1
                    expected[indices[entry]] += probability * data[entry] * multiplier
    return total_log_normaliser, np.asarray(expected)


def project_columns(
    const int64_t[::1] indptr,
    const int32_t[::1] indices,
    const float[::1] data,
    const double[::1] row_weights,
    Py_ssize_t column_count,
):
    """Compute `row_weights @ design`, without a copy of the design in double precision."""
    cdef double[::1] sums = np.zeros(column_count)
    cdef Py_ssize_t row, entry
    with nogil:
        for row in range(row_weights.shape[0]):
            for entry in range(indptr[row], indptr[row + 1]):
                sums[indices[entry]] += row_weights[row] * data[entry]
    return np.asarray(sums)


def scale_columns(
    const int64_t[::1] indptr,
    const int32_t[::1] indices,
    const float[::1] data,
    const float[::1] factor,
    const int32_t[::1] new_index,
):
    """Renumber the columns and scale them, dropping those whose factor is 0. Return CSR arrays."""
    cdef int64_t[::1] new_indptr = np.zeros(indptr.shape[0], np.int64)
    # Pages that are never written take no memory.
    cdef int32_t[::1] new_indices = np.empty(data.shape[0], np.int32)
    cdef float[::1] new_data = np.empty(data.shape[0], np.float32)
    cdef Py_ssize_t row, entry, count = 0
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for entry in range(indptr[row], indptr[row + 1]):
                new_indices[count] = new_index[indices[entry]]
                new_data[count] = factor[indices[entry]] * data[entry]
                count += factor[indices[entry]] != 0
            new_indptr[row + 1] = count
    return np.asarray(new_indptr), np.asarray(new_indices)[:count], np.asarray(new_data)[:count]


def count_differences(
    const int64_t[::1] arcs,
    const int64_t[::1] indptr,
    const int64_t[::1] routes,
    const int64_t[::1] references,
    const int64_t[::1] label,
    Py_ssize_t label_count,
):
    """Count the arcs of each of `routes` by their label, less those of its reference route.

    Returns:
        The data, the indices and the indptr of a CSR matrix, in 32 bits and without zeros.
    """
    cdef int32_t[::1] counts = np.zeros(label_count, np.int32)
    cdef int32_t[::1] row_indptr = np.zeros(routes.shape[0] + 1, np.int32)
    sizes = np.diff(indptr)
    cdef Py_ssize_t limit = sizes[routes].sum() + sizes[references].sum()
    cdef int32_t[::1] indices = np.empty(limit, np.int32)
    cdef float[::1] data = np.empty(limit, np.float32)
    cdef Py_ssize_t row, side, route, step, column, count = 0
    with nogil:
        for row in range(routes.shape[0]):
            for side in range(2):
                route = references[row] if side else routes[row]
                for step in range(indptr[route], indptr[route + 1]):
                    counts[label[arcs[step]]] += 1 - 2 * side
            for side in range(2):
                route = references[row] if side else routes[row]
                for step in range(indptr[route], indptr[route + 1]):
                    column = label[arcs[step]]
                    indices[count] = column
                    data[count] = counts[column]
                    count += counts[column] != 0
                    counts[column] = 0
            row_indptr[row + 1] = count
    return np.array(data[:count]), np.array(indices[:count]), np.asarray(row_indptr)
