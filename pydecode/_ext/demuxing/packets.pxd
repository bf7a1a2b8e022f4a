from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t

from pydecode._ext cimport libav as av
from pydecode._ext.demuxing.demux cimport Demuxer
from pydecode._ext.halt cimport Halt
from pydecode._ext.demuxing.storage cimport Storage


cdef int extend(av.AVPacket* packet, const uint8_t* data, int size) except -1 nogil


cdef class PacketReader:
    cdef Storage storage
    cdef Halt halt
    cdef int count
    cdef const int64_t[::1] position
    cdef const int64_t[::1] seek_time
    cdef const int16_t[::1] lead
    cdef const int32_t[::1] size
    cdef const uint32_t[::1] fingerprint
    cdef const uint8_t[::1] key
    cdef int stream_index
    cdef bint is_listed
    cdef Demuxer demuxer
    # The row that the demuxer gives next, or -1 if that is unknown.
    cdef int next_row
    cdef int64_t counted_bytes
    # For audio: how many more may be decoded from it, in all channels.
    cdef public int64_t samples_left

    cdef int read(self, int row, av.AVPacket* packet) except -1 nogil
    cdef int append(self, int row, av.AVPacket* packet) except -1 nogil
    cdef bint is_row(self, int row, const av.AVPacket* packet) noexcept nogil
    cdef int read_in_place(self, int row, av.AVPacket* packet) except -1 nogil
    cdef int demux(self, int row, av.AVPacket* packet) except -1 nogil
    cdef bint demux_next(self, av.AVPacket* packet) except -1 nogil
    cdef bint read_on(self, int row, av.AVPacket* packet) except -1 nogil
    cdef bint land(self, int anchor, int row, av.AVPacket* packet) except -1 nogil
    cdef int identify(self, const av.AVPacket* packet, int near) noexcept nogil
    cdef Demuxer open_demuxer(self, bint mends)
    cdef int reopen(self, bint probe) except -1 with gil
