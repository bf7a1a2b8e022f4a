"""VP9. Motion vectors and contexts outlive any decoded frame; only a repeat is disposable."""

from libc.stdint cimport int64_t, uint8_t

from pydecode._ext.bitstream.bits cimport Bits, plain_bits, read_bits, read_flag, skip_bits
from pydecode._ext.bitstream.parser cimport (
    ALL_SLOTS, Coding, Fact, Findings, Parser, Step, add_step, cropped
)


cdef enum:
    FRAME_MARKER = 2
    SYNC_CODE = 0x498342
    RGB = 7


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


cdef void skip_color(Bits* bits, int profile) noexcept nogil:
    skip_bits(bits, profile >= 2)
    if read_bits(bits, 3) == RGB:
        skip_bits(bits, profile & 1)
    else:
        skip_bits(bits, 4 if profile & 1 else 1)


cdef void describe_frame(Bits bits, int profile, Coding* coding) noexcept nogil:
    """Read a coded frame's header, from its type to its size (section 6.2)."""
    cdef bint key = not read_flag(&bits)
    cdef Step step = Step(-1, ALL_SLOTS, read_flag(&bits))
    cdef bint resilient = read_flag(&bits), has_size = True, intra = key
    cdef int width, height
    if not key:
        intra = not step.shown and read_flag(&bits)
        skip_bits(&bits, 0 if resilient else 2)
    if intra:
        skip_bits(&bits, 24)
        if key or profile:
            skip_color(&bits, profile)
    if not key:
        step.refreshes = read_bits(&bits, 8)
    if not intra:
        skip_bits(&bits, 12)
        has_size = not (read_flag(&bits) or read_flag(&bits) or read_flag(&bits))
    if has_size:
        width = read_bits(&bits, 16) + 1
        height = read_bits(&bits, 16) + 1
        if key:
            coding.layout = cropped(width, height, 0, 0, 0, 0)
        coding.is_irregular |= width != coding.layout.width or height != coding.layout.height
    coding.is_irregular |= bits.failed
    add_step(coding, step)


cdef class Vp9Parser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef int64_t sizes[8]
        cdef int count = split_superframe(data, size, sizes), shown = 0
        cdef int64_t at = 0
        cdef Bits bits, rest
        cdef bint key
        cdef int profile
        for i in range(count):
            bits = plain_bits(data + at, sizes[i] if sizes[i] <= size - at else 0)
            bits.failed |= read_bits(&bits, 2) != FRAME_MARKER
            profile = read_flag(&bits)
            profile += 2 * read_flag(&bits)
            if profile == 3:
                read_flag(&bits)
            if read_flag(&bits):
                shown += 1
                found.facts |= Fact.DISPOSABLE if count == 1 else 0
                rest = bits
                add_step(&self.coding, Step(read_bits(&rest, 3), 0, True))
            else:
                describe_frame(bits, profile, &self.coding)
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
