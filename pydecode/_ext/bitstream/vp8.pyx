"""VP8. Probabilities persist through every frame, so none is disposable (RFC 6386, section 9)."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef class Vp8Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef bint key = not data[0] & 1
        if size < (10 if key else 3) or (key and memcmp(data + 3, b"\x9d\x01\x2a", 3)):
            found.facts |= Fact.UNPARSABLE
            return
        if key:
            found.facts |= Fact.ENTRY
        if data[0] & 0x10:
            found.facts |= Fact.PICTURE
