"""The decoder on the CPU: libavcodec."""

cimport cython
from libc.errno cimport EAGAIN, ENOMEM, ERANGE
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memmove, strcpy

from pydecode._ext cimport libav as av
from pydecode._ext.bitstream.obu cimport remove_pictures
from pydecode._ext.bitstream.parser cimport Findings, Parser, ScanType
from pydecode._ext.bitstream.units cimport (
    Syntax, Units, configured_length_bytes, next_unit, split_units
)
from pydecode._ext.decoding.contexts cimport Context, Watch, give_spare, take_spare
from pydecode._ext.av_log cimport check, enter, explain, leave, no_decoder, times_log_was_lost
from pydecode._ext.converting.scaler cimport picture_bytes
from pydecode._ext.interfaces cimport Decoder, Status

from functools import lru_cache

from pydecode._ext.bitstream.h264 import ScanTypeParser
from pydecode.errors import Kind, MediaError
from pydecode.limits import MAX_PIXELS


cdef extern from "<libavcodec/avcodec.h>":
    enum:
        AV_CODEC_EXPORT_DATA_MVS
        AV_EF_CRCCHECK

    ctypedef struct Timed "AVCodecContext":
        av.AVRational framerate


cdef extern from "compat.h" nogil:
    void flag_frame_interlaced(av.AVFrame*, int)


cdef enum:
    # Far more packets than a decoder holds back.
    SCAN_TYPES = 1024
    HEVC_FILLER = 38
    HEVC_PREFIX_SEI = 39
    HEVC_SUFFIX_SEI = 40
    FILM_GRAIN_MESSAGE = 19
    # Broadcast HLG names its transfer in this.
    TRANSFER_MESSAGE = 147
    HASH_MESSAGE = 132
    # Turns an error into a debugging message.
    SILENCING_OFFSET = 32
    USER_DATA_MESSAGE = 5


SHARED_CODECS = ("av1", "h264", "hevc", "vp9")


@lru_cache
def find_decoder(str name):
    """Its address, or 0. FFmpeg goes through all its codecs twice, for a tenth of a clip's open."""
    cdef const av.AVCodecDescriptor* descriptor = av.avcodec_descriptor_get_by_name(name.encode())
    return <uintptr_t>av.avcodec_find_decoder(descriptor.id) if descriptor else 0


cdef int attach(av.AVPacket* packet, int kind, bytes data) except -1:
    cdef uint8_t* target = av.av_packet_new_side_data(packet, kind, len(data))
    if not target:
        raise MemoryError
    memcpy(target, <const char*>data, len(data))
    return 0


cdef int prepend(av.AVPacket* packet, bytes data) except -1:
    cdef int size = packet.size
    check(av.av_packet_make_writable(packet), NULL)
    check(av.av_grow_packet(packet, len(data)), NULL)
    memmove(packet.data + len(data), packet.data, size)
    memcpy(packet.data, <const char*>data, len(data))
    return 0


cdef int blank_hevc_messages(
    av.AVPacket* packet, int length_bytes, bint keeps_hashes
) except -1 nogil:
    """Relabel SEI units as filler, so that a malformed one is not taken for a damaged picture."""
    if av.av_packet_make_writable(packet) < 0:
        raise MemoryError
    cdef Units units = split_units(packet.data, packet.size, length_bytes)
    while next_unit(&units):
        if units.data[0] >> 1 in (HEVC_PREFIX_SEI, HEVC_SUFFIX_SEI):
            if units.size > 2 and units.data[2] not in (FILM_GRAIN_MESSAGE, TRANSFER_MESSAGE) and (
                units.data[2] != HASH_MESSAGE or not keeps_hashes
            ):
                (<uint8_t*>units.data)[0] = HEVC_FILLER << 1
    return 0


