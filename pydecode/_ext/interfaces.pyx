"""What a lane knows of a device."""

from libc.stdint cimport INT32_MAX


cdef class Decoder:
    """Turns packets into pictures. A picture's `pts` is the tag of the packet that held it."""

    @property
    def threads(self):
        """How many it decodes on now. From two on, they are its own."""
        return 0

    @property
    def held_bytes(self):
        """An estimate of the host's memory that it keeps."""
        return 0

    @property
    def has_spoken(self):
        """Whether it has logged an error since the last packet was sent."""
        return False

    @property
    def loses_by_draining(self):
        """Whether a picture comes out whole only if later packets push it out."""
        return False

    @property
    def picture_pixels(self):
        """Of the latest picture that it has begun; 0 if it does not know."""
        return 0

    def limit_pixels(self, limits):
        """A picture past these limits is then an exception, and is not taken for damage."""
        self.limits, self.most_pixels = limits, min(limits.pixels or 0, INT32_MAX)

    cdef int check_picture(self, int width, int height) except -1 nogil:
        if 0 < self.most_pixels < <int64_t>width * height:
            with gil:
                self.limits.check_picture(width, height)
        return 0

    def restart(self, state, int threads, bint careful):
        """Forget everything, and expect an entry point at which `state` is in force."""
        raise NotImplementedError

    def change_state(self, state):
        """Take the configuration and palette that come with the next packet."""
        raise NotImplementedError

    def explain(self):
        """Say why the last packet was rejected."""
        raise NotImplementedError

    def close(self):
        raise NotImplementedError

    cdef int send(self, av.AVPacket* packet) except -1 nogil:
        """Return DONE or REJECTED. Called only after `receive` has asked for a packet."""
        raise NotImplementedError

    cdef int leave_out(self, av.AVPacket* packet, int pictures) except -1 nogil:
        """Take the pictures whose bits are set out of a packet that is about to be sent."""
        raise NotImplementedError

    cdef int pass_over(self, av.AVPacket* packet) except -1 nogil:
        raise NotImplementedError

    cdef int drain(self) except -1 nogil:
        """Release the pictures held back for reordering. No packet may follow until a restart."""
        raise NotImplementedError

    cdef int receive(self, av.AVFrame* picture) except -1 nogil:
        raise NotImplementedError

    cdef int end_run(self) except -1 nogil:
        """Wait until its pictures have been converted, however the run has ended."""
        return 0


cdef class Converter:
    """Turns a picture into one frame of the output."""

    @property
    def held_bytes(self):
        return 0

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        raise NotImplementedError
