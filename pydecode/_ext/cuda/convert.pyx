"""The converter on the GPU: one launch of our kernel for each wanted picture."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcmp, memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.cuda.abi cimport cu_handle
from pydecode._ext.cuda.driver cimport Event, Queue, cu
from pydecode._ext.cuda.surfaces cimport Surfaces
from pydecode._ext.cuda.surface cimport Surface
from pydecode._ext.cuda.upload cimport Uploader
from pydecode._ext.converting.kernel_job cimport kernel_job, load_kernel_params, shape_job
from pydecode._ext.converting.planes cimport PictureFormat, first_field
from pydecode._ext.interfaces cimport Converter


cdef enum:
    BLOCK_WIDTH = 32
    BLOCK_HEIGHT = 8


cdef class GpuConverter(Converter):
    cdef cu_handle kernel
    cdef Queue queue
    # What other libraries had queued on the batch's memory.
    cdef Event fence
    cdef Surfaces slots
    cdef Uploader uploader
    cdef object find_kernel_params, params
    cdef bint deinterlaces
    # What `params` and `job` were made for.
    cdef PictureFormat source
    cdef kernel_job job
    # Of a layer in its frame.
    cdef size_t offset

    def __cinit__(
        self, uintptr_t kernel, Queue queue not None, Event fence not None, Surfaces slots not None,
        Uploader uploader not None, conversion, find_kernel_params, layer=None,
    ):
        self.kernel, self.queue, self.fence = <cu_handle>kernel, queue, fence
        self.slots, self.uploader, self.find_kernel_params = slots, uploader, find_kernel_params
        self.deinterlaces = conversion.deinterlace
        shape_job(&self.job, conversion)
        if layer is not None:
            _, offset, self.job.row_stride, self.job.pixel_stride, self.job.channel_stride = layer
            self.offset = offset * conversion.sample_bytes

    cdef int prepare(self, PictureFormat source) except -1 with gil:
        self.params = self.find_kernel_params(source)
        load_kernel_params(&self.job, self.params, source)
        self.source = source
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Surface surface
        cdef void* argument = &self.job
        cdef int code
        surface.is_interlaced = surface.is_top_field_first = False
        if picture.format == av.AV_PIX_FMT_CUDA:
            self.slots.describe(picture.pts, &surface)
        else:
            self.uploader.upload(picture, &surface)
        if self.deinterlaces:
            surface.source.field = first_field(surface.is_interlaced, surface.is_top_field_first)
        if memcmp(&surface.source, &self.source, sizeof(PictureFormat)):
            self.prepare(surface.source)
        memcpy(self.job.planes, surface.planes, sizeof(surface.planes))
        self.job.target = <uintptr_t>target + self.offset
        code = cu.wait_for_event(self.queue.handle, self.fence.handle, 0) or cu.launch(
            self.kernel, (self.job.width + BLOCK_WIDTH - 1) // BLOCK_WIDTH,
            (self.job.height + BLOCK_HEIGHT - 1) // BLOCK_HEIGHT, 1, BLOCK_WIDTH, BLOCK_HEIGHT, 1,
            0, self.queue.handle, &argument, NULL,
        )
        # An upload or a copy makes way for the next one. A mapped picture is waited for later.
        if code or not self.slots.mapped:
            self.queue.finish(code, "convert a picture")
        return 0


cdef class GpuBackground(Converter):
    """It copies a frame that is on the GPU. Unless it `is_last`, a later layer waits for that."""

    cdef object owner
    cdef uintptr_t frame
    cdef size_t size
    cdef Queue queue
    cdef Event fence
    cdef bint is_last

    def __cinit__(
        self, memory, conversion, Queue queue not None, Event fence not None, bint is_last
    ):
        self.owner, self.frame, self.size = memory, memory.address, conversion.frame_bytes
        self.queue, self.fence, self.is_last = queue, fence, is_last

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef int code = cu.wait_for_event(self.queue.handle, self.fence.handle, 0) or cu.copy(
            <uintptr_t>target, self.frame, self.size, self.queue.handle
        )
        return self.queue.finish(code, "copy on the GPU") if code or self.is_last else 0


cdef class HostConverter(Converter):
    """For a GPU whose kernel cannot be used: it converts on the CPU, and uploads the frame."""

    cdef Converter on_cpu
    cdef Queue queue
    cdef Event fence
    cdef bytearray owner
    cdef uint8_t* frame
    cdef size_t size

    def __cinit__(
        self, Converter on_cpu not None, size_t size, Queue queue not None, Event fence not None
    ):
        self.on_cpu, self.queue, self.fence, self.owner = on_cpu, queue, fence, bytearray(size)
        self.frame, self.size = self.owner, size

    @property
    def held_bytes(self):
        return self.on_cpu.held_bytes + self.size

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        self.on_cpu.convert(picture, self.frame)
        cdef int code = cu.wait_for_event(self.queue.handle, self.fence.handle, 0) or cu.upload(
            <uintptr_t>target, self.frame, self.size, self.queue.handle
        )
        return self.queue.finish(code, "copy a frame to the GPU")
