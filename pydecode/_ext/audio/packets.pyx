"""Finding a file's audio stream, listing its packets, and getting them again."""

from libc.errno cimport ENOMEM
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from pydecode._ext cimport libav as av
from pydecode._ext.audio_headers cimport (
    AV_CODEC_ID_ALAC, AV_CODEC_ID_MP3, alac_samples, is_xing_frame, rate_code
)
from pydecode._ext.demuxing.demux cimport Demuxer, fingerprint
from pydecode._ext.demuxing.packets cimport PacketReader
from pydecode._ext.av_log cimport check, enter, leave
from pydecode._ext.demuxing.rows cimport RowReader

from pydecode.errors import MediaError, changed_error


cdef packed struct Row:
    int64_t position
    int64_t pts
    int32_t duration
    int32_t size
    uint32_t fingerprint
    # As far as the packet's header or size tells; else 0.
    int32_t samples
    # Samples that the container wants dropped from here on, and from this packet's end.
    uint32_t skip
    uint32_t padding
    uint8_t key
    uint8_t discard
    # Whether the demuxer knows that some of its bytes are missing.
    uint8_t is_cut
    # Whether it complained on its way to this packet.
    uint8_t follows_error
    uint16_t rate_code
    uint8_t is_xing


# Row, as a NumPy dtype.
ROW_FIELDS = [
    ("position", "i8"), ("pts", "i8"), ("duration", "i4"), ("size", "i4"), ("fingerprint", "u4"),
    ("samples", "i4"), ("skip", "u4"), ("padding", "u4"), ("key", "?"), ("discard", "?"),
    ("is_cut", "?"), ("follows_error", "?"), ("rate_code", "u2"), ("is_xing", "?"),
]


cdef inline uint32_t little_endian(const uint8_t* data) noexcept nogil:
    return data[0] | data[1] << 8 | data[2] << 16 | <uint32_t>data[3] << 24


cdef const av.AVStream* find_audio(Demuxer demuxer, int wanted) noexcept:
    """Stream `wanted`; or for -1 the first that has a decoder, and failing that the first."""
    cdef const av.AVStream* stream
    cdef const av.AVStream* first = NULL
    for i in range(<int>demuxer.context.nb_streams):
        stream = demuxer.context.streams[i]
        if stream.codecpar.codec_type == av.AVMEDIA_TYPE_AUDIO and wanted in (-1, i):
            if av.avcodec_find_decoder(stream.codecpar.codec_id):
                return stream
            first = first if first else stream
    return first


def select_audio(Demuxer demuxer not None, int wanted):
    """Choose the stream that `find_audio` takes. Return the demuxer, or None if there is none."""
    cdef const av.AVStream* stream = find_audio(demuxer, wanted)
    if (
        not stream
        or demuxer.is_byte_stream
        or demuxer.context.ctx_flags & av.AVFMTCTX_NOHEADER
        or stream.codecpar.sample_rate <= 0
        or stream.codecpar.ch_layout.nb_channels <= 0
    ):
        demuxer.probe_streams()
        stream = find_audio(demuxer, wanted)
    return demuxer if stream != NULL and demuxer.select(stream.index) else None


cdef class AudioPackets(PacketReader):
    cdef int reopen(self, bint probe) except -1 with gil:
        self.counted_bytes = self.bytes_read
        self.demuxer = None
        self.next_row = -1
        try:
            self.demuxer = select_audio(self.open_demuxer(probe), self.stream_index)
        except MediaError as error:
            if self.halt.stopped:
                raise  # The storage failed, which says nothing of the file.
            raise changed_error(str(error)) from None
        if self.demuxer is None:
            raise changed_error("its audio stream is gone")
        self.next_row = 0
        return True


