"""H.264: entry points, disposable pictures, field pairs and picture order (clause 8.2.1)."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport (
    Bits, escaped_bits, read_bits, read_bounded, read_flag, read_golomb, read_signed, skip_bits,
    skip_golombs
)
from pydecode._ext.bitstream.h264_references cimport (
    Current, References, add_reference, earliest_gop
)
from pydecode._ext.bitstream.h264_syntax cimport (
    B_SLICE, BOTTOM_THEN_TOP, DELIMITER, FILLER, I_SLICE, IDR_SLICE, P_SLICE, PARTITION_A, PPS, SEI,
    SLICE, SP_SLICE, SPS, TOP_THEN_BOTTOM, UNKNOWN_SCAN, Pps, Slice, Sps, may_stand_alone,
    read_marking, read_pps, read_reference_lists, read_sps
)
from pydecode._ext.bitstream.nal cimport Messages, NalParser, has_hole, no_messages
from pydecode._ext.bitstream.parser cimport Fact, Findings, ScanType
from pydecode._ext.bitstream.units cimport (
    Syntax, Units, configured_length_bytes, next_unit, split_units
)


cdef class H264Parser(NalParser):
    cdef Sps sps[32]
    cdef Pps pps[256]
    cdef bint started, keeps_sets
    # Whether any sequence has pictures that say how they are to be shown.
    cdef bint has_structure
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
        self.syntax, self.keeps_sets = Syntax.H264_SYNTAX, True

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
                self.has_structure |= sps.has_structure
            if sps.valid and self.keeps_sets:
                self.keep_set(SPS, number, data, size)
        elif data[0] & 31 == PPS:
            number = read_pps(&bits, &pps)
            if pps.valid:
                self.pps[number] = pps
            if pps.valid and self.keeps_sets:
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
        cdef Messages messages = no_messages()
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


cdef class ScanTypeParser(H264Parser):
    """Whether a picture is interlaced, where libavcodec's answer depends on the way to it.

    A frame that is to be shown as two fields may be interlaced video, or film with pulldown.
    libavcodec then repeats what it said of the last picture on that thread. Here such a frame is
    interlaced if its sequence allows fields, and progressive otherwise.
    """

    def __cinit__(self):
        self.keeps_sets = False

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Units units = split_units(data, size, self.length_bytes)
        cdef Messages messages = no_messages()
        cdef Bits bits
        cdef const Sps* sps = NULL
        self.coding.scan_type = ScanType.AS_DECODED
        while sps == NULL and next_unit(&units):
            if SLICE <= units.data[0] & 31 <= IDR_SLICE:
                bits = escaped_bits(units.data + 1, units.size - 1)
                skip_golombs(&bits, 2)
                sps = &self.sps[self.pps[read_bounded(&bits, 255)].sps]
            elif units.data[0] & 31 != SEI:
                self.read_parameter_set(units.data, units.size)
            elif self.has_structure:
                self.read_messages(units.data + 1, units.size - 1, &messages)
        if sps == NULL or not sps.has_structure:
            return
        bits = messages.timing
        skip_bits(&bits, sps.delay_bits)
        if read_bits(&bits, 4) in (TOP_THEN_BOTTOM, BOTTOM_THEN_TOP):
            # Either field's clock timestamp may name the scan.
            if not (read_flag(&bits) or read_flag(&bits)) or read_bits(&bits, 2) >= UNKNOWN_SCAN:
                self.coding.scan_type = (
                    ScanType.PROGRESSIVE if sps.frames_only else ScanType.INTERLACED
                )
