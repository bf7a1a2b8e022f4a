// The callbacks of cuvid's parser. A software decoder behind it makes each picture at once.
//
// By default it behaves as the parser of drivers 535 and 550 was seen to. Each setting that
// `setting` names here gives the other behaviour that a driver might have, or a fault.
#pragma once

#include <atomic>
#include <cstring>
#include <deque>

#include "cuvid.h"
#include "headers.h"

namespace standin {

inline Frame new_frame()
{
    return Frame(av_frame_alloc(), [](AVFrame *frame) { av_frame_free(&frame); });
}

// A second reference to the picture's buffers, which keeps its surface in use.
inline Frame hold(const AVFrame *frame)
{
    const Frame copy = new_frame();
    av_frame_ref(copy.get(), frame);
    return copy;
}

inline long setting(const char *name)
{
    Guard guard(lock);
    return number(name);
}

// Whether a setting that counts down has just reached its turn.
inline bool is_due(const char *name)
{
    Guard guard(lock);
    return number(name) && !--number(name);
}

struct Parser {
    CUVIDPARSERPARAMS options;
    std::atomic<bool> busy{false};
    bool failed = false, ended = false, has_skipped = false;
    // A surface with film grain has a twin without, which is never displayed.
    struct Surface {
        Frame frame;
        bool is_twin;
    };
    std::vector<Surface> surfaces;
    int latest = -1;
    std::deque<Frame> undisplayed;
    CUVIDEOFORMAT format = {};
    long decoder = 0, displays = 0;

    virtual ~Parser() = default;
    virtual CUresult parse(const CUVIDSOURCEDATAPACKET &packet) = 0;

    bool is(cudaVideoCodec kind) const { return options.CodecType == kind; }
    bool has_units() const { return is(cudaVideoCodec_H264) || is(cudaVideoCodec_HEVC); }
    bool is_deaf() const { return is(cudaVideoCodec_VP9) || is(cudaVideoCodec_AV1); }
    bool is_stopped() const { return failed && (!is_deaf() || surfaces.empty()); }

    CUVIDEOFORMAT describe(const Coded &coded, int least_surfaces) const
    {
        const AVFrame &frame = *coded.frame;
        const AVPixFmtDescriptor &layout = *av_pix_fmt_desc_get(AVPixelFormat(frame.format));
        CUVIDEOFORMAT found = {options.CodecType};
        found.progressive_sequence = !setting("interlaced sequences");
        found.bit_depth_luma_minus8 = found.bit_depth_chroma_minus8 = layout.comp[0].depth - 8;
        found.min_num_decode_surfaces = least_surfaces;
        found.chroma_format = cudaVideoChromaFormat(
            layout.nb_components < 3 ? 0 : 3 - layout.log2_chroma_w - layout.log2_chroma_h);
        const int padding = is(cudaVideoCodec_VP8) ? 15 : 0;
        found.coded_width = (frame.width + padding) & ~padding;
        found.coded_height = (frame.height + padding) & ~padding;
        found.display_area = coded.area;
        if (!setting("exact areas")) {
            const int odd = is(cudaVideoCodec_VP8) || is(cudaVideoCodec_H264);
            found.display_area = {0, 0, coded.area.right & ~odd, coded.area.bottom & ~odd};
        }
        found.display_area.right -= setting("narrower display");
        auto &signal = found.video_signal_description;
        signal.matrix_coefficients = has_units() ? frame.colorspace : setting("invented matrix");
        signal.color_primaries = has_units() ? frame.color_primaries : 0;
        signal.transfer_characteristics = has_units() ? frame.color_trc : 0;
        signal.video_full_range_flag = has_units() && frame.color_range == AVCOL_RANGE_JPEG;
        return found;
    }

    void announce(const CUVIDEOFORMAT &found)
    {
        if (!memcmp(&found, &format, sizeof format))
            return;
        display(0);
        CUVIDEOFORMAT copy = format = found;
        in_sequence_callback = true;
        const int count = options.pfnSequenceCallback(options.pUserData, &copy);
        in_sequence_callback = false;
        if (count && (count < format.min_num_decode_surfaces || count > 32))
            breach("the sequence callback must return the decoder's number of surfaces");
        failed |= count < format.min_num_decode_surfaces;
        surfaces.resize(count);
    }

    // A surface that neither prediction nor display still needs.
    int take_surface(const Frame &frame, bool is_twin)
    {
        const int count = surfaces.size(), first = setting("lowest surface") ? 0 : latest + 1;
        for (int step = 0; step < count; step++) {
            Surface &surface = surfaces[(first + step) % count];
            if (!surface.frame ||
                (surface.frame != frame && av_buffer_get_ref_count(surface.frame->buf[0]) == 1)) {
                surface = {frame, is_twin};
                return latest = (first + step) % count;
            }
        }
        failed = breach("the stand-in's parser has run out of surfaces");
        return -1;
    }

    // Returns false if the caller chose to skip the picture.
    bool offer(Coded coded, const CUVIDEOFORMAT &found, bool reference, bool has_grain = false)
    {
        announce(found);
        CUVIDPICPARAMS picture = {};
        if (is_stopped() || (picture.CurrPicIdx = take_surface(coded.frame, false)) < 0)
            return true;
        coded.format = format, coded.surfaces = surfaces.size(), coded.decoder = &decoder;
        picture.pBitstreamData = reinterpret_cast<uint8_t *>(&coded);
        picture.ref_pic_flag = is_deaf() ? 0 : reference || is(cudaVideoCodec_HEVC);
        picture.intra_pic_flag = coded.entry;
        if (!has_units()) {
            picture.CodecSpecific.vp9.width = coded.frame->width;
            picture.CodecSpecific.vp9.height = coded.frame->height;
        }
        if (is(cudaVideoCodec_AV1))
            picture.CodecSpecific.av1.decodePicIdx =
                has_grain ? take_surface(coded.frame, true) : picture.CurrPicIdx;
        if (is_due("drop picture"))
            return true;
        coded.follows_skip = has_skipped;
        offered = &coded;
        failed |= !options.pfnDecodePicture(options.pUserData, &picture);
        offered = nullptr;
        has_skipped |= !coded.submitted;
        return coded.submitted || failed;
    }

    void display(size_t kept)
    {
        for (; undisplayed.size() > kept; undisplayed.pop_front()) {
            const AVBuffer *next = undisplayed[0]->buf[0]->buffer;
            for (int i = 0; i < int(surfaces.size()) && !is_stopped(); i++) {
                const auto &[frame, is_twin] = surfaces[i];
                if (!frame || is_twin || frame->buf[0]->buffer != next)
                    continue;
                // Timestamps are wrong on purpose.
                CUVIDPARSERDISPINFO shown = {i, 1, 0, 0, ++displays * 7 % 11};
                if (displays != setting("drop display"))
                    failed |= !options.pfnDisplayPicture(options.pUserData, &shown);
                break;
            }
        }
    }
};

}  // namespace standin
