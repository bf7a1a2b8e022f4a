"""VP8. Probabilities persist through every frame, so none is disposable (RFC 6386, section 9)."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser, Step, add_step, cropped


cdef class Vp8Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef bint key = not data[0] & 1
        cdef int width, height
        if size < (10 if key else 3) or (key and memcmp(data + 3, b"\x9d\x01\x2a", 3)):
            found.facts |= Fact.UNPARSABLE
            return
        if key:
            found.facts |= Fact.ENTRY
            width, height = (data[6] | data[7] << 8) & 0x3FFF, (data[8] | data[9] << 8) & 0x3FFF
            self.coding.layout = cropped(
                width + (-width & 15), height + (-height & 15), 0, -width & 15, 0, -height & 15
            )
        add_step(&self.coding, Step(-1, 0, data[0] & 0x10 != 0))
        if data[0] & 0x10:
            found.facts |= Fact.PICTURE
