"""libavformat over a Storage: one stream's packets."""

from libc cimport errno as system
from libc.errno cimport EINVAL, ENOMEM
from libc.stdio cimport SEEK_CUR, SEEK_END, SEEK_SET
from libc.stdlib cimport calloc, free

from pydecode._ext.av_log cimport check, enter, leave, watch_demuxer
from pydecode._ext.demuxing.cues cimport stream_to_seek
from pydecode._ext.demuxing.storage cimport SequentialStorage

from functools import partial

from pydecode._containers import container_named
from pydecode._ext.bitstream.raw import guess_raw_format
from pydecode._ext.demuxing.storage import CallbackStorage
from pydecode.errors import Kind, MediaError
from pydecode.limits import LISTED_PACKETS


cdef extern from "<libavformat/avformat.h>" nogil:
    enum:
        AVPROBE_PADDING_SIZE
        AVPROBE_SCORE_RETRY

    ctypedef struct AVProbeData:
        const char* filename
        unsigned char* buf
        int buf_size
        const char* mime_type

    ctypedef struct Placed "AVIOContext":
        int64_t pos
        int seekable
        void* seek

    const av.AVInputFormat* av_find_input_format(const char*)
    const av.AVInputFormat* av_probe_input_format3(const AVProbeData*, int is_opened, int* score)
    void av_packet_move_ref(av.AVPacket*, av.AVPacket*)
    int av_opt_set(void*, const char* name, const char* value, int flags)


cdef enum:
    BUFFER_BYTES = 32768
    RAW_HEAD_BYTES = 65536
    # Read errors in a row, each further into the file, after which the rest is given up.
    MAX_READ_ERRORS = 10000
    # Packets of other streams, after which a stream is taken to have no video.
    MAX_OTHER_PACKETS = 2000

UNKNOWN_FORMAT = "it is not in any video format that FFmpeg knows"
# Formats that name other files or addresses instead of holding a video.
REFERRING_FORMATS = {
    "avisynth", "concat", "dash", "hls", "image2", "imf", "rtp", "rtsp", "sdp", "vapoursynth",
    "webm_dash_manifest",
}
# Their packets come as a sample table lists them, for a scan and a listing alike.
UNPARSED_CODECS = (b"h264", b"hevc", b"vp9", b"av1")
# Formats that would draw text as if it were a video.
TEXT_FORMATS = {"adf", "bin", "idf", "tty", "xbin"}


cdef int read_bytes(void* opaque, uint8_t* target, int count) noexcept nogil:
    return (<Demuxer>opaque).fill(target, count)


cdef int64_t seek_bytes(void* opaque, int64_t offset, int whence) noexcept nogil:
    whence &= ~av.AVSEEK_FORCE
    if whence == av.AVSEEK_SIZE:
        return (<Demuxer>opaque).storage.size
    if whence == SEEK_CUR:
        offset += (<Demuxer>opaque).offset
    elif whence == SEEK_END:
        offset += (<Demuxer>opaque).storage.size
    elif whence != SEEK_SET:
        return av.AVERROR(EINVAL)
    if offset < 0:
        return av.AVERROR(EINVAL)
    (<Demuxer>opaque).offset = offset
    return offset


cdef bint is_video(const av.AVStream* stream) noexcept:
    return stream.codecpar.codec_type == av.AVMEDIA_TYPE_VIDEO


cdef bint is_bare(const av.AVFormatContext* context) noexcept:
    """Tell whether there is no container, and so no timestamps but those that FFmpeg makes up."""
    # Older releases lack the flag, but all their demuxers of bare streams have this option.
    return context.iformat.flags & av.AVFMT_NOTIMESTAMPS != 0 or (
        context.iformat.priv_class != NULL
        and av.av_opt_find(context.priv_data, "raw_packet_size", NULL, 0, 0) != NULL
    )


cdef bint is_described(const av.AVStream* stream) noexcept:
    return (
        stream.codecpar.codec_id != av.AV_CODEC_ID_NONE
        and stream.codecpar.width > 0
        and stream.avg_frame_rate.num > 0
    )


