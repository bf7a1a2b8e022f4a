// NVDEC's capabilities, decoders and surfaces. GPU 0 is a Hopper, and GPU 1 an Ada.

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "cuvid.h"

using namespace standin;

PUBLISHED(cuvidGetDecoderCaps) PUBLISHED(cuvidCreateDecoder) PUBLISHED(cuvidDestroyDecoder)
PUBLISHED(cuvidDecodePicture) PUBLISHED(cuvidGetDecodeStatus) PUBLISHED(cuvidReconfigureDecoder)
PUBLISHED(cuvidMapVideoFrame64) PUBLISHED(cuvidUnmapVideoFrame64)

namespace {

struct Slot {
    std::vector<uint8_t> pixels;
    long serial = 0;
    bool damaged = false, was_mapped = false;
};

struct Decoder {
    CUVIDDECODECREATEINFO info;
    int device;
    size_t pitch, bytes;
    // Stands for the decode surfaces in the count of memory.
    CUdeviceptr reserved;
    std::vector<Slot> slots;
    std::set<CUdeviceptr> mapped;
    long submitted = 0, finished = 0;
    // The parser whose pictures it holds.
    const long *user = nullptr;
    // For the faults that make a surface stale.
    bool was_just_resized = false;
};

// How many pictures the engine may be behind.
constexpr long QUEUE = 4;

auto &decoders = *new std::map<long, std::shared_ptr<Decoder>>;
long next_handle = 1;

std::shared_ptr<Decoder> find(CUvideodecoder handle)
{
    const auto found = decoders.find(long(handle));
    return found != decoders.end() && found->second->device == current_device() ? found->second : 0;
}

void fill_caps(CUVIDDECODECAPS *caps)
{
    const bool ada = current_device() == 1;
    const bool halved = caps->eChromaFormat == cudaVideoChromaFormat_420;
    const bool full = caps->eChromaFormat == cudaVideoChromaFormat_444;
    const unsigned depth = caps->nBitDepthMinus8;
    bool supported = halved && !depth;
    unsigned smallest = 0, largest = 8192;
    switch (caps->eCodecType) {
    case cudaVideoCodec_H264:
    case cudaVideoCodec_VP8: largest = 4096; break;
    case cudaVideoCodec_HEVC: supported = (halved || full) && depth <= 4, smallest = 144; break;
    case cudaVideoCodec_VP9: supported = halved && depth <= 4, smallest = 128; break;
    case cudaVideoCodec_AV1: supported = ada && halved && depth <= 2, smallest = 128; break;
    default: supported = false;
    }
    if (!supported || depth % 2 || number("no engines"))
        return;
    caps->bIsSupported = 1;
    caps->nNumNVDECs = ada ? 3 : 7;
    caps->nOutputFormatMask = 1 << ((full ? cudaVideoSurfaceFormat_YUV444 : 0) + (depth > 0));
    caps->nMinWidth = smallest ? smallest : 48;
    caps->nMinHeight = smallest ? smallest : 16;
    if (number("no minimum size"))
        caps->nMinWidth = caps->nMinHeight = 0;
    caps->nMaxWidth = caps->nMaxHeight = largest;
    caps->nMaxMBCount = largest * largest / 256;
}

size_t pitch_of(const CUVIDDECODECREATEINFO &info, size_t width)
{
    return (width * (info.bitDepthMinus8 ? 2 : 1) / 256 + 1) * 256;
}

size_t bytes_of(const CUVIDDECODECREATEINFO &info, size_t width, size_t height)
{
    const bool halved = info.ChromaFormat == cudaVideoChromaFormat_420;
    return pitch_of(info, width) * (height + height % 2) * 3 >> halved;
}

CUresult set_size(Decoder &decoder, size_t width, size_t height, size_t wide, size_t tall)
{
    CUVIDDECODECREATEINFO &info = decoder.info;
    CUVIDDECODECAPS caps = {info.CodecType, info.ChromaFormat, unsigned(info.bitDepthMinus8)};
    fill_caps(&caps);
    REQUIRE(caps.bIsSupported && caps.nOutputFormatMask >> info.OutputFormat & 1, "unsupported")
    REQUIRE(caps.nMinWidth <= width && caps.nMinHeight <= height, "the size is too small")
    REQUIRE(width <= info.ulMaxWidth && height <= info.ulMaxHeight, "the maximum is too small")
    REQUIRE(info.ulMaxWidth <= caps.nMaxWidth && info.ulMaxHeight <= caps.nMaxHeight,
            "the maximum is too large")
    REQUIRE(wide == width && tall == height, "the built-in scaler must not be used")
    info.ulWidth = info.ulTargetWidth = width, info.ulHeight = info.ulTargetHeight = height;
    decoder.pitch = pitch_of(info, width), decoder.bytes = bytes_of(info, width, height);
    decoder.slots.assign(info.ulNumDecodeSurfaces, Slot{});
    decoder.user = nullptr;
    return CUDA_SUCCESS;
}

// Lays a picture out as a mapped surface, with garbage wherever it has no visible pixel.
void store(const Decoder &decoder, const Coded &coded, std::vector<uint8_t> &pixels)
{
    const AVFrame &frame = *coded.frame;
    const Area &area = coded.area;
    const int depth = 8 + decoder.info.bitDepthMinus8;
    const int halved = decoder.info.ChromaFormat == cudaVideoChromaFormat_420;
    const size_t height = decoder.info.ulTargetHeight;
    // Such a driver puts chroma right after the last visible row.
    const size_t rows = number("shifted planes") ? area.bottom - 2 : height + height % 2;
    const size_t plane_bytes = decoder.pitch * rows;
    // Such a driver scales a picture of an odd size to an even one.
    const int stretch = number("stretched pictures") && (area.right | area.bottom) % 2;
    pixels.assign(decoder.bytes, 0x5A);
    for (int plane = 0; plane < 3 && !coded.is_spoiled; plane++) {
        const int shift = plane ? halved : 0, step = 1 + shift, lead = shift && plane == 2;
        const int left = area.left >> shift, right = (area.right + shift) >> shift;
        for (int y = area.top >> shift; y < (area.bottom + shift) >> shift; y++) {
            const uint8_t *from = frame.data[plane] + (y - stretch * 2 * y / area.bottom) * frame.linesize[plane];
            uint8_t *to = &pixels[(plane - lead) * plane_bytes + y * decoder.pitch];
            for (int x = left; x < right && depth == 8; x++)
                to[x * step + lead] = from[x];
            for (int x = left; x < right && depth > 8; x++)
                ((uint16_t *)to)[x * step + lead] = ((const uint16_t *)from)[x] << (16 - depth);
        }
    }
}

// With "meeting" set, callers wait until that many are here at once, which proves them parallel.
void meet()
{
    static std::condition_variable_any arrived;
    std::unique_lock<std::recursive_mutex> held(lock);
    if (!number("meeting"))
        return;
    number("peak parallel decoders")++;
    arrived.notify_all();
    arrived.wait_for(held, std::chrono::seconds(20),
                     [] { return number("peak parallel decoders") >= number("meeting"); });
    number("meeting") = 0;
    arrived.notify_all();
}

}  // namespace

