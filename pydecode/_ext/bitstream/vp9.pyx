"""VP9. Motion vectors and contexts outlive any decoded frame; only a repeat is disposable."""

from libc.stdint cimport int64_t, uint8_t

from pydecode._ext.bitstream.bits cimport Bits, plain_bits, read_bits, read_flag
from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef enum:
    FRAME_MARKER = 2
    SYNC_CODE = 0x498342


cdef int split_superframe(const uint8_t* data, int size, int64_t* sizes) noexcept nogil:
    """Fill in the sizes of the packet's frames, at most 8, and return their number (annex B)."""
    cdef uint8_t marker = data[size - 1]
    cdef int count = (marker & 7) + 1, width = (marker >> 3 & 3) + 1
    cdef int at = size - 2 - count * width, i, j
    if marker & 0xE0 != 0xC0 or at < 0 or data[at] != marker:
        sizes[0] = size
        return 1
    for i in range(count):
        sizes[i] = 0
        for j in range(width):
            sizes[i] |= <int64_t>data[at + 1 + i * width + j] << 8 * j
    return count


cdef class Vp9Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef int64_t sizes[8]
        cdef int count = split_superframe(data, size, sizes), shown = 0
        cdef int64_t at = 0
        cdef Bits bits
        cdef bint key
        for i in range(count):
            bits = plain_bits(data + at, sizes[i] if sizes[i] <= size - at else 0)
            bits.failed |= read_bits(&bits, 2) != FRAME_MARKER
            if read_bits(&bits, 2) == 3:
                read_flag(&bits)
            if read_flag(&bits):
                shown += 1
                found.facts |= Fact.DISPOSABLE if count == 1 else 0
            else:
                key = not read_flag(&bits)
                shown += read_flag(&bits)
                read_flag(&bits)
                if key:
                    bits.failed |= read_bits(&bits, 24) != SYNC_CODE
                    found.facts |= Fact.ENTRY if i == 0 else 0
            if bits.failed:
                found.facts |= Fact.UNPARSABLE
                return
            at += sizes[i]
        if shown:
            found.facts |= Fact.PICTURE
        if shown > 1:
            found.facts |= Fact.UNPROVEN | Fact.OPAQUE
