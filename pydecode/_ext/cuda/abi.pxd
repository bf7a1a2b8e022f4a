# vendor/abi/cuda_driver.h and cuvid.h, for Cython.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t


cdef extern from "abi/cuda_driver.h" nogil:
    ctypedef unsigned long long cu_address
    ctypedef void* cu_handle

    enum:
        CU_OUT_OF_MEMORY
        CU_NOT_INITIALISED
        CU_STUB_LIBRARY
        CU_NO_DEVICE
        CU_JIT_MISSING
        CU_PTX_TOO_NEW
        CU_JIT_DISABLED
        CU_DRIVER_MISMATCH
        CU_INDEPENDENT_STREAM
        CU_UNTIMED_EVENT
        CU_POINTER_DEVICE
        CU_RELAXED_CAPTURE

    ctypedef struct cu_functions:
        int init(unsigned) noexcept nogil
        int version(int*) noexcept nogil
        int error_name(int, const char**) noexcept nogil
        int count_devices(int*) noexcept nogil
        int get_device(int*, int) noexcept nogil
        int device_name(char*, int, int) noexcept nogil
        int retain_context(cu_handle*, int) noexcept nogil
        int push_context(cu_handle) noexcept nogil
        int pop_context(cu_handle*) noexcept nogil
        int exchange_capture_mode(int*) noexcept nogil
        int finish_context() noexcept nogil
        int allocate(cu_address*, size_t) noexcept nogil
        int free(cu_address) noexcept nogil
        int memory_info(size_t*, size_t*) noexcept nogil
        int pointer_attribute(void*, int, cu_address) noexcept nogil
        int upload(cu_address, const void*, size_t, cu_handle) noexcept nogil
        int download(void*, cu_address, size_t, cu_handle) noexcept nogil
        int copy(cu_address, cu_address, size_t, cu_handle) noexcept nogil
        int create_stream(cu_handle*, unsigned, int) noexcept nogil
        int destroy_stream(cu_handle) noexcept nogil
        int finish_stream(cu_handle) noexcept nogil
        int wait_for_event(cu_handle, cu_handle, unsigned) noexcept nogil
        int create_event(cu_handle*, unsigned) noexcept nogil
        int destroy_event(cu_handle) noexcept nogil
        int record_event(cu_handle, cu_handle) noexcept nogil
        int load_module(cu_handle*, const void*) noexcept nogil
        int get_function(cu_handle*, cu_handle, const char*) noexcept nogil
        int launch(
            cu_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
            cu_handle, void**, void**,
        ) noexcept nogil

    const char* const* cu_symbols


cdef extern from "abi/cuvid.h" nogil:
    enum:
        NV_H264
        NV_HEVC
        NV_VP8
        NV_VP9
        NV_AV1
        NV_CHROMA_420
        NV_CHROMA_444
        NV_NV12
        NV_P016
        NV_444
        NV_444_DEEP
        NV_USE_ENGINES
        NV_ENDS_PICTURE
        NV_PICTURE_BUSY
        NV_PICTURE_BROKEN
        NV_PICTURE_CONCEALED
        NV_FULL_RANGE

    ctypedef struct nv_caps:
        int32_t codec, chroma
        uint32_t extra_depth
        uint8_t supported, engines
        uint16_t surface_formats
        uint32_t max_width, max_height, max_macroblocks
        uint16_t min_width, min_height

    ctypedef struct nv_decoder_options:
        unsigned long coded_width, coded_height, decode_surfaces
        int32_t codec, chroma
        unsigned long flags, extra_depth, max_width, max_height
        int32_t surface_format
        unsigned long target_width, target_height, output_surfaces

    ctypedef struct nv_resize_options:
        uint32_t coded_width, coded_height, target_width, target_height, decode_surfaces
        int16_t right, bottom

    ctypedef struct nv_sequence:
        int32_t codec
        uint8_t progressive, extra_luma_depth, extra_chroma_depth, min_surfaces
        uint32_t coded_width, coded_height
        int32_t chroma
        uint8_t signal, primaries, transfer, matrix

    ctypedef struct nv_picture:
        int32_t slot, is_field
        uint32_t width, height
        int32_t grainless_slot

    ctypedef struct nv_parser_options:
        int32_t codec
        uint32_t max_surfaces
        void* user
        int (*on_sequence)(void*, nv_sequence*) noexcept nogil
        int (*on_picture)(void*, nv_picture*) noexcept nogil
        int (*on_display)(void*, void*) noexcept nogil

    ctypedef struct nv_packet:
        unsigned long flags, size
        const uint8_t* data

    ctypedef struct nv_map_options:
        int32_t progressive
        cu_handle stream

    ctypedef struct nv_status:
        int32_t status

    ctypedef struct nv_functions:
        int get_caps(nv_caps*) noexcept nogil
        int create_parser(cu_handle*, nv_parser_options*) noexcept nogil
        int parse(cu_handle, nv_packet*) noexcept nogil
        int destroy_parser(cu_handle) noexcept nogil
        int create_decoder(cu_handle*, nv_decoder_options*) noexcept nogil
        int resize_decoder(cu_handle, nv_resize_options*) noexcept nogil
        int destroy_decoder(cu_handle) noexcept nogil
        int decode(cu_handle, nv_picture*) noexcept nogil
        int get_status(cu_handle, int, nv_status*) noexcept nogil
        int map(cu_handle, int, cu_address*, unsigned*, nv_map_options*) noexcept nogil
        int unmap(cu_handle, cu_address) noexcept nogil

    const char* const* nv_symbols
