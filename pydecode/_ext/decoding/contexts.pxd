from libc.stdint cimport int64_t

from pydecode._ext cimport libav as av
from pydecode._ext.av_log cimport Complaints
from pydecode._ext.decoding.missing_slices cimport SliceCoverage


cdef enum:
    MAX_BUFFERS = 96


# A context's `opaque`.
cdef struct Watch:
    Complaints complaints
    # Whether any of the decoder's threads was refused memory for a picture.
    bint starved
    # The most pixels that the caller allows, or 0; and the size of a picture that had more.
    int64_t most_pixels
    int refused_width, refused_height
    # A SliceCoverage, or NULL.
    void* coverage
    # The buffers in the decoder's pool, which never shrinks; and the largest picture's bytes.
    void* buffers[MAX_BUFFERS]
    int buffer_count
    size_t picture_bytes


cdef class Context:
    cdef av.AVCodecContext* pointer
    cdef Watch watch
    cdef SliceCoverage coverage
    cdef int owner
    # All that it was opened with.
    cdef tuple key

    cdef int allocate(self, const av.AVCodec* codec) except -1
    cdef void flush(self) noexcept nogil
    cdef size_t held_bytes(self) noexcept


cdef void give_spare(Context context) noexcept
cdef Context take_spare(tuple key)
