"""H.264: entry points, disposable pictures, field pairs and picture order (clauses 7.3, 8.2.1)."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport (
    Bits, escaped_bits, read_bits, read_bounded, read_flag, read_golomb, read_signed,
    skip_bits
)
from pydecode._ext.bitstream.h264_references cimport (
    CURRENT_IS_LONG, DROP_ALL, MAKE_LONG, MAX_COMMANDS, Command, Current, Marking, ReferenceList,
    References, add_reference, earliest_gop
)
from pydecode._ext.bitstream.nal cimport Messages, NalParser, has_hole, is_blank
from pydecode._ext.bitstream.parser cimport Fact, Findings, Layout, cropped
from pydecode._ext.bitstream.units cimport Syntax, Units, configured_length_bytes, next_unit


cdef enum:
    SLICE = 1
    PARTITION_A = 2
    IDR_SLICE = 5
    SEI = 6
    SPS = 7
    PPS = 8
    DELIMITER = 9
    END_OF_SEQUENCE = 10
    END_OF_STREAM = 11
    FILLER = 12
    EXTENSION_SLICE = 20
    P_SLICE = 0
    B_SLICE = 1
    I_SLICE = 2
    SP_SLICE = 3


cdef struct Sps:
    bint valid
    bint has_chroma
    bint separate_planes
    int frame_num_bits
    int order_type
    int order_lsb_bits
    bint order_deltas_are_zero
    int32_t non_reference_offset
    int32_t bottom_field_offset
    int cycle_length
    # Running totals of offset_for_ref_frame.
    int64_t cycle_offsets[256]
    int max_references
    bint allows_gaps
    bint frames_only
    Layout layout


cdef struct Pps:
    bint valid
    int sps
    bint has_bottom_delta
    int reference_counts[2]
    bint weights_p
    bint weights_b
    bint has_redundant_count


cdef struct Slice:
    const Sps* sps
    bint first
    bint idr
    bint reference
    bint intra
    bint redundant
    int frame_num
    bint field
    bint bottom
    int order_lsb
    int32_t order_deltas[2]
    # memory_management_control_operation 5.
    bint resets
    int list_count
    ReferenceList lists[2]
    Marking marking


cdef void skip_scaling_list(Bits* bits, int size) noexcept nogil:
    cdef int scale = 8
    for _ in range(size):
        scale = (scale + (read_signed(bits) & 255)) & 255
        if scale == 0:
            return


cdef Layout read_layout(Bits bits, int chroma_format) noexcept nogil:
    cdef int width = 16 * (read_bounded(&bits, 4095) + 1)
    cdef int height = 16 * (read_bounded(&bits, 4095) + 1)
    cdef int across = 2 if chroma_format in (1, 2) else 1, down = 2 if chroma_format == 1 else 1
    cdef int crop[4]
    if not read_flag(&bits):
        height, down = 2 * height, 2 * down
        read_flag(&bits)
    read_flag(&bits)
    cdef bint crops = read_flag(&bits)
    for i in range(4):
        crop[i] = read_bounded(&bits, 65535) * (across if i < 2 else down) if crops else 0
    return cropped(0 if bits.failed else width, height, crop[0], crop[1], crop[2], crop[3])


cdef bint states_chroma(int profile) noexcept nogil:
    """All profiles but Baseline, Main and Extended do."""
    return profile in (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244)


cdef int read_sps(Bits* bits, Sps* sps) noexcept nogil:
    cdef int profile = read_bits(bits, 8), chroma_format = 1, number
    cdef int64_t total = 0
    memset(sps, 0, sizeof(Sps))
    skip_bits(bits, 16)
    number = read_bounded(bits, 31)
    if states_chroma(profile):
        chroma_format = read_bounded(bits, 3)
        sps.separate_planes = chroma_format == 3 and read_flag(bits)
        read_golomb(bits)  # Luma depth.
        read_golomb(bits)  # Chroma depth.
        read_flag(bits)
        if read_flag(bits):
            for i in range(12 if chroma_format == 3 else 8):
                if read_flag(bits):
                    skip_scaling_list(bits, 16 if i < 6 else 64)
    sps.has_chroma = chroma_format != 0 and not sps.separate_planes
    sps.frame_num_bits = read_bounded(bits, 12) + 4
    sps.order_type = read_bounded(bits, 2)
    if sps.order_type == 0:
        sps.order_lsb_bits = read_bounded(bits, 12) + 4
    elif sps.order_type == 1:
        sps.order_deltas_are_zero = read_flag(bits)
        sps.non_reference_offset = read_signed(bits)
        sps.bottom_field_offset = read_signed(bits)
        sps.cycle_length = read_bounded(bits, 255)
        for i in range(sps.cycle_length):
            total += read_signed(bits)
            sps.cycle_offsets[i] = total
    sps.max_references = max(<int>min(read_golomb(bits), 16), 1)
    sps.allows_gaps = read_flag(bits)
    sps.layout = read_layout(bits[0], chroma_format)
    read_golomb(bits)  # Width.
    read_golomb(bits)  # Height.
    sps.frames_only = read_flag(bits)
    sps.valid = not bits.failed
    return number


cdef int read_pps(Bits* bits, Pps* pps) noexcept nogil:
    cdef int number = read_bounded(bits, 255)
    pps.sps = read_bounded(bits, 31)
    read_flag(bits)
    pps.has_bottom_delta = read_flag(bits)
    read_bounded(bits, 0)  # Slice groups, which FFmpeg does not decode either.
    pps.reference_counts[0] = read_bounded(bits, 31) + 1
    pps.reference_counts[1] = read_bounded(bits, 31) + 1
    pps.weights_p = read_flag(bits)
    pps.weights_b = read_bits(bits, 2) == 1
    for _ in range(3):
        read_signed(bits)  # Quantiser offsets.
    skip_bits(bits, 2)
    pps.has_redundant_count = read_flag(bits)
    pps.valid = not bits.failed
    return number


cdef void read_reference_lists(
    Bits* bits, int kind, const Sps* sps, const Pps* pps, Slice* out
) noexcept nogil:
    cdef ReferenceList* entries
    cdef int operation
    out.list_count = 2 if kind == B_SLICE else 1
    if kind == B_SLICE:
        read_flag(bits)
    cdef bint overrides = read_flag(bits)
    for i in range(out.list_count):
        out.lists[i].length = read_bounded(bits, 31) + 1 if overrides else pps.reference_counts[i]
    for i in range(out.list_count):
        entries = &out.lists[i]
        operation = read_bounded(bits, 3) if read_flag(bits) else 3
        while operation != 3 and not bits.failed:
            bits.failed = entries.count == entries.length
            if not bits.failed:
                entries.commands[entries.count] = Command(operation, read_golomb(bits), 0)
                entries.count += 1
                operation = read_bounded(bits, 3)
    if pps.weights_b if kind == B_SLICE else pps.weights_p:
        for _ in range(1 + sps.has_chroma):
            read_golomb(bits)
        for _ in range(out.lists[0].length + out.lists[1].length):
            if read_flag(bits):
                read_signed(bits)
                read_signed(bits)
            if sps.has_chroma and read_flag(bits):
                for _value in range(4):
                    read_signed(bits)


cdef void read_marking(Bits* bits, Slice* out) noexcept nogil:
    cdef Command command = Command(read_bounded(bits, 6) if read_flag(bits) else 0, 0, 0)
    while command.operation and not bits.failed:
        out.resets |= command.operation == DROP_ALL
        if command.operation not in (DROP_ALL, CURRENT_IS_LONG):
            command.value = read_golomb(bits)
        if command.operation in (MAKE_LONG, CURRENT_IS_LONG):
            command.long_index = read_golomb(bits) & 31
        if out.marking.count < MAX_COMMANDS:
            out.marking.commands[out.marking.count] = command
            out.marking.count += 1
        command.operation = read_bounded(bits, 6)


cdef bint may_stand_alone(const uint8_t* unit, int size) noexcept nogil:
    """Whether muxers put such a unit in a sample without a picture. Any other was a slice."""
    cdef int kind = unit[0] & 31
    if kind in (DELIMITER, END_OF_SEQUENCE, END_OF_STREAM):
        return is_blank(unit + 2, size - 2)
    if kind == FILLER:
        return size < 3 or unit[1] in (0xFF, 0x80)
    if kind == SPS:
        return size > 1 and (unit[1] in (66, 77, 88) or states_chroma(unit[1]))
    return kind in (SEI, PPS, EXTENSION_SLICE)


cdef class H264Parser(NalParser):
    cdef Sps sps[32]
    cdef Pps pps[256]
    cdef bint started
    # Counts the resets of the picture order.
    cdef int64_t sequence
    cdef int64_t order_msb, frame_num_offset
    cdef int order_lsb, frame_num, reference_frame_num
    # A first field that still waits for its second, if `unpaired.field`.
    cdef Slice unpaired
    cdef int64_t entry_order
    cdef bint entry_is_open
    cdef References references
    # The latest frame or field, its marking, and the earliest GOP that its slices need so far.
    cdef Current picture
    cdef Slice first_slice
    cdef int needed_gop

    def __cinit__(self):
        self.syntax = Syntax.H264_SYNTAX

    def configure(self, bytes extradata not None):
        self.length_bytes = configured_length_bytes(extradata, len(extradata), False)
        if self.length_bytes:
            at = self.read_counted_sets(extradata, 6, extradata[5] & 31)
            if at < len(extradata):
                self.read_counted_sets(extradata, at + 1, extradata[at])
        else:
            self.read_start_code_sets(extradata)
        self.configured_sets = dict(self.parameter_sets)

    def allows_fields(self):
        """Whether any sequence parameter set so far lets a picture be interlaced."""
        return any([self.sps[i].valid and not self.sps[i].frames_only for i in range(32)])

    cdef void read_parameter_set(self, const uint8_t* data, int size) noexcept nogil:
        cdef Bits bits = escaped_bits(data + 1, size - 1)
        cdef int number
        cdef Sps sps
        cdef Pps pps
        if data[0] & 31 == SPS:
            number = read_sps(&bits, &sps)
            if sps.valid:
                self.sps[number] = sps
                self.keep_set(SPS, number, data, size)
        elif data[0] & 31 == PPS:
            number = read_pps(&bits, &pps)
            if pps.valid:
                self.pps[number] = pps
                self.keep_set(PPS, number, data, size)

    cdef bint read_slice(self, const uint8_t* data, int size, Slice* out) noexcept nogil:
        cdef Bits bits = escaped_bits(data + 1, size - 1)
        memset(out, 0, sizeof(Slice))
        out.idr = data[0] & 31 == IDR_SLICE
        out.reference = data[0] & 0x60 != 0
        out.first = read_golomb(&bits) == 0
        cdef int kind = read_bounded(&bits, 9) % 5
        cdef const Pps* pps = &self.pps[read_bounded(&bits, 255)]
        cdef const Sps* sps = &self.sps[pps.sps]
        if not pps.valid or not sps.valid:
            return False
        out.sps = sps
        out.intra = kind == I_SLICE
        if sps.separate_planes and read_bits(&bits, 2):
            out.first = False
        out.frame_num = read_bits(&bits, sps.frame_num_bits)
        out.field = not sps.frames_only and read_flag(&bits)
        out.bottom = out.field and read_flag(&bits)
        if out.idr:
            read_golomb(&bits)
        if sps.order_type == 0:
            out.order_lsb = read_bits(&bits, sps.order_lsb_bits)
        elif sps.order_type == 1 and not sps.order_deltas_are_zero:
            out.order_deltas[0] = read_signed(&bits)
        if pps.has_bottom_delta and not out.field:
            if sps.order_type == 0 or (sps.order_type == 1 and not sps.order_deltas_are_zero):
                out.order_deltas[1] = read_signed(&bits)
        out.redundant = pps.has_redundant_count and read_golomb(&bits) != 0
        if not out.idr and (self.references.gop or out.reference and out.first):
            if kind in (P_SLICE, B_SLICE, SP_SLICE):
                read_reference_lists(&bits, kind, sps, pps, out)
            if out.reference:
                read_marking(&bits, out)
        return not bits.failed

    cdef int64_t count_from_lsb(self, const Slice* picture) noexcept nogil:
        cdef int span = 1 << picture.sps.order_lsb_bits
        cdef int64_t msb = self.order_msb
        if self.order_lsb - picture.order_lsb >= span // 2:
            msb += span
        elif picture.order_lsb - self.order_lsb > span // 2:
            msb -= span
        if picture.reference:
            self.order_msb, self.order_lsb = msb, picture.order_lsb
        return msb + picture.order_lsb + min(picture.order_deltas[1], 0)

    cdef int64_t count_from_frame_num(self, const Slice* picture) noexcept nogil:
        cdef const Sps* sps = picture.sps
        cdef int64_t number = self.frame_num_offset + picture.frame_num
        cdef int64_t count = 0
        if sps.order_type == 2:
            return 2 * number - (not picture.reference)
        number -= not picture.reference
        if sps.cycle_length and number > 0:
            count = (number - 1) // sps.cycle_length * sps.cycle_offsets[sps.cycle_length - 1]
            count += sps.cycle_offsets[(number - 1) % sps.cycle_length]
        if not picture.reference:
            count += sps.non_reference_offset
        count += picture.order_deltas[0]
        if picture.field:
            return count + (sps.bottom_field_offset if picture.bottom else 0)
        return count + min(<int64_t>sps.bottom_field_offset + picture.order_deltas[1], 0)

    cdef int64_t advance(self, const Slice* picture) noexcept nogil:
        """Take a frame or field into the running state, and return its place in display order."""
        cdef int64_t count
        if picture.idr:
            self.order_msb = self.order_lsb = self.frame_num_offset = 0
        elif picture.frame_num < self.frame_num:
            self.frame_num_offset += 1 << picture.sps.frame_num_bits
        if not self.started and not picture.idr:
            self.order_lsb = picture.order_lsb
        self.started = True
        if picture.sps.order_type == 0:
            count = self.count_from_lsb(picture)
        else:
            count = self.count_from_frame_num(picture)
        self.frame_num = picture.frame_num
        if picture.resets:
            count = self.order_msb = self.frame_num_offset = self.frame_num = 0
            self.order_lsb = -min(picture.order_deltas[1], 0) & 0xFFFF
        if picture.reference:
            self.reference_frame_num = self.frame_num
        self.sequence += picture.idr or picture.resets
        return (self.sequence << 32) + <int32_t>count

    cdef bint follows_gap(self, const Slice* picture) noexcept nogil:
        cdef int span = 1 << picture.sps.frame_num_bits
        if not self.started or picture.idr or picture.sps.allows_gaps:
            return False
        if (picture.frame_num - self.reference_frame_num) & (span - 1) <= 1:
            return False
        self.reference_frame_num = (picture.frame_num - 1) & (span - 1)
        return True

    cdef bint completes_pair(self, const Slice* picture) noexcept nogil:
        return (
            self.unpaired.field and picture.field and not picture.idr
            and picture.bottom != self.unpaired.bottom and picture.frame_num == self.frame_num
        )

    cdef void begin_picture(self, const Slice* first, int64_t order, bint recovers) noexcept nogil:
        """The picture before it is complete, so its marking takes effect."""
        cdef References* held = &self.references
        if held.gop and self.first_slice.reference:
            add_reference(
                held, &self.picture, &self.first_slice.marking, self.needed_gop,
                self.first_slice.sps.max_references,
            )
        if first.idr:
            held.gop = 0
        elif recovers:
            if not held.gop:
                held.count, held.has_unknown = 0, True
            held.gop += 1
        if held.gop:
            self.first_slice, self.needed_gop = first[0], held.gop
            self.picture = Current(
                order, first.frame_num, 1 << first.sps.frame_num_bits, first.field
            )

    cdef void follow_lists(self, const Slice* current) noexcept nogil:
        cdef int i
        for i in range(current.list_count if self.references.gop else 0):
            self.needed_gop = min(self.needed_gop, earliest_gop(
                &self.references, &self.picture, &current.lists[i],
                2 * i - 1 if current.list_count == 2 else 0,
            ))

    cdef void judge_reach(self, Findings* found) noexcept nogil:
        cdef int reach = self.references.gop - self.needed_gop if self.references.gop else 0
        if reach > 1:
            found.facts |= Fact.UNPROVEN
        if reach and self.picture.order >= self.entry_order:
            found.facts |= Fact.REACHES_BACK
            # That undoes the entry point, so its GOP and the one before are one.
            for i in range(self.references.count):
                self.references.known[i].gop = self.references.gop
            self.needed_gop, self.references.has_unknown = self.references.gop, False

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Units units = self.split(data, size)
        cdef Messages messages = Messages(False, False, False, False)
        cdef Slice current
        cdef int kind, pictures = 0
        cdef int64_t order
        cdef bint any_unit = False, needed = False, idr = False, intra = True, second = False
        cdef bint is_odd = False, recovers = False
        while next_unit(&units):
            any_unit = True
            kind = units.data[0] & 31
            is_odd |= not may_stand_alone(units.data, units.size)
            if kind == SEI:
                self.read_messages(units.data + 1, units.size - 1, &messages)
            elif kind not in (SLICE, PARTITION_A, IDR_SLICE):
                self.read_parameter_set(units.data, units.size)
                needed |= kind != DELIMITER and kind != FILLER
            elif not self.read_slice(units.data, units.size, &current):
                found.facts |= 0 if units.may_be_stray else Fact.UNPARSABLE
            elif not current.redundant:
                if has_hole(units.data, units.size):
                    found.facts |= Fact.UNPARSABLE
                needed |= current.reference or current.sps.allows_gaps
                if current.first or not pictures:
                    second = self.completes_pair(&current)
                    self.coding.layout = current.sps.layout
                    self.coding.is_field |= current.field
                    # A lone field, a picture cut in two, or two frames in one packet.
                    if not current.first or (not second and (pictures or self.unpaired.field)):
                        found.facts |= Fact.UNPROVEN
                    if self.follows_gap(&current):
                        found.facts |= Fact.LACKS_REFERENCE
                        self.references.gop = 0
                    order = self.advance(&current)
                    # FFmpeg seeds film grain from state that only an IDR picture resets.
                    if not pictures and not second and not self.has_film_grain:
                        recovers = current.intra and messages.recovers_at_once
                    self.begin_picture(&current, order, recovers and not pictures)
                    found.order = min(order, found.order) if pictures else order
                    if not pictures:
                        idr = current.idr
                        found.facts |= Fact.SECOND_FIELD if second else Fact.PICTURE
                    self.unpaired = current
                    self.unpaired.field = current.field and not second
                    pictures += 1
                self.follow_lists(&current)
                # The second field of an entry point may be predicted from the first.
                intra &= current.intra or second
        if units.failed or not any_unit:
            found.facts |= Fact.UNPARSABLE
        if found.facts & Fact.UNPARSABLE:
            self.unpaired.field, self.references.gop = False, 0
            return
        if not needed and not messages.stateful:
            found.facts |= Fact.DISPOSABLE
        if not pictures:
            found.facts |= Fact.EMPTY | (Fact.UNEXPLAINED if is_odd or messages.malformed else 0)
            return
        if idr or (intra and recovers):
            found.facts |= Fact.ENTRY
            self.entry_order, self.entry_is_open = found.order, not idr
        self.judge_reach(found)
        if not found.facts & Fact.PICTURE:
            return
        if self.unpaired.field:
            found.facts |= Fact.FIRST_FIELD
        if found.facts & Fact.ENTRY:
            return
        if intra or messages.recovery_point:
            found.facts |= Fact.CANDIDATE
        if self.entry_is_open and found.order < self.entry_order:
            found.facts |= Fact.NEEDS_EARLIER
