"""What H.264 and HEVC share: NAL units, parameter sets and SEI messages."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from pydecode._ext.bitstream.bits cimport (
    Bits, escaped_bits, read_bits, read_flag, read_golomb, skip_bits
)
from pydecode._ext.bitstream.units cimport next_unit, split_units


cdef enum:
    BUFFERING_PERIOD = 0
    PICTURE_TIMING = 1
    FILLER = 3
    REGISTERED_DATA = 4
    UNREGISTERED_DATA = 5
    RECOVERY_POINT = 6
    FILM_GRAIN = 19
    PICTURE_HASH = 132
    # Country and provider codes of closed captions and of HDR10+.
    ATSC_DATA = 0xB50031
    HDR10_PLUS = 0xB5003C
    HOLE_STRIDE = 64


cdef bint has_hole(const uint8_t* data, int size) noexcept nogil:
    """Tell whether zeros replaced part of a unit. Escaping rules out three in a row."""
    cdef uint64_t word
    cdef int at = 0
    while at <= size - 8:
        memcpy(&word, data + at, 8)
        if word == 0:
            while at < size and data[at] == 0:
                at += 1
            # Zeros at the end, or in front of a start code, are padding.
            return at < size and data[at] != 1
        at += HOLE_STRIDE if size - at > HOLE_STRIDE else 8
    return False


cdef bint is_blank(const uint8_t* data, int size) noexcept nogil:
    for i in range(size):
        if data[i]:
            return False
    return True


cdef int64_t read_extended_byte(Bits* bits) noexcept nogil:
    cdef int64_t total = 0
    cdef uint32_t byte = 255
    while byte == 255:
        byte = read_bits(bits, 8)
        total += byte
    return total


cdef int read_x264_build(Bits bits, int64_t size) noexcept nogil:
    cdef uint8_t text[16]
    cdef int build = 0
    if size < 32:
        return 0
    skip_bits(&bits, 128)
    for i in range(16):
        text[i] = read_bits(&bits, 8)
    if memcmp(text, b"x264 - core ", 12):
        return 0
    for i in range(12, 16):
        if not c"0" <= text[i] <= c"9":
            break
        build = build * 10 + text[i] - c"0"
    return build


cdef class NalParser(Parser):
    def __cinit__(self):
        self.parameter_sets = {}
        self.configured_sets = {}

    def headers(self):
        if self.parameter_sets == self.configured_sets:
            return b""
        units = [self.parameter_sets[key] for key in sorted(self.parameter_sets)]
        if not self.length_bytes or self.lacks_lengths:
            return b"".join([b"\0\0\0\1" + unit for unit in units])
        return b"".join([
            len(unit).to_bytes(self.length_bytes, "big") + unit
            for unit in units if not len(unit) >> 8 * self.length_bytes
        ])

    cdef Units split(self, const uint8_t* data, int size) noexcept nogil:
        # Some muxers announce length fields and then store start codes. FFmpeg accepts that.
        cdef Units trial = split_units(data, size, self.length_bytes)
        if self.length_bytes == 4 and size > 8 and not memcmp(data, b"\0\0\0\1", 4):
            while next_unit(&trial):
                pass
        self.lacks_lengths = trial.failed
        cdef Units units = split_units(data, size, 0 if trial.failed else self.length_bytes)
        units.syntax = self.syntax
        return units

    cdef void read_parameter_set(self, const uint8_t* data, int size) noexcept nogil:
        """Read a unit if it is a parameter set."""

    cdef bint keep_set(self, int kind, int number, const uint8_t* data, int size) noexcept with gil:
        """Make a parameter set the one in force for its id, and return whether it is new."""
        self.sets_read += 1
        try:
            unit = data[:size].rstrip(b"\0")
            if self.parameter_sets.get((kind, number)) == unit:
                return False
            self.parameter_sets[kind, number] = unit
        except MemoryError:
            self.starved = True
        self.changed = True
        return True

    cdef int read_counted_sets(self, bytes record, int at, int count) except -1:
        """Read `count` units with two-byte lengths, and return the offset after them."""
        cdef int size
        for _ in range(count):
            size = int.from_bytes(record[at:at + 2], "big")
            # What should be one unit may be several, or begin with a start code.
            self.read_start_code_sets(b"\0\0\1" + record[at + 2:at + 2 + size])
            at = min(at + 2 + size, len(record))
        return at

    cdef int read_start_code_sets(self, bytes extradata) except -1:
        cdef Units units = split_units(<const uint8_t*><const char*>extradata, len(extradata), 0)
        while next_unit(&units):
            self.read_parameter_set(units.data, units.size)
        return 0

    cdef void read_messages(self, const uint8_t* data, int size, Messages* found) noexcept nogil:
        cdef Bits bits = escaped_bits(data, size)
        cdef Bits payload
        cdef int64_t kind, length
        cdef uint32_t provider
        cdef int build
        while bits.end - bits.next > 1 and bits.next[0] != 0x80 and not bits.failed:
            kind = read_extended_byte(&bits)
            length = read_extended_byte(&bits)
            payload = bits
            skip_bits(&bits, 8 * length)
            if kind == RECOVERY_POINT:
                found.recovery_point = found.stateful = True
                found.recovers_at_once = read_golomb(&payload) == 0 and read_flag(&payload)
            elif kind == UNREGISTERED_DATA:
                # Of all unregistered data, FFmpeg acts on x264's version alone.
                build = read_x264_build(payload, length)
                found.stateful |= build != 0
                if build and build != self.x264_build:
                    self.x264_build = build
                    self.changed = True
            elif kind == REGISTERED_DATA:
                provider = read_bits(&payload, 24)
                found.stateful |= provider != ATSC_DATA and provider != HDR10_PLUS
            elif kind == PICTURE_TIMING:
                found.timing = payload
            elif kind not in (BUFFERING_PERIOD, FILLER, PICTURE_HASH):
                found.stateful = True
                self.has_film_grain |= kind == FILM_GRAIN
        found.stateful |= bits.failed
        found.malformed |= bits.failed or not is_blank(bits.next + 1, bits.end - bits.next - 1)
