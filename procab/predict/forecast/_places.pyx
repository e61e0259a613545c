"""Summarise a posterior over goals by the discs that hold most of it, and by its median."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from procab.core.paths._vectors cimport BLOCK
from procab.predict.forecast._rows cimport max_of, sum_of

import numpy as np

from procab._util import aligned_zeros, group_ids, indptr_from_sizes, run_starts


cdef extern from *:
    """
    VECTORISED void add_to_discs(
        int32_t* __restrict sums, const int32_t* goals, Py_ssize_t count, const double* mass,
        double scale, const int64_t* indptr, const int32_t* entries
    ) {
        for (Py_ssize_t k = 0; k < count; k++) {
            const int32_t units = scale * mass[goals[k]];
            for (int64_t i = indptr[goals[k]]; i < indptr[goals[k] + 1]; i++) {
                int32_t* block = sums + entries[2 * i];
                const int32_t mask = entries[2 * i + 1];
                _Pragma("GCC unroll 1") for (int lane = 0; lane < BLOCK; lane++)
                    block[lane] += units & -((mask >> lane) & 1);
            }
        }
    }

    VECTORISED void gather_units(
        int32_t* __restrict units, const double* mass, const int32_t* goals, double scale,
        Py_ssize_t size
    ) {
        for (Py_ssize_t i = 0; i < size; i++) units[i] = scale * mass[goals[i]];
    }

    VECTORISED int32_t first_maximum(const int32_t* x, const int32_t* label, Py_ssize_t size) {
        int32_t best = INT32_MIN, result = INT32_MAX;
        for (Py_ssize_t i = 0; i < size; i++) best = x[i] > best ? x[i] : best;
        for (Py_ssize_t i = 0; i < size; i++) {
            const int32_t candidate = label[i] | (x[i] == best ? 0 : INT32_MAX);
            result = candidate < result ? candidate : result;
        }
        return result;
    }

    VECTORISED void sum_pulls(
        double* sums, const double* centre, const float* x, const float* y, const float* weight,
        float smoothing, Py_ssize_t size
    ) {
        float east[BLOCK] = {0}, north[BLOCK] = {0}, total[BLOCK] = {0};
        const float centre_x = centre[0], centre_y = centre[1];
        const auto add = [&](Py_ssize_t i, int lane) {
            const float dx = x[i] - centre_x, dy = y[i] - centre_y;
            const float pull = weight[i] / sqrtf(dx * dx + dy * dy + smoothing * smoothing);
            east[lane] += pull * dx;
            north[lane] += pull * dy;
            total[lane] += pull;
        };
        Py_ssize_t i = 0;
        for (; i + BLOCK <= size; i += BLOCK)
            _Pragma("GCC unroll 1") for (int lane = 0; lane < BLOCK; lane++) add(i + lane, lane);
        for (; i < size; i++) add(i, 0);
        sums[0] = sums[1] = sums[2] = 0;
        for (int lane = 0; lane < BLOCK; lane++) {
            sums[0] += east[lane];
            sums[1] += north[lane];
            sums[2] += total[lane];
        }
    }
    """
    # Adds each goal's scaled mass to its entries: a block's start, and a bit for each of its lanes.
    void add_to_discs(
        int32_t* sums,
        const int32_t* goals,
        Py_ssize_t count,
        const double* mass,
        double scale,
        const int64_t* indptr,
        const int32_t* entries,
    ) noexcept nogil

    # units = scale * mass[goals]
    void gather_units(
        int32_t* units, const double* mass, const int32_t* goals, double scale, Py_ssize_t size
    ) noexcept nogil

    # The least label among the largest values
    int32_t first_maximum(const int32_t* x, const int32_t* label, Py_ssize_t size) noexcept nogil

    # With pull = weight / smoothed distance from the centre: sum pull * dx, pull * dy and pull.
    void sum_pulls(
        double* sums,
        const double* centre,
        const float* x,
        const float* y,
        const float* weight,
        float smoothing,
        Py_ssize_t size,
    ) noexcept nogil


# Of discs that hold nearly the same, the one round a likely goal is better placed.
cdef double CENTRE_BONUS = 0.01
# Discs are compared in whole units, of which a row has this many. Those add and subtract exactly.
cdef double UNITS = 2e9


@cython.final
cdef class Discs:
    """A disc round each of the first goals.

    The mass of a goal counts for the discs round the members of its own disc. Discs are stored in
    an order that keeps neighbours together, so those fill a few blocks of SIMD lanes.

    Args:
        indptr: Which members belong to each disc.
        members: The goals in the discs.
        order: All their central goals, with neighbours near each other.
    """

    cdef readonly const int64_t[::1] indptr
    cdef readonly const int32_t[::1] members
    # The place of each goal in that order, and the goal at each place.
    cdef const int32_t[::1] slot, goal_at
    # The members again, as the entries that `add_to_discs` takes.
    cdef const int64_t[::1] entry_indptr
    cdef const int32_t[:, ::1] entries

    def __init__(self, indptr, members, order):
        slot = np.argsort(order).astype(np.int32)
        self.indptr = indptr
        self.members = members
        self.slot = slot
        self.goal_at = order.astype(np.int32)
        pairs = np.sort(group_ids(indptr) * len(slot) + slot[members])
        disc, member_slot = np.divmod(pairs, len(slot))
        block, lane = np.divmod(member_slot, BLOCK)
        starts = np.flatnonzero(run_starts(disc, block))
        masks = np.add.reduceat(1 << lane, starts)
        self.entry_indptr = indptr_from_sizes(np.bincount(disc[starts]))
        self.entries = np.column_stack([BLOCK * block[starts], masks]).astype(np.int32)

    def choose(self, const double[:, ::1] probability, double negligible_share, Py_ssize_t count):
        """For each row of probabilities, greedily choose the `count` discs that cover the most.

        A goal counts only for the first chosen disc that holds it. One whose probability is
        negligible has no say in the choice.

        Returns the central goal, the likeliest goal and the probability of each chosen disc.
        """
        cdef Py_ssize_t rows = probability.shape[0], size = self.slot.shape[0]
        cdef int32_t[::1] score = aligned_zeros(size + BLOCK).view(np.int32)
        cdef int32_t[::1] likely = np.empty(size + 1, np.int32)
        # The last row in which each goal lay in a chosen disc.
        cdef int64_t[::1] covered_in = np.full(size, -1, np.int64)
        cdef int64_t[:, ::1] centres = np.zeros((rows, count), np.int64)
        cdef int64_t[:, ::1] likeliest = np.zeros((rows, count), np.int64)
        cdef double[:, ::1] totals = np.zeros((rows, count))
        cdef Py_ssize_t row, goal, entry, disc, best, likely_count
        cdef const double* mass
        cdef double largest, total, negligible, scale, bonus
        with nogil:
            for row in range(rows):
                mass = &probability[row, 0]
                total = sum_of(mass, size)
                negligible = _negligible_weight(mass, size, negligible_share * total)
                scale = UNITS / max(total, 1e-290)
                bonus = CENTRE_BONUS * scale
                gather_units(&score[0], mass, &self.goal_at[0], bonus, size)
                likely_count = 0
                for goal in range(size):
                    likely[likely_count] = goal
                    likely_count += mass[goal] > negligible
                for disc in range(count):
                    # The likely goals count at first, and then those of each chosen disc do not.
                    add_to_discs(
                        &score[0],
                        &likely[0],
                        likely_count,
                        mass,
                        -scale if disc else scale,
                        &self.entry_indptr[0],
                        &self.entries[0, 0],
                    )
                    likely_count = 0
                    best = first_maximum(&score[0], &self.goal_at[0], size)
                    centres[row, disc] = likeliest[row, disc] = best
                    largest = 0 if covered_in[best] == row else mass[best]
                    total = 0
                    for entry in range(self.indptr[best], self.indptr[best + 1]):
                        goal = self.members[entry]
                        if covered_in[goal] == row:
                            continue
                        covered_in[goal] = row
                        total += mass[goal]
                        if mass[goal] > largest:
                            largest = mass[goal]
                            likeliest[row, disc] = goal
                        score[self.slot[goal]] -= <int32_t>(bonus * mass[goal])
                        likely[likely_count] = goal
                        likely_count += mass[goal] > negligible
                    totals[row, disc] = total
        return np.asarray(centres), np.asarray(likeliest), np.asarray(totals)


cdef inline double _negligible_weight(
    const double* weights, Py_ssize_t size, double limit
) noexcept nogil:
    """Lower a limit so that it stays below the largest weight however flat they are."""
    return min(limit, max_of(weights, size) / 10)


def geometric_medians(
    const double[:, :, :] points,
    const double[:, ::1] weights,
    double negligible_share,
    double tolerance,
    int max_steps,
):
    """Compute the geometric median for each row of points and of weights, by Weiszfeld's algorithm.

    Points with under a tenth of a negligible weight are left out, as are further columns.
    It starts at the mean, and stops after a step shorter than `tolerance`, which also smooths the
    distances so that none is zero.
    """
    cdef Py_ssize_t size = points.shape[1]
    cdef double[:, ::1] medians = np.empty((weights.shape[0], 2))
    # Single precision is quicker, and ample for offsets from a point and for shares of the weight.
    cdef float[:, ::1] kept = np.empty((3, size), np.float32)
    cdef int32_t[::1] index = np.zeros(size, np.int32)
    cdef double sums[3]
    cdef double centre[2]
    cdef Py_ssize_t row, step, point, count
    cdef double total, scale, min_weight, east, north, kept_share, first_x, first_y
    with nogil:
        for row in range(weights.shape[0]):
            total = sum_of(&weights[row, 0], size)
            min_weight = _negligible_weight(&weights[row, 0], size, negligible_share * total) / 10
            count = 0
            for point in range(size):
                index[count] = point
                count += weights[row, point] >= min_weight
            first_x = points[row, index[0], 0]
            first_y = points[row, index[0], 1]
            scale = 1 / total
            east = north = kept_share = 0
            for point in range(count):
                kept[0, point] = points[row, index[point], 0] - first_x
                kept[1, point] = points[row, index[point], 1] - first_y
                kept[2, point] = scale * weights[row, index[point]]
                east += kept[2, point] * kept[0, point]
                north += kept[2, point] * kept[1, point]
                kept_share += kept[2, point]
            centre[0] = east / kept_share
            centre[1] = north / kept_share
            for step in range(1, max_steps):
                sum_pulls(sums, centre, &kept[0, 0], &kept[1, 0], &kept[2, 0], tolerance, count)
                centre[0] += sums[0] / sums[2]
                centre[1] += sums[1] / sums[2]
                if fabs(sums[0]) + fabs(sums[1]) < tolerance * sums[2]:
                    break
            medians[row, 0] = first_x + centre[0]
            medians[row, 1] = first_y + centre[1]
    return np.asarray(medians)
