from libc.stdint cimport int64_t, uint8_t

from pydecode._ext.halt cimport Halt


cdef class Storage:
    cdef readonly int64_t size

    cdef int64_t read_into(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil
    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil


cdef class SequentialStorage(Storage):
    cdef object read_some
    cdef int64_t position
    cdef bytes format_name
