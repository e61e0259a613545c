cimport cython
from libc.stdint cimport int32_t, int64_t

from procab.core.paths._tree cimport Tree


@cython.final
cdef class Factor:
    cdef Tree tree
    # The shortcuts of state k are indptr[k]:indptr[k + 1].
    cdef int64_t[::1] indptr
    cdef int32_t[::1] head, head_depth
    cdef double[::1] weight

    cdef Py_ssize_t climb(
        self, Py_ssize_t source, int32_t[::1] ancestors, double[::1] reached
    ) noexcept nogil
