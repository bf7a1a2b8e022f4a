"""The converter on the CPU: turn upright, scale and convert in one swscale pass, then pack."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.samples cimport Packing, pack_samples
from pydecode._ext.scaler cimport Scaler, picture_bytes, shape_frame
from pydecode._ext.seams cimport Converter
from pydecode._ext.turn cimport Turn, can_turn, turn_picture


cdef enum:
    # swscale's vector code works on this many pixels at a time. On rows of any other width it
    # writes past their end, or leaves their last pixels out.
    VECTOR_PIXELS = 16
    SCALER_BYTES = 1 << 18

FILTERS = {
    "nearest": av.SWS_POINT, "bilinear": av.SWS_BILINEAR, "bicubic": av.SWS_BICUBIC,
    "area": av.SWS_AREA,
}


cdef int scaled_format(bint gray, bint deep) noexcept nogil:
    if gray:
        return av.AV_PIX_FMT_GRAY16 if deep else av.AV_PIX_FMT_GRAY8
    return av.AV_PIX_FMT_RGB48 if deep else av.AV_PIX_FMT_RGB24


cdef class SwscaleConverter(Converter):
    cdef object conversion
    cdef int width, height, top, left
    cdef Turn turn
    cdef Packing packing
    cdef bint is_gray, keeps_depth
    # Whether swscale's samples are the output's, in the same order.
    cdef bint is_plain
    # For `pack_samples`: made for the samples whose highest value is `white`.
    cdef bytes table_owner
    cdef const char* table
    cdef int white
    cdef Scaler unpacker, scaler
    cdef av.AVFrame* unpacked
    cdef av.AVFrame* turned
    cdef av.AVFrame* resized
    # Describes the caller's memory, and owns none.
    cdef av.AVFrame* view

    def __cinit__(self, conversion):
        orientation = conversion.orientation
        self.conversion = conversion
        self.width, self.height = conversion.resized_width, conversion.resized_height
        self.top, self.left = conversion.top, conversion.left
        self.turn = Turn(orientation.transpose, orientation.mirror_x, orientation.mirror_y)
        self.is_gray = conversion.channels == "gray"
        self.keeps_depth = conversion.dtype != "uint8"
        self.packing = Packing(
            conversion.width, conversion.height, len(conversion.mean),
            conversion.channels == "bgr", conversion.layout == "CHW", conversion.sample_bytes,
        )
        self.is_plain = not self.keeps_depth and (
            self.is_gray or not (self.packing.planar or self.packing.reverses_channels)
        )
        self.unpacker = Scaler(av.SWS_BILINEAR)
        self.scaler = Scaler(FILTERS[conversion.interpolation])
        self.unpacked, self.turned = av.av_frame_alloc(), av.av_frame_alloc()
        self.resized, self.view = av.av_frame_alloc(), av.av_frame_alloc()
        if not (self.unpacked and self.turned and self.resized and self.view):
            raise MemoryError
        self.view.width, self.view.height = self.width, self.height
        self.view.format = scaled_format(self.is_gray, False)
        self.view.linesize[0] = self.packing.channels * self.width

    def __dealloc__(self):
        av.av_frame_free(&self.unpacked)
        av.av_frame_free(&self.turned)
        av.av_frame_free(&self.resized)
        av.av_frame_free(&self.view)

    @property
    def held_bytes(self):
        size = picture_bytes(self.unpacked) + picture_bytes(self.turned)
        return size + picture_bytes(self.resized) + SCALER_BYTES + len(self.table_owner or b"")

    cdef const av.AVFrame* upright(self, const av.AVFrame* picture, bint deep) except NULL nogil:
        if not (self.turn.transpose or self.turn.mirror_x or self.turn.mirror_y):
            return picture
        if not can_turn(picture.format, self.turn):
            shape_frame(
                self.unpacked, picture.width, picture.height, scaled_format(self.is_gray, deep)
            )
            self.unpacker.scale(picture, self.unpacked)
            picture = self.unpacked
        if self.turn.transpose:
            shape_frame(self.turned, picture.height, picture.width, picture.format)
        else:
            shape_frame(self.turned, picture.width, picture.height, picture.format)
        self.turned.colorspace, self.turned.color_range = picture.colorspace, picture.color_range
        turn_picture(picture, self.turned, self.turn)
        return self.turned

    cdef int make_table(self, int white) except -1 with gil:
        self.table_owner = self.conversion.sample_table(white)
        self.table, self.white = self.table_owner, white
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef bint deep = (
            self.keeps_depth and av.av_pix_fmt_desc_get(picture.format).comp[0].depth > 8
        )
        cdef Packing packing = self.packing
        cdef Py_ssize_t y, row_bytes = packing.channels * packing.width
        cdef int white, given_format = picture.format
        picture = self.upright(picture, deep)
        if (
            self.is_plain and packing.width == self.width and packing.height == self.height
            and self.width % VECTOR_PIXELS == 0
        ):
            self.view.data[0] = target
            return self.scaler.scale(picture, self.view)
        shape_frame(self.resized, self.width, self.height, scaled_format(self.is_gray, deep))
        self.scaler.scale(picture, self.resized)
        cdef Py_ssize_t stride = self.resized.linesize[0]
        cdef const uint8_t* corner = (
            self.resized.data[0] + self.top * stride + (self.left * packing.channels << deep)
        )
        if self.is_plain:
            for y in range(packing.height):
                memcpy(target + y * row_bytes, corner + y * stride, row_bytes)
            return 0
        white = self.scaler.white if picture.format == given_format else self.unpacker.white
        white = white if deep else 0xFF
        if white != self.white:
            self.make_table(white)
        if deep:
            pack_samples(<const uint16_t*>corner, stride, self.table, target, packing)
        else:
            pack_samples(corner, stride, self.table, target, packing)
        return 0
