"""AV1: key frames, and the reference slots that each picture reads and writes (section 5)."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport (
    Bits, plain_bits, read_bits, read_flag, read_golomb, skip_bits
)
from pydecode._ext.bitstream.obu cimport FRAME, FRAME_HEADER, SEQUENCE_HEADER, Unit, read_unit
from pydecode._ext.bitstream.parser cimport (
    ALL_SLOTS, Fact, Findings, Parser, Step, add_step, cropped
)


cdef enum:
    KEY_FRAME = 0
    INTER_FRAME = 1
    SWITCH_FRAME = 3
    # The value of a sequence's tool switch that leaves the choice to each frame.
    PER_FRAME = 2
    METADATA = 5
    PADDING = 15


cdef struct Sequence:
    bint valid
    bint still
    bint layered
    int width
    int height
    int presentation_time_bits
    bint has_decoder_model
    # All operating points' removal times together.
    int removal_time_bits
    int frame_id_bits
    int frame_id_delta_bits
    int screen_content
    int integer_motion
    int order_hint_bits


cdef struct Header:
    bint shown
    bint key
    # The slots that take this picture, and those whose content can affect it.
    int refreshes
    int reads
    # The slot that it shows again, or -1.
    int repeats


cdef void read_operating_points(Bits* bits, Sequence* sequence) noexcept nogil:
    cdef bint equal_intervals
    cdef int delay_bits = 0, removal_bits = 0, presentation_bits
    if read_flag(bits):
        skip_bits(bits, 64)
        equal_intervals = read_flag(bits)
        if equal_intervals:
            read_golomb(bits)
        sequence.has_decoder_model = read_flag(bits)
        if sequence.has_decoder_model:
            delay_bits = read_bits(bits, 5) + 1
            skip_bits(bits, 32)
            removal_bits = read_bits(bits, 5) + 1
            presentation_bits = read_bits(bits, 5) + 1
            sequence.presentation_time_bits = 0 if equal_intervals else presentation_bits
    cdef bint has_display_delay = read_flag(bits)
    for _ in range(read_bits(bits, 5) + 1):
        sequence.layered |= read_bits(bits, 12) != 0
        if read_bits(bits, 5) > 7:
            read_flag(bits)
        if sequence.has_decoder_model and read_flag(bits):
            skip_bits(bits, 2 * delay_bits + 1)
            sequence.removal_time_bits += removal_bits
        if has_display_delay and read_flag(bits):
            skip_bits(bits, 4)


cdef void read_size(Bits* bits, Sequence* sequence) noexcept nogil:
    cdef uint32_t size_bits = read_bits(bits, 8)
    sequence.width = read_bits(bits, (size_bits >> 4) + 1) + 1
    sequence.height = read_bits(bits, (size_bits & 15) + 1) + 1


cdef void read_sequence(Bits* bits, Sequence* sequence) noexcept nogil:
    cdef bint has_order_hints
    cdef Bits rest
    memset(sequence, 0, sizeof(Sequence))
    skip_bits(bits, 4)
    sequence.still = read_flag(bits)
    if sequence.still:
        rest = bits[0]
        skip_bits(&rest, 5)
        read_size(&rest, sequence)
    else:
        read_operating_points(bits, sequence)
        read_size(bits, sequence)
        if read_flag(bits):
            sequence.frame_id_delta_bits = read_bits(bits, 4) + 2
            sequence.frame_id_bits = sequence.frame_id_delta_bits + read_bits(bits, 3) + 1
        skip_bits(bits, 7)
        has_order_hints = read_flag(bits)
        skip_bits(bits, 2 * has_order_hints)
        sequence.screen_content = PER_FRAME if read_flag(bits) else read_flag(bits)
        sequence.integer_motion = PER_FRAME
        if sequence.screen_content and not read_flag(bits):
            sequence.integer_motion = read_flag(bits)
        if has_order_hints:
            sequence.order_hint_bits = read_bits(bits, 3) + 1
    sequence.valid = not bits.failed


cdef class Av1Parser(Parser):
    cdef Sequence sequence
    # The slots that hold a key frame, as bits.
    cdef int key_slots

    def configure(self, bytes extradata not None):
        cdef Findings unused
        # An av1C record has four bytes in front of its units.
        units = extradata[4:] if extradata and extradata[0] & 0x80 else extradata
        if units:
            self.parse(<const uint8_t*><const char*>units, len(units), &unused)

    cdef Header read_header(self, Bits* bits) noexcept nogil:
        cdef const Sequence* sequence = &self.sequence
        cdef Header header = Header(True, True, ALL_SLOTS, 0, -1)
        cdef bint resilient
        cdef int kind, screen_content
        if sequence.still:
            return header
        if read_flag(bits):
            # Showing a key frame again loads it into every slot.
            header.key = False
            header.repeats = read_bits(bits, 3)
            header.reads = 1 << header.repeats
            header.refreshes = ALL_SLOTS if self.key_slots & header.reads else 0
            self.key_slots |= header.refreshes
            return header
        kind = read_bits(bits, 2)
        header.key = kind == KEY_FRAME
        header.shown = read_flag(bits)
        header.reads = 0 if header.key and header.shown else ALL_SLOTS
        if kind != SWITCH_FRAME and not (header.key and header.shown):
            skip_bits(bits, sequence.presentation_time_bits if header.shown else 1)
            resilient = read_flag(bits)
            read_flag(bits)
            screen_content = sequence.screen_content
            if screen_content == PER_FRAME:
                screen_content = read_flag(bits)
            skip_bits(bits, screen_content and sequence.integer_motion == PER_FRAME)
            skip_bits(bits, sequence.frame_id_bits + 1 + sequence.order_hint_bits)
            skip_bits(bits, 3 if kind == INTER_FRAME and not resilient else 0)
            if sequence.has_decoder_model and read_flag(bits):
                skip_bits(bits, sequence.removal_time_bits)
            header.refreshes = read_bits(bits, 8)
            # Other frames restate, or derive their references from, every slot's order hint.
            if kind == INTER_FRAME and not resilient:
                if not (sequence.order_hint_bits and read_flag(bits)):
                    header.reads = 0
                    for _ in range(7):
                        header.reads |= 1 << read_bits(bits, 3)
                        skip_bits(bits, sequence.frame_id_delta_bits)
        self.key_slots &= ~header.refreshes
        self.key_slots |= header.refreshes if header.key else 0
        return header

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef const uint8_t* end = data + size
        cdef Unit unit
        cdef Bits bits
        cdef Header header
        cdef int frames = 0, shown = 0
        cdef uint64_t reads = 0, writes = 0
        cdef bint needed = False, new_sequence = False, is_odd = False
        while data < end:
            if shown and data[0] == 0:  # Padding after the last unit.
                data += 1
                continue
            data = read_unit(data, end, &unit)
            if not data:
                found.facts |= Fact.UNPARSABLE
                return
            bits = plain_bits(unit.payload, unit.size)
            is_odd |= unit.kind not in (SEQUENCE_HEADER, METADATA, PADDING) and unit.size > 0
            if unit.kind == SEQUENCE_HEADER:
                read_sequence(&bits, &self.sequence)
                if self.sequence.valid and unit.start[0] & 2:
                    new_sequence |= self.keep_headers(unit.start, data - unit.start)
            elif unit.kind == FRAME_HEADER or unit.kind == FRAME:
                header = self.read_header(&bits)
                if bits.failed or not self.sequence.valid:
                    found.facts |= Fact.UNPARSABLE
                    return
                add_step(&self.coding, Step(header.repeats, header.refreshes, header.shown))
                self.coding.layout = cropped(self.sequence.width, self.sequence.height, 0, 0, 0, 0)
                self.coding.is_irregular |= self.sequence.layered
                if not frames and header.key and header.shown:
                    found.facts |= Fact.ENTRY
                if frames < 8:
                    reads |= <uint64_t>header.reads << 8 * frames
                    writes |= <uint64_t>header.refreshes << 8 * frames
                frames += 1
                shown += header.shown
                needed |= header.refreshes != 0
        if shown:
            found.facts |= Fact.PICTURE
        elif frames and not needed:
            # No encoder writes a picture that is neither shown nor kept.
            found.facts |= Fact.UNPARSABLE
            return
        elif frames or is_odd:
            # A temporal unit ends with the picture that it shows.
            found.facts |= Fact.UNEXPLAINED
        if self.sequence.layered:
            # A decoder shows one layer of each unit, and layers change the header's syntax.
            return
        if shown > 1:
            found.facts |= Fact.UNPROVEN | Fact.OPAQUE
        if not needed and not new_sequence:
            found.facts |= Fact.DISPOSABLE
        if shown == 1 and header.shown and frames <= 8:
            if found.facts & Fact.ENTRY or not new_sequence:
                found.reads, found.writes = reads, writes
