from libc.stdint cimport int64_t

from pydecode._ext cimport libav as av
from pydecode._ext.platform cimport system_mutex


cdef enum:
    # More than a decoder's threads have in hand.
    MAX_MARKED = 64


cdef class SliceCoverage:
    cdef system_mutex lock
    cdef av.AVFrame* marked[MAX_MARKED]
    cdef bint is_marked_all_over[MAX_MARKED]
    cdef int count
    cdef bint has_slices

    cdef void expect(self, const av.AVPacket* packet, int length_bytes) noexcept nogil
    cdef bint mark(self, av.AVFrame* picture) noexcept nogil
    cdef bint has_gaps(self, int64_t last_tag) noexcept nogil
