/* Writes what libavcodec exports in a plain decode: for each frame, a row of its type and its
 * number of vectors, and then a row for each of those. A row is ten 32-bit integers. */
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/motion_vector.h>

static void write_frame(const AVFrame *frame)
{
    const AVFrameSideData *side = av_frame_get_side_data(frame, AV_FRAME_DATA_MOTION_VECTORS);
    int32_t head[10] = {av_get_picture_type_char(frame->pict_type),
                        side ? side->size / sizeof(AVMotionVector) : 0};
    fwrite(head, sizeof head, 1, stdout);
    for (int i = 0; i < head[1]; i++) {
        AVMotionVector v = ((const AVMotionVector *)side->data)[i];
        int32_t row[10] = {v.source, v.w, v.h, v.src_x, v.src_y, v.dst_x, v.dst_y,
                           v.motion_scale, v.motion_x, v.motion_y};
        fwrite(row, sizeof row, 1, stdout);
    }
}

int main(int count, char **words)
{
    AVFormatContext *file = NULL;
    const AVCodec *codec;
    if (avformat_open_input(&file, words[1], NULL, NULL) || avformat_find_stream_info(file, NULL) < 0)
        return 1;
    int stream = av_find_best_stream(file, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0);
    if (stream < 0)
        return 1;
    AVCodecContext *decoder = avcodec_alloc_context3(codec);
    avcodec_parameters_to_context(decoder, file->streams[stream]->codecpar);
    decoder->export_side_data = AV_CODEC_EXPORT_DATA_MVS;
    if (avcodec_open2(decoder, codec, NULL))
        return 1;
    AVPacket *packet = av_packet_alloc();
    AVFrame *frame = av_frame_alloc();
    for (int more = 1; more; av_packet_unref(packet)) {
        more = av_read_frame(file, packet) >= 0;
        if (!more || packet->stream_index == stream)
            avcodec_send_packet(decoder, more ? packet : NULL);
        while (!avcodec_receive_frame(decoder, frame))
            write_frame(frame);
    }
    return 0;
}
