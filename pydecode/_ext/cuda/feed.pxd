from libc.stdint cimport int64_t, uint8_t

from pydecode._ext.bitstream.nal cimport NalParser
from pydecode._ext.bitstream.parser cimport Coding, Layout, Parser


cdef struct Payload:
    # Valid until the next packet is prepared.
    const uint8_t* data
    int64_t size
    # H.264 and HEVC only: the packet holds slices.
    bint has_slices
    # Whether it may begin a sequence, and so needs no earlier picture.
    bint entry
    # H.264 and HEVC only: its picture may predict from before the run's start.
    bint is_leading
    bint malformed


cdef class Feed:
    cdef str codec
    cdef bint hevc, has_units
    cdef int stated_width, stated_height
    cdef readonly Parser parser
    cdef NalParser unit_parser
    # What our own parser found in the latest packet.
    cdef Coding* coding
    # The place in display order of the run's first picture, if there has been one.
    cdef bint started
    cdef int64_t first_order
    cdef uint8_t* buffer
    cdef int64_t capacity

    cpdef restart(self)
    cpdef bytes configure(self, bytes extradata, bytes headers)
    cdef int prepare(self, const uint8_t* data, int size, Payload* payload) except -1 nogil
    cdef void take_stated_size(self, Layout* layout) noexcept nogil
    cdef int add_start_codes(self, const uint8_t* data, int size, Payload* payload) except -1 nogil
