"""Whether an H.264 picture is interlaced, where libavcodec's answer depends on the way to it.

A frame that is to be shown as two fields may be interlaced video, or film with pulldown. libavcodec
then repeats what it said of the last picture on that thread. Here such a frame is interlaced if its
sequence allows fields, and progressive otherwise.
"""

from libc.string cimport memcmp

from pydecode._ext.bitstream.bits cimport (
    escaped_bits, read_bits, read_bounded, read_flag, read_golomb, read_signed, skip_bits
)
from pydecode._ext.bitstream.units cimport Units, configured_length_bytes, next_unit, split_units


cdef extern from "compat.h" nogil:
    void flag_frame_interlaced(av.AVFrame*, int)


cdef enum:
    SLICE = 1
    IDR_SLICE = 5
    SEI = 6
    SPS = 7
    PPS = 8
    PICTURE_TIMING = 1
    TOP_THEN_BOTTOM = 3
    BOTTOM_THEN_TOP = 4
    UNKNOWN_SCAN = 2
    CUSTOM_ASPECT = 255


cdef enum Verdict:
    AS_DECODED
    PROGRESSIVE
    INTERLACED


cdef void skip_codes(Bits* bits, int count) noexcept nogil:
    for _ in range(count):
        read_golomb(bits)


cdef void skip_chroma_format(Bits* bits) noexcept nogil:
    cdef bint is_full = read_golomb(bits) == 3
    cdef int matrix, left, scale
    skip_bits(bits, is_full)
    skip_codes(bits, 2)
    skip_bits(bits, 1)
    for matrix in range((12 if is_full else 8) if read_flag(bits) else 0):
        left, scale = (16 if matrix < 6 else 64) if read_flag(bits) else 0, 8
        while left and scale:
            left, scale = left - 1, (scale + read_signed(bits)) & 255


cdef int read_delay_bits(Bits* bits) noexcept nogil:
    """From one set of hrd_parameters."""
    cdef int schedules = read_bounded(bits, 31) + 1, delay_bits
    skip_bits(bits, 8)
    for _ in range(schedules):
        skip_codes(bits, 2)
        skip_bits(bits, 1)
    skip_bits(bits, 5)
    delay_bits = read_bits(bits, 5) + 2
    delay_bits += read_bits(bits, 5)
    skip_bits(bits, 5)
    return delay_bits


cdef void read_usability(Bits* bits, Timing* timing) noexcept nogil:
    """Clause E.1.1."""
    if read_flag(bits) and read_bits(bits, 8) == CUSTOM_ASPECT:
        skip_bits(bits, 32)
    skip_bits(bits, read_flag(bits))  # Overscan.
    if read_flag(bits):
        skip_bits(bits, 4)
        skip_bits(bits, 24 * read_flag(bits))  # Colour.
    skip_codes(bits, 2 * read_flag(bits))  # Chroma's place.
    skip_bits(bits, 65 * read_flag(bits))  # The clock.
    for _ in range(2):
        if read_flag(bits):
            timing.delay_bits = read_delay_bits(bits)
    skip_bits(bits, timing.delay_bits > 0)
    timing.has_structure = read_flag(bits)


cdef int read_sequence(Bits* bits, Timing* timing) noexcept nogil:
    """Return its number. Clause 7.3.2.1."""
    cdef int profile = read_bits(bits, 24) >> 16, number = read_bounded(bits, 31), order_type
    if profile in (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244):
        skip_chroma_format(bits)
    skip_codes(bits, 1)
    order_type = read_golomb(bits)
    skip_codes(bits, order_type == 0)
    if order_type == 1:
        skip_bits(bits, 1)
        skip_codes(bits, 2)
        skip_codes(bits, read_bounded(bits, 255))
    skip_codes(bits, 1)
    skip_bits(bits, 1)
    skip_codes(bits, 2)  # The size.
    timing.frames_only = read_flag(bits)
    skip_bits(bits, 2 - timing.frames_only)
    skip_codes(bits, 4 * read_flag(bits))  # The crop.
    if read_flag(bits):
        read_usability(bits, timing)
    return number


