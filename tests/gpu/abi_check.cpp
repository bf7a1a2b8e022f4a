// Compiles only if vendor/abi agrees with the published headers that -D picks.

#include <cstddef>

#include "abi/cuvid.h"
#include "abi/dlpack.h"

template <typename R, typename... A, typename S, typename... B>
constexpr bool alike(R (*)(A...), S (*)(B...))
{
    return sizeof(R) == sizeof(S) && (true && ... && (sizeof(A) == sizeof(B)));
}

#define VALUE(ours, theirs) static_assert(int(ours) == int(theirs));
#define SIZE static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs));
#define FIELD(ours, theirs)                                                                        \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) &&                              \
                  sizeof(Ours::ours) == sizeof(((Theirs *)0)->theirs));
#define STRUCT(ours, theirs, fields)                                                               \
    namespace check_##ours { using Ours = ours; using Theirs = theirs; SIZE fields }

#ifdef CHECK_CUVID
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>

#define PROTOTYPE(name, symbol, parameters)                                                        \
    static_assert(alike(decltype(nv_functions::name)(), (t##symbol *)0));
NV_FUNCTIONS(PROTOTYPE)

VALUE(CU_INDEPENDENT_STREAM, CU_STREAM_NON_BLOCKING)
VALUE(CU_UNTIMED_EVENT, CU_EVENT_DISABLE_TIMING)
VALUE(NV_H264, cudaVideoCodec_H264) VALUE(NV_HEVC, cudaVideoCodec_HEVC)
VALUE(NV_VP8, cudaVideoCodec_VP8) VALUE(NV_VP9, cudaVideoCodec_VP9)
VALUE(NV_AV1, cudaVideoCodec_AV1)
VALUE(NV_CHROMA_420, cudaVideoChromaFormat_420) VALUE(NV_CHROMA_444, cudaVideoChromaFormat_444)
VALUE(NV_NV12, cudaVideoSurfaceFormat_NV12) VALUE(NV_P016, cudaVideoSurfaceFormat_P016)
VALUE(NV_444, cudaVideoSurfaceFormat_YUV444) VALUE(NV_444_DEEP, cudaVideoSurfaceFormat_YUV444_16Bit)
VALUE(NV_USE_ENGINES, cudaVideoCreate_PreferCUVID)
VALUE(NV_ENDS_PICTURE, CUVID_PKT_ENDOFPICTURE) VALUE(NV_PICTURE_BUSY, cuvidDecodeStatus_InProgress)
VALUE(NV_PICTURE_BROKEN, cuvidDecodeStatus_Error)
VALUE(NV_PICTURE_CONCEALED, cuvidDecodeStatus_Error_Concealed)
// A zeroed nv_decoder_options asks for this.
VALUE(0, cudaVideoDeinterlaceMode_Weave)

STRUCT(nv_caps, CUVIDDECODECAPS,
       FIELD(codec, eCodecType) FIELD(chroma, eChromaFormat) FIELD(extra_depth, nBitDepthMinus8)
       FIELD(supported, bIsSupported) FIELD(engines, nNumNVDECs)
       FIELD(surface_formats, nOutputFormatMask) FIELD(max_macroblocks, nMaxMBCount)
       FIELD(max_width, nMaxWidth) FIELD(max_height, nMaxHeight)
       FIELD(min_width, nMinWidth) FIELD(min_height, nMinHeight))
STRUCT(nv_decoder_options, CUVIDDECODECREATEINFO,
       FIELD(coded_width, ulWidth) FIELD(coded_height, ulHeight)
       FIELD(decode_surfaces, ulNumDecodeSurfaces) FIELD(output_surfaces, ulNumOutputSurfaces)
       FIELD(codec, CodecType) FIELD(chroma, ChromaFormat) FIELD(flags, ulCreationFlags)
       FIELD(extra_depth, bitDepthMinus8) FIELD(surface_format, OutputFormat)
       FIELD(max_width, ulMaxWidth) FIELD(max_height, ulMaxHeight)
       FIELD(target_width, ulTargetWidth) FIELD(target_height, ulTargetHeight))
STRUCT(nv_resize_options, CUVIDRECONFIGUREDECODERINFO,
       FIELD(coded_width, ulWidth) FIELD(coded_height, ulHeight)
       FIELD(target_width, ulTargetWidth) FIELD(target_height, ulTargetHeight)
       FIELD(decode_surfaces, ulNumDecodeSurfaces)
       FIELD(right, display_area.right) FIELD(bottom, display_area.bottom))
STRUCT(nv_sequence, CUVIDEOFORMAT,
       FIELD(codec, codec) FIELD(progressive, progressive_sequence) FIELD(chroma, chroma_format)
       FIELD(extra_luma_depth, bit_depth_luma_minus8)
       FIELD(extra_chroma_depth, bit_depth_chroma_minus8)
       FIELD(min_surfaces, min_num_decode_surfaces)
       FIELD(coded_width, coded_width) FIELD(coded_height, coded_height)
       FIELD(primaries, video_signal_description.color_primaries)
       FIELD(transfer, video_signal_description.transfer_characteristics)
       FIELD(matrix, video_signal_description.matrix_coefficients)
       static_assert(offsetof(Ours, signal) == offsetof(Theirs, video_signal_description));)
STRUCT(nv_picture, CUVIDPICPARAMS,
       FIELD(slot, CurrPicIdx) FIELD(is_field, field_pic_flag)
       FIELD(width, CodecSpecific.av1.width) FIELD(height, CodecSpecific.av1.height)
       FIELD(grainless_slot, CodecSpecific.av1.decodePicIdx))
STRUCT(nv_parser_options, CUVIDPARSERPARAMS,
       FIELD(codec, CodecType) FIELD(max_surfaces, ulMaxNumDecodeSurfaces) FIELD(user, pUserData)
       FIELD(on_sequence, pfnSequenceCallback) FIELD(on_picture, pfnDecodePicture)
       FIELD(on_display, pfnDisplayPicture))
STRUCT(nv_packet, CUVIDSOURCEDATAPACKET,
       FIELD(flags, flags) FIELD(size, payload_size) FIELD(data, payload))
STRUCT(nv_map_options, CUVIDPROCPARAMS,
       FIELD(progressive, progressive_frame) FIELD(stream, output_stream))
STRUCT(nv_status, CUVIDGETDECODESTATUS, FIELD(status, decodeStatus))

constexpr decltype(CUVIDEOFORMAT::video_signal_description) full_range = {0, 1};
static_assert(__builtin_bit_cast(unsigned, full_range) == NV_FULL_RANGE);
#endif

#ifdef CHECK_CUDA
#include <cuda.h>

#define PROTOTYPE(name, symbol, parameters)                                                        \
    static_assert(alike(decltype(cu_functions::name)(), &symbol));
CU_FUNCTIONS(PROTOTYPE)

VALUE(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY) VALUE(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE)
VALUE(CU_NOT_INITIALISED, CUDA_ERROR_NOT_INITIALIZED)
VALUE(CU_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY)
VALUE(CU_JIT_MISSING, CUDA_ERROR_JIT_COMPILER_NOT_FOUND)
VALUE(CU_PTX_TOO_NEW, CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
VALUE(CU_JIT_DISABLED, CUDA_ERROR_JIT_COMPILATION_DISABLED)
VALUE(CU_DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
VALUE(CU_RELAXED_CAPTURE, CU_STREAM_CAPTURE_MODE_RELAXED)
VALUE(CU_POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
#endif

#ifdef CHECK_DLPACK
#include <ATen/dlpack.h>

VALUE(DL_CUDA, kDLCUDA) VALUE(DL_UNSIGNED, kDLUInt) VALUE(DL_FLOAT, kDLFloat)
VALUE(DL_SIGNED, kDLInt) VALUE(DL_COMPLEX, kDLComplex) VALUE(DL_BOOL, kDLBool)
VALUE(DL_IS_A_COPY, DLPACK_FLAG_BITMASK_IS_COPIED)
STRUCT(dl_tensor, DLTensor,
       FIELD(data, data) FIELD(device_type, device.device_type) FIELD(device_id, device.device_id)
       FIELD(axes, ndim) FIELD(kind, dtype.code) FIELD(bits, dtype.bits) FIELD(lanes, dtype.lanes)
       FIELD(shape, shape) FIELD(strides, strides) FIELD(byte_offset, byte_offset))
STRUCT(dl_legacy, DLManagedTensor,
       FIELD(tensor, dl_tensor) FIELD(owner, manager_ctx) FIELD(release, deleter))
STRUCT(dl_versioned, DLManagedTensorVersioned,
       FIELD(major, version.major) FIELD(minor, version.minor) FIELD(owner, manager_ctx)
       FIELD(release, deleter) FIELD(flags, flags) FIELD(tensor, dl_tensor))
#endif
