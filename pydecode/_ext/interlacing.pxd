from libc.stdint cimport int64_t, uint8_t

from pydecode._ext cimport libav as av
from pydecode._ext.bitstream.bits cimport Bits


cdef enum:
    # Far more packets than a decoder holds back.
    VERDICTS = 1024


cdef struct Timing:
    bint frames_only
    bint has_structure
    # In front of the structure, in a picture's timing message.
    int delay_bits


cdef class Interlacing:
    cdef int length_bytes
    cdef Timing timings[32]
    # For each picture parameter set.
    cdef uint8_t sequences[256]
    # By the low bits of a tag.
    cdef uint8_t verdicts[VERDICTS]

    cdef int configure(self, bytes extradata) except -1
    cdef void read_set(self, const uint8_t* data, int size) noexcept nogil
    cdef void read_packet(self, const av.AVPacket* packet) noexcept nogil
    cdef void settle(self, av.AVFrame* picture) noexcept nogil
