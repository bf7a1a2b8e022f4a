// cuvid's parser. libavcodec decodes each picture at once, and the callbacks then offer it.
//
// A picture that the caller does not submit is overwritten inside libavcodec, so whatever really
// depends on it comes out spoiled.

#include <atomic>
#include <cstring>
#include <deque>
#include <set>
#include <utility>

#include "cuvid.h"

using namespace standin;

PUBLISHED(cuvidCreateVideoParser) PUBLISHED(cuvidParseVideoData) PUBLISHED(cuvidDestroyVideoParser)

namespace {

using Bytes = std::vector<uint8_t>;

Frame new_frame()
{
    return Frame(av_frame_alloc(), [](AVFrame *frame) { av_frame_free(&frame); });
}

long setting(const char *name)
{
    Guard guard(lock);
    return number(name);
}

// What the headers of a run of H.264 or HEVC units say.
struct Units {
    // Where the second picture's first slice begins.
    size_t second = 0;
    int pictures = 0;
    bool entry = false, reference = false;

    Units(const Bytes &data, bool hevc)
    {
        for (size_t at = 0; at + 5 + hevc <= data.size(); at++) {
            if (data[at] || data[at + 1] || data[at + 2] != 1)
                continue;
            const uint8_t *unit = &data[at + 3];
            const int kind = hevc ? unit[0] >> 1 & 63 : unit[0] & 31;
            if (hevc ? kind > 31 : kind != 1 && kind != 5)
                continue;
            if (unit[1 + hevc] & 0x80 && ++pictures == 2)
                second = at;
            if (pictures <= 1) {
                entry |= hevc ? kind >= 16 : kind == 5;
                // Only other leading pictures may refer to one, and skipping it spoils those.
                const bool leads = hevc && kind >= 6 && kind <= 9;
                reference |= hevc ? kind >= 16 || (kind & 1 && !leads) : unit[0] & 0x60;
            }
        }
    }
};

struct Parser {
    CUVIDPARSERPARAMS options;
    AVCodecContext *codec = nullptr;
    std::atomic<bool> busy{false};
    bool failed = false, ended = false;
    Bytes pending;
    // The buffers that libavcodec asked for during this packet, with its own frame for each.
    std::vector<std::pair<Frame, const AVFrame *>> born;
    std::vector<Frame> slots;
    std::deque<Frame> undisplayed;
    CUVIDEOFORMAT format = {};
    long decoder = 0, displays = 0;
    // Of the H.264 pictures so far, how many were I or P, and whether one was an IDR.
    int anchors = 0;
    bool has_idr = false;

    ~Parser() { avcodec_free_context(&codec); }
    bool is(cudaVideoCodec kind) const { return options.CodecType == kind; }
    bool has_units() const { return is(cudaVideoCodec_H264) || is(cudaVideoCodec_HEVC); }

    static int get_buffer(AVCodecContext *codec, AVFrame *frame, int flags)
    {
        const int code = avcodec_default_get_buffer2(codec, frame, flags);
        if (code >= 0) {
            auto &born = static_cast<Parser *>(codec->opaque)->born;
            born.emplace_back(new_frame(), frame);
            av_frame_ref(born.back().first.get(), frame);
        }
        return code;
    }

    CUVIDEOFORMAT describe(const AVFrame &frame, const AVFrame &own) const
    {
        const AVPixFmtDescriptor &layout = *av_pix_fmt_desc_get(AVPixelFormat(frame.format));
        const bool h264 = is(cudaVideoCodec_H264), hevc = is(cudaVideoCodec_HEVC);
        CUVIDEOFORMAT found = {options.CodecType};
        // libavcodec does not say whether a sequence allows fields, so a test may say so.
        found.progressive_sequence = !setting("interlaced sequences");
        found.bit_depth_luma_minus8 = found.bit_depth_chroma_minus8 = layout.comp[0].depth - 8;
        found.min_num_decode_surfaces = h264 ? std::min(codec->refs + 5, 20) : hevc ? 8 : 10;
        found.chroma_format = cudaVideoChromaFormat(
            layout.nb_components < 3 ? 0 : 3 - layout.log2_chroma_w - layout.log2_chroma_h);
        int left = 0, top = 0, width = frame.width, height = frame.height;
        found.coded_width = is(cudaVideoCodec_VP8) ? (width + 15) & ~15 : width;
        found.coded_height = is(cudaVideoCodec_VP8) ? (height + 15) & ~15 : height;
        if (has_units()) {
            left = own.crop_left, top = own.crop_top, width = codec->width, height = codec->height;
            found.coded_width = codec->coded_width, found.coded_height = codec->coded_height;
        }
        found.display_area = {left, top, left + width, top + height};
        // NVIDIA's published parser knows no left or top crop, and reports VP9's render size.
        if (setting("crops from the corner"))
            found.display_area.left = found.display_area.top = 0;
        found.display_area.right -= setting("narrower display");
        // Only H.264 and HEVC get their true colours; for the others the parser makes some up.
        auto &signal = found.video_signal_description;
        signal.matrix_coefficients = has_units() ? frame.colorspace : AVCOL_SPC_SMPTE240M;
        signal.video_full_range_flag = has_units() && frame.color_range == AVCOL_RANGE_JPEG;
        return found;
    }

