# A decoded picture as the kernel sees it: three planes of samples, and what they mean.

from libc.string cimport strncmp

from pydecode._ext cimport libav as av
from pydecode._ext.converting.scaler cimport Scaler, shape_frame


cdef extern from "kernel/job.h" nogil:
    ctypedef struct kernel_plane:
        unsigned long long address
        int pitch, step


cdef extern from "compat.h" nogil:
    bint frame_is_top_field_first(const av.AVFrame*)


# What a frame is built from.
cdef enum Field:
    BOTH_FIELDS
    TOP_FIELD
    BOTTOM_FIELD


# All that the kernel's tables and matrix depend on. _devices/kernel_params.py explains each.
cdef struct PictureFormat:
    int width
    int height
    int chroma_shift_x
    int chroma_shift_y
    int components
    bint rgb
    int depth
    int shift
    int color_space
    bint full_range
    int transfer
    int primaries
    int field


cdef inline Field first_field(bint is_interlaced, bint is_top_first) noexcept nogil:
    if not is_interlaced:
        return BOTH_FIELDS
    return TOP_FIELD if is_top_first else BOTTOM_FIELD


cdef inline Field first_field_of(const av.AVFrame* picture) noexcept nogil:
    return first_field(av.frame_is_interlaced(picture), frame_is_top_field_first(picture))


cdef inline bint has_plain_samples(int pixel_format) noexcept nogil:
    """Whether each sample has one byte, or one little-endian word, alone."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(pixel_format)
    cdef const av.AVComponentDescriptor* first = &layout.comp[0]
    cdef int i, size = 2 if first.depth > 8 else 1
    if layout.flags & (
        av.AV_PIX_FMT_FLAG_BE | av.AV_PIX_FMT_FLAG_PAL | av.AV_PIX_FMT_FLAG_BITSTREAM
        | av.AV_PIX_FMT_FLAG_BAYER | av.AV_PIX_FMT_FLAG_FLOAT
    ) or strncmp(layout.name, "xyz", 3) == 0 or strncmp(layout.name, "uyyvyy", 6) == 0:
        return False
    for i in range(3 if layout.nb_components >= 3 else 1):
        if layout.comp[i].depth != first.depth or layout.comp[i].shift != first.shift:
            return False
        if layout.comp[i].offset % size or layout.comp[i].step % size:
            return False
    return 8 <= first.depth <= 16


cdef inline const av.AVFrame* with_plain_samples(
    const av.AVFrame* picture, Scaler unpacker, av.AVFrame* spare
) except NULL nogil:
    """The picture itself if possible, and else `spare`. `unpacker` must not follow tags."""
    if has_plain_samples(picture.format):
        return picture
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef int target = av.AV_PIX_FMT_YUV444P16
    if (
        layout.nb_components < 3 or layout.flags & av.AV_PIX_FMT_FLAG_RGB
        or strncmp(layout.name, "xyz", 3) == 0
    ):
        target = av.AV_PIX_FMT_RGB48 if layout.comp[0].depth > 8 else av.AV_PIX_FMT_RGB24
    shape_frame(spare, picture.width, picture.height, target)
    unpacker.scale(picture, spare)
    spare.colorspace, spare.color_range = picture.colorspace, picture.color_range
    spare.color_trc, spare.color_primaries = picture.color_trc, picture.color_primaries
    return spare


cdef inline bint is_full_range(const av.AVFrame* picture) noexcept nogil:
    """As swscale decides it."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    if layout.flags & av.AV_PIX_FMT_FLAG_RGB:
        return True
    if picture.color_range != av.AVCOL_RANGE_UNSPECIFIED:
        return picture.color_range == av.AVCOL_RANGE_JPEG
    return layout.nb_components < 3 or strncmp(layout.name, "yuvj", 4) == 0


cdef inline PictureFormat source_of(const av.AVFrame* picture) noexcept nogil:
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    return PictureFormat(
        picture.width, picture.height, layout.log2_chroma_w, layout.log2_chroma_h,
        3 if layout.nb_components >= 3 else 1, layout.flags & av.AV_PIX_FMT_FLAG_RGB != 0,
        layout.comp[0].depth, layout.comp[0].shift, picture.colorspace, is_full_range(picture),
        picture.color_trc, picture.color_primaries, BOTH_FIELDS,
    )


cdef inline void locate_planes(
    const av.AVFrame* picture, const unsigned long long* top_rows, kernel_plane* planes
) noexcept nogil:
    """`top_rows` has the address of each of FFmpeg's planes, on whichever device."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef const av.AVComponentDescriptor* component
    cdef int i
    for i in range(3):
        component = &layout.comp[i if layout.nb_components >= 3 else 0]
        planes[i] = kernel_plane(
            top_rows[component.plane] + component.offset, picture.linesize[component.plane],
            component.step,
        )


cdef inline Py_ssize_t plane_samples(conversion) except -1:
    """From one plane of a CHW frame to its next."""
    return conversion.plane_bytes // conversion.sample_bytes or conversion.width * conversion.height