def probe_format(bytes head not None):
    """The demuxer for a stream that begins so, or nothing; and FFmpeg's score, up to 100."""
    cdef bytearray padded = bytearray(head + bytes(AVPROBE_PADDING_SIZE))
    cdef AVProbeData data = AVProbeData("", padded, len(head), NULL)
    cdef const av.AVInputFormat* kind
    cdef int score = 0
    with nogil:
        enter()
        kind = av_probe_input_format3(&data, True, &score)
        leave(0)
    if not kind or kind.name.decode() in TEXT_FORMATS:
        return "", 0
    return kind.name.decode().partition(",")[0], score


cdef class Demuxer:
    def __cinit__(self, Storage storage not None, Halt halt not None, bint follows_index=False):
        self.storage = storage
        self.halt = halt
        self.stream_index, self.latest_dts = -1, av.AV_NOPTS_VALUE

    def __init__(self, Storage storage, Halt halt, bint follows_index=False):
        cdef SequentialStorage stream = storage if isinstance(storage, SequentialStorage) else None
        cdef const av.AVInputFormat* kind
        cdef av.AVDictionary* options = NULL
        cdef uint8_t* buffer = <uint8_t*>av.av_malloc(BUFFER_BYTES)
        cdef int code
        if buffer:
            self.io = av.avio_alloc_context(
                buffer, BUFFER_BYTES, 0, <void*>self, read_bytes, NULL, seek_bytes
            )
        if not self.io:
            av.av_free(buffer)
            raise MemoryError
        if stream is None:
            kind = self.find_format()
        else:
            kind = av_find_input_format(stream.format_name)
            (<Placed*>self.io).pos, (<Placed*>self.io).seekable = stream.position, False
            (<Placed*>self.io).seek = NULL
        if not kind:
            raise MediaError(UNKNOWN_FORMAT)
        if kind.name.decode() in REFERRING_FORMATS or kind.flags & av.AVFMT_NOFILE:
            raise MediaError(
                f"it is a playlist or script ({kind.name.decode()}) that refers to other files"
            )
        container = container_named(kind.name.decode())
        self.clock_period, self.trusts_sizes = container.clock_period, container.trusts_sizes
        self.context = av.avformat_alloc_context()
        if not self.context:
            raise MemoryError
        watch_demuxer(self.context, &self.complaints)
        # Covers demuxers that open a nested context, which does not inherit our io_open.
        code = av.av_dict_set(&options, "protocol_whitelist", "none", 0)
        if follows_index and code >= 0:
            code = av.av_dict_set(&options, "fflags", "+sortdts", 0)
        if code >= 0:
            # No sooner: a context that was never opened would close it as its own.
            self.context.pb = self.io
            with nogil:
                enter()
                code = leave(av.avformat_open_input(&self.context, "", kind, &options))
        av.av_dict_free(&options)
        halt.raise_if_stopped()
        check(code, &self.complaints)

    def __dealloc__(self):
        av.av_packet_free(&self.first)
        av.avformat_close_input(&self.context)
        if self.io:
            av.av_freep(&self.io.buffer)
            av.avio_context_free(&self.io)

    cdef const av.AVInputFormat* find_format(self) except NULL:
        cdef const av.AVInputFormat* kind = NULL
        cdef int code
        # FFmpeg never sees the name: content alone decides, for paths and bytes alike.
        with nogil:
            enter()
            code = leave(av.av_probe_input_buffer2(self.io, &kind, "", NULL, 0, 0))
        self.halt.raise_if_stopped()
        if code == av.AVERROR_INVALIDDATA or 0 <= code <= AVPROBE_SCORE_RETRY:
            name = guess_raw_format(self.storage.read(0, RAW_HEAD_BYTES)).encode()
            if av_find_input_format(name):
                kind, code = av_find_input_format(name), 0
        if code == av.AVERROR_INVALIDDATA or (code >= 0 and kind.name.decode() in TEXT_FORMATS):
            raise MediaError(UNKNOWN_FORMAT)
        check(code, NULL)
        listed = container_named(kind.name.decode()).listed_packets(self.storage)
        if listed > LISTED_PACKETS.most(self.storage.size):
            raise LISTED_PACKETS.refusal(self.storage.size)
        return kind

    cdef int fill(self, uint8_t* target, int count) noexcept nogil:
        cdef int cause = system.errno
        cdef int64_t done = min(count, max(self.storage.size - self.offset, 0))
        if not self.is_blind:
            done = self.storage.read_into(target, self.offset, count, self.halt)
        system.errno = cause  # `leave` has yet to see it.
        if done <= 0:
            return av.AVERROR_EXIT if done else av.AVERROR_EOF
        self.offset += done
        self.bytes_read += done
        return <int>done

    cpdef int probe_streams(self, bint decodes=True) except -1:
        """Let libavformat read and decode ahead, to fill in what the header left out."""
        cdef int64_t max_pixels = self.halt.limits.probed_pixels(self.storage.size)
        cdef unsigned int count = self.context.nb_streams
        cdef av.AVDictionary** options = <av.AVDictionary**>calloc(count + 1, sizeof(void*))
        cdef int code = 0
        if not options:
            raise MemoryError
        if not decodes:
            code = av_opt_set(self.context, "codec_whitelist", "none", 0)
        for i in range(count):
            code = min(code, av.av_dict_set_int(&options[i], "max_pixels", max_pixels, 0))
        if code >= 0:
            with nogil:
                enter()
                code = leave(av.avformat_find_stream_info(self.context, options))
        for i in range(count):
            av.av_dict_free(&options[i])
        free(options)
        self.halt.raise_if_stopped()
        # Any other failure concerns some stream's details; the scan judges the chosen one.
        return check(code, NULL) if code == av.AVERROR(ENOMEM) else 0

    def find_video(self, wanted):
        cdef const av.AVStream* stream
        for i in range(self.context.nb_streams):
            stream = self.context.streams[i]
            if wanted is None:
                if is_video(stream) and not stream.disposition & av.AV_DISPOSITION_ATTACHED_PIC:
                    return i
            elif i == wanted and is_video(stream):
                return i
        return -1

    def select_video(self, wanted, bint decodes=True):
        """Choose stream `wanted`, or for None the first video stream that is not cover art."""
        cdef int found = self.find_video(wanted)
        if found < 0 or self.is_byte_stream or not is_described(self.context.streams[found]):
            self.probe_streams(decodes)
        self.select_listed(wanted)

    def await_video(self, wanted):
        """Choose as `select_video` does, but read no further than the stream's first packet."""
        cdef int found, code = 0
        self.first = av.av_packet_alloc()
        if not self.first:
            raise MemoryError
        for _ in range(MAX_OTHER_PACKETS):
            found = self.find_video(wanted)
            if code < 0 or (self.first.size and self.first.stream_index == found):
                break
            if found >= 0:
                # libavformat would hold the video back while it probed another stream.
                self.select(found)
            av.av_packet_unref(self.first)
            with nogil:
                enter()
                code = leave(av.av_read_frame(self.context, self.first))
            self.halt.raise_if_stopped()
        self.select_listed(wanted)

    def select_listed(self, wanted):
        cdef int found = self.find_video(wanted)
        if found < 0:
            which = "streams" if wanted is None else f"stream {wanted}"
            cause = f"cannot find video {which} among its {self.context.nb_streams} stream(s)"
            raise MediaError(cause, Kind.NO_STREAM)
        self.select(found)

    def select(self, int index):
        """Choose a stream without probing. Return False if the header does not list it."""
        if not 0 <= index < <int>self.context.nb_streams:
            return False
        self.stream_index = index
        cdef int codec = self.context.streams[index].codecpar.codec_id
        if (
            <bytes>av.avcodec_get_name(codec) in UNPARSED_CODECS
            and container_named(self.context.iformat.name.decode()).has_sample_table
        ):
            # FFmpeg's parser would only read the headers again, for a third of a scan's time.
            self.context.flags |= av.AVFMT_FLAG_NOPARSE | av.AVFMT_FLAG_NOFILLIN
        for i in range(<int>self.context.nb_streams):
            if i != index:
                self.context.streams[i].discard = av.AVDISCARD_ALL
        return True

    def mended(self, int64_t last):
        """Its last packet began at `last`. Return a new demuxer that gets further, or None."""
        mending = container_named(self.context.iformat.name.decode()).mend(self.storage, last)
        if not mending.patches:
            return None
        cdef Demuxer demuxer = Demuxer(
            CallbackStorage(partial(mending.read, self.storage), self.storage.size), self.halt
        )
        demuxer.mending = mending
        return demuxer

    @property
    def is_byte_stream(self):
        """Whether packets are cut out of a stream of bytes, with no table of their sizes."""
        return bool(self.context.iformat.flags & av.AVFMT_TS_DISCONT) or is_bare(self.context)

    @property
    def has_timestamps(self):
        return not is_bare(self.context)

    @property
    def indexed_packets(self):
        return av.avformat_index_get_entries_count(self.context.streams[self.stream_index])

    @property
    def track_id(self):
        return self.context.streams[self.stream_index].id

    cdef int read(self, av.AVPacket* packet) noexcept nogil:
        """Read the chosen stream's next packet, stepping over damage. Negative at the end."""
        cdef int code, errors = 0
        cdef int64_t failed_at = -1
        cdef bint is_absurd
        if self.first != NULL and self.first.size and self.first.stream_index == self.stream_index:
            av.av_packet_unref(packet)
            av_packet_move_ref(packet, self.first)
            return self.unwrap(packet)
        while not self.halt.should_stop():
            av.av_packet_unref(packet)
            enter()
            code = av.av_read_frame(self.context, packet)
            # If memory was really refused, `leave` says so again.
            is_absurd = self.trusts_sizes and code == av.AVERROR(ENOMEM)
            code = leave(av.AVERROR_EOF if is_absurd else code)
            if code >= 0:
                # An empty packet holds no picture, and a decoder would take it for the end.
                if packet.stream_index == self.stream_index and packet.size > 0:
                    return self.unwrap(packet)
            elif code == av.AVERROR_EOF or code == av.AVERROR(ENOMEM):
                return code
            elif av.avio_tell(self.io) == failed_at or errors == MAX_READ_ERRORS:
                return code
            else:
                failed_at = av.avio_tell(self.io)
                errors += 1
                self.complaints.count += 1
        return av.AVERROR_EXIT

    cdef int unwrap(self, av.AVPacket* packet) noexcept nogil:
        """Let the times run on where the container's clock has wrapped."""
        cdef int64_t period = self.clock_period, jump
        if period and packet.dts != av.AV_NOPTS_VALUE and packet.pts != av.AV_NOPTS_VALUE:
            if self.latest_dts != av.AV_NOPTS_VALUE:
                # The period is a power of two.
                jump = (packet.dts - self.latest_dts + (period >> 1)) & -period
                packet.pts, packet.dts = packet.pts - jump, packet.dts - jump
            self.latest_dts = packet.dts
        return 0

    cdef int seek(self, int64_t position, int64_t timestamp) noexcept nogil:
        """Go near a packet. The caller has to find out where this landed."""
        cdef int way = av.AVSEEK_FLAG_BACKWARD
        if self.context.iformat.flags & av.AVFMT_TS_DISCONT and position >= 0:
            # Such a clock may restart, so a time does not name one place.
            timestamp, way = position, av.AVSEEK_FLAG_BYTE
        if timestamp == av.AV_NOPTS_VALUE:
            return av.AVERROR(EINVAL)
        enter()
        cdef int number = stream_to_seek(self.context, self.stream_index, &timestamp)
        return leave(av.av_seek_frame(self.context, number, timestamp, way))
