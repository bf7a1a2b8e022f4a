"""The converter on the CPU: turn upright, scale and convert in one swscale pass, then pack."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy, memmove

from pydecode._ext cimport libav as av
from pydecode._ext.converting.fields cimport spread_field
from pydecode._ext.converting.planes cimport (
    BOTH_FIELDS, Field, first_field_of, has_plain_samples, plane_samples
)
from pydecode._ext.converting.samples cimport Packing, pack_samples
from pydecode._ext.converting.scaler cimport Scaler, picture_bytes, shape_frame
from pydecode._ext.interfaces cimport Converter
from pydecode._ext.converting.turn cimport Box, Turn, can_turn, cut_picture, turn_picture
from pydecode._ext.platform cimport claim_pages


cdef extern from "bytes.h" nogil:
    void reverse_channels(uint8_t* target, const uint8_t* source, Py_ssize_t size)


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


cdef int chroma_offset(int start, int length, int shift) noexcept nogil:
    """swscale stretches whole chroma samples over a cut. Make them fit at its middle."""
    cdef int covered = -(-length >> shift) << shift
    return 128 * (covered - length) - 256 * (start & (1 << shift) - 1)


cdef void pad_rows(av.AVFrame* frame) noexcept nogil:
    """Move packed rows apart, and repeat each one's last pixel: swscale reads RGB in pairs."""
    cdef Py_ssize_t stride = frame.linesize[0], pixel = stride // (frame.width + 1), y
    cdef uint8_t* row
    for y in range(frame.height - 1, -1, -1):
        row = frame.data[0] + y * stride
        memmove(row, row - y * pixel, stride - pixel)
        memcpy(row + stride - pixel, row + stride - 2 * pixel, pixel)


