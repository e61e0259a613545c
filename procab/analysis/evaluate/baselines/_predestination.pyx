"""Count the efficient moves of a trip for every destination at once, and weigh the destinations."""

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from procab.core.paths._vectors cimport LANES

import numpy as np


cdef extern from *:
    """
    VECTORISED void count_minima(
        int32_t* __restrict counts, float* __restrict minimum, const float* x, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) {
            counts[i] += x[i] < minimum[i];
            minimum[i] = x[i] < minimum[i] ? x[i] : minimum[i];
        }
    }
    """
    # counts += x < minimum, and then minimum = min(minimum, x)
    void count_minima(
        int32_t* counts, float* minimum, const float* x, Py_ssize_t size
    ) noexcept nogil


def summarise_posteriors(
    const float[:, ::1] driving_s,
    const int64_t[::1] cells,
    const int64_t[::1] indptr,
    const double[:, ::1] priors,
    const int64_t[::1] prior_rows,
    double log_odds,
    const double[:, ::1] centres,
):
    """Find the likeliest cell and the mean of the centres, for each trip's group of cells.

    A cell's weight is its prior, times the odds for each move that is efficient for it.
    """
    cdef Py_ssize_t trip, step, cell, size = centres.shape[0]
    cdef int64_t[::1] modes = np.zeros(prior_rows.shape[0], np.int64)
    cdef double[:, ::1] means = np.empty((prior_rows.shape[0], 2))
    cdef float[::1] minimum = np.empty(size, np.float32)
    cdef int32_t[::1] counts = np.empty(size, np.int32)
    cdef vector[double] likelihood
    cdef const double* prior
    cdef int32_t fewest, most
    cdef double weight, largest, total, east, north
    with nogil:
        for trip in range(modes.shape[0]):
            counts[:] = 0
            for step in range(indptr[trip], indptr[trip + 1]):
                if step == indptr[trip]:
                    memcpy(&minimum[0], &driving_s[cells[step], 0], size * sizeof(float))
                else:
                    count_minima(&counts[0], &minimum[0], &driving_s[cells[step], 0], size)
            fewest = most = counts[0]
            for cell in range(size):
                fewest = min(fewest, counts[cell])
                most = max(most, counts[cell])
            likelihood.resize(most + 1)
            for step in range(fewest, most + 1):
                likelihood[step] = exp((step - (most if log_odds > 0 else fewest)) * log_odds)
            prior = &priors[prior_rows[trip], 0]
            largest = total = east = north = 0
            for cell in range(size):
                weight = prior[cell] * likelihood[counts[cell]]
                total += weight
                east += weight * centres[cell, 0]
                north += weight * centres[cell, 1]
                if weight > largest:
                    largest = weight
                    modes[trip] = cell
            means[trip, 0] = east / total
            means[trip, 1] = north / total
    return np.asarray(modes), np.asarray(means)
