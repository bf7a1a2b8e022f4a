"""The converter on the CPU: turn upright, then scale and convert to RGB in one swscale pass."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.seams cimport Converter
from pydecode._ext.turn cimport Turn, can_turn, turn_picture

from pydecode._ext.report import MediaError


cdef enum:
    # swscale's vector code works on this many pixels at a time. On rows of any other width it
    # writes past their end, or leaves their last pixels out.
    VECTOR_PIXELS = 16


# What an SwsContext was made for.
cdef struct Input:
    int width
    int height
    int pixel_format
    int color_space
    int color_range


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

    def __dealloc__(self):
        av.sws_freeContext(self.context)

    cdef int prepare(self, Input source, int width, int height, int pixel_format) except -1 nogil:
        cdef int* source_matrix
        cdef int* target_matrix
        cdef int source_full, target_full, brightness, contrast, saturation
        av.sws_freeContext(self.context)
        self.context = av.sws_getContext(
            source.width, source.height, source.pixel_format, width, height, pixel_format,
            av.SWS_BILINEAR, NULL, NULL, NULL,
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
    cdef int width, height
    cdef Turn turn
    cdef Scaler unpacker, scaler
    cdef av.AVFrame* unpacked
    cdef av.AVFrame* turned
    cdef av.AVFrame* padded
    # Describes the caller's memory, and owns none.
    cdef av.AVFrame* view

    def __cinit__(self, conversion):
        cdef int width = conversion.width, height = conversion.height
        orientation = conversion.orientation
        self.width, self.height = width, height
        self.turn = Turn(orientation.transpose, orientation.mirror_x, orientation.mirror_y)
        self.unpacker, self.scaler = Scaler(), Scaler()
        self.unpacked, self.turned = av.av_frame_alloc(), av.av_frame_alloc()
        self.padded, self.view = av.av_frame_alloc(), av.av_frame_alloc()
        if not (self.unpacked and self.turned and self.padded and self.view):
            raise MemoryError
        self.view.width, self.view.height, self.view.format = width, height, av.AV_PIX_FMT_RGB24
        self.view.linesize[0] = 3 * width

    def __dealloc__(self):
        av.av_frame_free(&self.unpacked)
        av.av_frame_free(&self.turned)
        av.av_frame_free(&self.padded)
        av.av_frame_free(&self.view)

    cdef const av.AVFrame* upright(self, const av.AVFrame* picture) except NULL nogil:
        if not (self.turn.transpose or self.turn.mirror_x or self.turn.mirror_y):
            return picture
        if not can_turn(picture.format, self.turn):
            shape_frame(self.unpacked, picture.width, picture.height, av.AV_PIX_FMT_RGB24)
            self.unpacker.scale(picture, self.unpacked)
            picture = self.unpacked
        if self.turn.transpose:
            shape_frame(self.turned, picture.height, picture.width, picture.format)
        else:
            shape_frame(self.turned, picture.width, picture.height, picture.format)
        self.turned.colorspace, self.turned.color_range = picture.colorspace, picture.color_range
        turn_picture(picture, self.turned, self.turn)
        return self.turned

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Py_ssize_t y, row_bytes = 3 * self.width
        picture = self.upright(picture)
        if self.width % VECTOR_PIXELS == 0:
            self.view.data[0] = target
            return self.scaler.scale(picture, self.view)
        shape_frame(self.padded, self.width, self.height, av.AV_PIX_FMT_RGB24)
        self.scaler.scale(picture, self.padded)
        for y in range(self.height):
            memcpy(target + y * row_bytes, self.padded.data[0] + y * self.padded.linesize[0], row_bytes)
        return 0
