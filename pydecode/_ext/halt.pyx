"""Stopping work that runs without the GIL, and carrying the reason back to the caller."""

import threading
from concurrent.futures import CancelledError

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from pydecode._ext.platform cimport monotonic_seconds as now

from pydecode.errors import LimitError
from pydecode.limits import DEFAULT_LIMITS


cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()


cdef double POLL_SECONDS = 0.05
cdef object this_thread = threading.local()


cdef Halt current_halt():
    """The halt of the work that this thread is in, or None."""
    return getattr(this_thread, "halt", None)


cdef class Halt:
    """Shared by all threads of one operation. The first exception stops them all.

    `with halt:` spans the operation, and raises the reason at its end. An operation inside
    another is stopped with that one, but can fail alone. It has that one's deadline; and its other
    limits too, unless it has its own. `name` says what is being read, for when the time is up.
    """

    def __cinit__(self, limits=None, name=""):
        self.caller, self.deadline = PyThread_get_thread_ident(), INFINITY
        self.name, self.own_limits = name, limits
        self.limits = DEFAULT_LIMITS if limits is None else limits

    def __enter__(self):
        self.enter()
        return self

    def __exit__(self, kind, error, traceback):
        self.leave(error)

    cdef int enter(self) except -1:
        self.parent, self.error, self.stopped = current_halt(), None, False
        self.caller = PyThread_get_thread_ident() if self.parent is None else self.parent.caller
        cdef double start = now()
        self.next_poll, self.deadline = start + POLL_SECONDS, INFINITY
        if self.parent is not None:
            self.deadline, self.timer = self.parent.deadline, self.parent.timer
        if self.own_limits is None:
            self.limits = DEFAULT_LIMITS if self.parent is None else self.parent.limits
        elif start + (self.limits.seconds or INFINITY) < self.deadline:
            self.timer = self.name, self.limits.seconds
            self.deadline = start + self.limits.seconds
        this_thread.halt = self
        return 0

    cdef int leave(self, error) except -1:
        """A step may have taken the failure for an answer, or raised something else for it."""
        this_thread.halt, self.parent, self.deadline = self.parent, None, INFINITY
        # Its traceback would keep the owner alive.
        reason, self.error = self.error, None
        if reason is not None and reason is not error and (
            error is None or isinstance(error, Exception)
        ):
            raise reason
        return 0

    cdef object call(self, work):
        """Do a part of the operation, on any thread."""
        outer, this_thread.halt = current_halt(), self
        try:
            self.raise_if_stopped()
            return work()
        finally:
            this_thread.halt = outer

    cdef bint is_overdue(self) noexcept nogil:
        return self.deadline < INFINITY and not self.stopped and now() >= self.deadline

    cdef bint should_stop(self) noexcept nogil:
        cdef bint is_due = PyThread_get_thread_ident() == self.caller and now() >= self.next_poll
        is_due = is_due or self.is_overdue()
        cdef void* outer = <void*>self.parent
        while outer != <void*>None and not is_due:
            is_due, outer = (<Halt>outer).stopped, <void*>(<Halt>outer).parent
        if is_due:
            self.poll()
        return self.stopped

    cdef void poll(self) noexcept with gil:
        self.next_poll = now() + POLL_SECONDS
        try:
            PyErr_CheckSignals()
            self.raise_if_stopped()
        except BaseException as error:
            self.stop(error)

    cpdef void stop(self, error) noexcept:
        """The first reason stands, unless Ctrl-C comes after it. None calls the work off."""
        if not self.stopped or not isinstance(error, Exception):
            self.error, self.stopped = error, True

    def restate(self, error):
        """Put a failure's final form in the place of the reason, which it came from."""
        if isinstance(self.error, Exception):
            self.error = error

    cpdef int raise_if_stopped(self) except -1:
        """The reason stays, so that no thread can take it from the others by catching it."""
        cdef Halt outer = self.parent
        if self.is_overdue():
            name, seconds = self.timer
            cause = f"it takes longer than the limit of {seconds:g} s"
            self.stop(LimitError(f"Error reading {name}: {cause}"))
        while outer is not None and not self.stopped:
            if outer.stopped:
                self.stop(CancelledError())
            outer = outer.parent
        if self.stopped:
            raise CancelledError() if self.error is None else self.error
        return 0
