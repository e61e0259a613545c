"""Share the draws among endpoint pairs, merge their walks, and measure routes."""

from libc.math cimport INFINITY, exp, rint
from libc.stdint cimport int64_t
from libc.string cimport memcmp
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array

import numpy as np

from procab.model import MAX_ROUTE_DRAWS

# Endpoint weights are flattened by this power, so that reranking has several pairs to choose from.
cdef double ENDPOINT_WEIGHT_POWER = 0.7


def allocate_draws(
    endpoints, const int64_t[::1] best, const double[::1] draw_counts, int64_t state_count
):
    """Share each query's draws among its likely `EndpointPairs`, by their weights.

    A pair is likely if it joins two different states, and would get one of `MAX_ROUTE_DRAWS`. The
    query's `best` pair gets at least one draw. If that pair lies on one state, none is likely.

    Returns:
        The likely pairs; an indptr that groups them by query; a seed for each draw; and an indptr
        that groups those by pair.
    """
    cdef const int64_t[::1] indptr = endpoints.indptr
    cdef const int64_t[::1] origin = endpoints.start.state
    cdef const int64_t[::1] goal = endpoints.stop.state
    cdef const double[::1] score = endpoints.score
    cdef double margin = endpoints.rerank_margin
    cdef int64_t max_draws = MAX_ROUTE_DRAWS
    cdef vector[double] weight
    cdef vector[int64_t] likely, seeds, likely_indptr = [0], seed_indptr = [0]
    cdef Py_ssize_t query, top, pair, draw, draws
    cdef int64_t first_seed
    cdef double total, own
    with nogil:
        for query in range(best.shape[0]):
            top = best[query]
            if origin[top] == goal[top]:
                continue
            weight.assign(indptr[query + 1] - indptr[query], 0)
            total = 0
            for pair in range(indptr[query], indptr[query + 1]):
                if score[pair] > score[top] - margin and origin[pair] != goal[pair]:
                    own = exp(ENDPOINT_WEIGHT_POWER * (score[pair] - score[top]))
                    weight[pair - indptr[query]] = own
                    total += own
            for pair in range(indptr[query], indptr[query + 1]):
                own = weight[pair - indptr[query]]
                if pair != top and not max_draws * own > 0.5 * total:
                    continue
                draws = 0
                if 0 < own < INFINITY:
                    draws = <Py_ssize_t>rint(draw_counts[query] * own / total)
                if pair == top:
                    draws = max(draws, 1)
                # A seed does not depend on the other queries in the batch, so neither does an answer.
                first_seed = (origin[pair] * state_count + goal[pair]) * (max_draws + 1)
                for draw in range(draws):
                    seeds.push_back(first_seed + draw)
                likely.push_back(pair)
                seed_indptr.push_back(seeds.size())
            likely_indptr.push_back(likely.size())
    return int_array(likely), int_array(likely_indptr), int_array(seeds), int_array(seed_indptr)


