"""Summarise a posterior over goals by the discs that hold most of it, and by its median."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from procab.core.paths._vectors cimport LANES
from procab.predict.forecast._rows cimport max_of, sum_of

import numpy as np

from procab._util import aligned_zeros, group_ids, indptr_from_sizes, run_starts


cdef extern from *:
    """
    VECTORISED void add_to_masked(
        double* __restrict sums, double value, const int32_t* entries, Py_ssize_t size,
        const double* __restrict masks
    ) {
        for (Py_ssize_t i = 0; i < size; i++) {
            double mask[LANES];
            // Without the copy, GCC fuses two rounds of this loop and loses the vectors.
            memcpy(mask, masks + LANES * (entries[i] & 255), sizeof mask);
            double* there = sums + LANES * (Py_ssize_t)(entries[i] >> LANES);
            EACH_LANE there[lane] += value * mask[lane];
        }
    }

    VECTORISED int32_t first_maximum(const double* x, const int32_t* label, Py_ssize_t size) {
        double maxima[LANES], best = -INFINITY;
        int32_t result = INT32_MAX;
        EACH_LANE maxima[lane] = -INFINITY;
        for (Py_ssize_t i = 0; i < size; i += LANES)
            EACH_LANE maxima[lane] = x[i + lane] > maxima[lane] ? x[i + lane] : maxima[lane];
        EACH_LANE best = maxima[lane] > best ? maxima[lane] : best;
        EACH_LANE if (maxima[lane] == best)
            for (Py_ssize_t i = lane; i < size; i += LANES)
                if (x[i] == best && label[i] < result) result = label[i];
        return result < INT32_MAX ? result : 0;
    }

    VECTORISED void sum_pulls(
        double* sums, const double* centre, const double* x, const double* y, const double* weight,
        double smoothing, Py_ssize_t size
    ) {
        double east[LANES] = {0}, north[LANES] = {0}, total[LANES] = {0};
        const auto add = [&](Py_ssize_t i, int lane) {
            const double dx = x[i] - centre[0], dy = y[i] - centre[1];
            const double pull = weight[i] / sqrt(dx * dx + dy * dy + smoothing * smoothing);
            east[lane] += pull * dx;
            north[lane] += pull * dy;
            total[lane] += pull;
        };
        Py_ssize_t i = 0;
        for (; i + LANES <= size; i += LANES) EACH_LANE add(i + lane, lane);
        for (; i < size; i++) add(i, 0);
        sums[0] = sum_lanes(east);
        sums[1] = sum_lanes(north);
        sums[2] = sum_lanes(total);
    }
    """
    # Adds the value to some lanes of some vectors. An entry is a vector's index, and 8 bits of mask.
    void add_to_masked(
        double* sums, double value, const int32_t* entries, Py_ssize_t size, const double* masks
    ) noexcept nogil

    # The least label among the largest values, which fill whole vectors.
    int32_t first_maximum(const double* x, const int32_t* label, Py_ssize_t size) noexcept nogil

    # With pull = weight / smoothed distance from the centre: the sums of pull * dx, pull * dy and pull.
    void sum_pulls(
        double* sums,
        const double* centre,
        const double* x,
        const double* y,
        const double* weight,
        double smoothing,
        Py_ssize_t size,
    ) noexcept nogil


# Of discs that hold nearly the same, the one round a likely goal is better placed.
cdef double CENTRE_BONUS = 0.01


@cython.final
cdef class Discs:
    """A disc round each of the first goals.

    The mass of a goal counts for the discs round the members of its own disc. Discs are stored in
    an order that keeps neighbours together, so those fill a few SIMD vectors.

    Args:
        indptr: Which members belong to each disc.
        members: The goals in the discs.
        order: All their central goals, with neighbours near each other.
    """

    cdef readonly const int64_t[::1] indptr
    cdef readonly const int32_t[::1] members
    # The place of each goal in that order, and the goal at each place.
    cdef const int32_t[::1] slot, goal_at
    # The members again, as the entries that `add_to_masked` takes.
    cdef const int64_t[::1] entry_indptr
    cdef const int32_t[::1] entries
    cdef double[:, ::1] masks

    def __init__(self, indptr, members, order):
        slot = np.argsort(order).astype(np.int32)
        self.indptr = indptr
        self.members = members
        self.slot = slot
        self.goal_at = np.append(order, np.zeros(LANES - len(order) % LANES)).astype(np.int32)
        disc, member_slot = np.divmod(np.sort(group_ids(indptr) * len(slot) + slot[members]), len(slot))
        vector, lane = np.divmod(member_slot, LANES)
        starts = np.flatnonzero(run_starts(disc, vector))
        self.entry_indptr = indptr_from_sizes(np.bincount(disc[starts]))
        self.entries = (vector[starts] << LANES | np.add.reduceat(1 << lane, starts)).astype(np.int32)
        masks = aligned_zeros(1 << LANES, LANES)
        masks[:] = np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1
        self.masks = masks

    def choose(self, const double[:, ::1] probability, double negligible_share, Py_ssize_t count):
        """For each row of probabilities, greedily choose the `count` discs that cover the most.

        A goal counts only for the first chosen disc that holds it. One whose probability is
        negligible has no say in the choice.

        Returns the central goal, the likeliest goal and the probability of each chosen disc.
        """
        cdef Py_ssize_t rows = probability.shape[0], size = self.slot.shape[0]
        cdef double[::1] score = aligned_zeros(self.goal_at.shape[0])
        cdef double[::1] uncovered = np.empty(size)
        cdef int32_t[::1] likely = np.empty(size + 1, np.int32)
        cdef int64_t[:, ::1] centres = np.zeros((rows, count), np.int64)
        cdef int64_t[:, ::1] likeliest = np.zeros((rows, count), np.int64)
        cdef double[:, ::1] totals = np.zeros((rows, count))
        cdef Py_ssize_t row, goal, entry, disc, best, likely_count
        cdef double mass, largest, total, negligible
        score[size:] = -1
        with nogil:
            for row in range(rows):
                negligible = _negligible_weight(&probability[row, 0], size, negligible_share)
                likely_count = 0
                for goal in range(size):
                    mass = probability[row, goal]
                    uncovered[goal] = mass
                    score[self.slot[goal]] = CENTRE_BONUS * mass
                    likely[likely_count] = goal
                    likely_count += mass > negligible
                for entry in range(likely_count):
                    self._add_to_discs(&score[0], likely[entry], uncovered[likely[entry]])
                for disc in range(count):
                    best = first_maximum(&score[0], &self.goal_at[0], score.shape[0])
                    centres[row, disc] = likeliest[row, disc] = best
                    largest = uncovered[best]
                    total = 0
                    for entry in range(self.indptr[best], self.indptr[best + 1]):
                        goal = self.members[entry]
                        mass = uncovered[goal]
                        if mass > largest:
                            largest = mass
                            likeliest[row, disc] = goal
                        if mass > negligible and disc + 1 < count:
                            self._add_to_discs(&score[0], goal, -mass)
                        score[self.slot[goal]] -= CENTRE_BONUS * mass
                        total += mass
                        uncovered[goal] = 0
                    totals[row, disc] = total
        return np.asarray(centres), np.asarray(likeliest), np.asarray(totals)

    cdef inline void _add_to_discs(self, double* score, Py_ssize_t goal, double mass) noexcept nogil:
        cdef Py_ssize_t first = self.entry_indptr[goal], stop = self.entry_indptr[goal + 1]
        add_to_masked(score, mass, &self.entries[first], stop - first, &self.masks[0, 0])


cdef inline double _negligible_weight(const double* weights, Py_ssize_t size, double share) noexcept nogil:
    """Choose a threshold, which stays below the largest weight however flat they are."""
    return min(share * sum_of(weights, size), max_of(weights, size) / 10)


def geometric_medians(
    const double[:, :, :] points,
    const double[:, ::1] weights,
    double negligible_share,
    double tolerance,
    int max_steps,
):
    """Compute the geometric median for each row of points and of weights, by Weiszfeld's algorithm.

    Points with under a tenth of a negligible weight are left out, as are further columns of weights.
    The first step goes to the mean. It stops after a step shorter than `tolerance`, which also
    smooths the distances so that none is zero.
    """
    cdef Py_ssize_t size = points.shape[1]
    cdef double[:, ::1] medians = np.zeros((weights.shape[0], 2))
    cdef double[:, ::1] kept = np.empty((3, size))
    cdef double sums[3]
    cdef Py_ssize_t row, step, point, count
    cdef double min_weight
    with nogil:
        for row in range(weights.shape[0]):
            min_weight = _negligible_weight(&weights[row, 0], size, negligible_share) / 10
            count = 0
            sums[0] = sums[1] = sums[2] = 0
            for point in range(size):
                kept[0, count] = points[row, point, 0]
                kept[1, count] = points[row, point, 1]
                kept[2, count] = weights[row, point]
                count += weights[row, point] >= min_weight
            for point in range(count):
                sums[0] += kept[2, point] * kept[0, point]
                sums[1] += kept[2, point] * kept[1, point]
                sums[2] += kept[2, point]
            for step in range(max_steps):
                if step:
                    sum_pulls(
                        sums, &medians[row, 0], &kept[0, 0], &kept[1, 0], &kept[2, 0], tolerance, count
                    )
                medians[row, 0] += sums[0] / sums[2]
                medians[row, 1] += sums[1] / sums[2]
                if step and fabs(sums[0]) + fabs(sums[1]) < tolerance * sums[2]:
                    break
    return np.asarray(medians)