cdef bint is_lone_note(const uint8_t* message, int size) noexcept nogil:
    """Whether an SEI unit holds only user data, as an encoder's name for itself does."""
    cdef int at = 1, length = 0
    while at < size and message[at] == 255:
        at, length = at + 1, length + 255
    return at < size and message[0] == USER_DATA_MESSAGE and at + length + message[at] + 2 == size


cdef bint may_outlast_flush(const av.AVPacket* packet, int length_bytes, bint hevc) noexcept nogil:
    """H.264's and HEVC's decoders remember parameter sets, and messages such as film grain."""
    cdef Units units = split_units(packet.data, packet.size, length_bytes)
    cdef int kind
    units.syntax = Syntax.HEVC_SYNTAX if hevc else Syntax.H264_SYNTAX
    while next_unit(&units):
        kind = units.data[0] >> 1 if hevc else units.data[0] & 31
        if kind == (HEVC_PREFIX_SEI if hevc else 6):
            if not is_lone_note(units.data + 1 + hevc, units.size - 1 - hevc):
                return True
        # Slices, delimiters and filler.
        elif not (kind < 32 or kind in (35, HEVC_FILLER) if hevc else kind in (1, 5, 9, 12)):
            return True
    return units.failed


# It hands on its context as it is freed.
@cython.no_gc
cdef class SoftwareDecoder(Decoder):
    cdef object setup
    cdef int64_t max_pixels
    cdef bint expects_stumps, exports_vectors
    cdef const av.AVCodec* codec
    cdef Context own
    # Parts of that.
    cdef av.AVCodecContext* context
    cdef Watch* watch
    # Whether the context, once flushed, is still as good as a new one for any other video.
    cdef bint is_clean
    cdef int asked_threads
    cdef bint blanks_messages, checks_hashes
    cdef int length_bytes
    cdef bint careful
    # For H.264; and what it has found, by the low bits of a tag.
    cdef Parser scan_parser
    cdef uint8_t scan_types[SCAN_TYPES]
    cdef int concealments_seen, log_losses_seen
    cdef int rejection
    # What the next packet has to carry to the decoder.
    cdef bint has_pending
    cdef bytes pending_headers, pending_extradata, pending_palette

    def __cinit__(
        self, setup, int64_t max_pixels=MAX_PIXELS, bint expects_stumps=False,
        bint exports_vectors=False,
    ):
        self.setup = setup
        self.max_pixels = max_pixels
        self.expects_stumps, self.exports_vectors = expects_stumps, exports_vectors
        self.codec = <const av.AVCodec*><uintptr_t>find_decoder(setup.codec.name)
        # FFmpeg's own AV1 decoder only drives hardware.
        if not self.codec or <bytes>self.codec.name == b"av1":
            raise MediaError(no_decoder(f"codec {setup.codec.name!r}"), Kind.NO_DECODER)
        # dav1d looks at no slot but those that a header names. Other decoders are untried.
        self.takes_parts = <bytes>self.codec.name == b"libdav1d"
        self.checks_hashes = self.codec.id == av.AV_CODEC_ID_HEVC and setup.checks_hashes
        self.adopt(Context())
        if self.codec.id == av.AV_CODEC_ID_H264:
            self.scan_parser = ScanTypeParser()

    def __dealloc__(self):
        if self.is_clean:
            give_spare(self.own)

    def close(self):
        self.adopt(Context())

    @property
    def threads(self):
        return self.context.thread_count if self.context else 0

    @property
    def held_bytes(self):
        return self.own.held_bytes()

    @property
    def picture_pixels(self):
        return <int64_t>self.context.width * self.context.height if self.context else 0

    @property
    def frame_seconds(self):
        """By the rate in the codec's headers; 0 if they state none."""
        cdef av.AVRational rate = (<Timed*>self.context).framerate
        return <double>rate.den / rate.num if min(rate.num, rate.den) > 0 else 0.0

    @property
    def has_spoken(self):
        return self.watch.complaints.text[0] != 0

    @property
    def loses_by_draining(self):
        # The MPEG decoders export a reference's vectors only as the next one pushes it out.
        return self.exports_vectors and self.codec.id != av.AV_CODEC_ID_H264

    cdef void adopt(self, Context other) noexcept:
        cdef Context earlier = self.own
        cdef bint was_clean = self.is_clean
        self.own, self.context, self.watch = other, other.pointer, &other.watch
        self.is_clean, self.asked_threads = False, 0
        if was_clean:
            give_spare(earlier)

    cdef tuple key_for(self, state, int threads, bint strict):
        """All that a context is opened with; or None if it is not to serve other videos."""
        setup, codec = self.setup, self.setup.codec
        if not (threads == 1 and setup.reusable and codec.name in SHARED_CODECS) or (
            self.expects_stumps or self.exports_vectors
        ):
            return None
        flags = setup.intra_only, setup.entries_proven, self.checks_hashes, strict
        numbers = setup.reorder_depth, state.x264_build, self.max_pixels, self.most_pixels
        return *vars(codec).values(), *flags, *numbers, state.extradata, state.headers

    cdef int open(self, state, int threads, bint strict, bint careful) except? -1:
        """Return FFmpeg's code."""
        cdef bytes extradata = state.extradata
        cdef int code
        cdef tuple key = None if careful else self.key_for(state, threads, strict)
        cdef Context spare = None if key is None else take_spare(key)
        codec = self.setup.codec
        self.close()
        if self.scan_parser is not None:
            self.scan_parser.configure(extradata)
        if spare is not None:
            with nogil:
                spare.flush()
            self.adopt(spare)
            self.is_clean, self.asked_threads = True, threads
            return 0
        self.own.allocate(self.codec)
        cdef av.AVCodecContext* context = self.own.pointer
        self.context, self.own.key = context, key
        if extradata:
            context.extradata = <uint8_t*>av.av_mallocz(
                len(extradata) + av.AV_INPUT_BUFFER_PADDING_SIZE
            )
            if not context.extradata:
                raise MemoryError
            memcpy(context.extradata, <const char*>extradata, len(extradata))
            context.extradata_size = len(extradata)
        context.codec_tag = codec.tag
        context.width, context.height = codec.width, codec.height
        context.pix_fmt = av.av_get_pix_fmt(codec.pixel_format.encode())
        context.bits_per_coded_sample = codec.bits_per_sample
        context.field_order = codec.field_order
        context.color_range, context.colorspace = codec.color_range, codec.color_space
        context.color_primaries, context.color_trc = codec.color_primaries, codec.color_transfer
        context.max_pixels, self.watch.most_pixels = self.max_pixels, self.most_pixels
        if self.takes_parts and self.most_pixels:
            # dav1d does not ask us for its buffers.
            context.max_pixels = min(self.max_pixels, self.most_pixels)
        context.thread_count = threads
        # Slice threads change the pixels of some VP8 streams.
        context.thread_type = 0 if self.codec.id == av.AV_CODEC_ID_VP8 else av.FF_THREAD_SLICE
        if not self.setup.intra_only:
            context.thread_type |= av.FF_THREAD_FRAME
        context.flags = av.AV_CODEC_FLAG_UNALIGNED
        if self.setup.entries_proven:
            # Otherwise some versions withhold sound pictures that follow a skip or an open GOP.
            context.flags |= av.AV_CODEC_FLAG_OUTPUT_CORRUPT
        context.err_recognition = av.AV_EF_EXPLODE if strict else 0
        if self.checks_hashes:
            context.err_recognition |= AV_EF_CRCCHECK
        if self.codec.id == av.AV_CODEC_ID_H264:
            # Left to guess the depth, the decoder throws away pictures that arrive too late.
            context.has_b_frames = self.setup.reorder_depth
            if state.x264_build:
                av.av_opt_set_int(context.priv_data, "x264_build", state.x264_build, 0)
        if self.expects_stumps:
            # Patching up a picture costs as much as decoding it, and the complaint is no news.
            av.av_opt_set_int(context, "ec", 0, 0)
            av.av_opt_set_int(context, "log_level_offset", SILENCING_OFFSET, 0)
        if self.exports_vectors:
            av.av_opt_set_int(context, "export_side_data", AV_CODEC_EXPORT_DATA_MVS, 0)
            # Vectors count from the coded picture's corner, and no pixel has a say in them.
            av.av_opt_set_int(context, "apply_cropping", 0, 0)
            av.av_opt_set_int(context, "skip_loop_filter", av.AVDISCARD_ALL, 0)
            av.av_opt_set_int(context, "skip_idct", av.AVDISCARD_ALL, 0)
        with nogil:
            enter()
            code = leave(av.avcodec_open2(context, self.codec, NULL))
        if code < 0 and threads > 1:
            # The system may have no thread to spare. Decoders report that in any way they like.
            code = self.open(state, 1, strict, True)
        if code == av.AVERROR(ENOMEM):
            raise MemoryError("FFmpeg could not allocate a decoder")
        if code >= 0:
            self.asked_threads, self.is_clean = threads, self.own.key is not None
        return code

    def restart(self, state, int threads, bint careful):
        cdef bint hevc = self.codec.id == av.AV_CODEC_ID_HEVC
        cdef bint fits = self.context != NULL and threads == self.asked_threads
        if fits and self.setup.reusable and not careful:
            with nogil:
                self.own.flush()
        # The HEVC decoder reports damage only when strict; it then also refuses odd extradata.
        elif not hevc or self.open(state, threads, True, careful) < 0:
            check(self.open(state, threads, False, careful), &self.watch.complaints)
        self.rejects_promptly, self.careful = self.context.thread_count == 1, careful
        self.watch.refused_width = self.watch.refused_height = 0
        self.watch.starved, self.log_losses_seen = False, times_log_was_lost()
        self.blanks_messages = hevc and careful
        self.length_bytes = configured_length_bytes(
            self.context.extradata, self.context.extradata_size, hevc
        )
        self.concealments_seen = self.watch.complaints.count
        self.watch.complaints.text[0] = 0
        self.pending_headers, self.pending_palette = state.headers, state.palette
        self.pending_extradata = b""
        self.has_pending = bool(state.headers or state.palette)

    def hold_back(self, int pictures):
        """Have H.264's decoder keep at least so many from now on, to show them in order."""
        self.context.has_b_frames = max(self.context.has_b_frames, pictures)

    def change_state(self, state):
        self.pending_extradata, self.pending_palette = state.extradata, state.palette
        self.has_pending, self.is_clean = True, False
        if self.scan_parser is not None and state.extradata:
            self.scan_parser.configure(state.extradata)

    def explain(self):
        return explain(self.rejection, &self.watch.complaints)

    cdef int add_pending(self, av.AVPacket* packet) except -1 with gil:
        if self.pending_headers:
            prepend(packet, self.pending_headers)
        if self.pending_extradata:
            attach(packet, av.AV_PKT_DATA_NEW_EXTRADATA, self.pending_extradata)
        if self.pending_palette:
            attach(packet, av.AV_PKT_DATA_PALETTE, self.pending_palette)
        self.pending_headers = self.pending_extradata = self.pending_palette = b""
        self.has_pending = False
        return 0

    cdef bint has_gaps(self, int64_t last_tag) noexcept nogil:
        return self.watch.coverage != NULL and self.own.coverage.has_gaps(last_tag)

    cdef void begin_call(self) noexcept nogil:
        enter()
        if self.rejects_promptly:
            # Nothing was decoded since the last call.
            self.log_losses_seen = times_log_was_lost()

    cdef int judge(self, int code, const av.AVFrame* picture) except -1 nogil:
        """End a call of the decoder. `picture` is where that may have put one."""
        code = leave(code)
        if code == av.AVERROR(ENOMEM) or self.watch.starved:
            self.is_clean = False
            raise MemoryError("FFmpeg could not allocate a picture")
        if self.watch.refused_width:
            self.is_clean = False
            self.check_picture(self.watch.refused_width, self.watch.refused_height)
        if code == av.AVERROR(ERANGE) and self.takes_parts and self.most_pixels:
            self.is_clean = False
            with gil:
                raise MediaError(
                    f"its pictures pass the limit of {self.most_pixels:,} pixels", Kind.LIMIT
                )
        if self.rejects_promptly or (code >= 0 and picture != NULL):
            if self.has_gaps(INT64_MAX if self.rejects_promptly else picture.pts) and (
                code >= 0 or code == av.AVERROR(EAGAIN) or code == av.AVERROR_EOF
            ):
                strcpy(self.watch.complaints.text, "a slice is missing")
                code = av.AVERROR_INVALIDDATA
        if self.watch.complaints.count != self.concealments_seen:
            self.concealments_seen = self.watch.complaints.count
            code = av.AVERROR_INVALIDDATA
        # A complaint may have gone unheard. A second try tells; there, the doubt would be blame.
        if self.log_losses_seen != times_log_was_lost() and not self.careful:
            self.log_losses_seen = times_log_was_lost()
            code = av.AVERROR_INVALIDDATA
        if code >= 0:
            if picture != NULL and not self.watch.buffer_count:
                self.watch.picture_bytes = max(self.watch.picture_bytes, picture_bytes(picture))
            return Status.DONE
        if code == av.AVERROR(EAGAIN):
            return Status.NEEDS_PACKET
        if code == av.AVERROR_EOF:
            return Status.DRAINED
        self.rejection, self.is_clean = code, False
        return Status.REJECTED

    cdef int send(self, av.AVPacket* packet) except -1 nogil:
        if self.has_pending:
            self.add_pending(packet)
        if self.scan_parser is not None:
            self.scan_parser.parse(packet.data, packet.size, <Findings*>NULL)
            self.scan_types[packet.pts & (SCAN_TYPES - 1)] = self.scan_parser.coding.scan_type
        if self.is_clean and self.codec.id in (av.AV_CODEC_ID_H264, av.AV_CODEC_ID_HEVC):
            self.is_clean = not may_outlast_flush(
                packet, self.length_bytes, self.codec.id == av.AV_CODEC_ID_HEVC
            )
        if self.blanks_messages:
            blank_hevc_messages(packet, self.length_bytes, self.checks_hashes)
        if self.rejects_promptly:
            self.watch.complaints.text[0] = 0
        if self.watch.coverage:
            self.own.coverage.expect(packet, self.length_bytes)
        self.rejection = av.AVERROR_INVALIDDATA
        self.begin_call()
        if self.judge(av.avcodec_send_packet(self.context, packet), NULL) == Status.DONE:
            return Status.DONE
        return Status.REJECTED

    cdef int leave_out(self, av.AVPacket* packet, int pictures) except -1 nogil:
        if av.av_packet_make_writable(packet) < 0:
            raise MemoryError
        av.av_shrink_packet(packet, remove_pictures(packet.data, packet.size, pictures))
        return 0

    cdef int drain(self) except -1 nogil:
        self.begin_call()
        return self.judge(av.avcodec_send_packet(self.context, NULL), NULL)

    cdef int receive(self, av.AVFrame* picture) except -1 nogil:
        self.begin_call()
        cdef int status = self.judge(av.avcodec_receive_frame(self.context, picture), picture)
        cdef int scan_type = self.scan_types[picture.pts & (SCAN_TYPES - 1)]
        # Fields get no concealment, so one that lacks a slice shows what its buffer held before.
        if status == Status.DONE and av.frame_is_interlaced(picture):
            self.is_clean = False
        if status == Status.DONE and scan_type != ScanType.AS_DECODED:
            flag_frame_interlaced(picture, scan_type == ScanType.INTERLACED)
        return status