CUresult cuvidGetDecoderCaps(CUVIDDECODECAPS *caps)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(is_zero(caps->reserved1) && is_zero(caps->reserved3), "reserved fields must be zero")
    *caps = {caps->eCodecType, caps->eChromaFormat, caps->nBitDepthMinus8};
    fill_caps(caps);
    return CUDA_SUCCESS;
}

CUresult cuvidCreateDecoder(CUvideodecoder *handle, CUVIDDECODECREATEINFO *info)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(!info->Reserved1 && is_zero(info->Reserved2), "reserved fields must be zero")
    REQUIRE(is_zero(info->display_area) && is_zero(info->target_rect), "an area would stick")
    REQUIRE(info->ulNumDecodeSurfaces - 1 < 32 && info->ulNumOutputSurfaces, "a bad surface count")
    REQUIRE(info->DeinterlaceMode == cudaVideoDeinterlaceMode_Weave && !info->ulIntraDecodeOnly &&
                !info->vidLock && !info->enableHistogram, "an option that is not modelled")
    auto decoder = std::make_shared<Decoder>(Decoder{*info, current_device()});
    if (CUresult code = set_size(*decoder, info->ulWidth, info->ulHeight, info->ulTargetWidth,
                                 info->ulTargetHeight))
        return code;
    const size_t room = bytes_of(*info, info->ulMaxWidth, info->ulMaxHeight);
    if (CUresult code = allocate(&decoder->reserved, room * decoder->slots.size()))
        return code;
    if (gettid() == getpid() || in_sequence_callback)
        number("decoders waited for")++;
    decoders[next_handle] = decoder;
    *handle = CUvideodecoder(next_handle++);
    number("live decoders")++;
    return CUDA_SUCCESS;
}

