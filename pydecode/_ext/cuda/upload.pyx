"""Bringing a picture that libavcodec decoded to the GPU, in its own pixel format if possible."""

from pydecode._ext.cuda.driver cimport cu
from pydecode._ext.converting.planes cimport (
    frame_is_top_field_first, locate_planes, source_of, with_plain_samples
)


cdef enum:
    PLANE_ALIGNMENT = 256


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

    cdef int upload(self, const av.AVFrame* picture, Surface* surface) except -1 nogil:
        surface.is_interlaced = av.frame_is_interlaced(picture)
        surface.is_top_field_first = frame_is_top_field_first(picture)
        picture = with_plain_samples(picture, self.unpacker, self.unpacked)
        cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
        cdef int components = 3 if layout.nb_components >= 3 else 1
        cdef size_t sizes[4]
        cdef size_t starts[4]
        # How far into its plane the top row is: some pictures are stored bottom up.
        cdef size_t tops[4]
        cdef unsigned long long top_rows[4]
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
                top_rows[plane] = self.address + starts[plane] + tops[plane]
                code = cu.upload(
                    self.address + starts[plane], picture.data[plane] - tops[plane], sizes[plane],
                    self.queue.handle,
                )
        self.queue.finish(code, "copy a picture to the GPU")
        locate_planes(picture, top_rows, surface.planes)
        surface.source = source_of(picture)
        return 0
