"""A picture's own samples, a component at a time, in place of a frame."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

from pydecode._ext cimport libav as av
from pydecode._ext.converting.planes cimport has_plain_samples
from pydecode._ext.converting.scaler cimport shape_frame
from pydecode._ext.interfaces cimport Converter


cdef extern from "<libavutil/pixdesc.h>" nogil:
    void av_read_image_line2(
        void* target, const uint8_t** planes, const int* strides, const av.AVPixFmtDescriptor*,
        int x, int y, int component, int width, int reads_palette, int sample_bytes,
    )


cdef extern from "<libavutil/imgutils.h>" nogil:
    int av_image_fill_black(
        uint8_t** planes, const Py_ssize_t* strides, int pixel_format, int color_range,
        int width, int height,
    )


cdef list shapes_of(int pixel_format, int width, int height):
    """Each component's height, width and NumPy type."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(pixel_format)
    if layout.flags & av.AV_PIX_FMT_FLAG_PAL:
        return [(height, width, "u1")] * 4
    if layout.flags & av.AV_PIX_FMT_FLAG_BAYER:
        depth = layout.comp[0].depth + layout.comp[1].depth + layout.comp[2].depth
        return [(height, width, f"u{depth // 8}")]
    chroma = -(-height >> layout.log2_chroma_h), -(-width >> layout.log2_chroma_w)
    kind, shapes = "f" if layout.flags & av.AV_PIX_FMT_FLAG_FLOAT else "u", []
    for i in range(layout.nb_components):
        size = 1 if layout.comp[i].depth <= 8 else 2 if layout.comp[i].depth <= 16 else 4
        shapes.append((*(chroma if i in (1, 2) else (height, width)), f"{kind}{size}"))
    return shapes


cdef void read_row(
    const av.AVFrame* picture, int component, Py_ssize_t y, int width, int size, uint8_t* row,
    uint32_t* spare,
) noexcept nogil:
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef av.AVComponentDescriptor its = layout.comp[component]
    cdef const uint8_t* source = picture.data[its.plane] + y * picture.linesize[its.plane]
    cdef int x
    if layout.flags & av.AV_PIX_FMT_FLAG_PAL:
        source = picture.data[0] + y * picture.linesize[0]
        for x in range(width):
            # An entry has alpha in its top byte, and then red, green and blue.
            row[x] = (<const uint32_t*>picture.data[1])[source[x]] >> (16 - 8 * component & 31)
    elif layout.flags & av.AV_PIX_FMT_FLAG_BAYER:
        for x in range(width * size):
            row[x] = source[x ^ (layout.flags & av.AV_PIX_FMT_FLAG_BE != 0)]
    elif has_plain_samples(picture.format) and its.step == size and not its.shift:
        memcpy(row, source, width * size)
    else:
        av_read_image_line2(
            spare, <const uint8_t**>picture.data, picture.linesize, layout, 0, y, component, width,
            0, 4,
        )
        for x in range(width):
            if size == 1:
                row[x] = spare[x]
            elif size == 2:
                (<uint16_t*>row)[x] = spare[x]
            else:
                (<uint32_t*>row)[x] = spare[x]


cdef tuple read_planes(const av.AVFrame* picture):
    cdef bytearray spare_owner = bytearray(4 * picture.width), owner
    cdef char* spare = spare_owner
    cdef uint8_t* rows
    cdef int component, height, width, size
    cdef Py_ssize_t y
    planes = []
    for component, (height, width, dtype) in enumerate(
        shapes_of(picture.format, picture.width, picture.height)
    ):
        size = int(dtype[1])
        owner = bytearray(<Py_ssize_t>height * width * size)
        rows = owner
        with nogil:
            for y in range(height):
                read_row(
                    picture, component, y, width, size, rows + y * width * size, <uint32_t*>spare
                )
        planes.append(np.frombuffer(owner, dtype).reshape(height, width))
    return tuple(planes)


def planes_bytes(picture):
    """For a `Picture` of the index."""
    pixel_format = av.av_get_pix_fmt(picture.pixel_format.encode())
    shapes = shapes_of(pixel_format, picture.width, picture.height) if pixel_format >= 0 else []
    return sum([height * width * int(dtype[1]) for height, width, dtype in shapes])


def black_planes(picture):
    """Those of an opaque black picture like this one of the index."""
    cdef int pixel_format = av.av_get_pix_fmt(picture.pixel_format.encode())
    cdef av.AVFrame* frame = av.av_frame_alloc()
    cdef Py_ssize_t strides[4]
    if not frame:
        raise MemoryError
    try:
        shape_frame(frame, picture.width, picture.height, pixel_format)
        for i in range(4):
            strides[i] = frame.linesize[i]
        is_full = picture.color_range == "pc"
        av_image_fill_black(
            frame.data, strides, pixel_format, av.AVCOL_RANGE_JPEG if is_full else 0,
            frame.width, frame.height,
        )
        if av.av_pix_fmt_desc_get(pixel_format).flags & av.AV_PIX_FMT_FLAG_PAL:
            (<uint32_t*>frame.data[1])[frame.data[0][0]] = <uint32_t>0xFF << 24
        return read_planes(frame)
    finally:
        av.av_frame_free(&frame)


cdef class PlanesConverter(Converter):
    """A picture's planes have its own size, so `found` gets them, under the address."""

    cdef dict found

    def __cinit__(self, dict found not None, conversion):
        self.found = found

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        with gil:
            self.found[<uintptr_t>target] = read_planes(picture)
        return 0
