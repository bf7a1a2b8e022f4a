cdef class Halt:
    cdef readonly bint stopped
    cdef object error
    cdef unsigned long caller
    cdef double next_poll

    cdef bint should_stop(self) noexcept nogil
    cdef void poll_signals(self) noexcept with gil
    cpdef void stop(self, error) noexcept
    cpdef int raise_if_stopped(self) except -1
