"""Kernels for FIT, in which each message's length depends on the definitions before it."""

from libc.math cimport NAN, isnan
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    FILE_ID = 0
    RECORD = 20
    TIMESTAMP = 253
    SINT32 = 0x85

# timestamp, speed, enhanced_speed, position_lat, position_long and gps_accuracy
cdef int[6] RECORD_FIELDS = [TIMESTAMP, 6, 73, 0, 1, 31]


def crc16(const uint8_t[::1] data):
    """Compute the CRC-16/ARC, which is 0 for data that end with their own."""
    cdef uint32_t crc = 0
    cdef Py_ssize_t at
    with nogil:
        for at in range(data.shape[0]):
            crc ^= data[at]
            for _ in range(8):
                crc = (crc >> 1) ^ (0xA001 * (crc & 1))
    return crc


def read_records(const uint8_t[::1] data):
    """Return (the `RECORD_FIELDS` of each record, the type of file, whether all could be read)."""
    cdef vector[double] records
    cdef vector[Py_ssize_t] definitions = vector[Py_ssize_t](16, -1)
    cdef double[256] values
    cdef double file_type = NAN
    cdef int64_t clock = 0, number
    cdef Py_ssize_t at = 0, start, field, developer, size
    cdef uint8_t header
    cdef bint is_big_endian
    with nogil:
        while at < data.shape[0]:
            header = data[at]
            # A definition has 6 bytes, then 3 for each field, then any list of developers' fields.
            if header & 0xC0 == 0x40:
                definitions[header & 15] = at
                at += 6 + 3 * _unsigned(data, at + 5, 1, False)
                if header & 0x20:
                    at += 1 + 3 * _unsigned(data, at, 1, False)
                continue
            start = definitions[(header >> 5) & 3 if header & 0x80 else header & 15]
            if start < 0:
                break
            for number in RECORD_FIELDS:
                values[number] = NAN
            if header & 0x80:  # The header holds the last five bits of the time.
                values[TIMESTAMP] = clock + ((header - clock) & 31)
            is_big_endian = data[start + 2]
            developer = start + 6 + 3 * data[start + 5]
            at += 1
            for field in range(start + 6, developer, 3):
                size = data[field + 1]
                number = _unsigned(data, at, min(size, 4), is_big_endian)
                # The largest value of a type means that there is none.
                if size == 4 and data[field + 2] == SINT32:
                    if number != INT32_MAX:
                        values[data[field]] = <int32_t>number
                elif size <= 4 and number != (<int64_t>1 << 8 * size) - 1:
                    values[data[field]] = number
                at += size
            for field in range(data[developer] if data[start] & 0x20 else 0):
                at += data[developer + 3 * field + 2]
            if at > data.shape[0]:
                break
            if not isnan(values[TIMESTAMP]):
                clock = <int64_t>values[TIMESTAMP]
            number = _unsigned(data, start + 3, 2, is_big_endian)
            if number == FILE_ID:
                file_type = values[0]
            elif number == RECORD:
                for number in RECORD_FIELDS:
                    records.push_back(values[number])
    packed = (<char*>records.data())[: sizeof(double) * records.size()]
    return np.frombuffer(packed).reshape(-1, 6).copy(), file_type, at == data.shape[0]


cdef inline int64_t _unsigned(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t size, bint is_big_endian
) noexcept nogil:
    """Read an integer, or 0 if it runs beyond the end."""
    cdef int64_t number = 0
    cdef Py_ssize_t byte
    for byte in range(size if at + size <= data.shape[0] else 0):
        number = number << 8 | data[at + (byte if is_big_endian else size - 1 - byte)]
    return number
