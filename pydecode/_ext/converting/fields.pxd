# Building a whole picture from one field: its rows stay, and each other is their mean.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.converting.planes cimport BOTTOM_FIELD, Field


cdef inline void average_word(
    uint8_t* target, const uint8_t* above, const uint8_t* below, size_t size, uint64_t low_bits
) noexcept nogil:
    """Rounds up. `low_bits` has the lowest bit of each sample, which must not carry over."""
    cdef uint64_t one = 0, other = 0
    memcpy(&one, above, size)
    memcpy(&other, below, size)
    one = (one | other) - (((one ^ other) & ~low_bits) >> 1)
    memcpy(target, &one, size)


cdef inline void spread_field(
    const av.AVFrame* source, av.AVFrame* target, Field field
) noexcept nogil:
    """For plain samples. Chroma rows alternate between the fields as luma's do, also in 4:2:0."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(source.format)
    cdef uint64_t low_bits = 0x0001000100010001 if layout.comp[0].depth > 8 else 0x0101010101010101
    cdef const uint8_t* above
    cdef const uint8_t* below
    cdef uint8_t* row
    cdef Py_ssize_t height, size, stride, at, y
    cdef int plane
    for plane in range(av.av_pix_fmt_count_planes(source.format)):
        height = -(-source.height >> layout.log2_chroma_h) if plane in (1, 2) else source.height
        size = av.av_image_get_linesize(source.format, source.width, plane)
        stride = source.linesize[plane]
        for y in range(height):
            row = target.data[plane] + y * target.linesize[plane]
            if y & 1 == (field == BOTTOM_FIELD) or height == 1:
                memcpy(row, source.data[plane] + y * stride, size)
                continue
            above = source.data[plane] + (y - 1 if y else 1) * stride
            below = source.data[plane] + (y + 1 if y + 1 < height else y - 1) * stride
            for at in range(0, size & -8, 8):
                average_word(row + at, above + at, below + at, 8, low_bits)
            at = size & -8
            average_word(row + at, above + at, below + at, size - at, low_bits)
