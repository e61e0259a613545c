"""Kernels that sort and clean logs in one pass, where NumPy would need many."""

from libc.math cimport NAN, isnan, sqrt
from libc.stdint cimport int64_t, uint8_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

import numpy as np


cdef struct Fix:
    double time, lat, lon
    int64_t row


# A fix is out of reach if it is further away than `speed * seconds + slack`.
cdef struct Reach:
    double speed, slack


def group_ranges(const int64_t[::1] group, const double[:] values, const uint8_t[::1] is_used):
    """Count the used values of each group, and find the least and the greatest. NaN is not used."""
    cdef Py_ssize_t groups = np.max(group, initial=-1) + 1
    cdef int64_t[::1] count = np.zeros(groups, np.int64)
    cdef double[::1] least = np.full(groups, np.inf)
    cdef double[::1] greatest = np.full(groups, -np.inf)
    cdef Py_ssize_t row
    with nogil:
        for row in range(group.shape[0]):
            if is_used[row] and not isnan(values[row]):
                count[group[row]] += 1
                if values[row] < least[group[row]]:
                    least[group[row]] = values[row]
                if values[row] > greatest[group[row]]:
                    greatest[group[row]] = values[row]
    return np.asarray(count), np.asarray(least), np.asarray(greatest)


def sort_fixes(
    const uint8_t[::1] is_used,
    const int64_t[::1] log,
    const double[:] time,
    const double[:] lat,
    const double[:] lon,
):
    """Return the used rows, sorted by log and time. A log without times keeps its order.

    Fixes that share a time are sorted by position, so that the order of rows has no effect.
    """
    cdef int64_t[::1] rows = np.empty(np.count_nonzero(is_used), np.int64)
    # A counting sort by log. Each entry moves from the start of its log to the end.
    cdef int64_t[::1] place = np.zeros(np.max(log, initial=0) + 2, np.int64)
    cdef Py_ssize_t row, number
    cdef Py_ssize_t start = 0
    with nogil:
        for row in range(log.shape[0]):
            place[log[row] + 1] += is_used[row]
        for number in range(1, place.shape[0]):
            place[number] += place[number - 1]
        for row in range(log.shape[0]):
            if is_used[row]:
                rows[place[log[row]]] = row
                place[log[row]] += 1
        for number in range(place.shape[0]):
            _sort_by_time(rows, start, place[number], time, lat, lon)
            start = place[number]
    return np.asarray(rows)


def find_repeats(
    const int64_t[::1] rows,
    const int64_t[::1] log,
    const double[:] time,
    const double[:] lat,
    const double[:] lon,
):
    """Flag the sorted rows that have the log, the time and the position of the one before."""
    cdef uint8_t[::1] is_repeat = np.zeros(rows.shape[0], np.uint8)
    cdef Py_ssize_t place, row, before
    with nogil:
        for place in range(1, rows.shape[0]):
            row, before = rows[place], rows[place - 1]
            if time[row] == time[before] and log[row] == log[before]:
                is_repeat[place] = lat[row] == lat[before] and lon[row] == lon[before]
    return np.asarray(is_repeat).view(bool)


def steps(const int64_t[::1] log, const double[::1] time, const double[:, ::1] position):
    """Return the seconds and the metres from the fix before; NaN at the first fix of a log."""
    cdef double[::1] seconds = np.empty(log.shape[0])
    cdef double[::1] metres = np.empty(log.shape[0])
    cdef Py_ssize_t fix
    with nogil:
        for fix in range(log.shape[0]):
            if fix > 0 and log[fix] == log[fix - 1]:
                seconds[fix] = time[fix] - time[fix - 1]
                metres[fix] = _distance(position, fix - 1, fix)
            else:
                seconds[fix] = metres[fix] = NAN
    return np.asarray(seconds), np.asarray(metres)


