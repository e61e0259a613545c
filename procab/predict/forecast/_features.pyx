"""The values of the destination features and their weighted sums, with a row for each trip."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from procab.predict.forecast._rows cimport float_rows

import numpy as np

# The rows that `compute_fix_features` writes.
FIX_FEATURE_KEYS = (
    "log_likelihood",
    "detour_log_likelihood",
    "damped_log_likelihood",
    "damped_by_km_to_go",
    "km_to_go",
    "log_km_to_go",
    "is_close",
)

cdef enum:
    # The features of so many goals stay in the CPU's first cache until they have been added up.
    TILE_GOALS = 512


cdef extern from *:
    """
    struct FixConstants {
        float min_log_likelihood, detour_probability, to_go_shift_km, close_goal_km;
    };

    VECTORISED void compute_fix_features(
        float* __restrict out, const double* log_likelihood, const float* x_km,
        const float* y_km, const float* here_km, FixConstants constants, Py_ssize_t size
    ) {
        const float floor = constants.min_log_likelihood, rate = -1 / constants.close_goal_km;
        const float here_x = here_km[0], here_y = here_km[1];
        _Pragma("GCC ivdep") for (Py_ssize_t i = 0; i < size; i++) {
            const float single = log_likelihood[i], floored = choose(single > floor, single, floor);
            const float damped = -log_series(1 - floored);
            const float east = x_km[i] - here_x, north = y_km[i] - here_y;
            const float km = sqrtf(east * east + north * north);
            const float log_km = log_series(km + constants.to_go_shift_km);
            out[i] = floored;
            out[i + size] = log_series(exp_series(floored) + constants.detour_probability);
            out[i + 2 * size] = damped;
            out[i + 3 * size] = damped * log_km;
            out[i + 4 * size] = km;
            out[i + 5 * size] = log_km;
            out[i + 6 * size] = exp_series(km * rate);
        }
    }

    VECTORISED void add_floats(
        float* __restrict sums, float factor, const float* x, Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) sums[i] += factor * x[i];
    }

    VECTORISED void decay_with_distance(float* squares, float scale, float limit, Py_ssize_t size) {
        const float rate = -1 / scale;
        for (Py_ssize_t i = 0; i < size; i++) {
            const float distance = sqrtf(squares[i]);
            squares[i] = choose(distance < limit, exp_series(distance * rate), 0.f);
        }
    }

    VECTORISED void to_log_ratios(
        float* __restrict counts, const float* inverse_share, float pseudocount, float total,
        Py_ssize_t size
    ) {
        const float factor = 1 / (total + pseudocount);
        for (Py_ssize_t i = 0; i < size; i++)
            counts[i] = log_series((counts[i] * inverse_share[i] + pseudocount) * factor);
    }
    """
    struct FixConstants:
        float min_log_likelihood, detour_probability, to_go_shift_km, close_goal_km

    void compute_fix_features(
        float* out,
        const double* log_likelihood,
        const float* x_km,
        const float* y_km,
        const float* here_km,
        FixConstants constants,
        Py_ssize_t size,
    ) noexcept nogil

    # sums += factor * x
    void add_floats(float* sums, float factor, const float* x, Py_ssize_t size) noexcept nogil

    # Turns squared distances into exp(-distance / scale), or 0 from the limit on.
    void decay_with_distance(
        float* squares, float scale, float limit, Py_ssize_t size
    ) noexcept nogil

    # counts = log((counts * inverse_share + pseudocount) / (total + pseudocount))
    void to_log_ratios(
        float* counts, const float* inverse_share, float pseudocount, float total, Py_ssize_t size
    ) noexcept nogil


@cython.final
cdef class FixFeatures:
    """Computes `FIX_FEATURE_KEYS`, from each trip's log-likelihoods and its position in km."""

    cdef const float[:, ::1] goals_km
    cdef FixConstants constants

    def __init__(self, goals_km, constants):
        self.goals_km = goals_km
        self.constants.min_log_likelihood = constants.min_log_likelihood
        self.constants.detour_probability = constants.detour_probability
        self.constants.to_go_shift_km = constants.to_go_shift_km
        self.constants.close_goal_km = constants.close_goal_m / 1000

    def values(self, const double[:, ::1] log_likelihoods, const float[:, ::1] points_km):
        """Give the values, by trip, feature and goal."""
        cdef Py_ssize_t trip, size = self.goals_km.shape[1]
        shape = points_km.shape[0], len(FIX_FEATURE_KEYS), size
        cdef float[:, :, ::1] values = np.empty(shape, np.float32)
        with nogil:
            for trip in range(values.shape[0]):
                self._compute(
                    &values[trip, 0, 0], &log_likelihoods[trip, 0], &points_km[trip, 0], 0, size
                )
        return np.asarray(values)

    def add_weighted(
        self,
        float[:, ::1] scores,
        const float[:, ::1] weights,
        const double[:, ::1] log_likelihoods,
        const float[:, ::1] points_km,
    ):
        """Add the values to the scores, with each trip's own weights."""
        cdef Py_ssize_t trip, feature, tile, first, count, size = self.goals_km.shape[1]
        cdef float[::1] values = np.empty(len(FIX_FEATURE_KEYS) * TILE_GOALS, np.float32)
        with nogil:
            for trip in range(scores.shape[0]):
                for tile in range((size + TILE_GOALS - 1) // TILE_GOALS):
                    first = tile * TILE_GOALS
                    count = min(size - first, TILE_GOALS)
                    self._compute(
                        &values[0], &log_likelihoods[trip, 0], &points_km[trip, 0], first, count
                    )
                    for feature in range(weights.shape[1]):
                        add_floats(
                            &scores[trip, first],
                            weights[trip, feature],
                            &values[feature * count],
                            count,
                        )

    cdef void _compute(
        self,
        float* out,
        const double* log_likelihood,
        const float* here_km,
        Py_ssize_t first,
        Py_ssize_t count,
    ) noexcept nogil:
        """Write a row for each feature, with the values of `count` goals from `first` on."""
        compute_fix_features(
            out,
            log_likelihood + first,
            &self.goals_km[0, first],
            &self.goals_km[1, first],
            here_km,
            self.constants,
            count,
        )


@cython.final
cdef class EndCounter:
    """Counts the weighted ends of training trips in the cells of one grid.

    Args:
        cell: The cell in which each training trip ended.
        origins: Where it began.
        hour: The hour in which it began, as an index that is not negative.
        inverse_share: One over each cell's share of all ends.
    """

    cdef const int64_t[::1] cell, hour
    cdef const float[:, ::1] origins
    cdef const float[::1] inverse_share

    def __init__(self, cell, origins, hour, inverse_share):
        self.cell = cell
        self.origins = origins
        self.hour = hour
        self.inverse_share = inverse_share

    def log_ratios(
        self,
        const int64_t[::1] ends,
        const int64_t[::1] first,
        const int64_t[::1] stop,
        const float[:, ::1] origins,
        float scale_m,
        float max_distance_m,
        const float[:, ::1] hour_weights,
        float pseudocount,
    ):
        """Compute the log ratio of each cell's share of `ends[first:stop]` to its share of all.

        With `origins`, an end's weight decays with the distance between the two trips' origins.
        With `hour_weights`, it is multiplied by the one of its hour.
        """
        cdef Py_ssize_t cell_count = self.inverse_share.shape[0]
        cdef float[:, ::1] ratios = np.zeros((first.shape[0], cell_count), np.float32)
        cdef float[::1] weight = np.empty(np.subtract(stop, first).max(initial=1), np.float32)
        cdef bint by_origin = origins is not None, by_hour = hour_weights is not None
        cdef Py_ssize_t trip, index, count
        cdef const int64_t* some
        cdef float east, north
        cdef double total
        with nogil:
            for trip in range(first.shape[0]):
                count = stop[trip] - first[trip]
                some = &ends[first[trip]] if count else NULL
                if by_origin:
                    for index in range(count):
                        east = self.origins[some[index], 0] - origins[trip, 0]
                        north = self.origins[some[index], 1] - origins[trip, 1]
                        weight[index] = east * east + north * north
                    decay_with_distance(&weight[0], scale_m, max_distance_m, count)
                else:
                    weight[:count] = 1
                if by_hour:
                    for index in range(count):
                        weight[index] *= hour_weights[trip, self.hour[some[index]]]
                total = 0
                for index in range(count):
                    ratios[trip, self.cell[some[index]]] += weight[index]
                    total += weight[index]
                to_log_ratios(
                    &ratios[trip, 0], &self.inverse_share[0], pseudocount, total, cell_count
                )
        return np.asarray(ratios)


def add_weighted(float[:, ::1] totals, const float[::1] weights, features, const int32_t[::1] cell):
    """Add the weighted sum of some matrices to the totals; with cells, its columns `[:, cell]`."""
    cdef Py_ssize_t trip, feature, goal, size = features[0].shape[1]
    cdef float[::1] by_cell = np.empty(size, np.float32)
    cdef bint has_cells = cell is not None
    cdef float* sums
    flat = [values.ravel() for values in features]
    cdef vector[const float*] starts = float_rows(flat, totals.shape[0] * size)
    with nogil:
        for trip in range(totals.shape[0]):
            sums = &by_cell[0] if has_cells else &totals[trip, 0]
            if has_cells:
                by_cell[:] = 0
            for feature in range(weights.shape[0]):
                add_floats(sums, weights[feature], starts[feature] + trip * size, size)
            if has_cells:
                for goal in range(totals.shape[1]):
                    totals[trip, goal] += sums[cell[goal]]
