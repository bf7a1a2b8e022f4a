"""Stopping work that runs without the GIL, and carrying the reason back to the caller."""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()


cdef double POLL_SECONDS = 0.05


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef class Halt:
    """Shared by all threads of one operation. The first exception stops them all."""

    def arm(self):
        """Begin an operation on the calling thread."""
        self.stopped = False
        self.error = None
        self.caller = PyThread_get_thread_ident()
        self.next_poll = now() + POLL_SECONDS

    cdef bint should_stop(self) noexcept nogil:
        if PyThread_get_thread_ident() == self.caller and now() >= self.next_poll:
            self.poll_signals()
            self.next_poll = now() + POLL_SECONDS
        return self.stopped

    cdef void poll_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.stop(error)

    cpdef void stop(self, error) noexcept:
        if not self.stopped:
            self.error = error
            self.stopped = True

    cpdef int raise_if_stopped(self) except -1:
        """The reason stays, so that no thread can take it from the others by catching it."""
        if self.stopped:
            raise RuntimeError("the operation was stopped") if self.error is None else self.error
        return 0

    def disarm(self):
        """End the operation. The reason's traceback would keep the owner alive."""
        self.error = None
