"""Packets and headers in the form that cuvid's parser takes, and what ours finds in them."""

from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from pydecode._ext.bitstream.parser cimport Fact, Findings
from pydecode._ext.bitstream.units cimport Units, in_base_layer, next_unit

from pydecode._ext.bitstream import parser_for


cdef enum:
    H264_IDR_SLICE = 5
    HEVC_LAST_SLICE = 31
    HEVC_FIRST_ENTRY = 16


cdef class Feed:
    def __cinit__(self, codec):
        self.codec, self.stated_width, self.stated_height = codec.name, codec.width, codec.height
        self.hevc, self.has_units = self.codec == "hevc", self.codec in ("h264", "hevc")
        self.restart()

    def __dealloc__(self):
        free(self.buffer)

    cpdef restart(self):
        self.parser = parser_for(self.codec)
        self.coding, self.started = &self.parser.coding, False
        self.unit_parser = <NalParser?>self.parser if self.has_units else None

    cpdef bytes configure(self, bytes extradata, bytes headers):
        """Take a decoder state, and return the headers that must precede its first packet."""
        cdef Payload payload
        self.parser.configure(extradata)
        if headers:
            self.parser.inspect(headers)
        if not self.has_units:
            # Of AV1's configuration record, the parser has kept the sequence header alone.
            return self.parser.headers()
        if headers:
            self.add_start_codes(<const uint8_t*><const char*>headers, len(headers), &payload)
            return payload.data[:payload.size]
        sets = self.unit_parser.parameter_sets
        return b"".join([b"\0\0\0\1" + sets[key] for key in sorted(sets)])

    cdef int prepare(self, const uint8_t* data, int size, Payload* payload) except -1 nogil:
        cdef Findings found = Findings(0, 0, 0, 0, 0)
        self.coding.is_field = self.coding.is_irregular = self.coding.step_count = 0
        if self.has_units:
            self.coding.layout = Layout(0, 0, 0, 0, 0, 0)
        if size:
            self.parser.parse(data, size, &found)
        if self.parser.starved:
            raise MemoryError
        if not self.has_units:
            payload[0] = Payload(
                data, size, False, found.facts & Fact.ENTRY != 0, False,
                found.facts & (Fact.UNPARSABLE | Fact.OPAQUE) != 0,
            )
            return 0
        if not self.hevc:
            self.take_stated_size(&self.coding.layout)
        self.add_start_codes(data, size, payload)
        if self.hevc:
            payload.is_leading = found.facts & Fact.EMPTY != 0
        elif found.facts & Fact.PICTURE:
            if not self.started:
                self.started, self.first_order = True, found.order
            payload.is_leading = found.order < self.first_order
        return 0

    cdef void take_stated_size(self, Layout* layout) noexcept nogil:
        """As in libavcodec, a container may cut H.264 shorter within its last macroblocks."""
        cdef int width = self.stated_width, height = self.stated_height
        if (
            not layout.left and not layout.top
            and (layout.width - 1) & ~15 < width <= layout.width
            and (layout.height - 1) & ~15 < height <= layout.height
            and layout.width
        ):
            layout.width, layout.height = width, height

    cdef int add_start_codes(self, const uint8_t* data, int size, Payload* payload) except -1 nogil:
        cdef Units units = self.unit_parser.split(data, size)
        cdef uint8_t* grown
        cdef int kind
        payload[0] = Payload(self.buffer, 0, False, False, False, False)
        while next_unit(&units):
            # A second view or an alpha plane would be a second picture. Frames are the base layer.
            if self.hevc and not in_base_layer(units.data, units.size):
                continue
            if payload.size + 4 + units.size > self.capacity:
                grown = <uint8_t*>realloc(self.buffer, 2 * (payload.size + 4 + units.size))
                if not grown:
                    raise MemoryError
                self.buffer, self.capacity = grown, 2 * (payload.size + 4 + units.size)
            memcpy(self.buffer + payload.size, b"\0\0\0\1", 4)
            memcpy(self.buffer + payload.size + 4, units.data, units.size)
            payload.size += 4 + units.size
            kind = units.data[0] >> 1 & 63 if self.hevc else units.data[0] & 31
            if self.hevc and kind <= HEVC_LAST_SLICE:
                payload.has_slices = True
                payload.entry |= kind >= HEVC_FIRST_ENTRY
            elif not self.hevc and 0 < kind <= H264_IDR_SLICE:
                payload.has_slices = True
                payload.entry |= kind == H264_IDR_SLICE
        payload.data, payload.malformed = self.buffer, units.failed
        return 0
