# The part of FFmpeg's API that the extensions use. Enums are declared as int.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "<stdarg.h>" nogil:
    ctypedef struct va_list:
        pass


cdef extern from "<libavutil/avutil.h>" nogil:
    const int64_t AV_NOPTS_VALUE
    enum:
        AVERROR_EOF
        AVERROR_EXIT
        AVERROR_INVALIDDATA
        AVMEDIA_TYPE_VIDEO
        AVMEDIA_TYPE_AUDIO
        AV_LOG_QUIET
        AV_LOG_ERROR
        AV_LOG_INFO

    ctypedef struct AVRational:
        int num
        int den

    ctypedef struct AVClass:
        int parent_log_context_offset

    int AVERROR(int)
    int av_strerror(int, char*, size_t)
    const char* av_version_info()
    void* av_malloc(size_t)
    void* av_mallocz(size_t)
    void av_free(void*)
    void av_freep(void*)
    int av_log_format_line2(void*, int, const char*, va_list, char*, int, int*)
    void av_log_set_callback(void (*)(void*, int, const char*, va_list) noexcept nogil)
    void av_log_default_callback(void*, int, const char*, va_list)


cdef extern from "<libavutil/cpu.h>" nogil:
    enum:
        AV_CPU_FLAG_AVX2
        AV_CPU_FLAG_SLOW_GATHER

    int av_get_cpu_flags()
    void av_force_cpu_flags(int)


cdef extern from "<libavutil/dict.h>" nogil:
    ctypedef struct AVDictionary:
        pass

    int av_dict_set(AVDictionary**, const char*, const char*, int)
    int av_dict_set_int(AVDictionary**, const char*, int64_t, int)
    void av_dict_free(AVDictionary**)


cdef extern from "<libavutil/opt.h>" nogil:
    const void* av_opt_find(void*, const char*, const char*, int, int)
    int av_opt_set_int(void*, const char*, int64_t, int)


cdef extern from "<libavutil/murmur3.h>" nogil:
    struct AVMurMur3:
        pass

    AVMurMur3* av_murmur3_alloc()
    void av_murmur3_init(AVMurMur3*)
    void av_murmur3_update(AVMurMur3*, const uint8_t*, size_t)
    void av_murmur3_final(AVMurMur3*, uint8_t*)


cdef extern from "<libavutil/pixdesc.h>" nogil:
    enum:
        AV_PIX_FMT_GRAY8
        AV_PIX_FMT_GRAY16
        AV_PIX_FMT_RGB24
        AV_PIX_FMT_BGR24
        AV_PIX_FMT_RGB48
        AV_PIX_FMT_YUV420P
        AV_PIX_FMT_YUVJ420P
        AV_PIX_FMT_YUV444P16
        AV_PIX_FMT_CUDA
        AV_PIX_FMT_FLAG_ALPHA
        AV_PIX_FMT_FLAG_BE
        AV_PIX_FMT_FLAG_FLOAT
        AV_PIX_FMT_FLAG_PAL
        AV_PIX_FMT_FLAG_BITSTREAM
        AV_PIX_FMT_FLAG_PLANAR
        AV_PIX_FMT_FLAG_RGB
        AV_PIX_FMT_FLAG_BAYER
        AVCOL_RANGE_UNSPECIFIED
        AVCOL_RANGE_JPEG
        AVCOL_SPC_RGB
        AVPALETTE_SIZE

    ctypedef int AVPixelFormat "enum AVPixelFormat"

    ctypedef struct AVComponentDescriptor:
        int plane
        int step
        int offset
        int shift
        int depth

    ctypedef struct AVPixFmtDescriptor:
        const char* name
        uint8_t nb_components
        uint8_t log2_chroma_w
        uint8_t log2_chroma_h
        uint64_t flags
        AVComponentDescriptor comp[4]

    const AVPixFmtDescriptor* av_pix_fmt_desc_get(int)
    int av_pix_fmt_count_planes(int)
    int av_get_pix_fmt(const char*)
    const char* av_get_pix_fmt_name(int)
    const char* av_color_range_name(int)
    const char* av_color_space_name(int)
    const char* av_color_primaries_name(int)
    const char* av_color_transfer_name(int)


cdef extern from "<libavutil/imgutils.h>" nogil:
    int av_image_get_buffer_size(int, int, int, int)
    int av_image_get_linesize(int, int, int)


cdef extern from "<libavutil/channel_layout.h>" nogil:
    enum:
        AV_CHANNEL_ORDER_UNSPEC

    ctypedef struct AVChannelLayout:
        int order
        int nb_channels

    void av_channel_layout_default(AVChannelLayout*, int)
    int av_channel_layout_copy(AVChannelLayout*, const AVChannelLayout*)
    int av_channel_layout_compare(const AVChannelLayout*, const AVChannelLayout*)
    int av_channel_layout_describe(const AVChannelLayout*, char*, size_t)
    int av_channel_layout_from_string(AVChannelLayout*, const char*)
    void av_channel_layout_uninit(AVChannelLayout*)


