"""What libavformat has made of an MP4's sample table, without reading any sample."""

from libc.errno cimport ENOMEM
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.demuxing.demux cimport Demuxer
from pydecode._ext.av_log cimport enter, leave


cdef packed struct Entry:
    int64_t position
    int64_t dts
    int32_t size
    uint8_t key
    uint8_t discard


cdef packed struct Sample:
    Entry entry
    int64_t pts
    int32_t duration
    # Of audio: the samples to drop from here on, and from the packet's end.
    uint32_t trim[2]
    # Whether it brings a new configuration, or the demuxer finds fault with it.
    uint8_t is_odd


# The two, as NumPy dtypes.
ENTRY_FIELDS = [("position", "i8"), ("dts", "i8"), ("size", "i4"), ("key", "?"), ("discard", "?")]
SAMPLE_FIELDS = [
    *ENTRY_FIELDS, ("pts", "i8"), ("duration", "i4"), ("skip", "<u4"), ("padding", "<u4"),
    ("is_odd", "?"),
]


def list_entries(Demuxer demuxer not None):
    """The chosen stream's index, as bytes. It lacks the times at which samples are shown."""
    cdef av.AVStream* stream = demuxer.context.streams[demuxer.stream_index]
    cdef int count = av.avformat_index_get_entries_count(stream), i
    cdef bytearray data = bytearray(count * sizeof(Entry))
    cdef Entry* entries = <Entry*><char*>data
    cdef const av.AVIndexEntry* found
    for i in range(count):
        found = av.avformat_index_get_entry(stream, i)
        entries[i] = Entry(
            found.pos, found.timestamp, found.size, found.flags & av.AVINDEX_KEYFRAME != 0,
            found.flags & av.AVINDEX_DISCARD_FRAME != 0,
        )
    return data


cdef void describe(const av.AVPacket* packet, Sample* sample) noexcept nogil:
    cdef size_t size = 0
    cdef const uint8_t* trim = av.av_packet_get_side_data(
        packet, av.AV_PKT_DATA_SKIP_SAMPLES, &size
    )
    sample.entry = Entry(
        packet.pos, packet.dts, packet.size, packet.flags & av.AV_PKT_FLAG_KEY != 0,
        packet.flags & av.AV_PKT_FLAG_DISCARD != 0,
    )
    sample.pts, sample.duration = packet.pts, <int32_t>min(max(packet.duration, 0), INT32_MAX)
    if size >= 8:
        memcpy(<void*>sample.trim, trim, 8)
    sample.is_odd = packet.flags & av.AV_PKT_FLAG_CORRUPT != 0 or (
        av.av_packet_get_side_data(packet, av.AV_PKT_DATA_NEW_EXTRADATA, NULL) != NULL
    )


def read_blindly(Demuxer demuxer not None, int most, dts=None):
    """The next samples as bytes, or those from about `dts` on. It spoils the demuxer."""
    cdef bytearray data = bytearray(most * sizeof(Sample))
    cdef Sample* samples = <Sample*><char*>data
    cdef int count = 0, code = 0, way = av.AVSEEK_FLAG_BACKWARD | av.AVSEEK_FLAG_ANY
    cdef int64_t time = dts or 0
    demuxer.is_blind = demuxer.io.direct = True
    demuxer.context.flags |= av.AVFMT_FLAG_NOPARSE
    if dts is not None:
        enter()
        code = leave(av.av_seek_frame(demuxer.context, demuxer.stream_index, time, way))
    cdef av.AVPacket* packet = av.av_packet_alloc()
    if not packet:
        raise MemoryError
    with nogil:
        while count < most and code >= 0:
            code = demuxer.read(packet)
            if code >= 0:
                describe(packet, &samples[count])
                count += 1
    av.av_packet_free(&packet)
    demuxer.halt.raise_if_stopped()
    if code == av.AVERROR(ENOMEM):
        raise MemoryError("FFmpeg could not allocate a packet")
    return data[:count * sizeof(Sample)]


def samples_in(Demuxer demuxer not None, int size):
    """How many an audio packet of this size holds, where that alone tells; else 0."""
    return av.av_get_audio_frame_duration2(
        demuxer.context.streams[demuxer.stream_index].codecpar, size
    )
