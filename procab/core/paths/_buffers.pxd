from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef object int_array(const vector[int64_t]& values)
cdef object float_array(const vector[double]& values)