cdef int64_t read_message_number(Bits* bits) noexcept nogil:
    cdef int64_t total = 0, byte = 255
    while byte == 255:
        byte = read_bits(bits, 8)
        total += byte
    return total


cdef void find_timing_message(Bits bits, Bits* found) noexcept nogil:
    cdef int64_t kind, size
    while bits.end - bits.next > 2 and not bits.failed:
        kind = read_message_number(&bits)
        size = read_message_number(&bits)
        if kind == PICTURE_TIMING:
            found[0] = bits
            return
        skip_bits(&bits, 8 * size)


cdef Verdict judge(Bits* message, const Timing* timing) noexcept nogil:
    skip_bits(message, timing.delay_bits)
    if read_bits(message, 4) not in (TOP_THEN_BOTTOM, BOTTOM_THEN_TOP):
        return AS_DECODED
    # Either field's clock timestamp may name the scan.
    if (read_flag(message) or read_flag(message)) and read_bits(message, 2) < UNKNOWN_SCAN:
        return AS_DECODED
    return PROGRESSIVE if timing.frames_only else INTERLACED


cdef class Interlacing:
    cdef int configure(self, bytes extradata) except -1:
        cdef Units units = split_units(extradata, len(extradata), 0)
        cdef Py_ssize_t at = 5, end
        self.length_bytes = configured_length_bytes(extradata, len(extradata), False)
        if not self.length_bytes:
            while next_unit(&units):
                self.read_set(units.data, units.size)
            return 0
        # A count of sequence parameter sets, and then one of the pictures'.
        for mask in 31, 255:
            count, at = extradata[at] & mask if at < len(extradata) else 0, at + 1
            for _ in range(count):
                end = at + 2 + int.from_bytes(extradata[at:at + 2], "big")
                unit, at = extradata[at + 2:end], end
                self.read_set(unit, len(unit))
        return 0

    cdef void read_set(self, const uint8_t* data, int size) noexcept nogil:
        cdef Bits bits = escaped_bits(data + 1, size - 1)
        cdef Timing timing = Timing(False, False, 0)
        cdef int number
        if size > 1 and data[0] & 31 == SPS:
            number = read_sequence(&bits, &timing)
            self.timings[number] = timing
        elif size > 1 and data[0] & 31 == PPS:
            number = read_bounded(&bits, 255)
            self.sequences[number] = read_bounded(&bits, 31)

    cdef void read_packet(self, const av.AVPacket* packet) noexcept nogil:
        # Some muxers announce length fields and then store start codes.
        cdef bint has_codes = packet.size > 4 and not memcmp(packet.data, b"\0\0\0\1", 4)
        cdef Units units = split_units(
            packet.data, packet.size, 0 if has_codes else self.length_bytes
        )
        cdef Bits bits, message = escaped_bits(NULL, 0)
        cdef const Timing* timing
        cdef uint8_t* verdict = &self.verdicts[packet.pts & (VERDICTS - 1)]
        verdict[0] = AS_DECODED
        while next_unit(&units):
            bits = escaped_bits(units.data + 1, units.size - 1)
            if SLICE <= units.data[0] & 31 <= IDR_SLICE:
                skip_codes(&bits, 2)
                timing = &self.timings[self.sequences[read_bounded(&bits, 255)]]
                if timing.has_structure:
                    verdict[0] = judge(&message, timing)
                return
            if units.data[0] & 31 == SEI and not message.next:
                find_timing_message(bits, &message)
            self.read_set(units.data, units.size)

    cdef void settle(self, av.AVFrame* picture) noexcept nogil:
        cdef int verdict = self.verdicts[picture.pts & (VERDICTS - 1)]
        if verdict != AS_DECODED:
            flag_frame_interlaced(picture, verdict == INTERLACED)
