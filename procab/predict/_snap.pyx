"""Choose, among the roads near some points, the positions that each point may stand for."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array


def nearest_positions(
    near,
    double[::1] radius,
    const int64_t[::1] segment_state,
    const double[::1] segment_length,
    const uint8_t[::1] avoided,
    double margin_m,
    double max_radius,
    Py_ssize_t max_count,
):
    """List each point's positions within the margin of its nearest one, nearest first.

    `near` holds the `NearbyRoads` within each `radius`. A point whose margin reaches beyond that
    gets no positions, and its radius grows to what it needs, but no more than `max_radius`.

    Returns:
        The state, the offset and the distance of each position; their indptr; and whether any
        radius grew.
    """
    cdef const int64_t[::1] near_indptr = near.indptr
    cdef const int64_t[::1] road = near.road
    cdef const double[::1] road_offset = near.offset
    cdef const double[::1] road_distance = near.distance
    cdef vector[int64_t] states, indptr = [0]
    cdef vector[double] offsets, distances
    # The distance, and the row of `near` plus the number of rows if it is driven backwards.
    cdef vector[pair[double, int64_t]] usable
    cdef Py_ssize_t point, row, direction, state, index, rows = road.shape[0]
    cdef double furthest
    cdef bint has_avoided = avoided is not None
    cdef bint has_grown = False
    with nogil:
        for point in range(radius.shape[0]):
            usable.clear()
            for row in range(near_indptr[point], near_indptr[point + 1]):
                for direction in range(2):
                    state = segment_state[2 * road[row] + direction]
                    if state >= 0 and not (has_avoided and avoided[state]):
                        index = row + direction * rows
                        usable.push_back(pair[double, int64_t](road_distance[row], index))
            sort(usable.begin(), usable.end())
            furthest = INFINITY if usable.empty() else usable[0].first + margin_m
            if furthest > radius[point]:
                usable.clear()
                has_grown |= radius[point] < max_radius
                radius[point] = min(furthest, max_radius)
            for index in range(min(max_count, <Py_ssize_t>usable.size())):
                if usable[index].first > furthest:
                    break
                direction = usable[index].second >= rows
                row = usable[index].second - direction * rows
                states.push_back(segment_state[2 * road[row] + direction])
                offsets.push_back(
                    segment_length[2 * road[row]] - road_offset[row] if direction else road_offset[row]
                )
                distances.push_back(usable[index].first)
            indptr.push_back(states.size())
    positions = int_array(states), float_array(offsets), float_array(distances)
    return *positions, int_array(indptr), has_grown
