"""The converter on the GPU: one launch of our kernel for each wanted picture."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcmp, memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.cuda.abi cimport cu_address, cu_handle
from pydecode._ext.cuda.driver cimport Event, Queue, cu
from pydecode._ext.cuda.slots cimport Slots
from pydecode._ext.cuda.surface cimport Source, Surface, kernel_plane
from pydecode._ext.cuda.upload cimport Uploader
from pydecode._ext.seams cimport Converter


cdef extern from "cuda/kernel_job.h" nogil:
    enum:
        SAMPLE_UINT8
        SAMPLE_UINT16
        SAMPLE_FLOAT16
        SAMPLE_FLOAT32

    ctypedef struct kernel_filter:
        cu_address table
        int length, taps

    ctypedef struct kernel_job:
        kernel_plane planes[3]
        kernel_filter across[2]
        kernel_filter down[2]
        cu_address target
        long long pixel_stride, channel_stride
        int width, height, channels, sample_type, transpose, deep_source
        float matrix[3][4]
        float gain[3]
        float bias[3]


cdef enum:
    BLOCK_WIDTH = 32
    BLOCK_HEIGHT = 8

SAMPLE_TYPES = {
    "uint8": <int>SAMPLE_UINT8,
    "uint16": <int>SAMPLE_UINT16,
    "float16": <int>SAMPLE_FLOAT16,
    "float32": <int>SAMPLE_FLOAT32,
}


cdef class KernelConverter(Converter):
    cdef cu_handle kernel
    cdef Queue queue
    # What other libraries had queued on the batch's memory.
    cdef Event fence
    cdef Slots slots
    cdef Uploader uploader
    cdef object find_recipe, recipe
    # What `recipe` and `job` were made for.
    cdef Source source
    cdef kernel_job job

    def __cinit__(
        self, uintptr_t kernel, Queue queue not None, Event fence not None, Slots slots not None,
        Uploader uploader not None, conversion, find_recipe,
    ):
        cdef kernel_job* job = &self.job
        self.kernel, self.queue, self.fence = <cu_handle>kernel, queue, fence
        self.slots, self.uploader, self.find_recipe = slots, uploader, find_recipe
        job.width, job.height = conversion.width, conversion.height
        job.channels, job.sample_type = len(conversion.mean), SAMPLE_TYPES[conversion.dtype]
        job.transpose = conversion.orientation.transpose
        job.pixel_stride, job.channel_stride = job.channels, 1
        if conversion.layout == "CHW":
            job.pixel_stride, job.channel_stride = 1, <long long>job.width * job.height

    cdef int prepare(self, Source source) except -1 with gil:
        cdef kernel_job* job = &self.job
        cdef int i, j
        recipe = self.recipe = self.find_recipe(source)
        for i in range(2):
            job.across[i].table, job.across[i].length, job.across[i].taps = recipe.across[i]
            job.down[i].table, job.down[i].length, job.down[i].taps = recipe.down[i]
        for i in range(job.channels):
            job.gain[i], job.bias[i] = recipe.gain[i], recipe.bias[i]
            for j in range(4):
                job.matrix[i][j] = recipe.matrix[i][j]
        job.deep_source = source.depth > 8
        self.source = source
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef Surface surface
        cdef void* argument = &self.job
        cdef int code
        if picture.format == av.AV_PIX_FMT_CUDA:
            self.slots.describe(picture.pts, &surface)
        else:
            self.uploader.upload(picture, &surface)
        if memcmp(&surface.source, &self.source, sizeof(Source)):
            self.prepare(surface.source)
        memcpy(self.job.planes, surface.planes, sizeof(surface.planes))
        self.job.target = <uintptr_t>target
        code = cu.wait_for_event(self.queue.handle, self.fence.handle, 0) or cu.launch(
            self.kernel, (self.job.width + BLOCK_WIDTH - 1) // BLOCK_WIDTH,
            (self.job.height + BLOCK_HEIGHT - 1) // BLOCK_HEIGHT, 1, BLOCK_WIDTH, BLOCK_HEIGHT, 1,
            0, self.queue.handle, &argument, NULL,
        )
        # The next picture takes this one's place. The engine meanwhile decodes those queued.
        if code or not self.slots.mapped:
            self.queue.finish(code, "convert a picture")
        return self.slots.unmap()
