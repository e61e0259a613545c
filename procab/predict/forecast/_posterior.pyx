"""The steps of Bayes' rule over goals, for a matrix that has a row for each trip."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from procab.core.paths._vectors cimport add_multiple
from procab.predict.forecast._rows cimport double_rows, max_of, sum_of

import numpy as np


cdef extern from *:
    """
    VECTORISED void subtract_logs(
        double* __restrict out, const double* x, const double* y, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) out[i] = choose(x[i] > -INFINITY, x[i] - y[i], x[i]);
    }

    VECTORISED void update_logs(
        double* __restrict out, const double* x, const double* old, const double* fresh,
        Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++)
            out[i] = choose(old[i] > -INFINITY, x[i] - old[i] + fresh[i], old[i]);
    }

    VECTORISED void shift_and_scale(double* x, double shift, double factor, Py_ssize_t size) {
        for (Py_ssize_t i = 0; i < size; i++) x[i] = (x[i] - shift) * factor;
    }

    VECTORISED void exponentiate(double* x, double shift, Py_ssize_t size) {
        for (Py_ssize_t i = 0; i < size; i++) x[i] = exp_series(x[i] - shift);
    }

    template <class Score> VECTORISED void add_scores(
        double* __restrict x, double factor, const Score* scores, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++)
            x[i] = choose(x[i] > -INFINITY, factor * x[i] + scores[i], x[i]);
    }

    VECTORISED int64_t divide_by_sums(
        double* __restrict out, const double* x, const double* log_sums, double floor,
        Py_ssize_t size
    ) {
        int64_t far_count = 0;
        for (Py_ssize_t i = 0; i < size; i++) {
            out[i] = x[i] * exp_series(choose(log_sums[i] > floor, -log_sums[i], -HUGE_VAL));
            far_count += (log_sums[i] <= floor) & (log_sums[i] > -INFINITY);
        }
        return far_count;
    }
    """
    # out = x - y, or minus infinity where x is that
    void subtract_logs(
        double* out, const double* x, const double* y, Py_ssize_t size
    ) noexcept nogil

    # out = x - old + fresh, or minus infinity where old is that
    void update_logs(
        double* out, const double* x, const double* old, const double* fresh, Py_ssize_t size
    ) noexcept nogil

    # x = (x - shift) * factor
    void shift_and_scale(double* x, double shift, double factor, Py_ssize_t size) noexcept nogil

    # x = exp(x - shift)
    void exponentiate(double* x, double shift, Py_ssize_t size) noexcept nogil

    # x = factor * x + scores, except where x is minus infinity
    void add_scores(double* x, double factor, const float* scores, Py_ssize_t size) noexcept nogil
    void add_scores(double* x, double factor, const double* scores, Py_ssize_t size) noexcept nogil

    # out = x / exp(log_sums), or 0 at the floor and below. It counts the finite ones among those.
    int64_t divide_by_sums(
        double* out, const double* x, const double* log_sums, double floor, Py_ssize_t size
    ) noexcept nogil


def mix_ends(
    const double[:, ::1] shares,
    const int64_t[::1] end_goal,
    const int32_t[:, ::1] neighbours,
    double spread_share,
    double known_share,
    Py_ssize_t on_map_count,
    const double[::1] base_distribution,
    double min_base_share,
):
    """Give each goal the shares of the trips that ended there, smoothed, and the base the rest.

    Each row of `neighbours` has a goal on the map, and then the goals that get `spread_share` of
    its probability. Goals on the map keep only `known_share` of what they get.
    """
    cdef Py_ssize_t size = base_distribution.shape[0]
    cdef double[:, ::1] prior = np.zeros((shares.shape[0], size))
    cdef double[::1] observed = np.empty(size)
    cdef Py_ssize_t trip, end, row, column, goal
    cdef double mass, rest
    cdef double kept = known_share * (1 - spread_share)
    cdef double spread = known_share * spread_share / (neighbours.shape[1] - 1)
    cdef double* probability
    with nogil:
        for trip in range(shares.shape[0]):
            probability = &prior[trip, 0]
            observed[:] = 0
            for end in range(end_goal.shape[0]):
                observed[end_goal[end]] += shares[trip, end]
            for goal in range(size):
                probability[goal] = observed[goal] * (kept if goal < on_map_count else 1)
            for row in range(neighbours.shape[0]):
                mass = spread * observed[neighbours[row, 0]]
                for column in range(1, neighbours.shape[1]):
                    probability[neighbours[row, column]] += mass
            rest = max(1 - sum_of(probability, size), min_base_share)
            add_multiple(probability, rest, &base_distribution[0], size)
    return np.asarray(prior)


def log_likelihoods(from_here, from_start, Py_ssize_t on_map_count):
    """Subtract each trip's two rows of `log Z`, and then the largest difference."""
    cdef Py_ssize_t trip, goal, size = len(from_here[0])
    cdef vector[const double*] here = double_rows(from_here, size)
    cdef vector[const double*] start = double_rows(from_start, size)
    cdef double[:, ::1] result = np.empty((min(here.size(), start.size()), size))
    cdef double largest
    with nogil:
        for trip in range(result.shape[0]):
            subtract_logs(&result[trip, 0], here[trip], start[trip], size)
            largest = max_of(&result[trip, 0], size)
            if not _reaches_any(here[trip], on_map_count):
                # In a dead end, or on a stub that leaves the map, the trip ends nearby or is
                # mismatched.
                result[trip, :] = 0
            elif largest == INFINITY:
                # After a gap or a forbidden move no walk may lead here, so the start is no use.
                for goal in range(size):
                    result[trip, goal] = 0 if here[trip][goal] > -INFINITY else -INFINITY
            else:
                shift_and_scale(&result[trip, 0], largest, 1, size)
    return np.asarray(result)


