/* Every difference between FFmpeg 5.1 and 9 that the extensions have to know of. */
#ifndef PYDECODE_COMPAT_H
#define PYDECODE_COMPAT_H

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

/* NULL unless it has `bytes` at least. FFmpeg 6.1 moved it into the codec parameters. */
static inline const uint8_t *stream_side_data(const AVStream *stream, int kind, size_t bytes)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
    const AVPacketSideData *found = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, kind);
    return found && found->size >= bytes ? found->data : NULL;
#else
    size_t size = 0;
    const uint8_t *found = av_stream_get_side_data(stream, kind, &size);
    return size >= bytes ? found : NULL;
#endif
}

static inline const int32_t *stream_display_matrix(const AVStream *stream)
{
    return (const int32_t *)stream_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, 9 * sizeof(int32_t));
}

/* FFmpeg 6.1 turned the field into a flag. */
static inline int frame_is_interlaced(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    return !!(frame->flags & AV_FRAME_FLAG_INTERLACED);
#else
    return frame->interlaced_frame;
#endif
}

static inline int frame_is_top_field_first(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_TOP_FIELD_FIRST
    return !!(frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST);
#else
    return frame->top_field_first;
#endif
}

static inline void flag_frame_interlaced(AVFrame *frame, int is_interlaced)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    frame->flags &= ~AV_FRAME_FLAG_INTERLACED;
    frame->flags |= is_interlaced ? AV_FRAME_FLAG_INTERLACED : 0;
#else
    frame->interlaced_frame = is_interlaced;
#endif
}

/* Before FFmpeg 6, frame threads wait for the calling thread to run a callback, unless told. */
static inline void allow_callbacks_on_any_thread(AVCodecContext *context)
{
#if LIBAVCODEC_VERSION_MAJOR < 60
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    context->thread_safe_callbacks = 1;
#pragma GCC diagnostic pop
#endif
}

#endif
