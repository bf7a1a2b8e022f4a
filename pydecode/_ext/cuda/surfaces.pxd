from libc.stdint cimport int64_t

from pydecode._ext.cuda.abi cimport cu_address, nv_picture
from pydecode._ext.cuda.driver cimport Queue
from pydecode._ext.cuda.session cimport OUTPUTS, Session
from pydecode._ext.cuda.surface cimport PictureFormat, Surface
from pydecode._ext.interfaces cimport Audience


cdef enum:
    MAX_SLOTS = 32
    MAX_KEPT = 40


# Where the visible picture lies in a slot.
cdef struct Geometry:
    PictureFormat source
    int left
    int top
    int coded_height


cdef struct Kept:
    # -1 if this entry is free.
    int64_t tag
    # -1 once the picture lives in `copy`.
    int slot
    # How many pictures had been submitted, this one included.
    int64_t serial
    bint announced
    Geometry geometry
    cu_address copy
    size_t room
    unsigned pitch


cdef class Surfaces:
    cdef Queue queue
    cdef object allocate
    cdef Session session
    cdef int count
    cdef bint has_status
    cdef int64_t submitted
    # For each slot, the serial of a picture whose status has not been read; else 0.
    cdef int64_t unchecked[MAX_SLOTS]
    cdef Kept kept[MAX_KEPT]
    cdef dict copies
    cdef Kept* mapped
    # The output surfaces that kernels may still be reading; the last is `mapped`'s, if that is set.
    cdef cu_address outputs[OUTPUTS]
    cdef int output_count
    # The bits of the slots that may still be being copied to them.
    cdef unsigned long long busy_slots
    cdef cu_address mapped_at
    cdef bint failed
    cdef str failure

    cdef int fail(self, const char* what, int code) except -1 with gil
    cdef Session replace_session(self, Session session)
    cdef int forget(self) except -1
    cdef int decode(self, nv_picture* picture, bint watched) except -1 nogil
    cdef void keep(self, int64_t tag, int slot, const Geometry* geometry) noexcept nogil
    cdef int vacate(self, int slot) except -1 nogil
    cdef int copy_out(self, Kept* kept) except -1 nogil
    cdef int make_room(self, Kept* kept, size_t size) except -1 with gil
    cdef int read_status(self, int slot) except -1 nogil
    cdef int check_status(self, int slot, bint is_mapped) except -1 nogil
    cdef void prune(self, const Audience* audience) noexcept nogil
    cdef Kept* next_due(self, const Audience* audience, bint at_end) noexcept nogil
    cdef int attach(self, Kept* kept) except -1 nogil
    cdef int map(self, Kept* kept) except -1 nogil
    cdef int unmap(self) except -1 nogil
    cdef int describe(self, int64_t tag, Surface* surface) except -1 nogil