cdef inline bint _reaches_any(const double* log_sums, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t goal
    for goal in range(count):
        if log_sums[goal] > -INFINITY:
            return True
    return False


def softmax(
    double[:, ::1] rows,
    double likelihood_weight,
    const floating[:, ::1] scores,
    const int64_t[::1] goal_counts,
    const double[::1] totals,
):
    """Turn log-likelihoods into the softmax of `likelihood_weight * log_likelihood + score`.

    Each row's total goes to its first `goal_counts` goals, less those that are out of reach.
    """
    cdef Py_ssize_t trip, count
    cdef double* row
    with nogil:
        for trip in range(rows.shape[0]):
            row = &rows[trip, 0]
            count = goal_counts[trip]
            add_scores(row, likelihood_weight, &scores[trip, 0], count)
            exponentiate(row, max_of(row, count), count)
            shift_and_scale(row, 0, totals[trip] / sum_of(row, count), count)
            rows[trip, count:] = 0


def near_goal_weights(const double[:, ::1] probability, log_sums, double min_log_sum):
    """Divide probabilities by sums over walks. Also count each row's far goals, which get zero."""
    cdef Py_ssize_t trip, size = probability.shape[1]
    cdef vector[const double*] logs = double_rows(log_sums, size)
    cdef double[:, ::1] weights = np.empty((logs.size(), size))
    cdef int64_t[::1] far_counts = np.empty(logs.size(), np.int64)
    with nogil:
        for trip in range(weights.shape[0]):
            far_counts[trip] = divide_by_sums(
                &weights[trip, 0], &probability[trip, 0], logs[trip], min_log_sum, size
            )
    return np.asarray(weights), np.asarray(far_counts)


def likeliest_goals(
    const double[:, ::1] log_probability, from_here, const int64_t[::1] trips, from_via
):
    """Find `argmax(log_probability[trip] - from_here[trip] + row)` for each row of `from_via`."""
    cdef Py_ssize_t row, trip, goal, size = log_probability.shape[1]
    cdef vector[const double*] here = double_rows(from_here, size)
    cdef vector[const double*] via = double_rows(from_via, size)
    cdef double[::1] score = np.empty(size)
    cdef double largest
    cdef int64_t[::1] goals = np.zeros(via.size(), np.int64)
    with nogil:
        for row in range(goals.shape[0]):
            trip = trips[row]
            update_logs(&score[0], &log_probability[trip, 0], here[trip], via[row], size)
            largest = max_of(&score[0], size)
            goal = 0
            while goal < size - 1 and score[goal] != largest:
                goal += 1
            goals[row] = goal
    return np.asarray(goals)


def copy_rows(floating[:, ::1] matrix):
    """Copy each row to an array of its own. NumPy would take the GIL again for every row."""
    cdef Py_ssize_t row, size = matrix.shape[1]
    cdef vector[floating*] starts
    cdef floating[::1] copy
    dtype = np.float32 if floating is float else np.float64
    copies = [np.empty(size, dtype) for _ in range(len(matrix))]
    for copy in copies:
        starts.push_back(&copy[0])
    with nogil:
        for row in range(matrix.shape[0]):
            memcpy(starts[row], &matrix[row, 0], size * sizeof(floating))
    return copies
