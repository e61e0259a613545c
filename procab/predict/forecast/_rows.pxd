# What the kernels share that loop over a row with a value for each goal.
#
# The C library's `exp` and `log` would keep those loops from being vectorised. These series give
# the same bits on every processor, and are right to within a few units in the last place.

from libcpp.vector cimport vector

from procab.core.paths._vectors cimport LANES

cdef extern from *:
    """
    #include <math.h>
    #include <stdint.h>
    #include <string.h>

    template <class To, class From> static inline To same_bits(From value) {
        To result;
        memcpy(&result, &value, sizeof result);
        return result;
    }

    // A choice by bit masks. The compiler would turn `?:` into a branch, and lose the vectors.
    static inline float choose(bool condition, float yes, float no) {
        const uint32_t mask = -(uint32_t)condition;
        const uint32_t kept = same_bits<uint32_t>(yes) & mask;
        return same_bits<float>(kept | (same_bits<uint32_t>(no) & ~mask));
    }
    static inline double choose(bool condition, double yes, double no) {
        const uint64_t mask = -(uint64_t)condition;
        const uint64_t kept = same_bits<uint64_t>(yes) & mask;
        return same_bits<double>(kept | (same_bits<uint64_t>(no) & ~mask));
    }

    // For a positive number 2^e m with m near 1: e log 2 + 2 artanh((m - 1) / (m + 1)).
    static inline float log_series(float x) {
        const int32_t e = (same_bits<int32_t>(x) - same_bits<int32_t>(0.70710678f)) >> 23;
        const float m = same_bits<float>(same_bits<uint32_t>(x) - ((uint32_t)e << 23));
        const float s = (m - 1) / (m + 1), z = s * s;
        return e * 0.69314718f + s * (2 + z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7))));
    }

    // For x = n log 2 + r, not above 0: 2^n exp(r). The floor keeps products from being subnormal.
    static inline float exp_series(float x) {
        x = choose(x > -50, x, -50.f);
        // Adding 1.5 * 2^23 rounds to a whole number, and leaves that in the lowest bits.
        const float rounded = x * 1.44269504f + 12582912.f, n = rounded - 12582912.f;
        const float r = x - n * 0.693359375f + n * 2.12194440e-4f;
        const float tail = 1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720)));
        const float power = same_bits<float>((same_bits<uint32_t>(rounded) + 127) << 23);
        return (1 + r * (1 + r * (0.5f + r * tail))) * power;
    }

    // The same in double precision, for x below 709. Below -700 it is zero.
    static inline double exp_series(double x) {
        const double rounded = x * 1.4426950408889634 + 6755399441055744.;
        const double n = rounded - 6755399441055744.;
        const double r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10, z = r * r;
        const double even =
            1. / 24 + z * (1. / 720 + z * (1. / 40320 + z * (1. / 3628800 + z * (1. / 479001600))));
        const double odd = 1. / 120 + z * (1. / 5040 + z * (1. / 362880 + z * (1. / 39916800)));
        const double power = same_bits<double>((same_bits<uint64_t>(rounded) + 1023) << 52);
        const double series = 1 + r * (1 + r * (0.5 + r * (1. / 6 + r * (even + r * odd))));
        return choose(x > -700, series * power, 0.);
    }

    VECTORISED double max_of(const double* x, Py_ssize_t size) {
        double maxima[LANES], result = -INFINITY;
        Py_ssize_t i = 0;
        EACH_LANE maxima[lane] = -INFINITY;
        for (; i + LANES <= size; i += LANES)
            EACH_LANE maxima[lane] = x[i + lane] > maxima[lane] ? x[i + lane] : maxima[lane];
        for (; i < size; i++) result = x[i] > result ? x[i] : result;
        EACH_LANE result = maxima[lane] > result ? maxima[lane] : result;
        return result;
    }

    VECTORISED double sum_of(const double* x, Py_ssize_t size) {
        double sums[LANES] = {0}, rest = 0;
        Py_ssize_t i = 0;
        for (; i + LANES <= size; i += LANES) EACH_LANE sums[lane] += x[i + lane];
        for (; i < size; i++) rest += x[i];
        return sum_lanes(sums) + rest;
    }
    """
    double max_of(const double* x, Py_ssize_t size) noexcept nogil
    double sum_of(const double* x, Py_ssize_t size) noexcept nogil


cdef inline vector[const double*] double_rows(rows, Py_ssize_t size) except *:
    """Point to the start of each row, so that cached rows need not be copied into a matrix."""
    cdef vector[const double*] starts
    cdef const double[::1] row
    for row in rows:
        if row.shape[0] < size:
            raise ValueError("a row is too short")
        starts.push_back(&row[0])
    return starts


cdef inline vector[const float*] float_rows(rows, Py_ssize_t size) except *:
    """Do the same for rows in single precision."""
    cdef vector[const float*] starts
    cdef const float[::1] row
    for row in rows:
        if row.shape[0] < size:
            raise ValueError("a row is too short")
        starts.push_back(&row[0])
    return starts
