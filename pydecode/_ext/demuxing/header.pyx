"""What a container's header says of all its streams."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from pydecode._ext cimport libav as av
from pydecode._ext.av_log cimport enter, leave
from pydecode._ext.demuxing.demux cimport Demuxer


cdef extern from "<libavformat/avformat.h>" nogil:
    enum:
        AV_TIME_BASE
        AV_DICT_IGNORE_SUFFIX

    ctypedef struct Totals "AVFormatContext":
        int64_t duration
        int64_t bit_rate
        av.AVDictionary* metadata

    ctypedef struct Tag "AVDictionaryEntry":
        char* key
        char* value

    ctypedef struct CodecTag "struct AVCodecTag":
        pass

    ctypedef struct Descriptor "AVCodecDescriptor":
        int id

    ctypedef struct Parsed "AVCodecParserContext":
        int width, height

    int av_find_best_stream(av.AVFormatContext*, int, int, int, void*, int)
    unsigned int avutil_version()
    const char* av_get_media_type_string(int)
    const char* av_get_sample_fmt_name(int)
    const Tag* av_dict_get(const av.AVDictionary*, const char*, const Tag*, int)
    const CodecTag* avformat_get_riff_video_tags()
    const CodecTag* avformat_get_mov_video_tags()
    unsigned int av_codec_get_tag(const CodecTag* const*, int)
    const Descriptor* avcodec_descriptor_get_by_name(const char*)


cdef extern from "compat.h" nogil:
    enum:
        AV_PKT_DATA_DOVI_CONF

    const void* stream_side_data(const av.AVStream*, int kind, size_t bytes)


cdef extern from "<libavutil/dovi_meta.h>" nogil:
    ctypedef struct DolbyRecord "AVDOVIDecoderConfigurationRecord":
        int profile "dv_profile"
        int compatibility "dv_bl_signal_compatibility_id"


cdef enum:
    # As far as the compatibility.
    DOLBY_RECORD_BYTES = 8
    # A stream that was cut anywhere has its headers within so many.
    MAX_PARSED_PACKETS = 300


cdef object name_or_none(const char* name):
    return name.decode() if name else None


cdef dict tags_in(const av.AVDictionary* metadata):
    cdef const Tag* tag = av_dict_get(metadata, "", NULL, AV_DICT_IGNORE_SUFFIX)
    tags = {}
    while tag:
        name = tag.key.decode("utf-8", "replace")
        # Matroska writes in capitals the names that other containers have in small letters.
        tags[name.lower() if name.isupper() else name] = tag.value.decode("utf-8", "replace")
        tag = av_dict_get(metadata, "", tag, AV_DICT_IGNORE_SUFFIX)
    return tags


def read_tags(Demuxer demuxer not None, unsigned int number):
    """The container's, and over them those of a stream."""
    if number >= demuxer.context.nb_streams:
        raise IndexError("no such stream")
    tags = tags_in((<const Totals*>demuxer.context).metadata)
    tags.update(tags_in(demuxer.context.streams[number].metadata))
    return tags


