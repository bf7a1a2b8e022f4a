"""What FFmpeg reports: return codes, and the log lines that are the only sign of some damage."""

from libc cimport errno as system
from libc.errno cimport EAGAIN, ENOMEM, EPERM
from libc.stdio cimport fputs, stderr
from libc.string cimport strlen, strncmp, strstr

from pydecode._ext cimport libav as av
from pydecode._ext.platform cimport PYDECODE_FREE_CODECS, PYDECODE_OWN_FFMPEG, can_allocate

from pydecode.errors import MediaError


cdef extern from "<stdio.h>" nogil:
    int vsnprintf(char*, size_t, const char*, av.va_list)
    void va_copy(av.va_list, av.va_list)
    void va_end(av.va_list)


cdef extern from *:
    """static _Thread_local int calls_under_way, log_answered;"""
    # How many calls into FFmpeg this thread is inside on our behalf.
    int calls_under_way
    # Whether our log callback has heard this thread's question.
    int log_answered


cdef extern from "<libavutil/log.h>" nogil:
    enum:
        AV_LOG_TRACE

    void av_log(void*, int, const char*, ...)


cdef enum:
    AMPLE_BYTES = 1 << 28

# FFmpeg's own level is left to whoever else uses it.
cdef int printed_level = av.AV_LOG_QUIET
# It says nothing, should another library's callback get it.
cdef const char* QUESTION = "%s"
cdef int log_losses = 0


def ffmpeg_version():
    return av.av_version_info().decode()


def set_log_level(int level):
    global printed_level
    printed_level = level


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
    if decoder.codec_id == av.AV_CODEC_ID_FFV1:
        # It fills the slice in from the picture before.
        return strstr(template, "CRC mismatch") != NULL
    if decoder.codec_id == av.AV_CODEC_ID_HEVC and starts_with(template, "mismatching checksum"):
        return True
    # A concealed reference comes out, flagged, only after the pictures that it spoiled; and
    # FFmpeg 5.1's frame threads lose the flag. The first line is prompt in both cases. Nothing is
    # concealed in an H.264 field, which has only the second.
    return starts_with(template, "concealing ") or starts_with(template, "error while decoding MB ")


cdef bint take_note(
    void* sender, int level, const char* template, av.va_list arguments
) noexcept nogil:
    """Return whether the sender is ours. Our contexts are told by their callbacks."""
    cdef const av.AVClass* kind = class_of(sender)
    if kind and kind.parent_log_context_offset:
        # The check of a picture's size speaks for its decoder.
        sender = (<void**>(<char*>sender + kind.parent_log_context_offset))[0]
        kind = class_of(sender)
    cdef av.AVCodecContext* decoder = <av.AVCodecContext*>sender
    cdef av.AVFormatContext* demuxer = <av.AVFormatContext*>sender
    cdef Complaints* complaints
    cdef bint concealed
    if kind == av.avcodec_get_class() and decoder.get_format == choose_format:
        complaints = <Complaints*>decoder.opaque
        concealed = level <= av.AV_LOG_INFO and means_damage(decoder, template)
        if concealed:
            complaints.count += 1
        if (concealed or level <= av.AV_LOG_ERROR) and decoder.thread_count == 1:
            note(complaints, template, arguments)
        return True
    if kind == av.avformat_get_class() and demuxer.io_open == refuse_to_open:
        if level <= av.AV_LOG_ERROR:
            complaints = <Complaints*>demuxer.opaque
            complaints.count += 1
            note(complaints, template, arguments)
        return True
    return False


cdef void on_log(
    void* sender, int level, const char* template, av.va_list arguments
) noexcept nogil:
    global log_answered
    if template == QUESTION:
        log_answered = True
        return
    cdef int cause = system.errno, with_prefix = 1
    cdef char line[1024]
    # The higher bits are a colour.
    cdef int gravity = level & 0xFF if level >= 0 else level
    if not take_note(sender, gravity, template, arguments) and not calls_under_way:
        av.av_log_default_callback(sender, level, template, arguments)
    elif gravity <= printed_level:
        av.av_log_format_line2(sender, level, template, arguments, line, sizeof(line), &with_prefix)
        fputs(line, stderr)
    system.errno = cause


av.av_log_set_callback(on_log)


cdef void claim_log() noexcept nogil:
    """libavutil cannot be asked for its callback, so send a message and see whether it arrives."""
    global log_answered, log_losses
    if not PYDECODE_OWN_FFMPEG:
        log_answered = False
        av_log(NULL, AV_LOG_TRACE, QUESTION, "")
        if not log_answered:
            av.av_log_set_callback(on_log)
            log_losses += 1


cdef int times_log_was_lost() noexcept nogil:
    """While another library had it, a decoder's complaints went unheard."""
    return log_losses


cdef void enter() noexcept nogil:
    global calls_under_way
    claim_log()
    calls_under_way += 1
    system.errno = 0


cdef int leave(int code) noexcept nogil:
    """Return the call's code; or ENOMEM, which FFmpeg often reports as damage, or not at all."""
    global calls_under_way
    cdef bint was_refused = system.errno == ENOMEM
    calls_under_way -= 1
    claim_log()
    # An allocator that succeeds on its second try leaves errno set too.
    if was_refused and (code < 0 and code != av.AVERROR(EAGAIN) or not can_allocate(AMPLE_BYTES)):
        return av.AVERROR(ENOMEM)
    return code


cdef void watch_demuxer(AVFormatContext* context, Complaints* complaints) noexcept nogil:
    """Collect the demuxer's errors, and keep it from opening any other file."""
    context.opaque = complaints
    context.io_open = refuse_to_open


cdef void watch_decoder(AVCodecContext* context, Complaints* complaints) noexcept nogil:
    context.opaque = complaints
    context.get_format = choose_format


cdef str explain(int code, const Complaints* complaints):
    cdef char text[128]
    av.av_strerror(code, text, sizeof(text))
    cause = text.decode("utf-8", "replace")
    if complaints and complaints.text[0]:
        detail = <bytes><const char*>complaints.text
        cause += f" ({detail.decode('utf-8', 'replace').strip()})"
    return cause


cdef str no_decoder(str what):
    cause = f"this FFmpeg has no decoder for the {what}"
    if PYDECODE_FREE_CODECS:
        cause += ": the wheel was built with CODECS=free, which leaves out the patented decoders"
    return cause


cdef int check(int code, const Complaints* complaints) except -1:
    if code == av.AVERROR(ENOMEM):
        raise MemoryError("FFmpeg could not allocate memory")
    if code < 0:
        raise MediaError(explain(code, complaints))
    return code
