"""FFV1, whose coder state carries over from one keyframe to the next (RFC 9043, section 4.4)."""

from libc.stdint cimport uint8_t

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef enum:
    # The range coder's first decision, the keyframe bit, splits its range of 0xFF00 in half.
    KEYFRAME_THRESHOLD = 0x7F80


cdef class Ffv1Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        found.facts |= Fact.PICTURE
        if size >= 2 and (data[0] << 8 | data[1]) >= KEYFRAME_THRESHOLD:
            found.facts |= Fact.ENTRY
