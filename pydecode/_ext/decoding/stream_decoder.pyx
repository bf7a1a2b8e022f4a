"""Decoding each packet as a scanner reads it. Pictures are kept, since few may be converted."""

from libc.stdint cimport int64_t, uint8_t, uintptr_t

from pydecode._ext cimport libav as av
from pydecode._ext.decoding.trial_decode cimport describe_picture
from pydecode._ext.demuxing.rows cimport RowReader
from pydecode._ext.interfaces cimport Converter, Decoder, Status


cdef extern from "<libavutil/frame.h>":
    ctypedef struct Repeated "AVFrame":
        int repeat_pict


cdef class HeldPicture:
    cdef av.AVFrame* frame
    # That of its packet.
    cdef readonly int64_t tag
    # How long it is shown by the codec's headers, or 0.
    cdef readonly double seconds

    def __cinit__(self):
        self.frame = av.av_frame_alloc()
        if not self.frame:
            raise MemoryError

    def __dealloc__(self):
        av.av_frame_free(&self.frame)

    def describe(self):
        return describe_picture(self.frame)

    def convert(self, Converter converter not None, uintptr_t address):
        with nogil:
            converter.convert(self.frame, <uint8_t*>address)


cdef class StreamDecoder:
    cdef RowReader packets
    cdef readonly Decoder decoder
    cdef int64_t last_tag

    def __cinit__(self, RowReader packets not None, Decoder decoder not None):
        self.packets, self.decoder = packets, decoder

    @property
    def packet(self):
        return self.packets.packet.data[:self.packets.packet.size]

    def decode(self, int64_t tag):
        """Send the scanner's packet. Return the pictures that come out, and whether all is well."""
        cdef int status
        self.packets.packet.pts = self.last_tag = tag
        with nogil:
            status = self.decoder.send(self.packets.packet)
        return self.collect() if status == Status.DONE else ([], False)

    def drain(self):
        with nogil:
            self.decoder.drain()
        return self.collect()[0]

    cdef tuple collect(self):
        cdef list pictures = []
        cdef HeldPicture picture
        cdef int status
        while True:
            picture = HeldPicture()
            with nogil:
                status = self.decoder.receive(picture.frame)
            if status != Status.DONE or picture.frame.decode_error_flags:
                return pictures, status in (Status.NEEDS_PACKET, Status.DRAINED)
            self.decoder.check_picture(picture.frame.width, picture.frame.height)
            picture.tag = picture.frame.pts
            if picture.tag == av.AV_NOPTS_VALUE:
                picture.tag = self.last_tag
            fields = 2 + (<Repeated*>picture.frame).repeat_pict
            picture.seconds = 0.5 * fields * self.decoder.frame_seconds
            pictures.append(picture)
