# cython: show_performance_hints=False
"""Decoding runs of audio packets to planar floats, at the stream's own rate."""

from libc.errno cimport EAGAIN, ENOMEM
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.audio_headers cimport AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3, ac3_size_without_tag
from pydecode._ext.demuxing.demux cimport Demuxer
from pydecode._ext.demuxing.packets cimport PacketReader
from pydecode._ext.av_log cimport (
    Complaints,
    check,
    enter,
    explain,
    leave,
    no_decoder,
    watch_decoder,
)
from pydecode._ext.platform cimport process_id

from pydecode.errors import MediaError
from pydecode.limits import DECODED_SAMPLES


cdef extern from "<libavcodec/avcodec.h>" nogil:
    enum:
        AV_EF_CRCCHECK

    ctypedef struct AudioContext "AVCodecContext":
        int sample_rate
        av.AVChannelLayout ch_layout


cdef enum:
    # swresample's limit.
    MAX_CHANNELS = 64


cdef list describe_layout(const av.AVChannelLayout* layout):
    cdef char text[1024]
    is_named = 0 <= av.av_channel_layout_describe(layout, text, sizeof(text)) < <int>sizeof(text)
    return [layout.nb_channels, (<bytes>text).decode("latin-1") if is_named else ""]


cdef int set_layout(av.AVChannelLayout* layout, int channels, str name) except -1:
    av.av_channel_layout_uninit(layout)
    if av.av_channel_layout_from_string(layout, name.encode("latin-1")) < 0:
        av.av_channel_layout_uninit(layout)
        layout.order, layout.nb_channels = av.AV_CHANNEL_ORDER_UNSPEC, channels
    return 0


def describe_codec(Demuxer demuxer not None):
    """All that a decoder is told of the chosen stream, in a form that stores as JSON."""
    cdef const av.AVCodecParameters* codec = demuxer.context.streams[demuxer.stream_index].codecpar
    return {
        "id": codec.codec_id, "tag": codec.codec_tag, "format": codec.format,
        "rate": codec.sample_rate, "layout": describe_layout(&codec.ch_layout),
        "bit_rate": codec.bit_rate, "coded_bits": codec.bits_per_coded_sample,
        "raw_bits": codec.bits_per_raw_sample, "block_align": codec.block_align,
        "frame_size": codec.frame_size, "padding": codec.initial_padding, "profile": codec.profile,
        "extradata": (codec.extradata[:codec.extradata_size] if codec.extradata else b"").hex(),
    }


cdef int set_codec(av.AVCodecParameters* codec, fields) except -1:
    cdef bytes extradata = bytes.fromhex(fields["extradata"])
    codec.codec_type, codec.codec_id = av.AVMEDIA_TYPE_AUDIO, fields["id"]
    codec.codec_tag, codec.format = fields["tag"], fields["format"]
    codec.sample_rate, codec.bit_rate = fields["rate"], fields["bit_rate"]
    codec.bits_per_coded_sample, codec.profile = fields["coded_bits"], fields["profile"]
    codec.bits_per_raw_sample, codec.block_align = fields["raw_bits"], fields["block_align"]
    codec.frame_size, codec.initial_padding = fields["frame_size"], fields["padding"]
    if extradata:
        codec.extradata = <uint8_t*>av.av_mallocz(len(extradata) + av.AV_INPUT_BUFFER_PADDING_SIZE)
        if not codec.extradata:
            raise MemoryError
        memcpy(codec.extradata, <const char*>extradata, len(extradata))
        codec.extradata_size = len(extradata)
    return set_layout(&codec.ch_layout, fields["layout"][0], fields["layout"][1])


