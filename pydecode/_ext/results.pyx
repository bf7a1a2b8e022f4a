"""Memory for results, which is used again once the last view of it is gone.

The system clears each fresh page, and for a large frame that takes longer than converting it.
"""

from cpython.buffer cimport PyBuffer_FillInfo
from libc.string cimport memmove

from pydecode._ext.platform cimport give_pages, take_pages


cdef enum:
    MAX_SPARES = 256


cdef struct Pages:
    void* start
    size_t size


# The oldest first. Only code that keeps the GIL changes them.
cdef Pages spares[MAX_SPARES]
cdef int spare_count = 0
cdef size_t spare_bytes = 0, spare_limit = 0


cdef Pages remove_spare(int at) noexcept:
    global spare_count, spare_bytes
    cdef Pages pages = spares[at]
    spare_count, spare_bytes = spare_count - 1, spare_bytes - pages.size
    memmove(spares + at, spares + at + 1, (spare_count - at) * sizeof(Pages))
    return pages


cdef void free_pages(Pages pages) noexcept:
    with nogil:
        give_pages(pages.start, pages.size)


cdef void make_room(size_t size, int count) noexcept:
    while spare_count and (spare_bytes + size > spare_limit or spare_count + count > MAX_SPARES):
        free_pages(remove_spare(0))


def limit_spare_blocks(size_t size):
    """Return what they take then."""
    global spare_limit
    spare_limit = size
    make_room(0, 0)
    return spare_bytes


cdef class Block:
    """A writable buffer. It is aligned for any vector, and holds whatever it held before."""

    cdef Pages pages
    cdef size_t size

    def __cinit__(self, size_t size):
        self.size = size
        size += size == 0
        for at in reversed(range(spare_count)):
            if spares[at].size == size:
                self.pages = remove_spare(at)
                return
        # So that spares of other sizes do not add to a large read's peak.
        make_room(size, 0)
        self.pages = Pages(take_pages(size), size)
        if not self.pages.start:
            raise MemoryError

    def __dealloc__(self):
        global spare_count, spare_bytes
        if self.pages.start and self.pages.size > spare_limit:
            free_pages(self.pages)
        elif self.pages.start:
            make_room(self.pages.size, 1)
            spares[spare_count] = self.pages
            spare_count, spare_bytes = spare_count + 1, spare_bytes + self.pages.size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.pages.start, self.size, False, flags)
