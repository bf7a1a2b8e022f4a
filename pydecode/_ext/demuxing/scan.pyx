"""One pass over a stream's packets, noting where each is and what its headers say."""

from libc.errno cimport ENOMEM
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

from pydecode._ext cimport libav as av
from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser
from pydecode._ext.demuxing.demux cimport Demuxer, fingerprint
from pydecode._ext.demuxing.packets cimport PacketReader
from pydecode._ext.demuxing.rows cimport RowReader


cdef packed struct Row:
    int64_t position
    int64_t pts
    int64_t dts
    int64_t order
    uint64_t reads
    uint64_t writes
    int32_t duration
    int32_t size
    uint32_t fingerprint
    uint32_t facts
    int32_t state
    int16_t lead
    int16_t temporal_layer


# Row, as a NumPy dtype.
ROW_FIELDS = [
    ("position", "i8"), ("pts", "i8"), ("dts", "i8"), ("order", "i8"), ("reads", "u8"),
    ("writes", "u8"), ("duration", "i4"), ("size", "i4"), ("fingerprint", "u4"), ("facts", "u4"),
    ("state", "i4"), ("lead", "i2"), ("temporal_layer", "i2"),
]

cdef enum:
    # The most container bytes that may stand between a packet's position and its data.
    MAX_LEAD = 48
    # Every read checks its packet's fingerprint, so the scan needs to locate only a sample.
    LOCATE_EVERY = 256


cdef uint32_t container_facts(const av.AVPacket* packet) noexcept nogil:
    cdef uint64_t tail = 1
    if packet.size >= 32:
        memcpy(&tail, packet.data + packet.size - 8, 8)
    return (
        (Fact.KEY if packet.flags & av.AV_PKT_FLAG_KEY else 0)
        | (Fact.DISCARD if packet.flags & av.AV_PKT_FLAG_DISCARD else 0)
        | (Fact.CORRUPT if packet.flags & av.AV_PKT_FLAG_CORRUPT else 0)
        | (Fact.ZERO_TAIL if tail == 0 else 0)
    )


def scan_listed(PacketReader packets not None, Parser parser not None, int start, int stop):
    """Return these rows as bytes, without places or times; and whether the parser's state changed.

    A change in the first row does not count.
    """
    cdef bytearray data = bytearray((stop - start) * sizeof(Row))
    cdef Row* rows = <Row*><char*>data
    cdef Findings found
    cdef bint varies = False
    cdef int i
    cdef av.AVPacket* packet = av.av_packet_alloc()
    if not packet:
        raise MemoryError
    try:
        with nogil:
            for i in range(stop - start):
                if not packets.read(start + i, packet):
                    break
                found = Findings(i, container_facts(packet), 0, 0, 0)
                parser.parse(packet.data, packet.size, &found)
                varies |= parser.changed and i > 0
                parser.changed = False
                rows[i] = Row(
                    0, 0, 0, found.order, found.reads, found.writes, 0, packet.size,
                    fingerprint(packet.data, packet.size), found.facts, 0, 0, found.temporal_layer,
                )
    finally:
        av.av_packet_free(&packet)
    packets.halt.raise_if_stopped()
    if parser.starved:
        raise MemoryError
    return data, varies


