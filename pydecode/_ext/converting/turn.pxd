# Transposing, mirroring and cutting a picture's planes, before it is scaled.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av


cdef struct Turn:
    # Applied in this order.
    bint transpose
    bint mirror_x
    bint mirror_y


cdef inline bint can_turn(int pixel_format, Turn turn) noexcept nogil:
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(pixel_format)
    if layout.flags & (
        av.AV_PIX_FMT_FLAG_PAL | av.AV_PIX_FMT_FLAG_BITSTREAM | av.AV_PIX_FMT_FLAG_BAYER
    ):
        return False
    if layout.log2_chroma_w and not layout.flags & av.AV_PIX_FMT_FLAG_PLANAR:
        return False
    return not turn.transpose or layout.log2_chroma_w == layout.log2_chroma_h


cdef struct Box:
    int top
    int left
    int height
    int width


cdef inline int sample_step(const av.AVPixFmtDescriptor* layout, int plane) noexcept nogil:
    cdef int size = 1
    for i in range(layout.nb_components):
        if layout.comp[i].plane == plane:
            size = max(size, layout.comp[i].step)
    return size


cdef inline void cut_picture(const av.AVFrame* source, av.AVFrame* view, Box box) noexcept nogil:
    """`view` owns nothing. The format must be one that `can_turn` allows."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(source.format)
    cdef Py_ssize_t top, left
    cdef int plane
    view.width, view.height, view.format = box.width, box.height, source.format
    view.colorspace, view.color_range = source.colorspace, source.color_range
    for plane in range(av.av_pix_fmt_count_planes(source.format)):
        top, left = box.top, box.left
        if plane == 1 or plane == 2:
            top, left = top >> layout.log2_chroma_h, left >> layout.log2_chroma_w
        view.linesize[plane] = source.linesize[plane]
        view.data[plane] = (
            source.data[plane] + top * source.linesize[plane] + left * sample_step(layout, plane)
        )


cdef inline void gather(
    uint8_t* target, const uint8_t* source, Py_ssize_t stride, int count, int size
) noexcept nogil:
    cdef int i
    if size == 1:
        for i in range(count):
            target[i] = source[i * stride]
    elif size == 2:
        for i in range(count):
            memcpy(target + 2 * i, source + i * stride, 2)
    else:
        for i in range(count):
            memcpy(target + size * i, source + i * stride, size)


cdef inline void turn_picture(
    const av.AVFrame* source, av.AVFrame* target, Turn turn
) noexcept nogil:
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(source.format)
    cdef const uint8_t* origin
    cdef Py_ssize_t across, down, y
    cdef int plane, size, width, height, left
    # A strip this narrow keeps the source's lines in the cache while it is read in columns.
    cdef int strip = 64 if turn.transpose else target.width
    for plane in range(av.av_pix_fmt_count_planes(source.format)):
        size = sample_step(layout, plane)
        width, height = target.width, target.height
        if plane == 1 or plane == 2:
            width, height = -(-width >> layout.log2_chroma_w), -(-height >> layout.log2_chroma_h)
        origin, across, down = source.data[plane], size, source.linesize[plane]
        if turn.transpose:
            across, down = down, across
        if turn.mirror_x:
            origin, across = origin + (width - 1) * across, -across
        if turn.mirror_y:
            origin, down = origin + (height - 1) * down, -down
        left = 0
        while left < width:
            for y in range(height):
                gather(
                    target.data[plane] + y * target.linesize[plane] + left * size,
                    origin + y * down + left * across, across, min(strip, width - left), size,
                )
            left += strip
