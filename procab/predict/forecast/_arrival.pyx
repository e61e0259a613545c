"""The distribution of the arrival time over all goals, with a row for each trip."""

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from procab.core.paths._vectors cimport add_multiple
from procab.predict.forecast._rows cimport double_rows, float_rows

import numpy as np

cdef enum:
    # Neighbouring goals often share a bin. In separate histograms their sums need not wait.
    HISTOGRAMS = 4


cdef extern from *:
    """
    VECTORISED void scaled_differences(
        float* __restrict out, const double* x, const double* y, double factor, const double* less,
        Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++)
            out[i] = choose(x[i] > -INFINITY, (x[i] - y[i]) * factor - less[i], 0.);
    }

    VECTORISED void find_bins(
        int32_t* __restrict bins, const float* seconds, float more, float slowdown, float shift,
        float first_edge, float bins_per_nat, float last_bin, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) {
            const float total = seconds[i] + more;
            const float slowed = choose(total > 0, total * slowdown, 0.f);
            const float bin = (log_series(slowed + shift) - first_edge) * bins_per_nat;
            bins[i] = choose(bin < last_bin, choose(bin > 0, bin, 0.f), last_bin);
        }
    }
    """
    # out = (x - y) * factor - less, or 0 where x is minus infinity
    void scaled_differences(
        float* out,
        const double* x,
        const double* y,
        double factor,
        const double* less,
        Py_ssize_t size,
    ) noexcept nogil

    # The bin of log(max(seconds + more, 0) * slowdown + shift), or else the nearest one
    void find_bins(
        int32_t* bins,
        const float* seconds,
        float more,
        float slowdown,
        float shift,
        float first_edge,
        float bins_per_nat,
        float last_bin,
        Py_ssize_t size,
    ) noexcept nogil


def seconds_to_goals(
    log_sums,
    const double[:, ::1] timed_log_sums,
    double cost_per_second,
    const double[::1] beyond_s,
):
    """Take the finite difference of `log Z`, less the time beyond each goal; 0 if out of reach."""
    cdef Py_ssize_t row, size = beyond_s.shape[0]
    cdef vector[const double*] logs = double_rows(log_sums, size)
    cdef float[:, ::1] seconds = np.empty((logs.size(), size), np.float32)
    with nogil:
        for row in range(seconds.shape[0]):
            scaled_differences(
                &seconds[row, 0],
                logs[row],
                &timed_log_sums[row, 0],
                1 / cost_per_second,
                &beyond_s[0],
                size,
            )
    return np.asarray(seconds)


def cdfs(
    goal_seconds,
    const double[::1] more_s,
    const double[::1] slowdown,
    const double[:, ::1] probability,
    double shift_s,
    const double[::1] edges,
    const double[::1] kernel,
):
    """Sum the goals' probabilities in even bins of the log time, smooth them, and accumulate them.

    A trip's time to a goal is `(goal_seconds + more_s) * slowdown`. The result is the share up to
    each edge. Further columns of probabilities are left out.
    """
    cdef Py_ssize_t size = len(goal_seconds[0])
    cdef Py_ssize_t bin_count = edges.shape[0] - 1, radius = kernel.shape[0] // 2
    cdef vector[const float*] seconds = float_rows(goal_seconds, size)
    cdef double[:, ::1] result = np.empty((seconds.size(), bin_count + 1))
    cdef int32_t[::1] bins = np.empty(size, np.int32)
    cdef double[::1] histograms = np.empty(HISTOGRAMS * bin_count)
    cdef double[::1] density = np.empty(bin_count + 2 * radius)
    cdef double bins_per_nat = 1 / (edges[1] - edges[0])
    cdef Py_ssize_t trip, goal, index, part
    cdef double mass
    with nogil:
        for trip in range(result.shape[0]):
            find_bins(
                &bins[0],
                seconds[trip],
                more_s[trip],
                slowdown[trip],
                shift_s,
                edges[0],
                bins_per_nat,
                bin_count - 1,
                size,
            )
            histograms[:] = 0
            for goal in range(size):
                part = goal & (HISTOGRAMS - 1)
                histograms[HISTOGRAMS * bins[goal] + part] += probability[trip, goal]
            density[:] = 0
            for index in range(bin_count):
                mass = 0
                for part in range(HISTOGRAMS):
                    mass += histograms[HISTOGRAMS * index + part]
                if mass != 0:
                    add_multiple(&density[index], mass, &kernel[0], kernel.shape[0])
            for index in range(1, radius + bin_count):
                density[index] += density[index - 1]
            # The convolution has added the kernel's radius at either end.
            mass = max(density[radius + bin_count - 1], DBL_MIN)
            for index in range(bin_count + 1):
                result[trip, index] = density[radius - 1 + index] / mass
    return np.asarray(result)