cdef class Scanner(RowReader):
    cdef Parser parser
    cdef int errors_seen
    cdef int lead
    cdef int state
    cdef bint state_is_stale
    cdef bytes extradata
    cdef bytes palette
    cdef dict state_numbers
    # Whether packets lie whole in the file, so that they can be read without the demuxer.
    cdef readonly bint contiguous
    # Whether anything that a decoder remembers across entry points changes after the start.
    cdef readonly bint state_varies
    # Whether `read_row` has ended on an error.
    cdef readonly bint has_failed

    def __cinit__(
        self, Demuxer demuxer not None, Parser parser not None, bytes extradata not None,
        bint may_be_contiguous,
    ):
        self.row_bytes = sizeof(Row)
        self.parser = parser
        self.extradata = extradata
        self.palette = b""
        self.state_numbers = {}
        self.state_is_stale = True
        self.errors_seen = demuxer.complaints.count
        self.lead = -1
        self.contiguous = may_be_contiguous
        parser.configure(extradata)

    @property
    def states(self):
        """The (extradata, headers, palette, x264 build) that the rows' `state` numbers name."""
        return list(self.state_numbers)

    @property
    def latest_state(self):
        return self.extradata, self.parser.headers(), self.palette, self.parser.x264_build

    def read_row(self):
        """For a stream: the next packet's facts, order, time and duration; or None at the end."""
        cdef Row row
        cdef int code
        with nogil:
            code = self.demuxer.read(self.packet)
            if code >= 0:
                self.fill(&row)
        self.demuxer.halt.raise_if_stopped()
        if code == av.AVERROR(ENOMEM):
            raise MemoryError("FFmpeg could not allocate a packet")
        self.count, self.has_failed = self.count + 1, code < 0 and code != av.AVERROR_EOF
        self.state_numbers.clear()
        return (row.facts, row.order, row.pts, row.duration) if code >= 0 else None

    def go_on_with(self, Demuxer demuxer not None, bytes extradata not None):
        self.demuxer, self.errors_seen = demuxer, demuxer.complaints.count
        if extradata != self.extradata:
            self.extradata = extradata
            self.parser.configure(extradata)

    cdef int fill(self, void* row) except -1 nogil:
        cdef const av.AVPacket* packet = self.packet
        cdef Findings found = Findings(self.count, container_facts(packet), 0, 0, 0)
        if self.demuxer.complaints.count != self.errors_seen:
            self.errors_seen = self.demuxer.complaints.count
            found.facts |= Fact.AFTER_ERROR
        if (
            av.av_packet_get_side_data(packet, av.AV_PKT_DATA_NEW_EXTRADATA, NULL)
            or av.av_packet_get_side_data(packet, av.AV_PKT_DATA_PALETTE, NULL)
        ) and self.take_side_data():
            found.facts |= Fact.SIDE_DATA
        self.parser.parse(packet.data, packet.size, &found)
        if self.parser.starved:
            raise MemoryError
        if self.parser.changed or found.facts & Fact.SIDE_DATA:
            self.parser.changed = False
            self.state_is_stale = True
            self.state_varies |= self.count > 0
        if self.state_is_stale and (
            self.count == 0 or found.facts & (Fact.ENTRY | Fact.CANDIDATE | Fact.SIDE_DATA)
        ):
            self.record_state()
        if self.contiguous and (self.lead < 0 or self.count < 3 or not self.count % LOCATE_EVERY):
            self.locate()
        (<Row*>row)[0] = Row(
            packet.pos, packet.pts, packet.dts, found.order, found.reads, found.writes,
            <int32_t>min(max(packet.duration, 0), INT32_MAX), packet.size,
            fingerprint(packet.data, packet.size), found.facts, self.state,
            self.lead if packet.pos >= 0 else -1, found.temporal_layer,
        )
        return 0

    cdef bytes side_data(self, int kind, bytes otherwise):
        cdef size_t size = 0
        cdef const uint8_t* data = av.av_packet_get_side_data(self.packet, kind, &size)
        return data[:size] if data and size else otherwise

    cdef int take_side_data(self) except -1 with gil:
        """Return whether the packet brings a new configuration or palette."""
        before = self.extradata, self.palette
        self.extradata = self.side_data(av.AV_PKT_DATA_NEW_EXTRADATA, self.extradata)
        self.palette = self.side_data(av.AV_PKT_DATA_PALETTE, self.palette)
        if self.extradata != before[0]:
            self.parser.configure(self.extradata)
        return before != (self.extradata, self.palette)

    cdef int record_state(self) except -1 with gil:
        self.state = self.state_numbers.setdefault(self.latest_state, len(self.state_numbers))
        self.state_is_stale = False
        return 0

    cdef int locate(self) except -1 nogil:
        """Find the packet's bytes in the file. `lead` stays unknown if several places fit."""
        cdef const av.AVPacket* packet = self.packet
        cdef int64_t length = <int64_t>packet.size + MAX_LEAD
        cdef uint8_t* window = <uint8_t*>malloc(length)
        cdef int matches = 0, lead
        if not window:
            raise MemoryError
        length = self.demuxer.storage.read_into(window, packet.pos, length, self.demuxer.halt)
        for lead in range(length - packet.size + 1):
            if not memcmp(window + lead, packet.data, packet.size):
                self.lead = lead
                matches += 1
        free(window)
        self.contiguous = matches > 0
        if matches != 1:
            self.lead = -1
        return 0