cdef class AudioScanner(RowReader):
    cdef av.AVStream* stream
    cdef av.AVCodecParserContext* parser
    cdef av.AVCodecContext* parser_setup
    cdef int errors
    # By row: the configuration that the container gives the decoder from there on.
    cdef readonly dict new_extradata

    def __cinit__(self, Demuxer demuxer not None):
        self.new_extradata, self.errors = {}, demuxer.complaints.count
        self.row_bytes = sizeof(Row)
        self.stream = demuxer.context.streams[demuxer.stream_index]
        self.parser_setup = av.avcodec_alloc_context3(NULL)
        if not self.parser_setup:
            raise MemoryError
        check(av.avcodec_parameters_to_context(self.parser_setup, self.stream.codecpar), NULL)
        cdef int codec = self.stream.codecpar.codec_id
        # These codecs vary their packets' lengths, which a container's clock may be too coarse for.
        if codec in (av.AV_CODEC_ID_FLAC, av.AV_CODEC_ID_OPUS, av.AV_CODEC_ID_VORBIS):
            self.parser = av.av_parser_init(codec)
        # Told that packets are whole, FFmpeg 5.1's Opus parser would not look at them.
        if self.parser and codec != av.AV_CODEC_ID_OPUS:
            self.parser.flags |= av.PARSER_FLAG_COMPLETE_FRAMES

    def __dealloc__(self):
        av.av_parser_close(self.parser)
        av.avcodec_free_context(&self.parser_setup)

    def describe(self):
        return {
            "demuxer": self.demuxer.context.iformat.name.decode(),
            "codec": av.avcodec_get_name(self.stream.codecpar.codec_id).decode(),
            "time_base": (self.stream.time_base.num, self.stream.time_base.den),
            "duration": self.stream.duration,
            "clock_may_jump": bool(self.demuxer.context.iformat.flags & av.AVFMT_TS_DISCONT),
        }

    cdef int fill(self, void* row) except -1 nogil:
        cdef const av.AVPacket* packet = self.packet
        cdef int codec = self.stream.codecpar.codec_id
        cdef uint16_t code = rate_code(codec, packet.data, packet.size)
        cdef size_t size = 0
        cdef const uint8_t* trim = av.av_packet_get_side_data(
            packet, av.AV_PKT_DATA_SKIP_SAMPLES, &size
        )
        (<Row*>row)[0] = Row(
            packet.pos, packet.pts, <int32_t>min(max(packet.duration, 0), INT32_MAX), packet.size,
            fingerprint(packet.data, packet.size), self.count_samples(),
            little_endian(trim) if size >= 8 else 0, little_endian(trim + 4) if size >= 8 else 0,
            packet.flags & av.AV_PKT_FLAG_KEY != 0, packet.flags & av.AV_PKT_FLAG_DISCARD != 0,
            packet.flags & av.AV_PKT_FLAG_CORRUPT != 0,
            self.demuxer.complaints.count != self.errors, code,
            code != 0 and codec == AV_CODEC_ID_MP3 and is_xing_frame(packet.data, packet.size),
        )
        self.errors = self.demuxer.complaints.count
        cdef const uint8_t* extradata = av.av_packet_get_side_data(
            packet, av.AV_PKT_DATA_NEW_EXTRADATA, &size
        )
        if extradata:
            with gil:
                self.new_extradata[self.count] = extradata[:size]
        return 0

    cdef int count_samples(self) except? -1 nogil:
        cdef uint8_t* parsed
        cdef int parsed_size
        cdef av.AVCodecParameters* codec = self.stream.codecpar
        if codec.codec_id == AV_CODEC_ID_ALAC:
            return alac_samples(
                self.packet.data, self.packet.size, codec.extradata, codec.extradata_size
            )
        if not self.parser:
            return av.av_get_audio_frame_duration2(codec, self.packet.size)
        self.parser.duration = 0
        enter()
        if leave(av.av_parser_parse2(
            self.parser, self.parser_setup, &parsed, &parsed_size, self.packet.data,
            self.packet.size, av.AV_NOPTS_VALUE, av.AV_NOPTS_VALUE, -1,
        )) == av.AVERROR(ENOMEM):
            raise MemoryError
        return self.parser.duration
