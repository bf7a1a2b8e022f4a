// The entry points of cuvid's parser.

#include <set>

#include "av1_parser.h"
#include "libav_parser.h"

using namespace standin;

PUBLISHED(cuvidCreateVideoParser) PUBLISHED(cuvidParseVideoData) PUBLISHED(cuvidDestroyVideoParser)

namespace {

// With "decodes nothing" set: a picture without pixels for each packet of H.264 or HEVC.
struct HollowParser : Parser {
    CUresult parse(const CUVIDSOURCEDATAPACKET &packet) override
    {
        if (!(packet.flags & CUVID_PKT_ENDOFPICTURE))
            return CUDA_SUCCESS;
        Coded coded = {new_frame(), {}, true};
        coded.frame->buf[0] = av_buffer_alloc(1);
        coded.frame->format = AV_PIX_FMT_YUV420P;
        coded.frame->colorspace = AVCOL_SPC_UNSPECIFIED;
        coded.frame->width = setting("hollow width");
        coded.frame->height = setting("hollow height");
        offer(coded, describe(coded, 5), false);
        return CUDA_SUCCESS;
    }
};

Parser *make_parser(cudaVideoCodec codec)
{
    if (setting("decodes nothing"))
        return new HollowParser;
    switch (codec) {
    case cudaVideoCodec_H264: return new LibavParser(avcodec_find_decoder_by_name("h264"));
    case cudaVideoCodec_HEVC: return new LibavParser(avcodec_find_decoder_by_name("hevc"));
    case cudaVideoCodec_VP8: return new LibavParser(avcodec_find_decoder_by_name("vp8"));
    case cudaVideoCodec_VP9: return new LibavParser(avcodec_find_decoder_by_name("vp9"));
    case cudaVideoCodec_AV1: return new Av1Parser;
    default: return nullptr;
    }
}

CUresult parse(Parser *parser, const CUVIDSOURCEDATAPACKET &packet)
{
    REQUIRE(!parser->ended, "a packet after the end of the stream")
    REQUIRE(packet.payload_size || packet.flags & CUVID_PKT_ENDOFSTREAM, "an empty packet")
    if (CUresult code = parser->parse(packet))
        return code;
    if ((parser->ended = packet.flags & CUVID_PKT_ENDOFSTREAM))
        parser->display(0);
    // As seen with the real one, a callback's failure does not always reach the caller.
    static std::atomic<int> failures;
    const bool tells = parser->failed && !parser->is_deaf() && failures++ % 2;
    return tells ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

auto &parsers = *new std::set<Parser *>;

bool claim(CUvideoparser handle)
{
    Guard guard(lock);
    return parsers.count(static_cast<Parser *>(handle)) &&
           !static_cast<Parser *>(handle)->busy.exchange(true);
}

}  // namespace

CUresult cuvidCreateVideoParser(CUvideoparser *handle, CUVIDPARSERPARAMS *options)
{
    BEGIN_LOCKED(INIT)
    REQUIRE(!options->uReserved && is_zero(options->uReserved1) && is_zero(options->pvReserved2),
            "reserved fields must be zero")
    REQUIRE(!options->ulMaxDisplayDelay && !options->bAnnexb && !options->pExtVideoInfo &&
                !options->pfnGetOperatingPoint, "an option that is not modelled")
    REQUIRE(options->ulMaxNumDecodeSurfaces && options->pfnSequenceCallback &&
                options->pfnDecodePicture && options->pfnDisplayPicture, "a field is missing")
    Parser *parser = make_parser(options->CodecType);
    REQUIRE(parser, "a codec that is not modelled")
    parser->options = *options;
    parsers.insert(parser);
    *handle = parser;
    number("live parsers")++;
    return CUDA_SUCCESS;
}

CUresult cuvidParseVideoData(CUvideoparser handle, CUVIDSOURCEDATAPACKET *packet)
{
    BEGIN(CONTEXT)
    REQUIRE(claim(handle), "not a live parser, or one that is in use")
    Parser *parser = static_cast<Parser *>(handle);
    const CUresult code = parse(parser, *packet);
    parser->busy = false;
    return code;
}

CUresult cuvidDestroyVideoParser(CUvideoparser handle)
{
    BEGIN_LOCKED(INIT)
    REQUIRE(claim(handle), "not a live parser, or one that is in use")
    parsers.erase(static_cast<Parser *>(handle));
    delete static_cast<Parser *>(handle);
    number("live parsers")--;
    return CUDA_SUCCESS;
}
