"""The C library's heap."""

cdef extern from "platform.h" nogil:
    void trim_heap()


def return_free_memory():
    """Give the system the pages that lie free between blocks in use."""
    with nogil:
        trim_heap()