cdef class SwscaleConverter(Converter):
    cdef object conversion
    cdef int width, height, top, left
    cdef Turn turn
    cdef Packing packing
    cdef bint is_gray, keeps_depth
    # Whether swscale's pixels are the output's, but for the order of their channels.
    cdef bint is_plain
    # For `pack_samples`: made for the samples whose highest value is `white`.
    cdef bytes table_owner
    cdef const char* table
    cdef int white
    cdef Scaler unpacker, scaler
    cdef av.AVFrame* unpacked
    cdef av.AVFrame* progressive
    cdef av.AVFrame* turned
    cdef av.AVFrame* resized
    # Describes the caller's memory, and owns none.
    cdef av.AVFrame* view
    # Likewise a part of a picture.
    cdef av.AVFrame* part
    cdef bint has_region, is_always_deep, deinterlaces
    # What runs before this one, if anything does; and its frame.
    cdef SwscaleConverter before
    cdef av.AVFrame* middle
    # For upright pictures of the size in `whole`.
    cdef Box region, whole

    def __cinit__(
        self, conversion, SwscaleConverter before=None, bint is_always_deep=False,
        bint scales_in_bt709=False,
    ):
        """With `before`, the picture is that converter's RGB frame.

        With `is_always_deep`, a picture of any depth becomes 16-bit RGB, whose highest value counts
        as white. swscale resizes RGB as YUV, whose matrix shows in the rounding.
        """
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
            conversion.flip, plane_samples(conversion),
        )
        self.has_region, self.deinterlaces = bool(conversion.region), conversion.deinterlace
        self.is_plain = not (self.keeps_depth or conversion.flip) and (
            self.is_gray or not self.packing.planar
        )
        self.unpacker = Scaler(av.SWS_BILINEAR)
        self.scaler = Scaler(FILTERS[conversion.interpolation])
        self.unpacked, self.turned = av.av_frame_alloc(), av.av_frame_alloc()
        self.resized, self.view = av.av_frame_alloc(), av.av_frame_alloc()
        self.part, self.progressive = av.av_frame_alloc(), av.av_frame_alloc()
        if not (
            self.unpacked and self.turned and self.resized and self.view and self.part
            and self.progressive
        ):
            raise MemoryError
        self.is_always_deep, self.scaler.takes_rgb_as_bt709 = is_always_deep, scales_in_bt709
        if before is not None:
            self.follow(before)
        self.view.width, self.view.height = self.width, self.height
        self.view.linesize[0] = self.packing.channels * self.width

    cdef int follow(self, SwscaleConverter before) except -1:
        conversion = before.conversion
        cdef bint deep = conversion.dtype == "uint16"
        self.before, self.middle = before, av.av_frame_alloc()
        if not self.middle:
            raise MemoryError
        # With room for `pad_rows`, and for what swscale reads past the last row.
        width, height = conversion.width, conversion.height
        shape_frame(self.middle, width + 1, height + 1, scaled_format(False, deep))
        self.middle.width, self.middle.height = width, height
        self.middle.linesize[0] = 3 * (width + 1 & -2) << deep
        return 0

    def __dealloc__(self):
        av.av_frame_free(&self.middle)
        av.av_frame_free(&self.unpacked)
        av.av_frame_free(&self.progressive)
        av.av_frame_free(&self.turned)
        av.av_frame_free(&self.resized)
        av.av_frame_free(&self.view)
        av.av_frame_free(&self.part)

    @property
    def held_bytes(self):
        size = picture_bytes(self.unpacked) + picture_bytes(self.turned)
        size += picture_bytes(self.progressive)
        if self.before is not None:
            size += picture_bytes(self.middle) + self.before.held_bytes
        return size + picture_bytes(self.resized) + SCALER_BYTES + len(self.table_owner or b"")

    cdef const av.AVFrame* unpack(self, const av.AVFrame* picture, bint deep) except NULL nogil:
        shape_frame(self.unpacked, picture.width, picture.height, scaled_format(self.is_gray, deep))
        self.unpacker.scale(picture, self.unpacked)
        return self.unpacked

    cdef const av.AVFrame* deinterlace(
        self, const av.AVFrame* picture, bint deep
    ) except NULL nogil:
        cdef Field field = first_field_of(picture)
        cdef av.AVFrame* whole = self.progressive
        if field == BOTH_FIELDS:
            return picture
        if not has_plain_samples(picture.format):
            picture = self.unpack(picture, deep)
        shape_frame(whole, picture.width, picture.height, picture.format)
        whole.colorspace, whole.color_range = picture.colorspace, picture.color_range
        spread_field(picture, whole, field)
        return whole

    cdef const av.AVFrame* upright(self, const av.AVFrame* picture, bint deep) except NULL nogil:
        cdef bint turns = self.turn.transpose or self.turn.mirror_x or self.turn.mirror_y
        if (turns or self.has_region) and not can_turn(picture.format, self.turn):
            picture = self.unpack(picture, deep)
        if not turns:
            return picture
        if self.turn.transpose:
            shape_frame(self.turned, picture.height, picture.width, picture.format)
        else:
            shape_frame(self.turned, picture.width, picture.height, picture.format)
        self.turned.colorspace, self.turned.color_range = picture.colorspace, picture.color_range
        turn_picture(picture, self.turned, self.turn)
        return self.turned

    cdef int place_region(self, int height, int width) except -1 with gil:
        top, left, tall, wide = self.conversion.region_in(height, width)
        self.region, self.whole = Box(top, left, tall, wide), Box(0, 0, height, width)
        return 0

    cdef const av.AVFrame* cut_region(self, const av.AVFrame* picture) except NULL nogil:
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        if picture.height != self.whole.height or picture.width != self.whole.width:
            self.place_region(picture.height, picture.width)
        cdef Box box = self.region
        cut_picture(picture, self.part, box)
        self.scaler.chroma_x = chroma_offset(box.left, box.width, layout.log2_chroma_w)
        self.scaler.chroma_y = chroma_offset(box.top, box.height, layout.log2_chroma_h)
        return self.part

    cdef bint only_converts(self, const av.AVFrame* picture) noexcept nogil:
        """Whether swscale converts each pair of rows by itself."""
        return not (
            self.has_region or self.is_always_deep
            or picture.width != self.width or picture.height != self.height
            or picture.format not in (av.AV_PIX_FMT_YUV420P, av.AV_PIX_FMT_YUVJ420P)
            or (self.width | self.height) & 1
        )

    cdef Box needed_part(self, const av.AVFrame* picture) noexcept nogil:
        """Of the resized picture."""
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        if (
            self.is_always_deep and layout.comp[0].depth == 8 and layout.log2_chroma_w == 1
            and layout.comp[2].plane == 2 and self.width & ~self.height & 1
            and picture.width == self.width and picture.height == self.height
        ):
            # On its way to 16 bits, swscale leaves out an odd last column.
            return Box(0, 0, self.height, self.width + 1)
        if not self.only_converts(picture):
            return Box(0, 0, self.height, self.width)
        cdef int top = self.top & -2, left = self.left & -VECTOR_PIXELS
        cdef int right = self.left + self.packing.width + VECTOR_PIXELS - 1 & -VECTOR_PIXELS
        cdef int bottom = self.top + self.packing.height + 1 & -2
        return Box(top, left, bottom - top, min(right, self.width) - left)

    cdef int make_table(self, int white) except -1 with gil:
        self.table_owner = self.conversion.sample_table(white)
        self.table, self.white = self.table_owner, white
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        if self.before is not None:
            self.before.convert(picture, self.middle.data[0])
            if self.middle.width & 1:
                pad_rows(self.middle)
            picture = self.middle
        cdef bint deep = self.is_always_deep or (
            self.keeps_depth and av.av_pix_fmt_desc_get(picture.format).comp[0].depth > 8
        )
        cdef Packing packing = self.packing
        cdef Py_ssize_t y, row_bytes = packing.channels * packing.width
        cdef int white, given_format = picture.format
        claim_pages(target, row_bytes * packing.height * packing.sample_bytes)
        if self.deinterlaces:
            picture = self.deinterlace(picture, deep)
        picture = self.upright(picture, deep)
        if self.has_region:
            picture = self.cut_region(picture)
        cdef int made = scaled_format(self.is_gray, deep)
        # By any other way, swscale rounds BGR differently from RGB.
        if self.is_plain and packing.reverses_channels and self.only_converts(picture):
            made, packing.reverses_channels = av.AV_PIX_FMT_BGR24, False
        if (
            self.is_plain and packing.width == self.width and packing.height == self.height
            and self.width % VECTOR_PIXELS == 0 and not packing.reverses_channels
        ):
            self.view.data[0], self.view.format = target, made
            return self.scaler.scale(picture, self.view)
        cdef Box box = self.needed_part(picture)
        if box.width != self.width or box.height != self.height:
            cut_picture(picture, self.part, box)
            picture = self.part
        shape_frame(self.resized, box.width, box.height, made)
        self.scaler.scale(picture, self.resized)
        cdef Py_ssize_t stride = self.resized.linesize[0]
        cdef const uint8_t* corner = self.resized.data[0] + (self.top - box.top) * stride
        corner += (self.left - box.left) * packing.channels << deep
        if self.is_plain:
            for y in range(packing.height):
                if packing.reverses_channels:
                    reverse_channels(target + y * row_bytes, corner + y * stride, row_bytes)
                else:
                    memcpy(target + y * row_bytes, corner + y * stride, row_bytes)
            return 0
        white = self.scaler.white if picture.format == given_format else self.unpacker.white
        white = 0xFFFF if self.is_always_deep else white if deep else 0xFF
        if white != self.white:
            self.make_table(white)
        if deep:
            pack_samples(<const uint16_t*>corner, stride, self.table, target, packing)
        else:
            pack_samples(corner, stride, self.table, target, packing)
        return 0
