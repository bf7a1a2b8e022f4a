from pydecode._ext.libav cimport AVCodecContext, AVFormatContext


cdef struct Complaints:
    # Demuxers: errors logged. Decoders: pictures concealed.
    int count
    # The latest error message, for the text of an exception.
    char text[200]


# Every call of FFmpeg that can fail or log goes between these: `enter()`, `leave(call())`.
cdef void enter() noexcept nogil
cdef int leave(int code) noexcept nogil
cdef int times_log_was_lost() noexcept nogil
cdef void watch_demuxer(AVFormatContext* context, Complaints* complaints) noexcept nogil
cdef void watch_decoder(AVCodecContext* context, Complaints* complaints) noexcept nogil
cdef str explain(int code, const Complaints* complaints)
cdef str no_decoder(str what)
cdef int check(int code, const Complaints* complaints) except -1
