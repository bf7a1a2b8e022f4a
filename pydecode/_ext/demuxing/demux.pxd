from libc.stdint cimport int64_t, uint8_t, uint32_t

from pydecode._ext cimport libav as av
from pydecode._ext.halt cimport Halt
from pydecode._ext.av_log cimport Complaints
from pydecode._ext.demuxing.storage cimport Storage


cdef class Demuxer:
    cdef Storage storage
    cdef Halt halt
    cdef av.AVIOContext* io
    cdef av.AVFormatContext* context
    cdef Complaints complaints
    cdef int64_t offset
    cdef int64_t bytes_read
    cdef readonly int stream_index
    # Whether reads only pretend, and leave the memory as it is.
    cdef bint is_blind
    # The packet that `await_video` has read, until `read` hands it on.
    cdef av.AVPacket* first
    # What it is shown in the place of damage, if `mended` has made it.
    cdef readonly object mending
    cdef int64_t clock_period, latest_dts
    cdef bint trusts_sizes

    cdef const av.AVInputFormat* find_format(self) except NULL
    cdef int fill(self, uint8_t* target, int count) noexcept nogil
    cpdef int probe_streams(self, bint decodes=*) except -1
    cdef int read(self, av.AVPacket* packet) noexcept nogil
    cdef int unwrap(self, av.AVPacket* packet) noexcept nogil
    cdef int seek(self, int64_t position, int64_t timestamp) noexcept nogil


cdef extern from "bytes.h" nogil:
    uint32_t fingerprint(const uint8_t* data, int size)
