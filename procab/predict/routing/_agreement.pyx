"""Measure how much the candidate routes of a query overlap.

The agreement of two routes is precision plus recall by length, plus a bonus for a near match.
"""

from libc.math cimport INFINITY, exp
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array
from procab.core.paths._vectors cimport sum_of_least

import numpy as np

# The bonus sets in, as a logistic step, where precision and recall both reach the threshold.
cdef double MATCH_BONUS = 0.7
cdef double MATCH_THRESHOLD = 0.9
cdef double MATCH_STEEPNESS = 50


def shared_metres(
    const int64_t[::1] query_indptr,
    const int64_t[::1] state_indptr,
    const int64_t[::1] states,
    const double[::1] metres,
    Py_ssize_t state_count,
):
    """Compute the length that every two routes of a query have in common.

    `query_indptr` groups the routes by query, and `state_indptr` groups `states` and the `metres`
    driven on them by route. The result holds a square matrix for each query, flattened by rows.
    """
    cdef vector[double] shared
    # The whole metres that each of a query's routes drives on each state that any of them uses.
    cdef vector[int32_t] driven
    cdef vector[int32_t] column = vector[int32_t](state_count, -1)
    cdef Py_ssize_t query, first, count, width, entry, a, b
    cdef Py_ssize_t matrix_start = 0
    cdef double common
    with nogil:
        for query in range(query_indptr.shape[0] - 1):
            first = query_indptr[query]
            count = query_indptr[query + 1] - first
            shared.resize(matrix_start + count * count)
            width = 0
            for entry in range(state_indptr[first], state_indptr[first + count]):
                if column[states[entry]] < 0:
                    column[states[entry]] = width
                    width += 1
            # Rows are padded to a multiple of 16, for the vector instructions.
            width += -width & 15
            driven.assign(count * width, 0)
            for a in range(count):
                for entry in range(state_indptr[first + a], state_indptr[first + a + 1]):
                    driven[a * width + column[states[entry]]] = _whole(metres[entry])
                for b in range(a + 1):
                    common = sum_of_least(&driven[a * width], &driven[b * width], width)
                    shared[matrix_start + a * count + b] = common
                    shared[matrix_start + b * count + a] = common
            for entry in range(state_indptr[first], state_indptr[first + count]):
                column[states[entry]] = -1
            matrix_start += count * count
    return float_array(shared)


cdef inline int32_t _whole(double metres) noexcept nogil:
    """Round up, without the call that `ceil` needs on a baseline processor."""
    return <int32_t>metres + (<int32_t>metres < metres)


def agreement_scores(const double[:] shared, const double[:] length, const double[:] other_length):
    """Compute the agreement of pairs of routes, from their lengths and the length in common."""
    cdef double[::1] agreement = np.empty(shared.shape[0])
    cdef Py_ssize_t row
    with nogil:
        for row in range(shared.shape[0]):
            agreement[row] = _agreement(
                shared[row] / max(length[row], 1), shared[row] / max(other_length[row], 1)
            )
    return np.asarray(agreement)


def maximise_agreement(
    sample,
    const double[::1] shared,
    const double[::1] score,
    double power,
    double max_overlap,
):
    """Pick each query's route with the best expected agreement with its `RouteSample`.

    `shared` is the result of `shared_metres`, and a route's weight is `exp(power * score)` over its
    inclusion probability. A route is passed over if another with the same endpoint pair has a higher
    score and overlaps it by no more than `max_overlap`: that one would be listed as an alternative,
    and be likelier than the answer.
    """
    cdef const int64_t[::1] query_indptr = sample.routes.query_indptr
    cdef const int64_t[::1] pair = sample.routes.pair
    cdef const double[::1] inclusion_probability = sample.inclusion_probability
    cdef vector[double] expected = vector[double](score.shape[0])
    cdef vector[double] weight = expected
    cdef vector[double] inverse_length = expected
    cdef vector[int64_t] best
    cdef Py_ssize_t query, first, count, a, b, row
    cdef Py_ssize_t matrix_start = 0
    cdef double max_score, share_of_a, share_of_b, agreement
    cdef bint are_rivals
    with nogil:
        for query in range(query_indptr.shape[0] - 1):
            first = query_indptr[query]
            count = query_indptr[query + 1] - first
            max_score = -INFINITY
            for a in range(first, first + count):
                max_score = max(max_score, score[a])
            for a in range(first, first + count):
                weight[a] = exp(power * (score[a] - max_score)) / inclusion_probability[a]
                # Routes a and b have `shared[row + b]` in common.
                row = matrix_start + (a - first) * count - first
                inverse_length[a] = 1 / max(shared[row + a], 1)
                for b in range(first, a + 1):
                    share_of_a = shared[row + b] * inverse_length[a]
                    share_of_b = shared[row + b] * inverse_length[b]
                    agreement = _agreement(share_of_a, share_of_b)
                    expected[a] += agreement * weight[b]
                    if a != b:
                        expected[b] += agreement * weight[a]
                    are_rivals = pair[a] == pair[b] and max(share_of_a, share_of_b) <= max_overlap
                    if are_rivals and score[a] != score[b]:
                        expected[a if score[a] < score[b] else b] = -INFINITY
            # A route that drives some states twice may tie with a likelier one that does not.
            best.push_back(first + _argmax(&expected[first], &score[first], count))
            matrix_start += count * count
    return int_array(best)


cdef inline Py_ssize_t _argmax(
    const double* values, const double* tie_breaks, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index, best = 0
    for index in range(1, count):
        if values[index] > values[best] or (
            values[index] == values[best] and tie_breaks[index] > tie_breaks[best]
        ):
            best = index
    return best


cdef inline double _agreement(double precision, double recall) noexcept nogil:
    cdef double shortfall = (MATCH_THRESHOLD - min(precision, recall)) * MATCH_STEEPNESS
    # Far below the threshold the bonus is not worth an exponential.
    return precision + recall + (MATCH_BONUS / (1 + exp(shortfall)) if shortfall < 10 else 0)
