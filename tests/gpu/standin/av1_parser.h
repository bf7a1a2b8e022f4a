// AV1, through dav1d itself, because libavcodec does not reveal the hidden pictures.
#pragma once

#include <dav1d/dav1d.h>

#include <utility>

#include "parser.h"

namespace standin {

struct Av1Parser : Parser {
    struct Reference {
        Frame frame;
        const Dav1dFrameHeader *header;
        // It was skipped, or was predicted from one that is spoiled.
        bool is_spoiled;
    };
    Dav1dContext *context = nullptr;
    Reference references[8] = {};

    Av1Parser()
    {
        Dav1dSettings settings;
        dav1d_default_settings(&settings);
        settings.n_threads = settings.max_frame_delay = settings.output_invisible_frames = 1;
        settings.logger.callback = nullptr;
        if (dav1d_open(&context, &settings))
            breach("dav1d cannot be opened");
    }

    ~Av1Parser() override { dav1d_close(&context); }

    static Frame wrap(Dav1dPicture *picture)
    {
        const auto release = [](void *, uint8_t *data) {
            dav1d_picture_unref(reinterpret_cast<Dav1dPicture *>(data));
            delete reinterpret_cast<Dav1dPicture *>(data);
        };
        const Frame frame = new_frame();
        frame->buf[0] = av_buffer_create(reinterpret_cast<uint8_t *>(picture), 1, release, 0, 0);
        frame->width = picture->p.w, frame->height = picture->p.h;
        frame->format = picture->p.bpc > 8 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P;
        if (picture->p.layout != DAV1D_PIXEL_LAYOUT_I420)
            frame->format = AV_PIX_FMT_YUV422P;
        for (int plane = 0; plane < 3; plane++) {
            frame->data[plane] = static_cast<uint8_t *>(picture->data[plane]);
            frame->linesize[plane] = picture->stride[plane > 0];
        }
        return frame;
    }

    void take(Dav1dPicture *picture)
    {
        const Frame frame = wrap(picture);
        const Dav1dFrameHeader &header = *picture->frame_hdr;
        for (const Reference &shown : references) {
            if (shown.header != &header)
                continue;
            undisplayed.push_back(shown.frame);
            if (header.frame_type == DAV1D_FRAME_TYPE_KEY)
                std::fill_n(references, 8, Reference(shown));
            return;
        }
        Coded coded = {frame, {0, 0, frame->width, frame->height}};
        coded.entry = header.frame_type == DAV1D_FRAME_TYPE_KEY;
        for (int i = 0; i < 7 && header.frame_type & 1; i++)
            coded.is_spoiled |= references[header.refidx[i]].is_spoiled;
        const bool may_have_grain = picture->seq_hdr->film_grain_present;
        CUVIDEOFORMAT found = describe(coded, may_have_grain ? 18 : 9);
        found.coded_width = found.display_area.right = picture->seq_hdr->max_width;
        found.coded_height = found.display_area.bottom = picture->seq_hdr->max_height;
        const bool is_skipped = !offer(coded, found, false, header.film_grain.present);
        const Reference made = {hold(frame.get()), &header, coded.is_spoiled || is_skipped};
        for (int i = 0; i < 8; i++)
            if (header.refresh_frame_flags >> i & 1)
                references[i] = made;
        if (header.show_frame)
            undisplayed.push_back(made.frame);
    }

    CUresult parse(const CUVIDSOURCEDATAPACKET &packet) override
    {
        Dav1dData data = {};
        if (packet.payload_size) {
            REQUIRE(!(packet.payload[0] & 0x80), "the av1C header is not an OBU")
            memcpy(dav1d_data_create(&data, packet.payload_size), packet.payload,
                   packet.payload_size);
        }
        int code = data.sz ? dav1d_send_data(context, &data) : 0;
        for (Dav1dPicture next = {}; !code && !(code = dav1d_get_picture(context, &next));) {
            take(new Dav1dPicture(std::exchange(next, {})));
            display(setting("late displays"));
        }
        dav1d_data_unref(&data);
        return code == DAV1D_ERR(EAGAIN) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
    }
};

}  // namespace standin
