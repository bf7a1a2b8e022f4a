/* libavcodec alone, on one thread, decoding packets that are already in memory. */
#include <string.h>

#include <libavcodec/avcodec.h>

static int take_pictures(AVCodecContext *decoder, AVFrame *picture)
{
    int count = 0;
    while (avcodec_receive_frame(decoder, picture) >= 0)
        count++;
    return count;
}

/* A size of 0 ends a run. Each packet is followed by FFmpeg's padding.
 * Returns the number of pictures, or a negative number if anything failed. */
int decode(const char *name, const char *extradata, int extradata_size, int count,
           char *const *packets, const int *sizes)
{
    const AVCodec *codec = avcodec_find_decoder(avcodec_descriptor_get_by_name(name)->id);
    AVCodecContext *decoder = avcodec_alloc_context3(codec);
    AVPacket *packet = av_packet_alloc();
    AVFrame *picture = av_frame_alloc();
    decoder->extradata = av_mallocz(extradata_size + AV_INPUT_BUFFER_PADDING_SIZE);
    decoder->extradata_size = extradata_size;
    memcpy(decoder->extradata, extradata, extradata_size);
    decoder->thread_count = 1;
    int pictures = avcodec_open2(decoder, codec, NULL);
    for (int i = 0; i < count && pictures >= 0; i++) {
        packet->data = (uint8_t *)packets[i];
        packet->size = sizes[i];
        if (avcodec_send_packet(decoder, sizes[i] ? packet : NULL) < 0)
            pictures = -1;
        else
            pictures += take_pictures(decoder, picture);
        if (!sizes[i])
            avcodec_flush_buffers(decoder);
    }
    av_frame_free(&picture);
    av_packet_free(&packet);
    avcodec_free_context(&decoder);
    return pictures;
}
