"""The loop that makes a row of each of a stream's packets, for video and for audio."""

from libc.errno cimport ENOMEM
from libc.stdint cimport INT64_MAX

from pydecode.limits import PACKET_BYTES, PACKETS


cdef enum:
    # Rows made between two returns to the GIL.
    BLOCK_ROWS = 1024


cdef class RowReader:
    def __cinit__(self, Demuxer demuxer not None, *arguments):
        if demuxer.stream_index < 0:
            raise ValueError("the demuxer has no stream selected")
        self.demuxer = demuxer
        self.packet = av.av_packet_alloc()
        if not self.packet:
            raise MemoryError

    def __dealloc__(self):
        av.av_packet_free(&self.packet)

    def read_rows(self, int64_t enough=INT64_MAX):
        """Scan to the end, or until there are more than `enough`. Return the rows as bytes."""
        cdef int64_t size = self.demuxer.storage.size, bytes_left = PACKET_BYTES.most(size)
        cdef bytearray rows = bytearray(), block = bytearray(BLOCK_ROWS * self.row_bytes)
        cdef char* start = block
        cdef int filled, code = 0
        while code >= 0 and self.count <= enough:
            with nogil:
                for filled in range(BLOCK_ROWS):
                    code = self.demuxer.read(self.packet)
                    bytes_left -= self.packet.size
                    if code < 0 or bytes_left < 0:
                        break
                    self.fill(start + filled * self.row_bytes)
                    self.count += 1
                else:
                    filled = BLOCK_ROWS
            self.demuxer.halt.raise_if_stopped()
            if code == av.AVERROR(ENOMEM):
                raise MemoryError("FFmpeg could not allocate a packet")
            if self.count > PACKETS.most(size):
                raise PACKETS.refusal(size)
            if bytes_left < 0:
                raise PACKET_BYTES.refusal(size)
            rows += start[:filled * self.row_bytes]
        return rows

    cdef int fill(self, void* row) except -1 nogil:
        """Describe `packet` in the `row_bytes` at `row`."""
        raise NotImplementedError
