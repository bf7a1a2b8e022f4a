cdef class Halt:
    cdef readonly bint stopped
    cdef object error
    cdef Halt parent
    # The thread that looks for signals, and when it is to look next.
    cdef unsigned long caller
    cdef double next_poll
    # As given, and for the operation under way.
    cdef object own_limits
    cdef readonly object limits
    cdef object name
    # When the time is up, and the name and seconds of the halt that set that.
    cdef double deadline
    cdef object timer

    cdef bint is_overdue(self) noexcept nogil
    cdef bint should_stop(self) noexcept nogil
    cdef void poll(self) noexcept with gil
    cpdef void stop(self, error) noexcept
    cpdef int raise_if_stopped(self) except -1
    cdef int enter(self) except -1
    cdef int leave(self, error) except -1
    cdef object call(self, work)


cdef Halt current_halt()