cdef extern from "<libavutil/frame.h>" nogil:
    enum:
        AV_SAMPLE_FMT_FLTP
        AV_FRAME_DATA_SKIP_SAMPLES
        AV_FRAME_DATA_DISPLAYMATRIX

    ctypedef struct AVFrameSideData:
        uint8_t* data
        size_t size

    ctypedef struct AVFrame:
        uint8_t* data[8]
        int linesize[8]
        int width
        int height
        int format
        int64_t pts
        AVRational sample_aspect_ratio
        int color_range
        int color_primaries
        int color_trc
        int colorspace
        int decode_error_flags
        uint8_t** extended_data
        int nb_samples
        int sample_rate
        AVChannelLayout ch_layout

    AVFrame* av_frame_alloc()
    void av_frame_free(AVFrame**)
    AVFrame* av_frame_clone(const AVFrame*)
    void av_frame_unref(AVFrame*)
    void av_frame_move_ref(AVFrame*, AVFrame*)
    int av_frame_get_buffer(AVFrame*, int)
    AVFrameSideData* av_frame_get_side_data(const AVFrame*, int)


cdef extern from "<libavcodec/avcodec.h>" nogil:
    enum:
        AV_CODEC_ID_NONE
        AV_CODEC_ID_H264
        AV_CODEC_ID_HEVC
        AV_CODEC_ID_MJPEG
        AV_CODEC_ID_FFV1
        AV_CODEC_ID_VP8
        AV_CODEC_ID_FLAC
        AV_CODEC_ID_OPUS
        AV_CODEC_ID_VORBIS
        AV_INPUT_BUFFER_PADDING_SIZE
        AV_PKT_FLAG_KEY
        AV_PKT_FLAG_CORRUPT
        AV_PKT_FLAG_DISCARD
        AV_PKT_DATA_PALETTE
        AV_PKT_DATA_NEW_EXTRADATA
        AV_PKT_DATA_SKIP_SAMPLES
        AV_CODEC_FLAG_UNALIGNED
        AV_CODEC_FLAG_OUTPUT_CORRUPT
        AV_CODEC_FLAG2_SKIP_MANUAL
        AV_EF_EXPLODE
        AVDISCARD_ALL
        FF_THREAD_FRAME
        FF_THREAD_SLICE
        PARSER_FLAG_COMPLETE_FRAMES

    ctypedef struct AVPacket:
        uint8_t* data
        int size
        int stream_index
        int flags
        int64_t pts
        int64_t dts
        int64_t duration
        int64_t pos

    ctypedef struct AVCodec:
        const char* name
        int id

    ctypedef struct AVCodecDescriptor:
        int id

    ctypedef struct AVCodecParameters:
        int codec_type
        int codec_id
        uint32_t codec_tag
        uint8_t* extradata
        int extradata_size
        int format
        int bits_per_coded_sample
        int width
        int height
        int field_order
        int color_range
        int color_primaries
        int color_trc
        int color_space
        int sample_rate
        AVChannelLayout ch_layout
        int64_t bit_rate
        int bits_per_raw_sample
        int block_align
        int frame_size
        int initial_padding
        int profile

    ctypedef struct AVCodecParserContext:
        int flags
        int duration

    ctypedef struct AVCodecContext:
        void* priv_data
        void* opaque
        int codec_id
        uint32_t codec_tag
        uint8_t* extradata
        int extradata_size
        int pix_fmt
        int bits_per_coded_sample
        int width
        int height
        int field_order
        int color_range
        int color_primaries
        int color_trc
        int colorspace
        int has_b_frames
        int flags
        int flags2
        int err_recognition
        int thread_count
        int thread_type
        int64_t max_pixels
        AVPixelFormat (*get_format)(AVCodecContext*, const AVPixelFormat*) noexcept nogil
        int (*get_buffer2)(AVCodecContext*, AVFrame*, int) noexcept nogil

    AVPacket* av_packet_alloc()
    void av_packet_free(AVPacket**)
    void av_packet_unref(AVPacket*)
    int av_new_packet(AVPacket*, int)
    void av_shrink_packet(AVPacket*, int)
    int av_grow_packet(AVPacket*, int)
    int av_packet_make_writable(AVPacket*)
    void av_packet_free_side_data(AVPacket*)
    uint8_t* av_packet_get_side_data(const AVPacket*, int, size_t*)
    uint8_t* av_packet_new_side_data(AVPacket*, int, size_t)

    const AVClass* avcodec_get_class()
    const char* avcodec_get_name(int)
    const AVCodecDescriptor* avcodec_descriptor_get_by_name(const char*)
    const AVCodec* avcodec_find_decoder(int)
    AVPixelFormat avcodec_default_get_format(AVCodecContext*, const AVPixelFormat*)
    int avcodec_default_get_buffer2(AVCodecContext*, AVFrame*, int)
    AVCodecContext* avcodec_alloc_context3(const AVCodec*)
    void avcodec_free_context(AVCodecContext**)
    int avcodec_open2(AVCodecContext*, const AVCodec*, AVDictionary**)
    int avcodec_send_packet(AVCodecContext*, const AVPacket*)
    int avcodec_receive_frame(AVCodecContext*, AVFrame*)
    void avcodec_flush_buffers(AVCodecContext*)

    AVCodecParameters* avcodec_parameters_alloc()
    void avcodec_parameters_free(AVCodecParameters**)
    int avcodec_parameters_to_context(AVCodecContext*, const AVCodecParameters*)
    int av_get_audio_frame_duration2(AVCodecParameters*, int)

    AVCodecParserContext* av_parser_init(int)
    void av_parser_close(AVCodecParserContext*)
    int av_parser_parse2(
        AVCodecParserContext*, AVCodecContext*, uint8_t**, int*, const uint8_t*, int,
        int64_t, int64_t, int64_t,
    )


