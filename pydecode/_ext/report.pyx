"""What FFmpeg reports: return codes, and the log lines that are the only sign of some damage."""

from libc.errno cimport ENOMEM, EPERM
from libc.string cimport strlen, strncmp

from pydecode._ext cimport libav as av


cdef extern from "<stdio.h>" nogil:
    int vsnprintf(char*, size_t, const char*, av.va_list)
    void va_copy(av.va_list, av.va_list)
    void va_end(av.va_list)


class MediaError(Exception):
    """A file could not be read. The text is the cause alone; callers add the file's name."""


def ffmpeg_version():
    return av.av_version_info().decode()


def set_log_level(int level):
    av.av_log_set_level(level)


cdef int refuse_to_open(
    av.AVFormatContext* context, av.AVIOContext** io, const char* url, int flags,
    av.AVDictionary** options,
) noexcept nogil:
    return av.AVERROR(EPERM)


cdef av.AVPixelFormat choose_format(
    av.AVCodecContext* context, const av.AVPixelFormat* formats
) noexcept nogil:
    return av.avcodec_default_get_format(context, formats)


cdef void note(Complaints* complaints, const char* template, av.va_list arguments) noexcept nogil:
    cdef av.va_list copy
    va_copy(copy, arguments)
    vsnprintf(complaints.text, sizeof(complaints.text), template, copy)
    va_end(copy)


cdef const av.AVClass* class_of(void* sender) noexcept nogil:
    return (<av.AVClass**>sender)[0] if sender else NULL


cdef inline bint starts_with(const char* text, const char* prefix) noexcept nogil:
    return strncmp(text, prefix, strlen(prefix)) == 0


cdef bint means_damage(const av.AVCodecContext* decoder, const char* template) noexcept nogil:
    if decoder.codec_id == av.AV_CODEC_ID_MJPEG:
        # The decoder gives up, and returns the picture with whatever its buffer held before.
        return starts_with(template, "error y=") or starts_with(template, "overread ")
    # A concealed reference comes out, flagged, only after the pictures that it spoiled; and
    # FFmpeg 5.1's frame threads lose the flag. The first line is prompt in both cases. Nothing is
    # concealed in an H.264 field, which has only the second.
    return starts_with(template, "concealing ") or starts_with(template, "error while decoding MB ")


cdef void on_log(
    void* sender, int level, const char* template, av.va_list arguments
) noexcept nogil:
    # Other libraries may share this FFmpeg, so our contexts are told by their callbacks.
    cdef void* origin = sender
    cdef const av.AVClass* kind = class_of(sender)
    if kind and kind.parent_log_context_offset:
        # The check of a picture's size speaks for its decoder.
        origin = (<void**>(<char*>sender + kind.parent_log_context_offset))[0]
        kind = class_of(origin)
    cdef av.AVCodecContext* decoder = <av.AVCodecContext*>origin
    cdef av.AVFormatContext* demuxer = <av.AVFormatContext*>origin
    cdef Complaints* complaints
    cdef bint concealed
    if level <= av.AV_LOG_INFO and kind == av.avcodec_get_class():
        if decoder.get_format == choose_format:
            complaints = <Complaints*>decoder.opaque
            concealed = means_damage(decoder, template)
            if concealed:
                complaints.count += 1
            if (concealed or level <= av.AV_LOG_ERROR) and decoder.thread_count == 1:
                note(complaints, template, arguments)
    elif level <= av.AV_LOG_ERROR and kind == av.avformat_get_class():
        if demuxer.io_open == refuse_to_open:
            complaints = <Complaints*>demuxer.opaque
            complaints.count += 1
            note(complaints, template, arguments)
    av.av_log_default_callback(sender, level, template, arguments)


cdef void watch_demuxer(AVFormatContext* context, Complaints* complaints) noexcept nogil:
    """Collect the demuxer's errors, and keep it from opening any other file."""
    context.opaque = complaints
    context.io_open = refuse_to_open
    av.av_log_set_callback(on_log)


cdef void watch_decoder(AVCodecContext* context, Complaints* complaints) noexcept nogil:
    context.opaque = complaints
    context.get_format = choose_format
    av.av_log_set_callback(on_log)


cdef str explain(int code, const Complaints* complaints):
    cdef char text[128]
    av.av_strerror(code, text, sizeof(text))
    cause = text.decode("utf-8", "replace")
    if complaints and complaints.text[0]:
        detail = <bytes><const char*>complaints.text
        cause += f" ({detail.decode('utf-8', 'replace').strip()})"
    return cause


cdef int check(int code, const Complaints* complaints) except -1:
    if code == av.AVERROR(ENOMEM):
        raise MemoryError("FFmpeg could not allocate memory")
    if code < 0:
        raise MediaError(explain(code, complaints))
    return code


av.av_log_set_level(av.AV_LOG_QUIET)
