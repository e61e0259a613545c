cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t
from libcpp.vector cimport vector

from procab.core.paths._tree cimport Tree
from procab.core.paths._vectors cimport LANES


@cython.final
cdef class LazyColumns:
    cdef Tree tree
    cdef const int64_t[::1] rank
    cdef const double[::1] weight, pivot
    cdef bint is_least
    # By rank, the slot of each state that has been met. Slot 0 stands for all the others.
    cdef int32_t* slot
    cdef Py_ssize_t slot_count
    # By slot: the state's rank, whether its values are complete, and its lane if it is a goal.
    cdef int32_t* slot_state
    cdef int8_t* is_complete
    cdef int8_t* goal_lane
    # LANES values for each slot, from a cache line within `memory`.
    cdef double* values
    cdef char* memory
    # The ranks that a climb or a completion is about to visit, the last one first.
    cdef int32_t* pending

    cdef void set_goals(self, const int64_t* goals, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t lane_of(self, Py_ssize_t goal) noexcept nogil
    cdef void _complete(self, Py_ssize_t state) noexcept nogil
    cdef inline void _add_slot(self, Py_ssize_t state) noexcept nogil

    cdef inline const double* at(self, Py_ssize_t state) noexcept nogil:
        """Return the values from a state to the goal of each lane."""
        state = self.rank[state]
        if not self.is_complete[self.slot[state]]:
            self._complete(state)
        return self.values + LANES * <Py_ssize_t>self.slot[state]


cdef vector[int64_t] batch_pairs(
    const int64_t[::1] origins, const int64_t[::1] goals, const int64_t[::1] indptr, size_t size
) except *
