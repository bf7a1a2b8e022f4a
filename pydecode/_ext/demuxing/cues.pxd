"""Seeking in Matroska's sound. Only its video has cues, so FFmpeg would read from the start."""

from libc.stdint cimport INT64_MIN, int64_t
from libc.string cimport strncmp

from pydecode._ext cimport libav as av


cdef extern from "<libavformat/avformat.h>" nogil:
    int av_index_search_timestamp(av.AVStream*, int64_t, int flags)


cdef inline int64_t entry_before(av.AVStream* stream, int64_t time, int most) noexcept nogil:
    """The time of the last of the first `most` entries that is no later."""
    cdef int at = min(av_index_search_timestamp(stream, time, av.AVSEEK_FLAG_BACKWARD), most - 1)
    return av.avformat_index_get_entry(stream, at).timestamp if at >= 0 else INT64_MIN


cdef inline int stream_to_seek(
    av.AVFormatContext* context, int number, int64_t* time
) noexcept nogil:
    """The stream with the nearest entry before `time`. For another stream, that may change."""
    cdef av.AVStream* own = context.streams[number]
    cdef av.AVStream* other
    cdef int best = number, i
    cdef bint is_matroska = strncmp(context.iformat.name, "matroska", 8) == 0
    if not is_matroska or own.codecpar.codec_type != av.AVMEDIA_TYPE_AUDIO:
        return number
    if not av.avformat_index_get_entries_count(own):
        # The first seek reads the cues.
        av.av_seek_frame(context, number, 0, av.AVSEEK_FLAG_BACKWARD)
    cdef int64_t wanted = time[0], found
    cdef int64_t nearest = entry_before(own, wanted, av.avformat_index_get_entries_count(own))
    for i in range(<int>context.nb_streams):
        other = context.streams[i]
        if (
            other.codecpar.codec_type == av.AVMEDIA_TYPE_VIDEO
            and other.time_base.num == own.time_base.num
            and other.time_base.den == own.time_base.den
        ):
            # From the last entry, FFmpeg would read on in search of a later one.
            found = entry_before(other, wanted, av.avformat_index_get_entries_count(other) - 1)
            if found > nearest:
                best, nearest, time[0] = i, found, found
    return best
