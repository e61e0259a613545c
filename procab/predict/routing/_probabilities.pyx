"""The parts of a route's probability: the normaliser of reranking, and the choice of ends."""

from libc.math cimport INFINITY, ceil, exp, log
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array


def estimate_log_normalisers(
    const double[::1] log_prob,
    const double[::1] inclusion_probability,
    const double[::1] rerank_score,
    const int64_t[::1] indptr,
):
    """Estimate the log mean of `exp(rerank_score)` over all routes between two states.

    `indptr` groups the sampled routes by their two states. These routes count exactly. The mean
    over the others is estimated from the sample, with weights from the inverse inclusion
    probabilities (Horvitz-Thompson).
    """
    cdef vector[double] log_means
    cdef Py_ssize_t group, route
    cdef double max_score, probability, factor, represented
    cdef double sampled, sampled_sum, unsampled, unsampled_sum
    with nogil:
        for group in range(indptr.shape[0] - 1):
            max_score = -INFINITY
            for route in range(indptr[group], indptr[group + 1]):
                max_score = max(max_score, rerank_score[route])
            sampled = sampled_sum = unsampled = unsampled_sum = 0
            for route in range(indptr[group], indptr[group + 1]):
                probability = exp(log_prob[route])
                factor = exp(rerank_score[route] - max_score)
                sampled += probability
                sampled_sum += probability * factor
                # The probability of the unsampled routes that this one represents.
                represented = probability * (1 / inclusion_probability[route] - 1) + 1e-300
                unsampled += represented
                unsampled_sum += represented * factor
            sampled_sum += max(1 - sampled, 0) * (unsampled_sum / unsampled)
            log_means.push_back(max_score + log(sampled_sum))
    return float_array(log_means)


def likely_pairs(routes, double min_probability):
    """List the endpoint pairs of each route's query that are likely enough, its own first.

    Returns:
        The pairs, their probabilities, and an indptr that groups them by route.
    """
    cdef const int64_t[::1] query = routes.query
    cdef const int64_t[::1] own_pair = routes.pair
    cdef const int64_t[::1] pair_indptr = routes.endpoints.indptr
    cdef const double[::1] score = routes.endpoints.score
    cdef vector[int64_t] pairs, indptr = [0]
    cdef vector[double] weight, probability
    cdef Py_ssize_t route, first, stop, pair
    cdef double max_score, total
    with nogil:
        for route in range(query.shape[0]):
            first = pair_indptr[query[route]]
            stop = pair_indptr[query[route] + 1]
            max_score = -INFINITY
            for pair in range(first, stop):
                max_score = max(max_score, score[pair])
            weight.clear()
            total = 0
            for pair in range(first, stop):
                weight.push_back(exp(score[pair] - max_score))
                total += weight.back()
            pairs.push_back(own_pair[route])
            probability.push_back(weight[own_pair[route] - first] / total)
            for pair in range(first, stop):
                if weight[pair - first] >= min_probability * total and pair != own_pair[route]:
                    pairs.push_back(pair)
                    probability.push_back(weight[pair - first] / total)
            indptr.push_back(pairs.size())
    return int_array(pairs), float_array(probability), int_array(indptr)


def core_ends(routes, double end_m):
    """Find the states that each route is on after `end_m` whole metres, and as far before its end."""
    cdef const int64_t[::1] states = routes.states
    cdef const int64_t[::1] indptr = routes.state_indptr
    cdef const double[::1] metres = routes.metres
    cdef vector[int64_t] first_states, last_states
    cdef Py_ssize_t route, first, last
    cdef double along_m
    with nogil:
        for route in range(indptr.shape[0] - 1):
            first = indptr[route]
            last = indptr[route + 1] - 1
            along_m = ceil(metres[first])
            while first < last and along_m <= end_m:
                first += 1
                along_m += ceil(metres[first])
            along_m = ceil(metres[last])
            while first < last and along_m <= end_m:
                last -= 1
                along_m += ceil(metres[last])
            first_states.push_back(states[first])
            last_states.push_back(states[last])
    return int_array(first_states), int_array(last_states)
