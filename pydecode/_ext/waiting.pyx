"""Waiting, locking and handing work to another thread, in ways that Ctrl-C cannot corrupt.

Python may raise a signal's exception between any two of its own steps, such as taking a lock and
entering the block that releases it. Here it is raised only where the code asks.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from pydecode._ext.halt cimport Halt, current_halt


cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    enum:
        PY_LOCK_ACQUIRED

    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)


cdef double POLL_SECONDS = 0.05


cpdef int give_way() except -1:
    """To a signal, or to the halt of the work that this thread is in."""
    cdef Halt halt = current_halt()
    PyErr_CheckSignals()
    return 0 if halt is None else halt.raise_if_stopped()


cdef class Event:
    """It is set once."""

    # Held until then.
    cdef PyThread_type_lock lock
    cdef readonly bint is_set

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if not self.lock:
            raise MemoryError
        PyThread_acquire_lock_timed(self.lock, 0, False)

    def __dealloc__(self):
        if self.lock:
            PyThread_free_lock(self.lock)

    cpdef void set(self) noexcept:
        if not self.is_set:
            self.is_set = True
            PyThread_release_lock(self.lock)

    cdef bint wait_briefly(self, double seconds) noexcept:
        if not self.is_set:
            with nogil:
                if PyThread_acquire_lock_timed(
                    self.lock, <long long>(1e6 * seconds), True
                ) == PY_LOCK_ACQUIRED:
                    PyThread_release_lock(self.lock)
        return self.is_set

    def wait(self, double seconds=INFINITY):
        """Return whether it is set. Raises if this thread's work is stopped meanwhile."""
        while seconds > 0 and not self.wait_briefly(min(seconds, POLL_SECONDS)):
            seconds -= POLL_SECONDS
            give_way()
        return self.is_set


cdef class Task:
    """Work that is done at most once, by the first thread to ask. A failure goes to its halt."""

    cdef object work
    cdef readonly Halt halt
    cdef readonly Event done
    cdef readonly object result

    def __cinit__(self, work, Halt halt not None):
        self.work, self.halt, self.done = work, halt, Event()

    def run(self):
        work, self.work = self.work, None
        if work is not None:
            try:
                self.result = self.halt.call(work)
            except BaseException as error:
                self.halt.stop(error)
            # Whoever waits may count on all that the work refers to being free.
            work = None
            self.done.set()

    cpdef void cancel(self) noexcept:
        """Unless it has begun."""
        if self.work is not None:
            self.work = None
            self.done.set()


def join(list tasks not None):
    """Cancel those that have not begun, and wait for the rest: their output may be freed next.

    A signal's exception stops them, and goes to their halt.
    """
    cdef Task task
    for task in tasks:
        task.cancel()
    for task in tasks:
        while not task.done.wait_briefly(POLL_SECONDS):
            try:
                PyErr_CheckSignals()
            except BaseException as error:
                task.halt.stop(error)


def if_free(lock, work):
    """Do the work under the lock, unless another thread has that."""
    if lock.acquire(False):
        try:
            work()
        finally:
            lock.release()


cdef int acquire(lock) except -1:
    while not lock.acquire(True, POLL_SECONDS):
        give_way()
    return 0


cdef class Holding:
    """`with lock`, but the wait ends if this thread's work is stopped."""

    cdef object lock

    def __cinit__(self, lock):
        self.lock = lock

    def __enter__(self):
        acquire(self.lock)

    def __exit__(self, kind, error, traceback):
        self.lock.release()


cdef class Turn:
    """A thread's turn to read from a `Locked`, under that one's halt."""

    cdef object owner, lock

    def __cinit__(self, owner):
        self.owner, self.lock = owner, owner.lock

    def __enter__(self):
        acquire(self.lock)
        try:
            if self.owner.is_reading or self.owner.source is None:
                raise self.owner.refusal()
            (<Halt?>self.owner.halt).enter()
        except BaseException:
            self.lock.release()
            raise
        self.owner.is_reading = True

    def __exit__(self, kind, error, traceback):
        self.owner.is_reading = False
        try:
            (<Halt>self.owner.halt).leave(error)
        finally:
            try:
                self.owner.after_read()
            finally:
                self.lock.release()


cdef class Nothing:
    """`nullcontext`, without its two calls of Python for each frame."""

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        pass


NOTHING = Nothing()
