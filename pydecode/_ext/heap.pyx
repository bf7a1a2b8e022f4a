"""The host's memory: the C library's heap, and bytes by their addresses."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy

from pydecode._ext.platform cimport claim_pages, trim_heap


def return_free_memory():
    """Give the system the pages that lie free between blocks in use."""
    with nogil:
        trim_heap()


def address_of(array):
    """NumPy's own ways to tell it take many times as long."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


def copy_bytes(uintptr_t target, uintptr_t source, size_t size):
    with nogil:
        claim_pages(<void*>target, size)
        memcpy(<void*>target, <void*>source, size)
