cimport cython
from libc.stdint cimport int32_t, int64_t

cdef enum:
    UP = 0
    DOWN = 1


@cython.final
cdef class Tree:
    cdef readonly Py_ssize_t size, height, shortcut_count
    cdef int32_t[::1] parent, depth
    # The shortcuts from state k are start[k]:start[k + 1], sorted by the state that they reach.
    cdef int64_t[::1] start
    cdef int32_t[::1] head, head_depth

    cdef Py_ssize_t list_ancestors(self, Py_ssize_t state, int32_t[::1] ancestors) noexcept nogil
    cdef Py_ssize_t shared_depth(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
