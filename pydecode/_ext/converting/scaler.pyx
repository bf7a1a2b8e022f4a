"""One pass of swscale."""

from libc.errno cimport ENOMEM
from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from pydecode._ext.av_log cimport enter, leave
from pydecode._ext.platform cimport PYDECODE_OWN_FFMPEG

from pydecode.errors import MediaError


# Most Intel servers' microcode slows gather instructions down. swscale's SSSE3 scaler gives the
# same bytes, there in half the time. The flag is process-wide, so a shared FFmpeg is left alone.
if PYDECODE_OWN_FFMPEG and av.av_get_cpu_flags() & av.AV_CPU_FLAG_AVX2:
    av.av_force_cpu_flags(av.av_get_cpu_flags() | av.AV_CPU_FLAG_SLOW_GATHER)


cdef size_t picture_bytes(const av.AVFrame* picture) noexcept nogil:
    if picture.width <= 0:
        return 0
    return max(av.av_image_get_buffer_size(picture.format, picture.width, picture.height, 64), 0)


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

    def __cinit__(self, int flags, bint follows_tags=True):
        self.flags, self.follows_tags = flags, follows_tags

    def __dealloc__(self):
        av.sws_freeContext(self.context)

    cdef int prepare(self, Input source, const av.AVFrame* target) except -1 nogil:
        av.sws_freeContext(self.context)
        self.context = av.sws_alloc_context()
        if not self.context:
            raise MemoryError
        enter()
        cdef int code = leave(self.configure(source, target))
        if code >= 0:
            self.input = source
            return 0
        av.sws_freeContext(self.context)
        self.context = NULL
        if code == av.AVERROR(ENOMEM):
            raise MemoryError("FFmpeg could not allocate a scaler")
        with gil:
            raise MediaError(
                f"swscale cannot convert {source.width}x{source.height}"
                f" {av.av_get_pix_fmt_name(source.pixel_format).decode()}"
                f" to {target.width}x{target.height}"
            )

    cdef int configure(self, Input source, const av.AVFrame* target) noexcept nogil:
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(source.pixel_format)
        cdef int depth = layout.comp[0].depth
        cdef bint is_rgb = layout.flags & av.AV_PIX_FMT_FLAG_RGB
        cdef bint to_gray = target.format == av.AV_PIX_FMT_GRAY16
        cdef int* source_matrix
        cdef int* target_matrix
        cdef int code, source_full, target_full, brightness, contrast, saturation
        if to_gray and layout.nb_components < 3:
            # Such samples are measurements, and decoders call an untagged stream's range limited.
            source.color_range = av.AVCOL_RANGE_JPEG
        av.av_opt_set_int(self.context, "srcw", source.width, 0)
        av.av_opt_set_int(self.context, "srch", source.height, 0)
        av.av_opt_set_int(self.context, "src_format", source.pixel_format, 0)
        av.av_opt_set_int(self.context, "dstw", target.width, 0)
        av.av_opt_set_int(self.context, "dsth", target.height, 0)
        av.av_opt_set_int(self.context, "dst_format", target.format, 0)
        av.av_opt_set_int(self.context, "sws_flags", self.flags, 0)
        if source.chroma_x:
            code = (128 << layout.log2_chroma_w) - 128 + source.chroma_x
            av.av_opt_set_int(self.context, "src_h_chr_pos", min(code, 512), 0)
        if source.chroma_y:
            code = (128 << layout.log2_chroma_h) - 128 + source.chroma_y
            av.av_opt_set_int(self.context, "src_v_chr_pos", min(code, 512), 0)
        if depth > 8 and not is_rgb and source.color_range == av.AVCOL_RANGE_JPEG:
            # Told only afterwards, FFmpeg 5.1 would expand the range of deep samples all the same.
            av.av_opt_set_int(self.context, "src_range", 1, 0)
        code = av.sws_init_context(self.context, NULL, NULL)
        if code < 0 or not self.follows_tags:
            return code
        av.sws_getColorspaceDetails(
            self.context, &source_matrix, &source_full, &target_matrix, &target_full,
            &brightness, &contrast, &saturation,
        )
        if source.color_range != av.AVCOL_RANGE_UNSPECIFIED:
            source_full = source.color_range == av.AVCOL_RANGE_JPEG
        # swscale would take "RGB" for BT.709. Gray is made from RGB with BT.601's weights.
        if source.color_space == av.AVCOL_SPC_RGB or is_rgb:
            source.color_space = av.AVCOL_SPC_RGB if self.takes_rgb_as_bt709 else av.SWS_CS_ITU601
        cdef const int* matrix = av.sws_getCoefficients(source.color_space)
        av.sws_setColorspaceDetails(
            self.context, matrix, source_full, matrix, target_full, brightness, contrast, saturation
        )
        # Only when it merely copies a plane does swscale fill the low bits.
        self.white = 0xFFFF
        if source_full and not is_rgb and 8 < depth < 16 and not (
            to_gray and source.width == target.width and source.height == target.height
        ):
            self.white &= 0xFFFF << 16 - depth
        return 0

    cdef int scale(self, const av.AVFrame* picture, av.AVFrame* target) except -1 nogil:
        """The target's format may change only when the picture's does."""
        cdef Input source = Input(
            picture.width, picture.height, picture.format, picture.colorspace,
            picture.color_range if self.follows_tags else av.AVCOL_RANGE_UNSPECIFIED,
            target.width, target.height, self.chroma_x, self.chroma_y,
        )
        if not self.context or memcmp(&source, &self.input, sizeof(Input)):
            self.prepare(source, target)
        enter()
        cdef int rows = leave(av.sws_scale(
            self.context, <const uint8_t* const*>picture.data, picture.linesize, 0, picture.height,
            target.data, target.linesize,
        ))
        if rows == av.AVERROR(ENOMEM):
            raise MemoryError("FFmpeg could not allocate a scaler")
        if rows != target.height:
            with gil:
                raise MediaError("swscale failed on a picture")
        return 0
