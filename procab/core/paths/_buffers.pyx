"""Copy the results that a kernel has gathered in C++ vectors to NumPy arrays."""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from numpy import dtype, frombuffer

cdef object INT64 = dtype("int64")
cdef object FLOAT64 = dtype("float64")


cdef object int_array(const vector[int64_t]& values):
    return _array(values.const_data(), values.size() * sizeof(int64_t), INT64)


cdef object float_array(const vector[double]& values):
    return _array(values.const_data(), values.size() * sizeof(double), FLOAT64)


cdef object _array(const void* data, Py_ssize_t size, element_type):
    return frombuffer(PyByteArray_FromStringAndSize(<const char*>data, size), element_type)
