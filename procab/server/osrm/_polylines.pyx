"""Kernels for lines of longitude and latitude: Google's polyline encoding, and simplification."""

from libc.math cimport M_PI, cos, llround
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

# A character holds five bits of a number, and a flag that more follow, shifted to be printable.
cdef enum:
    CHUNK_BITS = 5
    MORE = 32
    FIRST_CHARACTER = 63
    MAX_NUMBER_BITS = 35


def encode(const double[:, ::1] lonlat, const int64_t[::1] indptr, int decimals):
    """Encode each line as a polyline, with coordinates of so many decimals."""
    cdef double scale = 10.0 ** decimals
    cdef string text
    cdef int64_t lat, lon, last_lat, last_lon
    cdef Py_ssize_t line, point
    encoded = []
    for line in range(indptr.shape[0] - 1):
        text.clear()
        last_lat = last_lon = 0
        for point in range(indptr[line], indptr[line + 1]):
            lat = llround(lonlat[point, 1] * scale)
            lon = llround(lonlat[point, 0] * scale)
            _append(text, lat - last_lat)
            _append(text, lon - last_lon)
            last_lat = lat
            last_lon = lon
        encoded.append(text.decode("ascii"))
    return encoded


def decode(bytes text, int decimals):
    """Decode a polyline to rows of longitude and latitude. Raise ValueError if it is none."""
    cdef int64_t bits = 0
    cdef int shift = 0
    cdef int64_t chunk
    cdef uint8_t character
    changes = []
    for character in text:
        chunk = character - FIRST_CHARACTER
        if not 0 <= chunk < 2 * MORE or shift >= MAX_NUMBER_BITS:
            raise ValueError("not a polyline")
        bits |= (chunk % MORE) << shift
        shift += CHUNK_BITS
        if chunk < MORE:
            changes.append(~(bits >> 1) if bits & 1 else bits >> 1)
            bits = 0
            shift = 0
    if shift or len(changes) % 2 or not changes:
        raise ValueError("the polyline is cut short")
    return np.reshape(changes, (-1, 2)).cumsum(axis=0)[:, ::-1] / 10.0 ** decimals


def simplify(const double[:, ::1] lonlat, const int64_t[::1] indptr, double tolerance):
    """Simplify each line by the Douglas-Peucker algorithm. Return the points and their indptr.

    The tolerance is a share of the line's extent. Every line must have two points or more.
    """
    cdef double[:, ::1] kept = np.empty((lonlat.shape[0], 2))
    cdef int64_t[::1] kept_indptr = np.zeros(indptr.shape[0], np.int64)
    cdef vector[pair[int64_t, int64_t]] spans
    cdef int64_t first, last, point, farthest
    cdef Py_ssize_t line
    cdef Py_ssize_t count = 0
    cdef double east_scale, limit, greatest, squared
    with nogil:
        for line in range(indptr.shape[0] - 1):
            first = indptr[line]
            last = indptr[line + 1] - 1
            east_scale = cos(lonlat[first, 1] * M_PI / 180)
            limit = tolerance * max(
                east_scale * _extent(lonlat, first, last, 0), _extent(lonlat, first, last, 1)
            )
            # A span that needs no split gives its last point. Earlier spans lie on top.
            spans.push_back(pair[int64_t, int64_t](first, last))
            spans.push_back(pair[int64_t, int64_t](first, first))
            while not spans.empty():
                first = spans.back().first
                last = spans.back().second
                spans.pop_back()
                farthest = last
                greatest = limit * limit
                for point in range(first + 1, last):
                    squared = _squared_distance(
                        &lonlat[point, 0], &lonlat[first, 0], &lonlat[last, 0], east_scale
                    )
                    if squared > greatest:
                        greatest = squared
                        farthest = point
                if farthest < last:
                    spans.push_back(pair[int64_t, int64_t](farthest, last))
                    spans.push_back(pair[int64_t, int64_t](first, farthest))
                else:
                    kept[count, 0] = lonlat[last, 0]
                    kept[count, 1] = lonlat[last, 1]
                    count += 1
            kept_indptr[line + 1] = count
    return np.asarray(kept)[:count], np.asarray(kept_indptr)


cdef inline void _append(string& text, int64_t change) noexcept:
    # The sign goes into the lowest bit.
    cdef uint64_t bits = -2 * change - 1 if change < 0 else 2 * change
    while bits >= MORE:
        text.push_back(<char>(FIRST_CHARACTER + MORE + bits % MORE))
        bits >>= CHUNK_BITS
    text.push_back(<char>(FIRST_CHARACTER + bits))


cdef inline double _extent(
    const double[:, ::1] points, int64_t first, int64_t last, int axis
) noexcept nogil:
    cdef double low = points[first, axis]
    cdef double high = low
    cdef int64_t point
    for point in range(first + 1, last + 1):
        low = min(low, points[point, axis])
        high = max(high, points[point, axis])
    return high - low


cdef inline double _squared_distance(
    const double* point, const double* start, const double* stop, double east_scale
) noexcept nogil:
    """Compute the squared distance from a point to the line segment between two others."""
    cdef double x = (point[0] - start[0]) * east_scale
    cdef double y = point[1] - start[1]
    cdef double dx = (stop[0] - start[0]) * east_scale
    cdef double dy = stop[1] - start[1]
    cdef double squared_length = dx * dx + dy * dy
    cdef double fraction = 0
    if squared_length > 0:
        fraction = min(max((x * dx + y * dy) / squared_length, 0.0), 1.0)
    x -= fraction * dx
    y -= fraction * dy
    return x * x + y * y