def find_outliers(
    const int64_t[::1] indptr,
    const double[::1] time,
    const double[:, ::1] position,
    double speed,
    double slack,
):
    """Flag the outliers, which are found by removing spikes repeatedly until none is left."""
    cdef uint8_t[::1] is_outlier = np.zeros(time.shape[0], np.uint8)
    cdef Reach reach = Reach(speed, slack)
    cdef vector[int64_t] kept
    cdef Py_ssize_t log, fix
    with nogil:
        for log in range(indptr.shape[0] - 1):
            while True:
                kept.clear()
                for fix in range(indptr[log], indptr[log + 1]):
                    if not is_outlier[fix]:
                        kept.push_back(fix)
                if not _flag_spikes(kept, time, position, reach, is_outlier):
                    break
    return np.asarray(is_outlier).view(bool)


def leave_start(const int64_t[::1] indptr, const double[:, ::1] position, double radius):
    """Flag the runs of fixes that get further than `radius` metres from their first fix."""
    cdef uint8_t[::1] leaves = np.zeros(indptr.shape[0] - 1, np.uint8)
    cdef Py_ssize_t run, fix
    with nogil:
        for run in range(leaves.shape[0]):
            for fix in range(indptr[run] + 1, indptr[run + 1]):
                if _distance(position, indptr[run], fix) > radius:
                    leaves[run] = True
                    break
    return np.asarray(leaves).view(bool)


cdef int _sort_by_time(
    int64_t[::1] rows,
    Py_ssize_t start,
    Py_ssize_t stop,
    const double[:] time,
    const double[:] lat,
    const double[:] lon,
) except -1 nogil:
    """Sort the rows of one log, unless its times already rise or are NaN."""
    cdef vector[Fix] fixes
    cdef Py_ssize_t place
    for place in range(start + 1, stop):
        if time[rows[place]] <= time[rows[place - 1]]:
            break
    else:
        return 0
    fixes.reserve(stop - start)
    for place in range(start, stop):
        fixes.push_back(Fix(time[rows[place]], lat[rows[place]], lon[rows[place]], rows[place]))
    sort(fixes.begin(), fixes.end(), _precedes)
    for place in range(start, stop):
        rows[place] = fixes[place - start].row
    return 0


cdef inline bint _precedes(const Fix& first, const Fix& second) noexcept nogil:
    if first.time != second.time:
        return first.time < second.time
    if first.lat != second.lat:
        return first.lat < second.lat
    if first.lon != second.lon:
        return first.lon < second.lon
    return first.row < second.row


cdef bint _flag_spikes(
    const vector[int64_t]& fixes,
    const double[::1] time,
    const double[:, ::1] position,
    Reach reach,
    uint8_t[::1] is_spike,
) noexcept nogil:
    """Flag each fix that is out of reach of two neighbours that are in reach of each other.

    Returns:
        Whether there was any.
    """
    cdef Py_ssize_t last = <Py_ssize_t>fixes.size() - 1
    cdef Py_ssize_t middle
    cdef bint jumps_in, jumps_out
    cdef bint has_spike = False
    if last < 2:
        return False
    jumps_out = _is_jump(time, position, fixes[0], fixes[1], reach)
    for middle in range(1, last):
        jumps_in = jumps_out
        jumps_out = _is_jump(time, position, fixes[middle], fixes[middle + 1], reach)
        if jumps_in and jumps_out:
            if not _is_jump(time, position, fixes[middle - 1], fixes[middle + 1], reach):
                is_spike[fixes[middle]] = has_spike = True
        elif jumps_in and middle == 1:
            is_spike[fixes[0]] = has_spike = True
        elif jumps_out and middle == last - 1:
            is_spike[fixes[last]] = has_spike = True
    return has_spike


cdef inline bint _is_jump(
    const double[::1] time,
    const double[:, ::1] position,
    Py_ssize_t first,
    Py_ssize_t second,
    Reach reach,
) noexcept nogil:
    cdef double seconds = time[second] - time[first]
    return _distance(position, first, second) > reach.speed * seconds + reach.slack


cdef inline double _distance(
    const double[:, ::1] position, Py_ssize_t first, Py_ssize_t second
) noexcept nogil:
    cdef double dx = position[second, 0] - position[first, 0]
    cdef double dy = position[second, 1] - position[first, 1]
    cdef double dz = position[second, 2] - position[first, 2]
    return sqrt(dx * dx + dy * dy + dz * dz)
