from libc.stdint cimport int64_t, uint32_t

from pydecode._ext.bitstream.parser cimport Findings, Parser


cdef enum PicType:
    INTRA
    PREDICTED
    BIDIRECTIONAL


cdef class MpegParser(Parser):
    cdef int64_t references, b_pictures
    cdef bint after_entry
    cdef uint32_t picture_size
    cdef bint low_delay

    cdef void add_picture(self, PicType kind, bint needed, Findings* found) noexcept nogil
    cdef void note_size(self, uint32_t size, Findings* found) noexcept nogil
    cdef void note_low_delay(self, bint low_delay, Findings* found) noexcept nogil
