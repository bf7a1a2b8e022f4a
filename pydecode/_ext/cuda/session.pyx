"""NVDEC's decoder objects, and what a GPU says that they can take."""

cimport cython
from libc.string cimport memset

from pydecode._ext.cuda cimport abi
from pydecode._ext.cuda.driver cimport check, nv

from pydecode._ext.cuda.driver import CudaError

NO_ENGINE = "it has no video decoder, as in some MIG profiles; choose a profile that has one"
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
    """Return the fields of a `Limits`, or None if the GPU cannot decode this kind of stream."""
    cdef abi.nv_caps caps
    cdef int code
    memset(&caps, 0, sizeof(caps))
    caps.codec, caps.chroma = CODECS[kind.codec], chroma_format(kind)
    caps.extra_depth = kind.depth - 8
    with context, nogil:
        code = nv.get_caps(&caps)
    if code == abi.CU_NO_DEVICE:
        raise CudaError(f"NVDEC cannot use {context.name}: {NO_ENGINE}")
    check(code, "ask what NVDEC can decode")
    if not caps.supported or not caps.surface_formats >> surface_format(kind) & 1:
        return None
    return (
        (caps.min_width, caps.min_height), (caps.max_width, caps.max_height),
        caps.max_macroblocks, max(caps.engines, 1),
    )


@cython.no_gc_clear
cdef class Session:
    """Surfaces for pictures of one shape, and a place on an engine. It serves any parser."""

    def __cinit__(self, Context context not None, shape):
        cdef abi.nv_decoder_options options
        cdef cu_handle handle = NULL
        cdef int code
        self.context, self.shape = context, shape
        memset(&options, 0, sizeof(options))
        options.codec, options.chroma = CODECS[shape.kind.codec], chroma_format(shape.kind)
        options.extra_depth = shape.kind.depth - 8
        options.surface_format = surface_format(shape.kind)
        # The whole coded picture, unscaled. The area to show stays unset: a crop would stick to
        # the next file too, and an area of odd height has been seen to lose its last row.
        options.coded_width = options.max_width = options.target_width = shape.width
        options.coded_height = options.max_height = options.target_height = shape.height
        options.decode_surfaces, options.output_surfaces = shape.slots, 1
        options.flags = abi.NV_USE_ENGINES
        with context, nogil:
            code = nv.create_decoder(&handle, &options)
        check(code, "create an NVDEC decoder")
        self.handle = handle

    def __dealloc__(self):
        if self.handle:
            with nogil:
                if self.context.enter_to_free():
                    nv.destroy_decoder(self.handle)
                    self.context.leave()