    void announce(CUVIDEOFORMAT found)
    {
        if (!memcmp(&found, &format, sizeof format))
            return;
        display(0);
        format = found;
        const int count = options.pfnSequenceCallback(options.pUserData, &found);
        if (count && (count < format.min_num_decode_surfaces || count > 32))
            breach("the sequence callback must return the decoder's number of surfaces");
        failed |= count < format.min_num_decode_surfaces;
        slots.resize(count);
    }

    // The lowest surface that neither prediction nor display still needs, as early as can be.
    int free_slot(int other)
    {
        for (int i = 0; i < int(slots.size()); i++)
            if (i != other && (!slots[i] || av_buffer_get_ref_count(slots[i]->buf[0]) == 1))
                return slots[i] = nullptr, i;
        failed = breach("the stand-in's parser has run out of surfaces");
        return -1;
    }

    void offer(const Frame &frame, const AVFrame &own, bool entry, bool reference, bool damaged)
    {
        announce(describe(*frame, own));
        CUVIDPICPARAMS picture = {};
        if (failed || (picture.CurrPicIdx = free_slot(-1)) < 0)
            return;
        Coded coded = {frame, format, int(slots.size()), entry, damaged, &decoder, false};
        picture.pBitstreamData = reinterpret_cast<uint8_t *>(&coded);
        picture.ref_pic_flag = reference || is(cudaVideoCodec_HEVC);
        picture.intra_pic_flag = entry;
        auto &specific = picture.CodecSpecific;
        if (is(cudaVideoCodec_VP8))
            specific.vp8.width = frame->width, specific.vp8.height = frame->height;
        if (is(cudaVideoCodec_VP9))
            specific.vp9.width = frame->width, specific.vp9.height = frame->height;
        if (is(cudaVideoCodec_AV1)) {
            specific.av1.width = frame->width, specific.av1.height = frame->height;
            specific.av1.decodePicIdx = free_slot(picture.CurrPicIdx);
        }
        slots[picture.CurrPicIdx] = frame;
        offered = &coded;
        failed |= !options.pfnDecodePicture(options.pUserData, &picture);
        offered = nullptr;
        if (coded.submitted || failed)
            return;
        if (reference)
            breach("a picture that others may refer to was skipped");
        for (AVBufferRef *buffer : frame->buf)
            if (buffer)
                memset(buffer->data, 1, buffer->size);
    }

    void display(size_t kept)
    {
        for (; undisplayed.size() > kept; undisplayed.pop_front()) {
            const AVBuffer *next = undisplayed[0]->buf[0]->buffer;
            for (int i = 0; i < int(slots.size()); i++) {
                if (failed || !slots[i] || slots[i]->buf[0]->buffer != next)
                    continue;
                // Timestamps are wrong on purpose.
                CUVIDPARSERDISPINFO shown = {i, 1, 0, 0, ++displays * 7 % 11};
                if (displays != setting("drop display"))
                    failed |= !options.pfnDisplayPicture(options.pUserData, &shown);
                break;
            }
        }
    }

    // Empty `data` drains.
    void decode(const Bytes &data)
    {
        AVPacket *packet = av_packet_alloc();
        av_new_packet(packet, data.size());
        std::copy(data.begin(), data.end(), packet->data);
        bool damaged = avcodec_send_packet(codec, data.empty() ? nullptr : packet) < 0;
        av_packet_free(&packet);
        std::vector<Frame> shown;
        for (int code = 0; code != AVERROR(EAGAIN) && code != AVERROR_EOF && !damaged;) {
            const Frame frame = new_frame();
            if ((code = avcodec_receive_frame(codec, frame.get())) >= 0)
                shown.push_back(frame);
            damaged = code < 0 && code != AVERROR(EAGAIN) && code != AVERROR_EOF;
        }
        if (has_units() && !born.empty()) {
            // The other buffers stand in for missing references.
            const auto [frame, own] = is(cudaVideoCodec_HEVC) ? born.front() : born.back();
            const Units units(data, is(cudaVideoCodec_HEVC));
            damaged |= own->decode_error_flags != 0;
            if (is(cudaVideoCodec_H264)) {
                // B pictures that lead an open GOP lack references, which NVDEC has to conceal.
                has_idr |= units.entry;
                anchors += own->pict_type != AV_PICTURE_TYPE_B;
                damaged |= !has_idr && anchors == 1 && own->pict_type == AV_PICTURE_TYPE_B;
            }
            offer(frame, *own, units.entry, units.reference, damaged);
        } else if (is(cudaVideoCodec_AV1)) {
            // dav1d reveals only shown pictures, so hidden ones get no callback here.
            for (const Frame &frame : shown) {
                const bool held_by_dav1d = av_buffer_get_ref_count(frame->buf[0]) > 1;
                const Frame copy = new_frame();
                av_frame_ref(copy.get(), frame.get());
                offer(copy, *frame, frame->key_frame, held_by_dav1d, damaged);
            }
        } else if (!has_units()) {
            for (const auto &[frame, own] : born)
                offer(frame, *frame, own->key_frame, true, damaged);
        }
        born.clear();
        undisplayed.insert(undisplayed.end(), shown.begin(), shown.end());
        shown.clear();
        display(setting("late displays"));
    }

