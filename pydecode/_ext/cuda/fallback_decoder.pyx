"""A decoder that is NVDEC or libavcodec, as decided at the start of each run."""

from pydecode._ext cimport libav as av
from pydecode._ext.interfaces cimport Decoder


cdef class FallbackDecoder(Decoder):
    cdef Decoder hardware, software, active
    cdef object choose_cpu

    def __cinit__(self, Decoder hardware not None, Decoder software not None, choose_cpu):
        self.hardware = self.active = hardware
        self.software, self.choose_cpu = software, choose_cpu
        self.parses_unneeded = hardware.parses_unneeded
        self.takes_parts = hardware.takes_parts and software.takes_parts

    @property
    def threads(self):
        return self.software.threads

    @property
    def held_bytes(self):
        return self.software.held_bytes

    def limit_pixels(self, limits):
        Decoder.limit_pixels(self, limits)
        self.software.limit_pixels(limits)

    def restart(self, state, int threads, bint careful):
        cdef Decoder chosen = self.software if self.choose_cpu(careful) else self.hardware
        if chosen is not self.active:
            self.active.close()
            self.active = chosen
        chosen.restart(state, threads, careful)
        self.parses_unneeded = chosen.parses_unneeded
        self.rejects_promptly = chosen.rejects_promptly

    def change_state(self, state):
        self.active.change_state(state)

    def explain(self):
        return self.active.explain()

    def close(self):
        self.active.close()

    cdef int send(self, av.AVPacket* packet) except -1 nogil:
        return self.active.send(packet)

    cdef int leave_out(self, av.AVPacket* packet, int pictures) except -1 nogil:
        return self.active.leave_out(packet, pictures)

    cdef int pass_over(self, av.AVPacket* packet) except -1 nogil:
        return self.active.pass_over(packet)

    cdef int drain(self) except -1 nogil:
        return self.active.drain()

    cdef int receive(self, av.AVFrame* picture) except -1 nogil:
        # A run always begins with this call.
        self.active.audience = self.audience
        return self.active.receive(picture)

    cdef int end_run(self) except -1 nogil:
        return self.active.end_run()
