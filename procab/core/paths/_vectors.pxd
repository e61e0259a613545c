# The innermost loops in C, compiled for each SIMD width and chosen when the module is loaded.
# Every sum has one fixed order, so all processors give the same bits. A vector has LANES doubles,
# and a block is two vectors. A name that ends in `_bar` is an adjoint.

from libc.stdint cimport int32_t

cdef extern from *:
    """
    #include <math.h>
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define VECTORISED static __attribute__((target_clones("avx512f", "avx2", "default"), unused))
    #else
    #define VECTORISED static inline
    #endif
    #define LANES 8
    #define BLOCK 16
    #define EACH_LANE _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++)
    #define EACH_OF_BLOCK for (int part = 0; part < BLOCK; part += LANES) EACH_LANE

    static inline double sum_lanes(const double* lanes) {
        double four[4], two[2];
        _Pragma("GCC unroll 1") for (int i = 0; i < 4; i++) four[i] = lanes[i] + lanes[i + 4];
        _Pragma("GCC unroll 1") for (int i = 0; i < 2; i++) two[i] = four[i] + four[i + 2];
        return two[0] + two[1];
    }

    VECTORISED double dot(const double* x, const double* y, Py_ssize_t size) {
        double sums[LANES] = {0}, rest = 0;
        Py_ssize_t i = 0;
        for (; i + LANES <= size; i += LANES) EACH_LANE sums[lane] += x[i + lane] * y[i + lane];
        for (; i < size; i++) rest += x[i] * y[i];
        return sum_lanes(sums) + rest;
    }

    VECTORISED void add_multiple(
        double* __restrict sums, double factor, const double* __restrict x, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) sums[i] += factor * x[i];
    }

    VECTORISED double add_and_dot(
        double* __restrict sums, double factor, const float* __restrict x,
        const float* __restrict y, Py_ssize_t size
    ) {
        double dots[LANES] = {0}, rest = 0;
        Py_ssize_t i = 0;
        for (; i + LANES <= size; i += LANES)
            EACH_LANE dots[lane] += (sums[i + lane] += factor * x[i + lane]) * y[i + lane];
        for (; i < size; i++) rest += (sums[i] += factor * x[i]) * y[i];
        return sum_lanes(dots) + rest;
    }

    VECTORISED int32_t sum_of_least(const int32_t* x, const int32_t* y, Py_ssize_t size) {
        uint32_t total = 0;
        for (Py_ssize_t i = 0; i < size; i++) total += x[i] < y[i] ? x[i] : y[i];
        return total;
    }

    VECTORISED void add_products(
        double* __restrict sums, const int32_t* index, const double* __restrict factors,
        const double* __restrict tiles, Py_ssize_t width, Py_ssize_t size
    ) {
        for (Py_ssize_t first = 0; first < size; first += BLOCK, tiles += BLOCK * BLOCK) {
            double total[BLOCK] = {0};
            for (Py_ssize_t row = 0; row < width; row++)
                EACH_OF_BLOCK total[part + lane] += factors[row] * tiles[BLOCK * row + part + lane];
            for (Py_ssize_t i = first; i < first + BLOCK && i < size; i++)
                sums[index[i]] += total[i - first];
        }
    }

    VECTORISED void add_products_adjoint(
        const double* __restrict sums_bar, const int32_t* index, const double* __restrict factors,
        double* __restrict factors_bar, const double* __restrict lanes,
        double* __restrict lanes_bar, Py_ssize_t size
    ) {
        double total[BLOCK] = {0};
        for (Py_ssize_t i = 0; i < size; i++, lanes += BLOCK, lanes_bar += BLOCK) {
            const double bar = sums_bar[index[i]];
            EACH_OF_BLOCK {
                total[part + lane] += bar * lanes[part + lane];
                lanes_bar[part + lane] += bar * factors[part + lane];
            }
        }
        EACH_OF_BLOCK factors_bar[part + lane] = total[part + lane];
    }

    VECTORISED void scatter_lanes(
        double* __restrict here, double* __restrict values, const int32_t* index,
        const double* __restrict weight, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) {
            double* there = values + BLOCK * (Py_ssize_t)index[i];
            const double factor = weight[i];
            EACH_OF_BLOCK there[part + lane] += factor * here[part + lane];
        }
        EACH_OF_BLOCK here[part + lane] = 0;
    }

    VECTORISED void scatter_lanes_adjoint(
        const double* __restrict here, double* __restrict here_bar,
        const double* __restrict values_bar, const int32_t* index, const double* __restrict weight,
        double* __restrict weight_bar, Py_ssize_t size
    ) {
        double total[BLOCK] = {0};
        for (Py_ssize_t i = 0; i < size; i++) {
            const double* there_bar = values_bar + BLOCK * (Py_ssize_t)index[i];
            double products[LANES] = {0};
            EACH_OF_BLOCK {
                total[part + lane] += weight[i] * there_bar[part + lane];
                products[lane] += here[part + lane] * there_bar[part + lane];
            }
            weight_bar[i] += sum_lanes(products);
        }
        EACH_OF_BLOCK here_bar[part + lane] += total[part + lane];
    }
    """
    enum: LANES, BLOCK

    double dot(const double* x, const double* y, Py_ssize_t size) noexcept nogil

    # sums += factor * x
    void add_multiple(double* sums, double factor, const double* x, Py_ssize_t size) noexcept nogil

    # sums += factor * x, and then dot(sums, y)
    double add_and_dot(
        double* sums, double factor, const float* x, const float* y, Py_ssize_t size
    ) noexcept nogil

    # sum(minimum(x, y))
    int32_t sum_of_least(const int32_t* x, const int32_t* y, Py_ssize_t size) noexcept nogil

    # sums[index[i]] += dot(factors, column i), for `width` rows stored in tiles of side BLOCK.
    void add_products(
        double* sums,
        const int32_t* index,
        const double* factors,
        const double* tiles,
        Py_ssize_t width,
        Py_ssize_t size,
    ) noexcept nogil

    # The adjoint of add_products. Here each column of the matrix is one block of `lanes`.
    void add_products_adjoint(
        const double* sums_bar,
        const int32_t* index,
        const double* factors,
        double* factors_bar,
        const double* lanes,
        double* lanes_bar,
        Py_ssize_t size,
    ) noexcept nogil

    # One step of BLOCK climbs: values[index[i]] += weight[i] * here. It then sets `here` to zero.
    void scatter_lanes(
        double* here, double* values, const int32_t* index, const double* weight, Py_ssize_t size
    ) noexcept nogil

    # The adjoint of scatter_lanes.
    void scatter_lanes_adjoint(
        const double* here,
        double* here_bar,
        const double* values_bar,
        const int32_t* index,
        const double* weight,
        double* weight_bar,
        Py_ssize_t size,
    ) noexcept nogil
