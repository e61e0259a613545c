"""Sample random walks, one arc at a time.

The draws between two states travel together, and part only where they choose different arcs. So the
work at a state is done once for all of them, and equal walks are stored once.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.algorithm cimport iter_swap
from libcpp.vector cimport vector

from procab.core.paths._buffers cimport float_array, int_array
from procab.core.paths._columns cimport LazyColumns, batch_pairs

from procab.core.paths.graph import DivergenceError

# Only costs on the very edge of diverging give a walk of so many arcs.
cdef Py_ssize_t MAX_WALK_ARCS = 1_000_000


cdef struct Draw:
    Py_ssize_t index
    uint64_t key
    # What is left of its random share of Z, after the arcs that it has passed over.
    double remaining


cdef struct Branch:
    # The draws `first:stop` took the same `steps` arcs. The last of those led to a state with this Z.
    Py_ssize_t first, stop, steps, arc
    double state_sum


def sample_walks(
    graph,
    double min_sum,
    weight,
    LazyColumns columns,
    const int64_t[::1] origins,
    const int64_t[::1] goals,
    const int64_t[::1] group_indptr,
    const int64_t[::1] seed_indptr,
    const int64_t[::1] seeds,
):
    """Sample a walk for each seed. `seed_indptr` groups the seeds by their pair of states.

    An arc from s to t has the probability `weight * Z[t, goal] / Z[s, goal]`. If `columns` is None,
    the weights are those probabilities already. The pairs of one group in `group_indptr` share
    the work of computing Z.

    Returns:
        The arcs of each pair's distinct walks, their indptr, the walk of each seed, and each pair's
        Z. Where that is below `min_sum`, the walk is -1.
    """
    cdef Sampler sampler = Sampler(graph, weight, columns, seeds.shape[0])
    cdef vector[double] sums = vector[double](origins.shape[0])
    cdef Py_ssize_t batch, pair, draw, stop
    cdef vector[int64_t] batches = batch_pairs(origins, goals, group_indptr, graph.size)
    with nogil:
        for batch in range(<Py_ssize_t>batches.size() - 1):
            stop = batches[batch + 1]
            for pair in range(batches[batch], stop):
                if sampler.has_columns:
                    if pair == batches[batch] or columns.lane_of(goals[pair]) < 0:
                        columns.set_goals(&goals[pair], stop - pair)
                    sampler.lane = columns.lane_of(goals[pair])
                sums[pair] = sampler.sum_from(origins[pair])
                if sums[pair] >= min_sum and seed_indptr[pair + 1] > seed_indptr[pair]:
                    sampler.draws.clear()
                    for draw in range(seed_indptr[pair], seed_indptr[pair + 1]):
                        sampler.draws.push_back(Draw(draw, _mix_bits(seeds[draw]), 0))
                    sampler.sample(origins[pair], goals[pair])
    walks = int_array(sampler.arcs), int_array(sampler.walk_indptr)
    return *walks, int_array(sampler.walk_of), float_array(sums)


@cython.final
cdef class Sampler:
    """Takes the `draws` of one pair after another to their goal, and collects the walks."""

    cdef const int64_t[::1] indptr, target
    cdef const double[::1] weight
    cdef LazyColumns columns
    cdef bint has_columns
    cdef Py_ssize_t lane
    cdef vector[Draw] draws
    # The arcs that the draws in hand have taken, and the branches that wait their turn.
    cdef vector[int64_t] path
    cdef vector[Branch] branches
    cdef vector[int64_t] arcs, walk_indptr, walk_of

    def __init__(self, graph, weight, LazyColumns columns, Py_ssize_t draw_count):
        self.indptr = graph.indptr
        self.target = graph.target
        self.weight = weight
        self.columns = columns
        self.has_columns = columns is not None
        self.walk_indptr.push_back(0)
        self.walk_of.assign(draw_count, -1)

    cdef inline double sum_from(self, Py_ssize_t state) noexcept nogil:
        return self.columns.at(state)[self.lane] if self.has_columns else 1

    cdef int sample(self, Py_ssize_t origin, Py_ssize_t goal) except -1 nogil:
        cdef Branch branch = Branch(0, self.draws.size(), 0, -1, self.sum_from(origin))
        cdef Py_ssize_t state = origin
        self.path.clear()
        while True:
            if not self._advance(&branch, state, state == goal):
                self._finish(branch.first, branch.stop)
                if self.branches.empty():
                    return 0
                branch = self.branches.back()
                self.branches.pop_back()
                self.path.resize(branch.steps - 1)
            if branch.steps > MAX_WALK_ARCS:
                with gil:
                    raise DivergenceError
            self.path.push_back(branch.arc)
            state = self.target[branch.arc]

    cdef inline bint _advance(self, Branch* branch, Py_ssize_t state, bint is_goal) except -1 nogil:
        """Let each draw of a branch choose an arc, and return False if any of them stop instead.

        The branch keeps the draws that stop, or else those of the last arc. The others must wait.
        """
        cdef Draw* draws = self.draws.data()
        cdef Py_ssize_t draw, arc, stop
        cdef Py_ssize_t last_arc = self.indptr[state + 1] - 1
        cdef Py_ssize_t open_arc = -1
        cdef double target_sum, open_sum = 0
        for draw in range(branch.first, branch.stop):
            draws[draw].remaining = _uniform(draws[draw].key, branch.steps) * branch.state_sum
        # Inverse transform sampling: subtract each arc's part of Z until nothing remains.
        for arc in range(self.indptr[state], last_arc + 1):
            target_sum = self.sum_from(self.target[arc])
            if not self.weight[arc] * target_sum > 0:
                continue
            open_arc = arc
            open_sum = target_sum
            if arc == last_arc and not is_goal:
                break
            stop = _subtract(draws, branch.first, branch.stop, self.weight[arc] * target_sum)
            if stop == branch.stop:
                break
            if stop > branch.first:
                self.branches.push_back(Branch(branch.first, stop, branch.steps + 1, arc, open_sum))
                branch.first = stop
        else:
            # At the goal the arcs' probabilities add up to less than one, and the rest is the
            # probability of stopping. Elsewhere it is a rounding error.
            if is_goal or open_arc < 0:
                return False
        branch.steps += 1
        branch.arc = open_arc
        branch.state_sum = open_sum
        return True

    cdef int _finish(self, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
        """Store the path in hand as the walk of some draws."""
        cdef Py_ssize_t draw
        for draw in range(first, stop):
            self.walk_of[self.draws[draw].index] = self.walk_indptr.size() - 1
        self.arcs.insert(self.arcs.end(), self.path.begin(), self.path.end())
        self.walk_indptr.push_back(self.arcs.size())
        return 0


cdef inline Py_ssize_t _subtract(
    Draw* draws, Py_ssize_t first, Py_ssize_t stop, double amount
) noexcept nogil:
    """Subtract from some draws, move those that are used up to the front, and return their end."""
    cdef Py_ssize_t draw
    for draw in range(first, stop):
        draws[draw].remaining -= amount
        if draws[draw].remaining < 0:
            if draw != first:
                iter_swap(draws + draw, draws + first)
            first += 1
    return first


cdef inline double _uniform(uint64_t key, uint64_t step) noexcept nogil:
    """Give a step's uniform number in [0, 1), by SplitMix64 (Steele, Lea and Flood 2014)."""
    cdef uint64_t bits = _mix_bits(key + (step + 1) * 0x9E3779B97F4A7C15ULL)
    return <int64_t>(bits >> 11) / 9007199254740992.0  # 2**53


cdef inline uint64_t _mix_bits(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)