CUresult cuvidReconfigureDecoder(CUvideodecoder handle, CUVIDRECONFIGUREDECODERINFO *info)
{
    BEGIN_LOCKED(CONTEXT)
    const auto decoder = find(handle);
    const auto &area = info->display_area;
    REQUIRE(decoder, "not a decoder of the current context")
    REQUIRE(in_sequence_callback, "outside a sequence callback")
    REQUIRE(decoder->mapped.empty(), "a surface is still mapped")
    REQUIRE(is_zero(info->reserved1) && is_zero(info->reserved2), "reserved fields must be zero")
    REQUIRE(info->ulNumDecodeSurfaces == decoder->slots.size(), "not every driver adds surfaces")
    REQUIRE(!area.left && !area.top && unsigned(area.right) == info->ulWidth &&
                unsigned(area.bottom) == info->ulHeight && is_zero(info->target_rect),
            "the area must be the whole picture")
    decoder->was_just_resized = true;
    return set_size(*decoder, info->ulWidth, info->ulHeight, info->ulTargetWidth,
                    info->ulTargetHeight);
}

CUresult cuvidDestroyDecoder(CUvideodecoder handle)
{
    BEGIN_LOCKED(CONTEXT)
    const auto decoder = find(handle);
    REQUIRE(decoder, "not a decoder of the current context")
    REQUIRE(decoder->mapped.empty(), "a surface is still mapped")
    decoders.erase(long(handle));
    number("live decoders")--;
    return release(decoder->reserved);
}

CUresult cuvidDecodePicture(CUvideodecoder handle, CUVIDPICPARAMS *picture)
{
    Coded *coded = offered;
    // Also when a test makes this call fail: the caller did not skip the picture.
    if (coded)
        coded->submitted = true;
    BEGIN(CONTEXT)
    meet();
    Guard guard(lock);
    const auto decoder = find(handle);
    REQUIRE(decoder, "not a decoder of the current context")
    REQUIRE(coded && picture->pBitstreamData == (uint8_t *)coded, "outside the picture's callback")
    const CUVIDDECODECREATEINFO &info = decoder->info;
    const CUVIDEOFORMAT &format = coded->format;
    const size_t padding = number("decodes nothing") ? 64 : 1;
    REQUIRE(info.CodecType == format.codec && info.ChromaFormat == format.chroma_format &&
                info.bitDepthMinus8 == format.bit_depth_luma_minus8 &&
                info.ulWidth - format.coded_width < padding &&
                info.ulHeight - format.coded_height < padding,
            "the decoder was made for another format")
    REQUIRE(size_t(coded->surfaces) == decoder->slots.size(), "the parser counts other surfaces")
    const bool continues = *coded->decoder == long(handle);
    REQUIRE(continues || coded->entry || !*coded->decoder, "another decoder has the references")
    REQUIRE(!continues || decoder->user || coded->entry, "a new size has cost the references")
    REQUIRE(!continues || !decoder->user || decoder->user == coded->decoder,
            "two parsers share this decoder")
    if (!continues)
        decoder->slots.assign(decoder->slots.size(), Slot{});
    *coded->decoder = long(handle);
    decoder->user = coded->decoder;

    Slot &slot = decoder->slots.at(picture->CurrPicIdx);
    const bool is_stale = (std::exchange(decoder->was_just_resized, false) && number("stale after a resize")) ||
                          (coded->follows_skip && number("stale after a skip"));
    if (is_stale)
        slot.pixels.resize(decoder->bytes, 0x33);
    else if (!number("decodes nothing"))
        store(*decoder, *coded, slot.pixels);
    slot.was_mapped = false;
    slot.serial = ++decoder->submitted;
    slot.damaged = coded->damaged;
    if (number("damage picture") && !--number("damage picture"))
        slot.damaged = true, slot.pixels.assign(decoder->bytes, 0x77);
    const int twin = picture->CodecSpecific.av1.decodePicIdx;
    if (format.codec == cudaVideoCodec_AV1 && twin != picture->CurrPicIdx)
        decoder->slots.at(twin) = Slot{};
    if (!number("slow engines"))
        decoder->finished = std::max(decoder->finished, decoder->submitted - QUEUE);
    return CUDA_SUCCESS;
}

