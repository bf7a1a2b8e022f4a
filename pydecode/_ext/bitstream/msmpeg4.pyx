"""Microsoft's MPEG-4 versions 2 and 3 (DivX 3), and WMV 7: I and P pictures, one to a packet."""

from libc.stdint cimport uint8_t

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef enum:
    I_PICTURE = 0
    P_PICTURE = 1
    # Capture programs mark a dropped frame with a byte or two, which the decoder may refuse.
    MIN_BYTES = 8


cdef class MsMpeg4Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef int kind = data[0] >> 6, quantiser = data[0] >> 1 & 31
        found.facts |= Fact.PICTURE
        if size < MIN_BYTES or not quantiser or kind > P_PICTURE:
            found.facts |= Fact.UNPROVEN | (Fact.CANDIDATE if found.facts & Fact.KEY else 0)
        elif kind == I_PICTURE:
            # The rounding mode follows the pixels. A decoder that misses it keeps the last one.
            found.facts |= Fact.ENTRY | Fact.ON_TRIAL
