from libc.stdint cimport int64_t

from pydecode._ext cimport libav as av
from pydecode._ext.demuxing.demux cimport Demuxer


cdef class RowReader:
    cdef Demuxer demuxer
    cdef av.AVPacket* packet
    # The packets before `packet`.
    cdef int64_t count
    # A subclass sets this.
    cdef Py_ssize_t row_bytes

    cdef int fill(self, void* row) except -1 nogil
