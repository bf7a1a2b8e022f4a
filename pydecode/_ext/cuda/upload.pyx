"""Bringing a picture that libavcodec decoded to the GPU, in its own pixel format if possible."""

from libc.string cimport strncmp

from pydecode._ext.cuda.driver cimport cu
from pydecode._ext.cuda.surface cimport Source, kernel_plane
from pydecode._ext.scaler cimport shape_frame


cdef enum:
    PLANE_ALIGNMENT = 256


cdef bint holds_yuv(const av.AVPixFmtDescriptor* layout) noexcept nogil:
    return (
        layout.nb_components >= 3 and not layout.flags & av.AV_PIX_FMT_FLAG_RGB
        and strncmp(layout.name, "xyz", 3) != 0
    )


cdef bint kernel_reads(const av.AVPixFmtDescriptor* layout) noexcept nogil:
    """The kernel takes samples that each have one byte, or one little-endian word, alone."""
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


cdef bint is_full_range(const av.AVFrame* picture) noexcept nogil:
    """As swscale decides it."""
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    if layout.flags & av.AV_PIX_FMT_FLAG_RGB:
        return True
    if picture.color_range != av.AVCOL_RANGE_UNSPECIFIED:
        return picture.color_range == av.AVCOL_RANGE_JPEG
    return layout.nb_components < 3 or strncmp(layout.name, "yuvj", 4) == 0


cdef class Uploader:
    def __cinit__(self, Queue queue not None, allocate):
        self.queue, self.allocate = queue, allocate
        self.unpacker = Scaler(av.SWS_BILINEAR, follows_tags=False)
        self.unpacked = av.av_frame_alloc()
        if not self.unpacked:
            raise MemoryError

    def __dealloc__(self):
        av.av_frame_free(&self.unpacked)

    cdef int make_room(self, size_t size) except -1 with gil:
        self.memory, self.room = None, 0
        self.memory = self.allocate(size)
        self.address, self.room = self.memory.address, size
        return 0

    cdef const av.AVFrame* unpack(self, const av.AVFrame* picture) except NULL nogil:
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        cdef av.AVFrame* frame = self.unpacked
        cdef int target = av.AV_PIX_FMT_YUV444P16
        if not holds_yuv(layout):
            target = av.AV_PIX_FMT_RGB48 if layout.comp[0].depth > 8 else av.AV_PIX_FMT_RGB24
        shape_frame(frame, picture.width, picture.height, target)
        self.unpacker.scale(picture, frame)
        frame.colorspace, frame.color_range = picture.colorspace, picture.color_range
        return frame

    cdef int upload(self, const av.AVFrame* picture, Surface* surface) except -1 nogil:
        if not kernel_reads(av.av_pix_fmt_desc_get(picture.format)):
            picture = self.unpack(picture)
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        cdef int components = 3 if layout.nb_components >= 3 else 1
        cdef size_t sizes[4]
        cdef size_t starts[4]
        # How far into its plane the top row is: some pictures are stored bottom up.
        cdef size_t tops[4]
        cdef size_t total = 0, last_row
        cdef int i, plane, rows, code = 0
        for plane in range(4):
            sizes[plane] = 0
        for i in range(components):
            plane = layout.comp[i].plane
            if not sizes[plane]:
                rows = -(-picture.height >> layout.log2_chroma_h) if i else picture.height
                last_row = <size_t>abs(picture.linesize[plane]) * (rows - 1)
                sizes[plane] = last_row + av.av_image_get_linesize(
                    picture.format, picture.width, plane
                )
                starts[plane], tops[plane] = total, last_row if picture.linesize[plane] < 0 else 0
                total += (sizes[plane] + PLANE_ALIGNMENT - 1) // PLANE_ALIGNMENT * PLANE_ALIGNMENT
        if total > self.room:
            self.make_room(total)
        for plane in range(4):
            if sizes[plane] and not code:
                code = cu.upload(
                    self.address + starts[plane], picture.data[plane] - tops[plane], sizes[plane],
                    self.queue.handle,
                )
        self.queue.finish(code, "copy a picture to the GPU")

        for i in range(3):
            plane = layout.comp[i % components].plane
            surface.planes[i] = kernel_plane(
                self.address + starts[plane] + tops[plane] + layout.comp[i % components].offset,
                picture.linesize[plane], layout.comp[i % components].step,
            )
        surface.source = Source(
            picture.width, picture.height, layout.log2_chroma_w, layout.log2_chroma_h, components,
            layout.flags & av.AV_PIX_FMT_FLAG_RGB != 0, layout.comp[0].depth, layout.comp[0].shift,
            picture.colorspace, is_full_range(picture),
        )
        return 0
