// What the stand-in's parser hands to its decoder, in place of a bitstream.
#pragma once

#include <algorithm>
#include <memory>

#include "standin.h"

#include <ffnvcodec/dynlink_nvcuvid.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
}

namespace standin {

using Frame = std::shared_ptr<AVFrame>;

using Area = decltype(CUVIDEOFORMAT::display_area);

// CUVIDPICPARAMS.pBitstreamData points at this, for the length of the callback.
struct Coded {
    Frame frame;
    // What is truly visible, whatever the parser reports.
    Area area;
    // NVDEC reports damage, but not that a picture's references were left out.
    bool entry, damaged, is_spoiled;
    CUVIDEOFORMAT format;
    int surfaces;
    // The decoder that has the earlier pictures, or 0. cuvidDecodePicture sets both.
    long *decoder;
    bool follows_skip, submitted;
};

// The picture whose decode callback is running on this thread, if any.
inline thread_local Coded *offered;
inline thread_local bool in_sequence_callback;

template <typename T>
bool is_zero(const T &value)
{
    const char *bytes = reinterpret_cast<const char *>(&value);
    return std::all_of(bytes, bytes + sizeof value, [](char byte) { return !byte; });
}

}  // namespace standin
