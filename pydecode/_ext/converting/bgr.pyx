"""swscale as OpenCV runs it: straight to BGR, a field at a time, and turned only afterwards."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.converting.scaler cimport Scaler, picture_bytes, shape_frame
from pydecode._ext.converting.turn cimport Turn, turn_picture
from pydecode._ext.interfaces cimport Converter


cdef extern from "<libavutil/frame.h>" nogil:
    enum:
        AVCHROMA_LOC_UNSPECIFIED
        AVCHROMA_LOC_CENTER
        AVCHROMA_LOC_NB

    ctypedef struct Sited "AVFrame":
        int chroma_location


cdef enum:
    # swscale counts places in 256ths of a pixel.
    PIXEL = 256
    SCALER_BYTES = 1 << 18


cdef void place_chroma(
    Scaler scaler, const av.AVFrame* picture, int field, int fields
) noexcept nogil:
    """Say how far the chroma lies from the middle of the pixels that share it."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef int location = (<const Sited*>picture).chroma_location
    cdef int wide = (PIXEL << layout.log2_chroma_w) - PIXEL
    cdef int tall = (PIXEL << layout.log2_chroma_h) - PIXEL
    if not AVCHROMA_LOC_UNSPECIFIED < location < AVCHROMA_LOC_NB:
        location = AVCHROMA_LOC_CENTER
    # The locations come in pairs of left and centre: half way down, at the top, at the bottom.
    cdef int down = tall // 2 if location <= 2 else 0 if location <= 4 else tall
    scaler.chroma_x = -wide // 2 if location & 1 else 0
    scaler.chroma_y = (down + field * tall) // fields - tall // 2


cdef bint has_whole_fields(const av.AVFrame* picture) noexcept nogil:
    """At a height such as 486, the second field's last row of chroma would lie past the plane."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef int shift = layout.log2_chroma_h, rows = picture.height // 2
    return (
        av.frame_is_interlaced(picture) and not layout.flags & av.AV_PIX_FMT_FLAG_BAYER
        and 0 < 2 * -(-rows >> shift) <= -(-picture.height >> shift)
    )


cdef void take_field(
    const av.AVFrame* whole, av.AVFrame* view, int field, int fields
) noexcept nogil:
    """`view` owns nothing. With one field, it is the whole picture."""
    cdef int plane
    view.width, view.format = whole.width, whole.format
    view.height = (whole.height - field + fields - 1) // fields
    view.colorspace, view.color_range = whole.colorspace, whole.color_range
    # For a palette, which is no plane.
    view.data[1], view.linesize[1] = whole.data[1], whole.linesize[1]
    for plane in range(av.av_pix_fmt_count_planes(whole.format)):
        view.data[plane] = whole.data[plane] + field * whole.linesize[plane]
        view.linesize[plane] = fields * whole.linesize[plane]


cdef class BgrConverter(Converter):
    """For whole frames of bytes. `plain` takes the usual pictures, for which it gives the same."""

    cdef Converter plain
    cdef Turn turn
    # Before the turn.
    cdef int width, height
    cdef Scaler first_scaler, second_scaler
    cdef av.AVFrame* converted
    # These three describe others' memory, and own none.
    cdef av.AVFrame* source_field
    cdef av.AVFrame* target_field
    cdef av.AVFrame* result

    def __cinit__(self, conversion, Converter plain not None):
        orientation = conversion.orientation
        self.plain = plain
        self.turn = Turn(orientation.transpose, orientation.mirror_x, orientation.mirror_y)
        self.width, self.height = conversion.width, conversion.height
        if self.turn.transpose:
            self.width, self.height = self.height, self.width
        self.first_scaler, self.second_scaler = Scaler(av.SWS_BICUBIC), Scaler(av.SWS_BICUBIC)
        self.converted, self.result = av.av_frame_alloc(), av.av_frame_alloc()
        self.source_field, self.target_field = av.av_frame_alloc(), av.av_frame_alloc()
        if not (self.converted and self.result and self.source_field and self.target_field):
            raise MemoryError
        self.result.width, self.result.height = conversion.width, conversion.height
        self.result.format, self.result.linesize[0] = av.AV_PIX_FMT_BGR24, 3 * conversion.width

    def __dealloc__(self):
        av.av_frame_free(&self.converted)
        av.av_frame_free(&self.result)
        av.av_frame_free(&self.source_field)
        av.av_frame_free(&self.target_field)

    @property
    def held_bytes(self):
        own = picture_bytes(self.converted)
        return self.plain.held_bytes + (own + 2 * SCALER_BYTES if own else 0)

    cdef int scale(
        self, Scaler scaler, const av.AVFrame* picture, int field, int fields
    ) except -1 nogil:
        take_field(picture, self.source_field, field, fields)
        take_field(self.converted, self.target_field, field, fields)
        place_chroma(scaler, picture, field, fields)
        return scaler.scale(self.source_field, self.target_field)

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Py_ssize_t y, row_bytes = 3 * self.width
        cdef bint has_fields = self.height > 1 and has_whole_fields(picture)
        if (
            picture.format in (av.AV_PIX_FMT_YUV420P, av.AV_PIX_FMT_YUVJ420P)
            and picture.width == self.width and picture.height == self.height
            and not (has_fields or (self.width | self.height) & 1)
        ):
            return self.plain.convert(picture, target)
        shape_frame(self.converted, self.width, self.height, av.AV_PIX_FMT_BGR24)
        self.scale(self.first_scaler, picture, 0, 1 + has_fields)
        if has_fields:
            self.scale(self.second_scaler, picture, 1, 2)
        if self.turn.transpose or self.turn.mirror_x or self.turn.mirror_y:
            self.result.data[0] = target
            turn_picture(self.converted, self.result, self.turn)
            return 0
        for y in range(self.height):
            memcpy(
                target + y * row_bytes, self.converted.data[0] + y * self.converted.linesize[0],
                row_bytes,
            )
        return 0
