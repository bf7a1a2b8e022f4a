from libc.stdint cimport int64_t, uint8_t

from pydecode._ext cimport libav as av


cdef enum Status:
    DONE
    NEEDS_PACKET
    DRAINED
    # The stream is at fault. Other failures are exceptions.
    REJECTED
    # From `pass_over`: the packet could not be left out.
    DECODED_ANYWAY


cdef enum Interest:
    # The packet yields no frame in this run.
    NOT_A_FRAME
    UNWANTED
    WANTED
    # A read that goes on from this run may ask for the frame.
    WANTED_LATER


# Lets a decoder that keeps few pictures ask which of them matter. Valid only during a run.
cdef struct Audience:
    void* lane
    Interest (*interest)(void* lane, int64_t tag) noexcept nogil
    # How many wanted frames have yet to be delivered.
    const int* missing


cdef class Decoder:
    cdef Audience audience
    # The caller's `Limits`, and their pixels or 0.
    cdef object limits
    cdef int64_t most_pixels
    # Whether packets that no wanted frame needs must still be given to `pass_over`.
    cdef readonly bint parses_unneeded
    # Whether it can do without some of the pictures in a packet; see `leave_out`.
    cdef readonly bint takes_parts
    # Whether a rejection concerns the packet sent last, and not one still in a pipeline.
    cdef readonly bint rejects_promptly

    cdef int check_picture(self, int width, int height) except -1 nogil
    cdef int send(self, av.AVPacket* packet) except -1 nogil
    cdef int leave_out(self, av.AVPacket* packet, int pictures) except -1 nogil
    cdef int pass_over(self, av.AVPacket* packet) except -1 nogil
    cdef int drain(self) except -1 nogil
    cdef int receive(self, av.AVFrame* picture) except -1 nogil
    cdef int end_run(self) except -1 nogil


cdef class Converter:
    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil
