from libc.stdint cimport int64_t, uint8_t

from pydecode._ext.bitstream.nal cimport NalParser
from pydecode._ext.bitstream.parser cimport Parser


cdef struct Payload:
    # Valid until the next packet is prepared.
    const uint8_t* data
    int64_t size
    # H.264 and HEVC: the packet holds slices. Other codecs: it shows a picture.
    bint has_picture
    # Whether it may begin a sequence, and so needs no earlier picture.
    bint entry
    bint malformed


cdef class Feed:
    cdef str codec
    cdef bint hevc, has_units
    cdef Parser parser
    cdef NalParser unit_parser
    cdef uint8_t* buffer
    cdef int64_t capacity

    cpdef bytes configure(self, bytes extradata, bytes headers)
    cdef int prepare(self, const uint8_t* data, int size, Payload* payload) except -1 nogil
    cdef int add_start_codes(self, const uint8_t* data, int size, Payload* payload) except -1 nogil
