"""NVDEC's decoder objects, and what a GPU says that they can take."""

cimport cython
from libc.string cimport memset

from pydecode._ext.cuda cimport abi
from pydecode._ext.cuda.driver cimport check, nv

from pydecode._ext.cuda.driver import CudaError

OUTPUT_SURFACES = <int>OUTPUTS
NO_ENGINE = "it has no video decoder, as in some MIG profiles; choose a profile that has one"
UNREACHED = (
    "drivers 570 and 580 say so in a container that has only some of the machine's GPUs: give it"
    " all of them and choose with CUDA_VISIBLE_DEVICES, or use another release of the driver."
    f" Or {NO_ENGINE}"
)
CODECS = {
    "h264": <int>abi.NV_H264,
    "hevc": <int>abi.NV_HEVC,
    "vp8": <int>abi.NV_VP8,
    "vp9": <int>abi.NV_VP9,
    "av1": <int>abi.NV_AV1,
}


cdef int chroma_format(kind) except -1:
    return abi.NV_CHROMA_444 if kind.full_chroma else abi.NV_CHROMA_420


cdef int surface_format(kind) except -1:
    if kind.full_chroma:
        return abi.NV_444_DEEP if kind.depth > 8 else abi.NV_444
    return abi.NV_P016 if kind.depth > 8 else abi.NV_NV12


def query_limits(Context context not None, kind):
    """Return the fields of a `DecoderLimits`, or None if the GPU cannot decode this kind."""
    cdef abi.nv_caps caps
    cdef int code
    memset(&caps, 0, sizeof(caps))
    caps.codec, caps.chroma = CODECS[kind.codec], chroma_format(kind)
    caps.extra_depth = kind.depth - 8
    with context, nogil:
        code = nv.get_caps(&caps)
    if code == abi.CU_NO_DEVICE:
        raise CudaError(f"NVDEC cannot find {context.name} (error {code}): {UNREACHED}")
    check(code, "ask what NVDEC can decode")
    if not caps.supported or not caps.surface_formats >> surface_format(kind) & 1:
        return None
    return (
        (caps.min_width, caps.min_height), (caps.max_width, caps.max_height),
        caps.max_macroblocks, max(caps.engines, 1),
    )


@cython.no_gc_clear
cdef class Session:
    """Surfaces, and a place on an engine. It serves any parser, and any size within its room."""

    def __cinit__(self, Context context not None, shape, room):
        cdef abi.nv_decoder_options options
        cdef cu_handle handle = NULL
        cdef int code
        self.context, self.shape, self.room = context, shape._replace(slots=room.slots), room
        memset(&options, 0, sizeof(options))
        options.codec, options.chroma = CODECS[shape.kind.codec], chroma_format(shape.kind)
        options.extra_depth = shape.kind.depth - 8
        options.surface_format = surface_format(shape.kind)
        # The whole coded picture, unscaled: the kernel crops.
        options.coded_width = options.target_width = shape.width
        options.coded_height = options.target_height = shape.height
        options.max_width, options.max_height = room.width, room.height
        options.decode_surfaces, options.output_surfaces = room.slots, OUTPUTS
        options.flags = abi.NV_USE_ENGINES
        with context, nogil:
            code = nv.create_decoder(&handle, &options)
        check(code, "create an NVDEC decoder")
        self.handle = handle

    def resize(self, int width, int height):
        """Only from a parser's sequence callback. After a failure the session is of no use."""
        cdef abi.nv_resize_options options
        cdef int code
        memset(&options, 0, sizeof(options))
        options.coded_width = options.target_width = options.right = width
        options.coded_height = options.target_height = options.bottom = height
        options.decode_surfaces = self.room.slots
        with self.context, nogil:
            code = nv.resize_decoder(self.handle, &options)
        check(code, "reconfigure an NVDEC decoder")
        self.shape, self.was_resized = self.shape._replace(width=width, height=height), True

    def __dealloc__(self):
        if self.handle:
            with nogil:
                if self.context.enter_to_free():
                    nv.destroy_decoder(self.handle)
                    self.context.leave()
