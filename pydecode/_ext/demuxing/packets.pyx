"""Getting the packet of a given row: straight from the file if it lies whole, else by demuxing.

Either way the packet is checked against the index, so a seek's landing is never taken on trust.
"""

cimport cython
from libc.errno cimport ENOMEM
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from pydecode._ext.demuxing.demux cimport fingerprint

from pydecode.errors import MediaError, changed_error


cdef enum:
    # Up to this many packets ahead, reading on is taken to be cheaper than a seek.
    NEAR_ROWS = 32
    MAX_BACKOFF_ROWS = 4096
    # How far around its target a landing is looked for, and after how many packets it is given up.
    EARLY_ROWS = 65536
    LATE_ROWS = 1024
    MAX_STRANGERS = 256


cdef int extend(av.AVPacket* packet, const uint8_t* data, int size) except -1 nogil:
    if av.av_packet_make_writable(packet) < 0 or av.av_grow_packet(packet, size) < 0:
        raise MemoryError
    memcpy(packet.data + packet.size - size, data, size)
    return 0


@cython.boundscheck(False)
@cython.wraparound(False)
@cython.initializedcheck(False)
cdef class PacketReader:
    def __init__(
        self, Storage storage not None, Halt halt not None, places, int stream_index,
        bint is_listed=False,
    ):
        self.storage, self.samples_left = storage, INT64_MAX
        self.halt = halt
        self.position = places.position
        self.seek_time = places.seek_time
        self.lead = places.lead
        self.size = places.size
        self.fingerprint = places.fingerprint
        self.key = places.key.view("u1")
        self.count = min(
            self.position.shape[0], self.seek_time.shape[0], self.lead.shape[0],
            self.size.shape[0], self.fingerprint.shape[0], self.key.shape[0],
        )
        self.stream_index = stream_index
        self.is_listed = is_listed
        self.next_row = -1

    @property
    def bytes_read(self):
        return self.counted_bytes + (self.demuxer.bytes_read if self.demuxer is not None else 0)

    cdef int read(self, int row, av.AVPacket* packet) except -1 nogil:
        """Return 1 with the packet, tagged with its row; or 0 if the work was stopped."""
        if not 0 <= row < self.count:
            raise IndexError("no such packet")
        if not self.read_in_place(row, packet) and not self.demux(row, packet):
            if self.halt.stopped:
                return 0
            with gil:
                raise changed_error(f"packet {row} is not where the index has it")
        # Whatever side data matters reaches the decoder from the index, on both paths alike.
        av.av_packet_free_side_data(packet)
        packet.pts = row
        packet.dts = av.AV_NOPTS_VALUE
        packet.duration = 0
        packet.flags = av.AV_PKT_FLAG_KEY if self.key[row] else 0
        return 1

    cdef int append(self, int row, av.AVPacket* packet) except -1 nogil:
        """Like `read`, but keep the packet's bytes in front of the row's."""
        cdef av.AVPacket* more = av.av_packet_alloc()
        if not more:
            raise MemoryError
        try:
            if not self.read(row, more):
                return 0
            extend(packet, more.data, more.size)
        finally:
            av.av_packet_free(&more)
        packet.pts = row
        return 1

    cdef bint is_row(self, int row, const av.AVPacket* packet) noexcept nogil:
        # A quick index has no fingerprint for a packet that has yet to be read.
        return packet.size == self.size[row] and (
            not self.fingerprint[row]
            or fingerprint(packet.data, packet.size) == self.fingerprint[row]
        )

    cdef int read_in_place(self, int row, av.AVPacket* packet) except -1 nogil:
        cdef int size = self.size[row]
        cdef int64_t offset = self.position[row]
        if self.lead[row] < 0 or not 0 < size <= self.storage.size or offset > self.storage.size:
            return False
        av.av_packet_unref(packet)
        if av.av_new_packet(packet, size) < 0:
            raise MemoryError
        if self.storage.read_into(packet.data, offset + self.lead[row], size, self.halt) != size:
            return False
        self.counted_bytes += size
        return self.is_row(row, packet)

    cdef int demux(self, int row, av.AVPacket* packet) except -1 nogil:
        cdef int back = 0, probe
        # If no demuxer has ever seen the packet, it is where the table says, or nowhere.
        if self.halt.stopped or self.is_listed:
            return False
        if self.demuxer is None:
            self.reopen(False)
        if 0 <= self.next_row <= row <= self.next_row + NEAR_ROWS and self.read_on(row, packet):
            return True
        while back < row and back <= MAX_BACKOFF_ROWS:
            if self.land(row - back, row, packet) and self.read_on(row, packet):
                return True
            back = max(8 * back, 8)
        # Count from the start; in the end with a demuxer set up exactly as the scan's was.
        for probe in range(2):
            if not self.halt.stopped and self.reopen(probe) and self.read_on(row, packet):
                return True
        return False

    cdef bint demux_next(self, av.AVPacket* packet) except -1 nogil:
        cdef int code = self.demuxer.read(packet)
        if code == av.AVERROR(ENOMEM):
            self.next_row = -1
            raise MemoryError("FFmpeg could not allocate a packet")
        return code >= 0

    cdef bint read_on(self, int row, av.AVPacket* packet) except -1 nogil:
        while self.next_row <= row:
            if not self.demux_next(packet) or not self.is_row(self.next_row, packet):
                self.next_row = -1
                return False
            self.next_row += 1
        return True

    cdef bint land(self, int anchor, int row, av.AVPacket* packet) except -1 nogil:
        """Seek to `anchor`, and read up to a packet that the index knows, no later than `row`."""
        cdef int found = -1
        self.next_row = -1
        while anchor > 0 and self.position[anchor] < 0:
            anchor -= 1
        if self.demuxer.seek(self.position[anchor], self.seek_time[anchor]) < 0:
            return False
        for _ in range(MAX_STRANGERS):
            if not self.demux_next(packet):
                return False
            found = self.identify(packet, row)
            if found >= 0:
                break
        if 0 <= found <= row:
            self.next_row = found + 1
        return self.next_row >= 0

    cdef int identify(self, const av.AVPacket* packet, int near) noexcept nogil:
        """Return the packet's row, or -1. Positions may be shared, and still scenes repeat."""
        cdef int found = -1, row
        if packet.pos < 0:
            return -1
        for row in range(max(near - EARLY_ROWS, 0), min(near + LATE_ROWS, self.count)):
            if self.position[row] == packet.pos and self.is_row(row, packet):
                if found >= 0:
                    return -1
                found = row
        return found

    cdef Demuxer open_demuxer(self, bint mends):
        cdef Demuxer demuxer = Demuxer(self.storage, self.halt)
        return (demuxer.mended(0) if mends else None) or demuxer

    cdef int reopen(self, bint probe) except -1 with gil:
        self.counted_bytes = self.bytes_read
        self.demuxer = None
        self.next_row = -1
        try:
            demuxer = self.open_demuxer(probe)
            if probe or not demuxer.select(self.stream_index):
                demuxer.select_video(self.stream_index)
        except MediaError as error:
            if self.halt.stopped:
                raise  # The storage failed, which says nothing of the file.
            raise changed_error(str(error)) from None
        self.demuxer = demuxer
        self.next_row = 0
        return True