def describe_stream(Demuxer demuxer not None, unsigned int number):
    if number >= demuxer.context.nb_streams:
        raise IndexError("no such stream")
    cdef const av.AVInputFormat* container = demuxer.context.iformat
    cdef const av.AVStream* stream = demuxer.context.streams[number]
    cdef const av.AVCodecParameters* codec = stream.codecpar
    cdef const int32_t* matrix = av.stream_display_matrix(stream)
    cdef const DolbyRecord* dolby = <const DolbyRecord*>stream_side_data(
        stream, AV_PKT_DATA_DOVI_CONF, DOLBY_RECORD_BYTES
    )
    return {
        "container": container.name.decode(),
        "has_timestamps": demuxer.has_timestamps,
        "clock_may_jump": bool(container.flags & av.AVFMT_TS_DISCONT),
        "kind": name_or_none(av_get_media_type_string(codec.codec_type)) or "unknown",
        "time_base": (stream.time_base.num, stream.time_base.den),
        "start": None if stream.start_time == av.AV_NOPTS_VALUE else stream.start_time,
        "duration": stream.duration if stream.duration > 0 else None,
        "bit_rate": codec.bit_rate,
        "listed_packets": stream.nb_frames,
        "base_rate": (stream.r_frame_rate.num, stream.r_frame_rate.den),
        "average_rate": (stream.avg_frame_rate.num, stream.avg_frame_rate.den),
        "sample_aspect": (stream.sample_aspect_ratio.num, stream.sample_aspect_ratio.den),
        "display_matrix": [matrix[i] for i in range(9)] if matrix else None,
        "dolby_vision": (dolby.profile, dolby.compatibility) if dolby else None,
        "is_encrypted": av_dict_get(stream.metadata, "enc_key_id", NULL, 0) != NULL,
        "extradata": codec.extradata[:codec.extradata_size] if codec.extradata else b"",
        # The fields of pydecode.index.stream.Codec.
        "codec": {
            "name": av.avcodec_get_name(codec.codec_id).decode(),
            "tag": codec.codec_tag,
            "width": codec.width,
            "height": codec.height,
            "pixel_format": name_or_none(av.av_get_pix_fmt_name(codec.format)) or "",
            "bits_per_sample": codec.bits_per_coded_sample,
            "field_order": codec.field_order,
            "color_range": codec.color_range,
            "color_space": codec.color_space,
            "color_primaries": codec.color_primaries,
            "color_transfer": codec.color_trc,
        },
        "color_space": name_or_none(av.av_color_space_name(codec.color_space)),
        "color_primaries": name_or_none(av.av_color_primaries_name(codec.color_primaries)),
        "color_transfer": name_or_none(av.av_color_transfer_name(codec.color_trc)),
        "sample_format": name_or_none(av_get_sample_fmt_name(codec.format)),
        "sample_rate": codec.sample_rate,
        "channels": codec.ch_layout.nb_channels,
    }


def parse_picture_size(Demuxer demuxer not None):
    """The width and height that FFmpeg's parser finds in the first packets, or None."""
    cdef const av.AVCodecParameters* codec = demuxer.context.streams[demuxer.stream_index].codecpar
    cdef av.AVCodecParserContext* parser = av.av_parser_init(codec.codec_id)
    if not parser:
        return None
    cdef const Parsed* found = <const Parsed*>parser
    cdef av.AVCodecContext* setup = av.avcodec_alloc_context3(NULL)
    cdef av.AVPacket* packet = av.av_packet_alloc()
    cdef uint8_t* parsed
    cdef int parsed_size, _
    try:
        if not (setup and packet) or av.avcodec_parameters_to_context(setup, codec) < 0:
            raise MemoryError
        parser.flags |= av.PARSER_FLAG_COMPLETE_FRAMES
        with nogil:
            for _ in range(MAX_PARSED_PACKETS):
                if min(found.width, found.height) > 0 or demuxer.read(packet) < 0:
                    break
                enter()
                leave(av.av_parser_parse2(
                    parser, setup, &parsed, &parsed_size, packet.data, packet.size, 0, 0, -1
                ))
        demuxer.halt.raise_if_stopped()
        return (found.width, found.height) if min(found.width, found.height) > 0 else None
    finally:
        av.av_parser_close(parser)
        av.avcodec_free_context(&setup)
        av.av_packet_free(&packet)


def describe_container(Demuxer demuxer not None):
    cdef av.AVFormatContext* context = demuxer.context
    cdef const Totals* totals = <const Totals*>context
    return {
        "container": context.iformat.name.decode(),
        "seconds": totals.duration / <double>AV_TIME_BASE if totals.duration > 0 else None,
        "bit_rate": totals.bit_rate,
        "video": av_find_best_stream(context, av.AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0),
        "audio": av_find_best_stream(context, av.AVMEDIA_TYPE_AUDIO, -1, -1, NULL, 0),
        "streams": [describe_stream(demuxer, i) for i in range(context.nb_streams)],
    }


def usual_codec_tag(str codec not None):
    """The four letters that AVI has for a codec, or else QuickTime, as a number; or 0."""
    cdef const Descriptor* descriptor = avcodec_descriptor_get_by_name(codec.encode())
    cdef const CodecTag* tables[3]
    tables[0], tables[1] = avformat_get_riff_video_tags(), avformat_get_mov_video_tags()
    tables[2] = NULL
    return av_codec_get_tag(tables, descriptor.id) if descriptor else 0


def ffmpeg_major_version():
    """libavutil 57 came with FFmpeg 5, and both have risen together since."""
    return (avutil_version() >> 16) - 52
