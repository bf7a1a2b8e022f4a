"""pydecode's converter on the CPU. It gives the bytes that a GPU does, and owes swscale nothing."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcmp

from pydecode._ext cimport libav as av
from pydecode._ext.converting.kernel_job cimport kernel_job, load_kernel_params, shape_job
from pydecode._ext.converting.planes cimport (
    PictureFormat, first_field_of, locate_planes, source_of, with_plain_samples
)
from pydecode._ext.converting.scaler cimport Scaler, picture_bytes
from pydecode._ext.interfaces cimport Converter
from pydecode._ext.platform cimport claim_pages


cdef extern from "kernel/cpu.h" nogil:
    ctypedef void (*kernel_version)(const kernel_job* job, void* scratch) noexcept nogil
    void convert_in_plain_c(const kernel_job* job, void* scratch)
    kernel_version find_avx512()
    kernel_version find_avx2()
    kernel_version find_sse4()
    kernel_version find_neon()
    size_t scratch_bytes(const kernel_job* job)


cdef dict functions = {
    "avx512": <uintptr_t>find_avx512(), "avx2": <uintptr_t>find_avx2(),
    "sse4": <uintptr_t>find_sse4(), "neon": <uintptr_t>find_neon(),
    "c": <uintptr_t>convert_in_plain_c,
}
# Those that this CPU can run, the fastest first.
VERSIONS = tuple([name for name in functions if functions[name]])
# The shortest side of a frame that each can make: its BAND.
cdef dict bands = {"avx512": 16, "avx2": 8, "sse4": 4, "neon": 4, "c": 0}


cdef class KernelConverter(Converter):
    cdef object conversion, find_kernel_params, params
    cdef kernel_version run_job
    # If there is one, it takes the pictures that are not tone-mapped.
    cdef Converter plain
    cdef bint deinterlaces
    cdef size_t frame_bytes
    # The transfer and primaries of the latest picture, and whether they are HDR's.
    cdef int transfer, primaries
    cdef bint is_hdr
    cdef Scaler unpacker
    cdef av.AVFrame* unpacked
    # What `params` and `job` were made for.
    cdef PictureFormat source
    cdef kernel_job job
    cdef bytearray scratch_owner
    cdef char* scratch
    cdef size_t room

    def __cinit__(self, conversion, find_kernel_params, str version, Converter plain=None):
        self.conversion, self.plain, self.find_kernel_params = conversion, plain, find_kernel_params
        self.deinterlaces, self.frame_bytes = conversion.deinterlace, conversion.frame_bytes
        self.transfer = -1
        self.unpacker = Scaler(av.SWS_BILINEAR, follows_tags=False)
        self.unpacked = av.av_frame_alloc()
        if not self.unpacked:
            raise MemoryError
        shape_job(&self.job, conversion)
        while min(self.job.width, self.job.height) < bands[version]:
            version = VERSIONS[VERSIONS.index(version) + 1]
        self.run_job = <kernel_version><uintptr_t>functions[version]

    def __dealloc__(self):
        av.av_frame_free(&self.unpacked)

    @property
    def held_bytes(self):
        size = picture_bytes(self.unpacked) + self.room
        size += len(self.params.tables) if self.params else 0
        return size if self.plain is None else size + self.plain.held_bytes

    cdef int classify(self, int transfer, int primaries) except -1 with gil:
        self.is_hdr = self.conversion.tone_map.of_picture(transfer, primaries).is_hdr
        self.transfer, self.primaries = transfer, primaries
        return 0

    cdef int prepare(self, PictureFormat source) except -1 with gil:
        self.source.width = 0
        self.params = self.find_kernel_params(source)
        load_kernel_params(&self.job, self.params, source)
        self.source = source
        return 0

    cdef int make_room(self, size_t size) except -1 with gil:
        self.scratch_owner = bytearray(size)
        self.scratch, self.room = self.scratch_owner, size
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef int transfer = picture.color_trc, primaries = picture.color_primaries
        if self.plain is not None:
            if transfer != self.transfer or primaries != self.primaries:
                self.classify(transfer, primaries)
            if not self.is_hdr:
                return self.plain.convert(picture, target)
        cdef const av.AVFrame* samples = with_plain_samples(picture, self.unpacker, self.unpacked)
        cdef PictureFormat source = source_of(samples)
        cdef unsigned long long top_rows[4]
        if self.deinterlaces:
            source.field = first_field_of(picture)
        if memcmp(&source, &self.source, sizeof(PictureFormat)):
            self.prepare(source)
        for plane in range(4):
            top_rows[plane] = <uintptr_t>samples.data[plane]
        locate_planes(samples, top_rows, self.job.planes)
        cdef size_t size = scratch_bytes(&self.job)
        if size > self.room:
            self.make_room(size)
        claim_pages(target, self.frame_bytes)
        self.job.target = <uintptr_t>target
        self.run_job(&self.job, self.scratch)
        return 0
