# The one pass after swscale: crop, mirror, order the channels, and look each sample up in a table.

from libc.stdint cimport uint8_t, uint16_t, uint32_t


ctypedef fused Input:
    uint8_t
    uint16_t


# Floats are copied as their bits.
ctypedef fused Sample:
    uint8_t
    uint16_t
    uint32_t


cdef struct Packing:
    int width
    int height
    int channels
    bint reverses_channels
    bint planar
    int sample_bytes
    bint mirrors
    Py_ssize_t plane


cdef inline void look_up(
    const Input* source, Py_ssize_t stride, const Sample* table, Sample* target, Packing packing
) noexcept nogil:
    """`table` has, for each output channel, a sample for every value of a Input."""
    cdef Py_ssize_t levels = 1 << 8 * sizeof(Input), width = packing.width, x, y
    cdef Py_ssize_t plane = packing.plane
    cdef int first = 2 * packing.reverses_channels, last = 2 - first
    cdef Py_ssize_t step = -packing.channels if packing.mirrors else packing.channels
    cdef const Input* row
    cdef Sample* out
    for y in range(packing.height):
        row = <const Input*>(<const uint8_t*>source + y * stride)
        row += (width - 1) * packing.channels if packing.mirrors else 0
        out = target + y * width * (1 if packing.planar else packing.channels)
        if packing.channels == 1:
            for x in range(width):
                out[x] = table[row[step * x]]
        elif packing.planar:
            for x in range(width):
                out[x] = table[row[step * x + first]]
                out[plane + x] = table[levels + row[step * x + 1]]
                out[2 * plane + x] = table[2 * levels + row[step * x + last]]
        else:
            for x in range(width):
                out[3 * x] = table[row[step * x + first]]
                out[3 * x + 1] = table[levels + row[step * x + 1]]
                out[3 * x + 2] = table[2 * levels + row[step * x + last]]


cdef inline void pack_samples(
    const Input* source, Py_ssize_t stride, const void* table, void* target, Packing packing
) noexcept nogil:
    if packing.sample_bytes == 1:
        look_up(source, stride, <const uint8_t*>table, <uint8_t*>target, packing)
    elif packing.sample_bytes == 2:
        look_up(source, stride, <const uint16_t*>table, <uint16_t*>target, packing)
    else:
        look_up(source, stride, <const uint32_t*>table, <uint32_t*>target, packing)
