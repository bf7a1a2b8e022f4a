"""The converter on the CPU: turn upright, scale and convert in one swscale pass, then pack."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcmp, memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.samples cimport Packing, pack_samples
from pydecode._ext.seams cimport Converter
from pydecode._ext.turn cimport Turn, can_turn, turn_picture

from pydecode._ext.report import MediaError


cdef enum:
    # swscale's vector code works on this many pixels at a time. On rows of any other width it
    # writes past their end, or leaves their last pixels out.
    VECTOR_PIXELS = 16

FILTERS = {
    "nearest": av.SWS_POINT, "bilinear": av.SWS_BILINEAR, "bicubic": av.SWS_BICUBIC,
    "area": av.SWS_AREA,
}

# swscale's AVX2 scaler is built on gather instructions, which the microcode of most Intel servers
# slows down. Its SSSE3 one gives the same bytes, there in half the time. The flag is process-wide.
if av.av_get_cpu_flags() & av.AV_CPU_FLAG_AVX2:
    av.av_force_cpu_flags(av.av_get_cpu_flags() | av.AV_CPU_FLAG_SLOW_GATHER)


# What an SwsContext was made for.
cdef struct Input:
    int width
    int height
    int pixel_format
    int color_space
    int color_range


cdef int scaled_format(bint gray, bint deep) noexcept nogil:
    if gray:
        return av.AV_PIX_FMT_GRAY16 if deep else av.AV_PIX_FMT_GRAY8
    return av.AV_PIX_FMT_RGB48 if deep else av.AV_PIX_FMT_RGB24


cdef int shape_frame(av.AVFrame* frame, int width, int height, int pixel_format) except -1 nogil:
    if frame.width != width or frame.height != height or frame.format != pixel_format:
        av.av_frame_unref(frame)
        frame.width, frame.height, frame.format = width, height, pixel_format
        if av.av_frame_get_buffer(frame, 64) < 0:
            av.av_frame_unref(frame)
            raise MemoryError
    return 0


cdef class Scaler:
    """An SwsContext that follows changes of the input's size, format and colour."""

    cdef av.SwsContext* context
    cdef Input input
    cdef int flags

    def __cinit__(self, int flags):
        self.flags = flags

    def __dealloc__(self):
        av.sws_freeContext(self.context)

    cdef int prepare(self, Input source, int width, int height, int pixel_format) except -1 nogil:
        cdef int* source_matrix
        cdef int* target_matrix
        cdef int source_full, target_full, brightness, contrast, saturation
        av.sws_freeContext(self.context)
        self.context = av.sws_getContext(
            source.width, source.height, source.pixel_format, width, height, pixel_format,
            self.flags, NULL, NULL, NULL,
        )
        if not self.context:
            with gil:
                raise MediaError(
                    f"swscale cannot convert {source.width}x{source.height}"
                    f" {av.av_get_pix_fmt_name(source.pixel_format).decode()} to {width}x{height}"
                )
        self.input = source
        av.sws_getColorspaceDetails(
            self.context, &source_matrix, &source_full, &target_matrix, &target_full,
            &brightness, &contrast, &saturation,
        )
        if source.color_range != av.AVCOL_RANGE_UNSPECIFIED:
            source_full = source.color_range == av.AVCOL_RANGE_JPEG
        # swscale would take "RGB" for BT.709. Gray is made from RGB with BT.601's weights.
        if source.color_space == av.AVCOL_SPC_RGB or (
            av.av_pix_fmt_desc_get(source.pixel_format).flags & av.AV_PIX_FMT_FLAG_RGB
        ):
            source.color_space = av.SWS_CS_ITU601
        cdef const int* matrix = av.sws_getCoefficients(source.color_space)
        av.sws_setColorspaceDetails(
            self.context, matrix, source_full, matrix, target_full, brightness, contrast, saturation
        )
        return 0

    cdef int scale(self, const av.AVFrame* picture, av.AVFrame* target) except -1 nogil:
        """The target's size and format may change only when the picture's do."""
        cdef Input source = Input(
            picture.width, picture.height, picture.format, picture.colorspace, picture.color_range
        )
        if not self.context or memcmp(&source, &self.input, sizeof(Input)):
            self.prepare(source, target.width, target.height, target.format)
        if av.sws_scale(
            self.context, <const uint8_t* const*>picture.data, picture.linesize, 0, picture.height,
            target.data, target.linesize,
        ) != target.height:
            with gil:
                raise MediaError("swscale failed on a picture")
        return 0


cdef class SwscaleConverter(Converter):
    cdef object conversion
    cdef int width, height, top, left
    cdef Turn turn
    cdef Packing packing
    cdef bint is_gray, keeps_depth
    # Whether swscale's samples are the output's, in the same order.
    cdef bint is_plain
    # For `pack_samples`, from 8 and from 16 bits. Each is made on first use.
    cdef list table_owners
    cdef const char* tables[2]
    cdef Scaler unpacker, scaler
    cdef av.AVFrame* unpacked
    cdef av.AVFrame* turned
    cdef av.AVFrame* resized
    # Describes the caller's memory, and owns none.
    cdef av.AVFrame* view

    def __cinit__(self, conversion):
        orientation = conversion.orientation
        self.conversion, self.table_owners = conversion, []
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

    cdef int make_table(self, bint deep) except -1 with gil:
        cdef bytes table = self.conversion.sample_table(16 if deep else 8)
        self.table_owners.append(table)
        self.tables[deep] = table
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef bint deep = (
            self.keeps_depth and av.av_pix_fmt_desc_get(picture.format).comp[0].depth > 8
        )
        cdef Packing packing = self.packing
        cdef Py_ssize_t y, row_bytes = packing.channels * packing.width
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
        if not self.tables[deep]:
            self.make_table(deep)
        if deep:
            pack_samples(<const uint16_t*>corner, stride, self.tables[1], target, packing)
        else:
            pack_samples(corner, stride, self.tables[0], target, packing)
        return 0
