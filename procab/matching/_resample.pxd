from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

cdef void resample(vector[double]& weights, size_t keep, uint64_t* seed) noexcept nogil