cdef class AudioDecoder:
    """Gives every sample of every packet: the caller drops the encoder's delay and padding.

    With `mixed_channels` of 0, the channels stay. `sound` is what an earlier decoder has found.
    It serves only the process that made it.
    """

    cdef av.AVCodecParameters* parameters
    cdef const av.AVCodec* codec
    cdef av.AVCodecContext* context
    cdef av.AVPacket* packet
    cdef av.AVFrame* frame
    cdef av.AVFrame* mixed
    cdef av.SwrContext* mixer
    cdef av.AVChannelLayout mixer_layout
    cdef int mixer_format
    cdef int mixed_channels
    cdef bint verifies_checksums
    cdef int owner
    cdef Complaints complaints
    cdef int rejection
    cdef float[:, ::1] out
    cdef bint has_out
    # The first frame that was decoded settles these.
    cdef av.AVChannelLayout layout
    cdef readonly int sample_rate
    cdef readonly uint32_t delay
    # The rate, and the channels before any mixing.
    cdef readonly list sound
    # Packets decoded so far.
    cdef readonly int64_t packets

    def __cinit__(self, codec, bint verifies_checksums, int mixed_channels=0, sound=None):
        self.verifies_checksums, self.mixed_channels = verifies_checksums, mixed_channels
        self.owner = process_id()
        self.rejection = av.AVERROR_INVALIDDATA
        self.parameters = av.avcodec_parameters_alloc()
        self.packet = av.av_packet_alloc()
        self.frame = av.av_frame_alloc()
        self.mixed = av.av_frame_alloc()
        if not self.parameters or not self.packet or not self.frame or not self.mixed:
            raise MemoryError
        set_codec(self.parameters, codec)
        self.codec = av.avcodec_find_decoder(self.parameters.codec_id)
        if not self.codec:
            name = av.avcodec_get_name(self.parameters.codec_id).decode()
            raise MediaError(no_decoder(f"audio codec {name!r}"))
        if sound:
            self.expect(sound[0], sound[1], sound[2])

    def __dealloc__(self):
        # A fork may have caught another thread halfway through changing any of these.
        if self.owner != process_id():
            return
        av.avcodec_free_context(&self.context)
        av.avcodec_parameters_free(&self.parameters)
        av.av_packet_free(&self.packet)
        av.av_frame_free(&self.frame)
        av.av_frame_free(&self.mixed)
        av.swr_free(&self.mixer)
        av.av_channel_layout_uninit(&self.mixer_layout)
        av.av_channel_layout_uninit(&self.layout)

    @property
    def channels(self):
        return self.layout.nb_channels

    def explain(self):
        """Say why the latest rejected packet was rejected."""
        return explain(self.rejection, &self.complaints)

    def decode(
        self, PacketReader packets not None, int first, int last, int32_t[::1] counts not None,
        int32_t[::1] rates not None, const int64_t[::1] offsets=None, float[:, ::1] out=None,
    ):
        """Decode `len(counts)` rows afresh, and note each one's samples, or -1 if it is rejected.

        `rates` gets their sample rates. Row `last` also gets the samples that the decoder holds
        back. With `out`, a row's samples go to the column that `offsets` has for it, where they
        fit, unless they are at another rate than `sample_rate`.
        """
        cdef int i
        cdef int64_t offset = 0, count
        self.out, self.has_out = out, out is not None
        try:
            if len(rates) != len(counts) or (
                self.has_out and (len(offsets) != len(counts) or len(out) != self.channels)
            ):
                raise ValueError("the arrays' shapes do not fit")
            self.restart()
            with nogil:
                for i in range(counts.shape[0]):
                    if not packets.read(first + i, self.packet):
                        break
                    if self.has_out:
                        offset = offsets[i]
                    if self.parameters.codec_id in (AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3):
                        self.packet.size = ac3_size_without_tag(self.packet.data, self.packet.size)
                    self.packets += 1
                    count = self.feed(self.packet, offset)
                    if count >= 0 and first + i == last:
                        count += max(self.feed(NULL, offset + count), 0)
                    counts[i] = <int32_t>min(count, INT32_MAX)
                    rates[i] = self.latest_rate() if count > 0 else 0
                    packets.samples_left -= max(count, 0) * self.latest_channels()
                    if packets.samples_left < 0:
                        with gil:
                            packets.halt.stop(DECODED_SAMPLES.refusal(packets.storage.size))
        finally:
            self.out = None
        packets.halt.raise_if_stopped()

    cdef int restart(self) except -1:
        # A flush would keep the state of noise generators, and so make reads depend on history.
        av.avcodec_free_context(&self.context)
        self.context = av.avcodec_alloc_context3(self.codec)
        if not self.context:
            raise MemoryError
        check(av.avcodec_parameters_to_context(self.context, self.parameters), NULL)
        self.context.flags2 |= av.AV_CODEC_FLAG2_SKIP_MANUAL
        self.context.thread_count = 1
        if self.verifies_checksums:
            self.context.err_recognition = AV_EF_CRCCHECK | av.AV_EF_EXPLODE
        self.complaints.text[0] = 0
        watch_decoder(self.context, &self.complaints)
        enter()
        return check(leave(av.avcodec_open2(self.context, self.codec, NULL)), &self.complaints)

    cdef inline int latest_rate(self) noexcept nogil:
        # Not the frame's: the first MP3 frame at a new rate is labelled with the old one.
        return (<AudioContext*>self.context).sample_rate

    cdef inline int latest_channels(self) noexcept nogil:
        return (<AudioContext*>self.context).ch_layout.nb_channels

    cdef int64_t feed(self, const av.AVPacket* packet, int64_t offset) except -2 nogil:
        """Return how many samples the packet gave, or -1."""
        cdef int64_t count = 0
        cdef bint is_concealed = False
        enter()
        cdef int code = leave(av.avcodec_send_packet(self.context, packet))
        while code >= 0:
            enter()
            code = leave(av.avcodec_receive_frame(self.context, self.frame))
            if code >= 0 and self.frame.decode_error_flags:
                # The decoder has made up samples in place of those that it could not read.
                is_concealed = True
            elif code >= 0 and self.frame.nb_samples > 0:
                if not self.sample_rate:
                    self.settle()
                if self.has_out and self.latest_rate() == self.sample_rate:
                    self.place(offset + count)
                count += self.frame.nb_samples
        if code == av.AVERROR(ENOMEM):
            raise MemoryError("FFmpeg could not allocate audio samples")
        if code == av.AVERROR(EAGAIN) or code == av.AVERROR_EOF:
            if not is_concealed:
                return count
            code = av.AVERROR_INVALIDDATA
        self.rejection = code
        # What follows a whole FLAC frame may be a tag. If it was a frame, the count falls short.
        return count if count and self.parameters.codec_id == av.AV_CODEC_ID_FLAC else -1

    cdef int settle(self) except -1 with gil:
        cdef const av.AVFrameSideData* trim = av.av_frame_get_side_data(
            self.frame, av.AV_FRAME_DATA_SKIP_SAMPLES
        )
        channels, name = describe_layout(&self.frame.ch_layout)
        self.expect(self.latest_rate(), channels, name)
        if trim and trim.size >= 4:
            self.delay = int.from_bytes(trim.data[:4], "little")
        return 0

    cdef int expect(self, int rate, int channels, str name) except -1:
        if rate <= 0 or not 0 < channels <= MAX_CHANNELS:
            raise MediaError(f"audio of {channels} channels at {rate} Hz is not supported")
        if self.mixed_channels:
            av.av_channel_layout_default(&self.layout, self.mixed_channels)
        else:
            set_layout(&self.layout, channels, name)
        self.sample_rate, self.sound = rate, [rate, channels, name]
        return 0

    cdef bint start_mixer(self) except -1:
        enter()
        cdef int code = leave(av.swr_init(self.mixer))
        return (check(code, NULL) if code == av.AVERROR(ENOMEM) else code) == 0

    cdef int configure_mixer(self) except -1 with gil:
        cdef av.AVChannelLayout* source = &self.frame.ch_layout
        cdef double weights[MAX_CHANNELS]
        cdef int code
        av.swr_free(&self.mixer)
        check(av.av_channel_layout_copy(&self.mixer_layout, source), NULL)
        self.mixer_format = self.frame.format
        code = av.swr_alloc_set_opts2(
            &self.mixer, &self.layout, av.AV_SAMPLE_FMT_FLTP, self.sample_rate,
            source, self.frame.format, self.sample_rate, 0, NULL,
        )
        if check(code, NULL) == 0 and self.start_mixer():
            return 0
        # swresample has no weights for channels that stand for no loudspeaker.
        if self.mixed_channels == 1 and 0 < source.nb_channels <= MAX_CHANNELS:
            for i in range(source.nb_channels):
                weights[i] = 1.0 / source.nb_channels
            av.swr_set_matrix(self.mixer, weights, source.nb_channels)
            if self.start_mixer():
                return 0
        av.swr_free(&self.mixer)
        raise MediaError(f"cannot mix {source.nb_channels} audio channels to {self.channels}")

    cdef int make_room(self, int samples) except -1 with gil:
        av.av_frame_unref(self.mixed)
        self.mixed.format, self.mixed.nb_samples = av.AV_SAMPLE_FMT_FLTP, samples
        try:
            check(av.av_channel_layout_copy(&self.mixed.ch_layout, &self.layout), NULL)
            return check(av.av_frame_get_buffer(self.mixed, 0), NULL)
        except BaseException:
            av.av_frame_unref(self.mixed)
            raise

    cdef int place(self, int64_t offset) except -1 nogil:
        """Copy the part of the frame that falls inside `out`."""
        cdef int count = self.frame.nb_samples, channel
        cdef int64_t start = max(offset, 0), stop = min(offset + count, self.out.shape[1])
        if start >= stop:
            return 0
        if (
            not self.mixer
            or self.frame.format != self.mixer_format
            or av.av_channel_layout_compare(&self.frame.ch_layout, &self.mixer_layout)
        ):
            self.configure_mixer()
        if self.mixed.nb_samples < count:
            self.make_room(count)
        if count != av.swr_convert(
            self.mixer, self.mixed.extended_data, count,
            <const uint8_t**>self.frame.extended_data, count,
        ):
            with gil:
                raise MediaError("its audio samples could not be converted")
        for channel in range(self.layout.nb_channels):
            memcpy(
                &self.out[channel, start],
                <float*>self.mixed.extended_data[channel] + (start - offset),
                (stop - start) * sizeof(float),
            )
        return 0