    CUresult parse_units(const CUVIDSOURCEDATAPACKET &packet)
    {
        const bool hevc = is(cudaVideoCodec_HEVC);
        const bool ends = packet.flags & CUVID_PKT_ENDOFPICTURE && !setting("ignore picture ends");
        const Bytes data(packet.payload, packet.payload + packet.payload_size);
        const bool starts = data.size() > 4 && !data[0] && !data[1] && (data[2] << 8 | data[3]) &&
                            (data[2] == 1 || (!data[2] && data[3] == 1));
        REQUIRE(data.empty() || starts, "the packet has no start code")
        REQUIRE(!ends || Units(data, hevc).pictures <= 1, "ENDOFPICTURE drops a second picture")
        REQUIRE(!ends || Units(data, hevc).pictures || setting("damaged input"),
                "ENDOFPICTURE on a packet without a picture")
        // Without the flag, only the next picture shows that this one is complete.
        if (Units(data, hevc).pictures && Units(pending, hevc).pictures)
            decode(std::exchange(pending, {}));
        pending.insert(pending.end(), data.begin(), data.end());
        if ((ends || packet.flags & CUVID_PKT_ENDOFSTREAM) && Units(pending, hevc).pictures)
            decode(std::exchange(pending, {}));
        return CUDA_SUCCESS;
    }

    CUresult parse(const CUVIDSOURCEDATAPACKET &packet)
    {
        const uint8_t *data = packet.payload;
        REQUIRE(!ended, "a packet after the end of the stream")
        REQUIRE(packet.payload_size || packet.flags & CUVID_PKT_ENDOFSTREAM, "an empty packet")
        if (has_units()) {
            if (CUresult code = parse_units(packet))
                return code;
        } else if (packet.payload_size) {
            REQUIRE(!(packet.flags & CUVID_PKT_ENDOFPICTURE), "ENDOFPICTURE may drop pictures")
            REQUIRE(!is(cudaVideoCodec_AV1) || !(data[0] & 0x80), "the av1C header is not an OBU")
            decode(Bytes(data, data + packet.payload_size));
        }
        if ((ended = packet.flags & CUVID_PKT_ENDOFSTREAM)) {
            decode({});
            display(0);
        }
        // As seen with the real one, a callback's failure does not always reach the caller.
        static std::atomic<int> failures;
        return failed && failures++ % 2 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
    }
};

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
    auto parser = std::make_unique<Parser>();
    parser->options = *options;
    const char *name = parser->is(cudaVideoCodec_H264)   ? "h264"
                       : parser->is(cudaVideoCodec_HEVC) ? "hevc"
                       : parser->is(cudaVideoCodec_VP8)  ? "vp8"
                       : parser->is(cudaVideoCodec_VP9)  ? "vp9"
                       : parser->is(cudaVideoCodec_AV1)  ? "libdav1d"
                                                         : "";
    const AVCodec *codec = avcodec_find_decoder_by_name(name);
    REQUIRE(codec, "a codec that is not modelled")
    AVCodecContext *context = parser->codec = avcodec_alloc_context3(codec);
    context->opaque = parser.get();
    context->get_buffer2 = Parser::get_buffer;
    context->thread_count = 1;
    context->thread_type = 0;
    context->apply_cropping = 0;
    context->flags = AV_CODEC_FLAG_OUTPUT_CORRUPT;
    REQUIRE(avcodec_open2(context, codec, nullptr) >= 0, "libavcodec cannot open the codec")
    parsers.insert(parser.get());
    *handle = parser.release();
    number("live parsers")++;
    return CUDA_SUCCESS;
}

CUresult cuvidParseVideoData(CUvideoparser handle, CUVIDSOURCEDATAPACKET *packet)
{
    BEGIN(CONTEXT)
    REQUIRE(claim(handle), "not a live parser, or one that is in use")
    Parser *parser = static_cast<Parser *>(handle);
    const CUresult code = parser->parse(*packet);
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