cdef extern from "<libavformat/avformat.h>" nogil:
    enum:
        AVSEEK_SIZE
        AVSEEK_FORCE
        AVSEEK_FLAG_BACKWARD
        AVSEEK_FLAG_BYTE
        AVFMT_FLAG_NOFILLIN
        AVFMT_FLAG_NOPARSE
        AVFMT_NOFILE
        AVFMT_NOTIMESTAMPS
        AVFMT_TS_DISCONT
        AVFMTCTX_NOHEADER
        AV_DISPOSITION_ATTACHED_PIC

    ctypedef struct AVIOContext:
        uint8_t* buffer
        int error
        int direct

    ctypedef struct AVInputFormat:
        const char* name
        int flags
        const AVClass* priv_class

    ctypedef struct AVStream:
        int index
        int id
        AVDictionary* metadata
        AVCodecParameters* codecpar
        AVRational time_base
        AVRational avg_frame_rate
        AVRational r_frame_rate
        AVRational sample_aspect_ratio
        int64_t nb_frames
        int64_t start_time
        int64_t duration
        int disposition
        int discard

    ctypedef struct AVFormatContext:
        const AVInputFormat* iformat
        void* priv_data
        AVIOContext* pb
        int ctx_flags
        int flags
        unsigned int nb_streams
        AVStream** streams
        void* opaque
        int (*io_open)(
            AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**
        ) noexcept nogil

    AVIOContext* avio_alloc_context(
        uint8_t*, int, int, void*,
        int (*)(void*, uint8_t*, int) noexcept nogil,
        void*,
        int64_t (*)(void*, int64_t, int) noexcept nogil,
    )
    void avio_context_free(AVIOContext**)
    int64_t avio_tell(AVIOContext*)

    const AVClass* avformat_get_class()
    int av_probe_input_buffer2(
        AVIOContext*, const AVInputFormat**, const char*, void*, unsigned int, unsigned int
    )
    AVFormatContext* avformat_alloc_context()
    int avformat_open_input(AVFormatContext**, const char*, const AVInputFormat*, AVDictionary**)
    int avformat_find_stream_info(AVFormatContext*, AVDictionary**)
    void avformat_close_input(AVFormatContext**)
    enum:
        AVINDEX_KEYFRAME
        AVINDEX_DISCARD_FRAME
        AVSEEK_FLAG_ANY

    ctypedef struct AVIndexEntry:
        int64_t pos
        int64_t timestamp
        int flags
        int size

    int avformat_index_get_entries_count(const AVStream*)
    const AVIndexEntry* avformat_index_get_entry(AVStream*, int)
    int av_read_frame(AVFormatContext*, AVPacket*)
    int av_seek_frame(AVFormatContext*, int, int64_t, int)


cdef extern from "<libswscale/swscale.h>" nogil:
    enum:
        SWS_AREA
        SWS_BICUBIC
        SWS_BILINEAR
        SWS_CS_ITU601
        SWS_POINT

    struct SwsContext:
        pass

    SwsContext* sws_alloc_context()
    int sws_init_context(SwsContext*, void*, void*)
    void sws_freeContext(SwsContext*)
    const int* sws_getCoefficients(int)
    int sws_getColorspaceDetails(SwsContext*, int**, int*, int**, int*, int*, int*, int*)
    int sws_setColorspaceDetails(SwsContext*, const int*, int, const int*, int, int, int, int)
    int sws_scale(
        SwsContext*, const uint8_t* const*, const int*, int, int, uint8_t* const*, const int*
    )


cdef extern from "<libswresample/swresample.h>" nogil:
    ctypedef struct SwrContext:
        pass

    int swr_alloc_set_opts2(
        SwrContext**, AVChannelLayout*, int, int, AVChannelLayout*, int, int, int, void*
    )
    int swr_set_matrix(SwrContext*, const double*, int)
    int swr_init(SwrContext*)
    int swr_convert(SwrContext*, uint8_t**, int, const uint8_t**, int)
    void swr_free(SwrContext**)


cdef extern from "compat.h" nogil:
    const int32_t* stream_display_matrix(const AVStream*)
    bint frame_is_interlaced(const AVFrame*)
    void allow_callbacks_on_any_thread(AVCodecContext*)