CUresult cuvidGetDecodeStatus(CUvideodecoder handle, int index, CUVIDGETDECODESTATUS *status)
{
    BEGIN_LOCKED(CONTEXT)
    const auto decoder = find(handle);
    REQUIRE(decoder && size_t(index) < decoder->slots.size(), "no such decoder or surface")
    REQUIRE(is_zero(status->reserved) && is_zero(status->pReserved), "reserved fields must be zero")
    const cudaVideoCodec codec = decoder->info.CodecType;
    if (codec != cudaVideoCodec_H264 && codec != cudaVideoCodec_HEVC)
        return NOT_SUPPORTED;
    const Slot &slot = decoder->slots[index];
    REQUIRE(slot.serial, "nothing was decoded into this surface")
    const bool is_busy = slot.serial > decoder->finished || number("stuck engines") ||
                         (!slot.was_mapped && number("stuck unless mapped"));
    status->decodeStatus = is_busy        ? cuvidDecodeStatus_InProgress
                           : slot.damaged ? cuvidDecodeStatus_Error_Concealed
                                          : cuvidDecodeStatus_Success;
    return CUDA_SUCCESS;
}

CUresult cuvidMapVideoFrame64(CUvideodecoder handle, int index, unsigned long long *address,
                              unsigned *pitch, CUVIDPROCPARAMS *options)
{
    BEGIN_LOCKED(CONTEXT)
    const auto decoder = find(handle);
    REQUIRE(decoder && size_t(index) < decoder->slots.size(), "no such decoder or surface")
    REQUIRE(decoder->slots[index].serial, "nothing was decoded into this surface")
    REQUIRE(decoder->mapped.size() < decoder->info.ulNumOutputSurfaces, "too many are mapped")
    CUVIDPROCPARAMS rest = *options;
    rest.progressive_frame -= 1;
    rest.output_stream = nullptr;
    REQUIRE(is_zero(rest), "set progressive_frame and the stream, and nothing else")
    // A real decoder has its output surfaces from the start, so a lack of memory is no reason.
    const long limit = std::exchange(number("memory limit"), 0);
    const CUresult code = allocate(address, decoder->bytes);
    number("memory limit") = limit;
    if (code)
        return code;
    decoder->mapped.insert(*address);
    decoder->slots[index].was_mapped = true;
    const auto finish = [=, serial = decoder->slots[index].serial] {
        decoder->finished = std::max(decoder->finished, serial);
    };
    // Such a driver leaves the waiting to the stream.
    if (!number("slow engines"))
        finish();
    *pitch = decoder->pitch;
    return enqueue(options->output_stream, {*address}, [=, target = *address] {
        finish();
        const std::vector<uint8_t> &pixels = decoder->slots[index].pixels;
        if (uint8_t *to = resolve(target, decoder->bytes, "cuvidMapVideoFrame64"))
            std::copy(pixels.begin(), pixels.end(), to);
    });
}

CUresult cuvidUnmapVideoFrame64(CUvideodecoder handle, unsigned long long address)
{
    BEGIN_LOCKED(CONTEXT)
    const auto decoder = find(handle);
    REQUIRE(decoder && decoder->mapped.erase(address), "not a surface that this decoder mapped")
    return release(address);
}