def merge_walks(
    const int64_t[::1] cheapest_turns,
    const int64_t[::1] cheapest_indptr,
    drawn,
    const int64_t[::1] seed_indptr,
):
    """List each pair's cheapest walk, and then those of its `DrawnWalks` that differ from it.

    Returns:
        The turns of the walks, and their indptr; an indptr that groups the walks by pair; and the
        number of draws of each one's pair. It is infinite for the cheapest, which is never missed.
    """
    cdef const int64_t[::1] drawn_turns = drawn.arcs
    cdef const int64_t[::1] drawn_indptr = drawn.indptr
    cdef const int64_t[::1] walk_of = drawn.walk
    cdef vector[int64_t] turns, indptr = [0], pair_indptr = [0]
    cdef vector[double] draws
    cdef vector[char] is_listed = vector[char](drawn_indptr.shape[0])
    cdef Py_ssize_t pair, seed, walk, size, cheapest_size
    cdef const int64_t* cheapest
    cdef const int64_t* own
    with nogil:
        turns.reserve(cheapest_turns.shape[0] + drawn_turns.shape[0])
        for pair in range(seed_indptr.shape[0] - 1):
            cheapest = &cheapest_turns[cheapest_indptr[pair]]
            cheapest_size = cheapest_indptr[pair + 1] - cheapest_indptr[pair]
            turns.insert(turns.end(), cheapest, cheapest + cheapest_size)
            indptr.push_back(turns.size())
            draws.push_back(INFINITY)
            for seed in range(seed_indptr[pair], seed_indptr[pair + 1]):
                walk = walk_of[seed]
                if walk < 0 or is_listed[walk]:
                    continue
                is_listed[walk] = True
                own = &drawn_turns[drawn_indptr[walk]]
                size = drawn_indptr[walk + 1] - drawn_indptr[walk]
                if size != cheapest_size or memcmp(own, cheapest, size * sizeof(int64_t)):
                    turns.insert(turns.end(), own, own + size)
                    indptr.push_back(turns.size())
                    draws.push_back(seed_indptr[pair + 1] - seed_indptr[pair])
            pair_indptr.push_back(draws.size())
    return int_array(turns), int_array(indptr), int_array(pair_indptr), float_array(draws)


def group_by_query(const int64_t[::1] pair, const int64_t[::1] pair_indptr):
    """Find the query of each route's pair, and an indptr of the runs of one query."""
    cdef vector[int64_t] queries, indptr
    cdef int64_t* limits = <int64_t*>&pair_indptr[0]
    cdef Py_ssize_t route, query = -1
    for route in range(pair.shape[0]):
        if query < 0 or not limits[query] <= pair[route] < limits[query + 1]:
            query = upper_bound(limits, limits + pair_indptr.shape[0], pair[route]) - limits - 1
            indptr.push_back(route)
        queries.push_back(query)
    indptr.push_back(pair.shape[0])
    return int_array(queries), int_array(indptr)


def follow_turns(
    endpoints,
    const int64_t[::1] pair,
    const int64_t[::1] turns,
    const int64_t[::1] indptr,
    const int64_t[::1] target,
    const double[::1] state_length,
    const double[::1] turn_cost,
):
    """Follow each route's turns from the start of its endpoint pair to the stop.

    Returns:
        The fields of `CandidateRoutes` from `states` to `cost`.
    """
    cdef const int64_t[::1] origin = endpoints.start.state
    cdef const double[::1] start_offset = endpoints.start.offset
    cdef const double[::1] stop_offset = endpoints.stop.offset
    cdef Py_ssize_t route_count = pair.shape[0]
    states_array = np.empty(turns.shape[0] + route_count, np.int64)
    metres_array = np.empty(turns.shape[0] + route_count)
    cdef int64_t[::1] states = states_array
    cdef double[::1] metres = metres_array
    cdef vector[int64_t] state_indptr = [0]
    cdef vector[double] last_offsets, lengths, costs
    cdef Py_ssize_t route, step, first, entry = 0
    cdef double last_offset, length, cost
    with nogil:
        for route in range(route_count):
            first = entry
            states[entry] = origin[pair[route]]
            length = cost = 0
            for step in range(indptr[route], indptr[route + 1]):
                metres[entry] = state_length[states[entry]]
                length += metres[entry]
                cost += turn_cost[turns[step]]
                entry += 1
                states[entry] = target[turns[step]]
            # A route never drives backwards.
            last_offset = start_offset[pair[route]] if entry == first else 0
            last_offset = max(stop_offset[pair[route]], last_offset)
            metres[entry] = last_offset
            metres[first] -= start_offset[pair[route]]
            entry += 1
            state_indptr.push_back(entry)
            last_offsets.push_back(last_offset)
            lengths.push_back(max(length + last_offset - start_offset[pair[route]], 1))
            costs.push_back(cost)
    by_route = float_array(last_offsets), float_array(lengths), float_array(costs)
    return states_array, int_array(state_indptr), metres_array, *by_route
