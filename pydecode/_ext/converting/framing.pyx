"""Frames that hold more than a picture's colours: black bars around it, or its alpha."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.converting.planes cimport has_plain_samples
from pydecode._ext.converting.scaler cimport Scaler, picture_bytes, shape_frame
from pydecode._ext.interfaces cimport Converter


cdef extern from "<libavutil/frame.h>" nogil:
    enum:
        AV_PIX_FMT_RGBA
        AV_PIX_FMT_RGBA64

    int av_frame_copy_props(av.AVFrame*, const av.AVFrame*)


ctypedef fused Sample:
    uint8_t
    uint16_t
    uint32_t


cdef inline void scatter(
    const Sample* source, Py_ssize_t count, Sample* target, Py_ssize_t step, Py_ssize_t target_step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i * target_step] = source[i * step]


cdef class FramingConverter(Converter):
    """Each layer writes its own part of the frame, on any device. The last two may be None."""

    cdef Converter background, colours, alpha
    cdef Scaler unpacker
    cdef av.AVFrame* unpacked
    # The alpha, as a gray picture.
    cdef av.AVFrame* gray

    def __cinit__(self, Converter background not None, Converter colours, Converter alpha):
        self.background, self.colours, self.alpha = background, colours, alpha
        self.unpacker = Scaler(av.SWS_BILINEAR, follows_tags=False)
        self.unpacked, self.gray = av.av_frame_alloc(), av.av_frame_alloc()
        if not (self.unpacked and self.gray):
            raise MemoryError

    def __dealloc__(self):
        av.av_frame_free(&self.unpacked)
        av.av_frame_free(&self.gray)

    @property
    def held_bytes(self):
        layers = [each.held_bytes for each in (self.background, self.colours, self.alpha) if each]
        return sum(layers) + picture_bytes(self.unpacked) + picture_bytes(self.gray)

    cdef int extract_alpha(self, const av.AVFrame* picture) except -1 nogil:
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        cdef bint is_deep = layout.comp[0].depth > 8
        cdef int width = picture.width, x
        av.av_frame_unref(self.gray)
        shape_frame(
            self.gray, width, picture.height,
            av.AV_PIX_FMT_GRAY16 if is_deep else av.AV_PIX_FMT_GRAY8,
        )
        # It is deinterlaced as the colours are.
        if av_frame_copy_props(self.gray, picture) < 0:
            raise MemoryError
        self.gray.color_range = av.AVCOL_RANGE_JPEG
        if not has_plain_samples(picture.format):
            shape_frame(
                self.unpacked, width, picture.height,
                AV_PIX_FMT_RGBA64 if is_deep else AV_PIX_FMT_RGBA,
            )
            self.unpacker.scale(picture, self.unpacked)
            picture, layout = self.unpacked, av.av_pix_fmt_desc_get(self.unpacked.format)
        cdef av.AVComponentDescriptor alpha = layout.comp[layout.nb_components - 1]
        cdef uint32_t most = (1 << alpha.depth) - 1, code
        cdef const uint8_t* source
        cdef uint8_t* row
        cdef Py_ssize_t y
        for y in range(picture.height):
            source = picture.data[alpha.plane] + y * picture.linesize[alpha.plane] + alpha.offset
            row = self.gray.data[0] + y * self.gray.linesize[0]
            if not is_deep:
                scatter(source, width, row, alpha.step, 1)
                continue
            for x in range(width):
                code = (<const uint16_t*>(source + x * alpha.step))[0] >> alpha.shift & most
                (<uint16_t*>row)[x] = (code * 0xFFFF + most // 2) // most
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        self.background.convert(picture, target)
        if self.colours is not None:
            self.colours.convert(picture, target)
        if self.alpha is not None and (
            av.av_pix_fmt_desc_get(picture.format).flags & av.AV_PIX_FMT_FLAG_ALPHA
        ):
            self.extract_alpha(picture)
            self.alpha.convert(self.gray, target)
        return 0


cdef class Background(Converter):
    """An opaque black frame, whatever the picture."""

    cdef bytes owner
    cdef const char* frame
    cdef Py_ssize_t parts, part_bytes, distance

    def __cinit__(self, conversion):
        offsets, self.part_bytes = conversion.parts
        self.parts, self.distance = len(offsets), offsets.step
        self.owner = conversion.black_frame().tobytes()
        self.frame = self.owner

    @property
    def held_bytes(self):
        return len(self.owner)

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.parts):
            memcpy(target + i * self.distance, self.frame + i * self.part_bytes, self.part_bytes)
        return 0


cdef class PlacedConverter(Converter):
    """It puts another converter's frame in a layer's place, on the CPU."""

    cdef Converter inner
    cdef bytearray owner
    cdef uint8_t* frame
    cdef Py_ssize_t offset, row_stride, pixel_stride, channel_stride
    cdef Py_ssize_t width, height, channels, size
    cdef bint is_planar

    def __cinit__(self, Converter inner not None, layer):
        own = layer.conversion
        self.inner, self.owner = inner, bytearray(own.frame_bytes)
        self.frame, self.size, self.is_planar = self.owner, own.sample_bytes, own.layout == "CHW"
        self.width, self.height, self.channels = own.width, own.height, len(own.mean)
        _, self.offset, self.row_stride, self.pixel_stride, self.channel_stride = layer

    @property
    def held_bytes(self):
        return self.inner.held_bytes + len(self.owner)

    cdef void place(
        self, const uint8_t* source, Py_ssize_t step, uint8_t* target
    ) noexcept nogil:
        """One channel of one row."""
        if step == self.pixel_stride == 1:
            memcpy(target, source, self.width * self.size)
        elif self.size == 1:
            scatter(source, self.width, target, step, self.pixel_stride)
        elif self.size == 2:
            scatter(<const uint16_t*>source, self.width, <uint16_t*>target, step, self.pixel_stride)
        else:
            scatter(<const uint32_t*>source, self.width, <uint32_t*>target, step, self.pixel_stride)

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Py_ssize_t step = 1 if self.is_planar else self.channels, y, c
        cdef Py_ssize_t plane = self.width * self.height if self.is_planar else 1
        cdef const uint8_t* source
        cdef uint8_t* row
        self.inner.convert(picture, self.frame)
        for y in range(self.height):
            source = self.frame + y * self.width * step * self.size
            row = target + (self.offset + y * self.row_stride) * self.size
            if not self.is_planar and self.pixel_stride == step:
                memcpy(row, source, self.width * step * self.size)
                continue
            for c in range(self.channels):
                self.place(
                    source + c * plane * self.size, step, row + c * self.channel_stride * self.size
                )
        return 0
