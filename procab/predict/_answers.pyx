"""Kernels that sum and list what routes drive. `indptr` says which pieces belong to each route."""

from libc.stdint cimport int64_t

import numpy as np


def driven_pieces(const int64_t[::1] indptr, const double[::1] metres):
    """Select the pieces that have a length, or else a route's first. Return indptr and pieces."""
    kept_indptr = np.zeros(indptr.shape[0], np.int64)
    kept = np.empty(metres.shape[0], np.int64)
    cdef int64_t[::1] new_indptr = kept_indptr
    cdef int64_t[::1] pieces = kept
    cdef Py_ssize_t route, piece
    cdef Py_ssize_t count = 0
    for route in range(indptr.shape[0] - 1):
        for piece in range(indptr[route], indptr[route + 1]):
            pieces[count] = piece
            count += metres[piece] > 0
        if count == new_indptr[route] and indptr[route + 1] > indptr[route]:
            pieces[count] = indptr[route]
            count += 1
        new_indptr[route + 1] = count
    return kept_indptr, kept[:count]


def sum_pieces(
    const int64_t[::1] indptr,
    const int64_t[::1] segment,
    const double[::1] metres,
    const double[::1] segment_m,
    const double[:, :] segment_s,
    const int64_t[::1] period,
):
    """Sum each route's metres and seconds. Period -1 is the last row of `segment_s`."""
    sums = np.zeros((2, period.shape[0]))
    cdef double[:, ::1] total = sums
    cdef Py_ssize_t route, piece, row
    for route in range(period.shape[0]):
        row = period[route] if period[route] >= 0 else segment_s.shape[0] - 1
        for piece in range(indptr[route], indptr[route + 1]):
            total[0, route] += metres[piece]
            total[1, route] += (
                metres[piece] / segment_m[segment[piece]] * segment_s[row, segment[piece]]
            )
    return sums


def list_runs(const int64_t[::1] indptr, const int64_t[::1] code, tuple labels):
    """List each route's labels, once for each run, without empty ones. None lists the codes."""
    cdef list lists = []
    cdef list runs
    cdef Py_ssize_t route, piece
    for route in range(indptr.shape[0] - 1):
        runs = []
        for piece in range(indptr[route], indptr[route + 1]):
            if piece > indptr[route] and code[piece] == code[piece - 1]:
                continue
            if labels is None:
                runs.append(code[piece])
            elif (label := labels[code[piece]]) and not (runs and runs[len(runs) - 1] == label):
                runs.append(label)
        lists.append(runs)
    return lists


def list_repairs(
    const int64_t[::1] indptr,
    const int64_t[::1] segment,
    const int64_t[::1] segment_state,
    const int64_t[::1] state_segment,
    const int64_t[::1] turn_indptr,
    const int64_t[::1] turn_target,
    const int64_t[::1] segment_repair,
    const int64_t[::1] turn_repair,
):
    """List the distinct repairs of each route's segments and turns, as it meets them."""
    cdef list lists = []
    cdef list met
    cdef Py_ssize_t route, piece, turn
    cdef int64_t state, next_state, repair
    for route in range(indptr.shape[0] - 1):
        met = []
        state = -1
        for piece in range(indptr[route], indptr[route + 1]):
            next_state = segment_state[segment[piece]]
            repair = segment_repair[segment[piece]]
            if state >= 0:
                for turn in range(turn_indptr[state], turn_indptr[state + 1]):
                    if state_segment[turn_target[turn]] == segment[piece]:
                        next_state = turn_target[turn]
                        repair = max(repair, turn_repair[turn])
                        break
            state = next_state
            if repair >= 0 and repair not in met:
                met.append(repair)
        lists.append(met)
    return lists
