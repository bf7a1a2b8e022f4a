// H.264, HEVC, VP8 and VP9, through libavcodec.
//
// A picture that the caller does not submit is overwritten inside libavcodec, so whatever really
// depends on it comes out spoiled.
#pragma once

#include <utility>

#include "parser.h"

namespace standin {

struct LibavParser : Parser {
    AVCodecContext *codec;
    Bytes pending;
    // The buffers that libavcodec asked for during this packet, with its own frame for each.
    std::vector<std::pair<Frame, const AVFrame *>> born;
    H264Headers h264;
    // Of the H.264 pictures so far, how many were I or P, and whether one was an IDR.
    int anchors = 0;
    bool has_idr = false;
    // The latest picture, which lends its form to one that libavcodec drops.
    Coded model = {};

    explicit LibavParser(const AVCodec *kind) : codec(avcodec_alloc_context3(kind))
    {
        codec->opaque = this;
        codec->get_buffer2 = get_buffer;
        codec->thread_count = 1;
        codec->thread_type = 0;
        codec->apply_cropping = 0;
        // NVDEC adds no grain to H.264 and HEVC.
        codec->export_side_data = AV_CODEC_EXPORT_DATA_FILM_GRAIN;
        codec->flags = AV_CODEC_FLAG_OUTPUT_CORRUPT;
        if (avcodec_open2(codec, kind, nullptr) < 0)
            breach("libavcodec cannot open the codec");
    }

    ~LibavParser() override { avcodec_free_context(&codec); }

    static int get_buffer(AVCodecContext *codec, AVFrame *frame, int flags)
    {
        const int code = avcodec_default_get_buffer2(codec, frame, flags);
        if (code >= 0)
            static_cast<LibavParser *>(codec->opaque)->born.emplace_back(hold(frame), frame);
        return code;
    }

    static bool is_key(const AVFrame &frame)
    {
#ifdef AV_FRAME_FLAG_KEY
        return frame.flags & AV_FRAME_FLAG_KEY;
#else
        return frame.key_frame;
#endif
    }

    static void spoil(const AVFrame &frame)
    {
        for (AVBufferRef *buffer : frame.buf)
            if (buffer)
                memset(buffer->data, 1, buffer->size);
    }

    void present(const Coded &coded, bool reference)
    {
        const int least = is(cudaVideoCodec_H264)  ? h264.references + 1
                          : is(cudaVideoCodec_VP9) ? 9
                                                   : 8;
        CUVIDEOFORMAT found = describe(coded, least);
        found.progressive_sequence &= !h264.allows_fields;
        if (offer(coded, found, reference))
            return;
        if (reference)
            breach("a picture that others may refer to was skipped");
        spoil(*coded.frame);
    }

    void present_slices(const Units &units, bool damaged)
    {
        if (born.empty()) {
            if (units.rasl && model.frame && !setting("drops RASL pictures")) {
                Coded orphan = {new_frame(), model.area, false, true};
                av_frame_copy_props(orphan.frame.get(), model.frame.get());
                orphan.frame->format = model.frame->format;
                orphan.frame->width = model.frame->width;
                orphan.frame->height = model.frame->height;
                av_frame_get_buffer(orphan.frame.get(), 0);
                spoil(*orphan.frame);
                present(orphan, false);
            }
            return;
        }
        // The other buffers stand in for missing references.
        const auto [frame, own] = is(cudaVideoCodec_HEVC) ? born.front() : born.back();
        frame->width = codec->coded_width, frame->height = codec->coded_height;
        const int left = own->crop_left, top = own->crop_top;
        const Area area = {left, top, left + codec->width, top + codec->height};
        model = {frame, area, units.entry, damaged || own->decode_error_flags};
        if (is(cudaVideoCodec_H264)) {
            has_idr |= units.entry;
            anchors += own->pict_type != AV_PICTURE_TYPE_B;
            // B pictures that lead an open GOP lack references, which NVDEC has to conceal.
            if (!has_idr && anchors == 1 && own->pict_type == AV_PICTURE_TYPE_B) {
                if (!setting("offers leading pictures"))
                    return spoil(*frame);
                model.damaged = true;
            }
        }
        present(model, units.reference);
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
        if (has_units())
            present_slices(Units(data, is(cudaVideoCodec_HEVC)), damaged);
        else
            for (const auto &[frame, own] : born)
                present({frame, {0, 0, frame->width, frame->height}, is_key(*own), damaged}, 1);
        for (const Frame &frame : shown) {
            const bool is_new = std::any_of(born.begin(), born.end(), [&](const auto &each) {
                return each.first->buf[0]->buffer == frame->buf[0]->buffer;
            });
            if (is_new || !is(cudaVideoCodec_VP9) || setting("displays repeats"))
                undisplayed.push_back(frame);
        }
        born.clear();
        shown.clear();
        display(setting("late displays"));
    }

    CUresult parse_units(const CUVIDSOURCEDATAPACKET &packet)
    {
        const bool hevc = is(cudaVideoCodec_HEVC);
        const bool ends = packet.flags & CUVID_PKT_ENDOFPICTURE && !setting("ignore picture ends");
        const Bytes data(packet.payload, packet.payload + packet.payload_size);
        const int pictures = Units(data, hevc).pictures;
        const bool starts = data.size() > 4 && !data[0] && !data[1] && (data[2] << 8 | data[3]) &&
                            (data[2] == 1 || (!data[2] && data[3] == 1));
        REQUIRE(data.empty() || starts, "the packet has no start code")
        REQUIRE(!ends || pictures <= 1, "ENDOFPICTURE drops a second picture")
        REQUIRE(!ends || pictures || setting("damaged input"),
                "ENDOFPICTURE on a packet without a picture")
        // Without the flag, only the next picture shows that this one is complete.
        if (pictures && Units(pending, hevc).pictures)
            decode(std::exchange(pending, {}));
        if (!hevc)
            h264.read(data);
        REQUIRE(!h264.is_field, "fields are not modelled")
        pending.insert(pending.end(), data.begin(), data.end());
        if ((ends || packet.flags & CUVID_PKT_ENDOFSTREAM) && Units(pending, hevc).pictures)
            decode(std::exchange(pending, {}));
        return CUDA_SUCCESS;
    }

    CUresult parse(const CUVIDSOURCEDATAPACKET &packet) override
    {
        if (has_units()) {
            if (CUresult code = parse_units(packet))
                return code;
        } else if (packet.payload_size) {
            REQUIRE(!is(cudaVideoCodec_VP8) || !(packet.flags & CUVID_PKT_ENDOFPICTURE),
                    "ENDOFPICTURE is not modelled for VP8")
            decode(Bytes(packet.payload, packet.payload + packet.payload_size));
        }
        if (packet.flags & CUVID_PKT_ENDOFSTREAM)
            decode({});
        return CUDA_SUCCESS;
    }
};

}  // namespace standin
