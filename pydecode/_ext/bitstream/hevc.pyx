"""HEVC: entry points, leading and disposable pictures, order and references (clauses 7.3, 8.3)."""

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport (
    Bits, bit_width, escaped_bits, read_bits, read_bounded, read_flag, read_golomb, skip_bits,
    skip_golombs
)
from pydecode._ext.bitstream.nal cimport Messages, NalParser, has_hole, is_blank, no_messages
from pydecode._ext.bitstream.parser cimport Fact, Findings, Layout, cropped
from pydecode._ext.bitstream.units cimport (
    Syntax, Units, configured_length_bytes, in_base_layer, next_unit
)


cdef enum:
    RADL_N = 6
    RASL_N = 8
    RASL_R = 9
    BLA_W_LP = 16
    IDR_W_RADL = 19
    IDR_N_LP = 20
    CRA = 21
    VPS = 32
    SPS = 33
    PPS = 34
    DELIMITER = 35
    END_OF_SEQUENCE = 36
    END_OF_STREAM = 37
    FILLER = 38
    PREFIX_SEI = 39
    SUFFIX_SEI = 40
    DOLBY_VISION_METADATA = 62
    MAX_REFERENCES = 32
    MAX_SETS = 64


# A short-term reference picture set: earlier pictures nearest first, then later ones.
cdef struct References:
    int count
    int32_t deltas[MAX_REFERENCES]
    bint used[MAX_REFERENCES]


cdef struct Sps:
    bint valid
    bint separate_planes
    bint reorders
    Layout layout
    int order_lsb_bits
    int set_count
    References sets[MAX_SETS]


cdef struct Pps:
    bint valid
    int sps
    bint has_output_flag
    int extra_bits


cdef struct Slice:
    const Sps* sps
    bint drops_prior_pictures
    bint shown
    int order_lsb
    References references


cdef void add_reference(References* out, int32_t delta, bint used, Bits* bits) noexcept nogil:
    cdef int at = out.count
    if at == MAX_REFERENCES:
        bits.failed = True
        return
    while at and (
        out.deltas[at - 1] > delta if delta > 0 else not delta <= out.deltas[at - 1] < 0
    ):
        out.deltas[at], out.used[at] = out.deltas[at - 1], out.used[at - 1]
        at -= 1
    out.deltas[at], out.used[at] = delta, used
    out.count += 1


cdef void read_references(Bits* bits, const Sps* sps, int number, References* out) noexcept nogil:
    cdef const References* model
    cdef int32_t delta, shift
    cdef int earlier, later, back = 0
    cdef bint used
    out.count = 0
    if number and read_flag(bits):
        if number == sps.set_count:
            back = read_bounded(bits, number - 1)
        model = &sps.sets[number - 1 - back]
        shift = -1 if read_flag(bits) else 1
        shift *= read_bounded(bits, 32767) + 1
        for i in range(model.count + 1):
            used = read_flag(bits)
            delta = shift + (model.deltas[i] if i < model.count else 0)
            if (used or read_flag(bits)) and delta:
                add_reference(out, delta, used, bits)
        return
    earlier = read_bounded(bits, 16)
    later = read_bounded(bits, 16)
    delta = 0
    for i in range(earlier + later):
        if i == earlier:
            delta = 0
        delta += (-1 if i < earlier else 1) * (read_bounded(bits, 32767) + 1)
        add_reference(out, delta, read_flag(bits), bits)


cdef void skip_profiles(Bits* bits, int sub_layers) noexcept nogil:
    cdef int size = 0
    skip_bits(bits, 96)
    for _ in range(sub_layers):
        size += 88 * read_flag(bits)
        size += 8 * read_flag(bits)
    if sub_layers:
        skip_bits(bits, 2 * (8 - sub_layers) + size)


cdef void skip_scaling_lists(Bits* bits) noexcept nogil:
    cdef int size, lists, coefficients
    for size in range(4):
        lists = 2 if size == 3 else 6
        # The larger sizes have a DC coefficient besides.
        coefficients = (16 if size == 0 else 64) + (size > 1)
        for _ in range(lists):
            skip_golombs(bits, coefficients if read_flag(bits) else 1)


cdef Layout read_layout(Bits bits, int chroma_format) noexcept nogil:
    cdef int width = read_bounded(&bits, 65535)
    cdef int height = read_bounded(&bits, 65535)
    cdef int across = 2 if chroma_format in (1, 2) else 1, down = 2 if chroma_format == 1 else 1
    cdef int crop[4]
    cdef bint crops = read_flag(&bits)
    for i in range(4):
        crop[i] = read_bounded(&bits, 65535) * (across if i < 2 else down) if crops else 0
    return cropped(0 if bits.failed else width, height, crop[0], crop[1], crop[2], crop[3])


cdef int read_sps(Bits* bits, Sps* sps) noexcept nogil:
    memset(sps, 0, sizeof(Sps))
    skip_bits(bits, 4)
    cdef int sub_layers = read_bits(bits, 3)
    read_flag(bits)
    skip_profiles(bits, sub_layers)
    cdef int number = read_bounded(bits, 15)
    cdef int chroma_format = read_bounded(bits, 3)
    sps.separate_planes = chroma_format == 3 and read_flag(bits)
    sps.layout = read_layout(bits[0], chroma_format)
    skip_golombs(bits, 2)  # Size.
    skip_golombs(bits, 4 * read_flag(bits))  # Crop.
    skip_golombs(bits, 2)  # Depths.
    sps.order_lsb_bits = read_bounded(bits, 12) + 4
    cdef int orderings = sub_layers + 1 if read_flag(bits) else 1
    for _ in range(orderings):
        read_golomb(bits)
        sps.reorders = read_golomb(bits) != 0
        read_golomb(bits)
    skip_golombs(bits, 6)  # Block sizes.
    if read_flag(bits) and read_flag(bits):
        skip_scaling_lists(bits)
    skip_bits(bits, 2)
    if read_flag(bits):  # PCM.
        skip_bits(bits, 8)
        skip_golombs(bits, 2)
        read_flag(bits)
    sps.set_count = read_bounded(bits, MAX_SETS)
    for i in range(sps.set_count):
        read_references(bits, sps, i, &sps.sets[i])
    sps.valid = not bits.failed
    return number


cdef inline int unit_type(const uint8_t* unit) noexcept nogil:
    return unit[0] >> 1 & 63


cdef bint may_stand_alone(const uint8_t* unit, int size) noexcept nogil:
    """Whether muxers put such a unit in a sample without a picture. Any other was a slice."""
    cdef int kind = unit_type(unit)
    if size < 2 or not unit[1] & 7:
        return False
    if kind in (DELIMITER, END_OF_SEQUENCE, END_OF_STREAM):
        return is_blank(unit + 3, size - 3)
    if kind == FILLER:
        return size < 4 or unit[2] in (0xFF, 0x80)
    if kind == VPS:
        return size > 5 and unit[4] == 0xFF == unit[5]  # Reserved bits.
    return kind in (SPS, PPS, PREFIX_SEI, SUFFIX_SEI) or kind >= DOLBY_VISION_METADATA


cdef class HevcParser(NalParser):
    cdef Sps sps[16]
    cdef Pps pps[64]
    # A bit for each VPS that has come.
    cdef int vps_ids
    # Whether a picture came before, and whether one did since the last end of sequence.
    cdef bint started, in_sequence
    cdef int64_t sequence
    # The order count of the last picture that anchors the next one's.
    cdef int64_t anchor
    cdef bint skips_rasl
    # The order count of the last entry point, if it is of a kind that has RASL pictures.
    cdef int64_t skipped_below
    # Whether a sample with a picture has had units of other layers.
    cdef bint has_layers
    # Such a sample may have left a false PPS, under which pictures seem to be hidden.
    cdef bint has_odd_sample
    # Order counts of the pictures that a decoder holds for reference.
    cdef int64_t held[MAX_REFERENCES + 1]
    cdef int held_count

    def __cinit__(self):
        self.syntax = Syntax.HEVC_SYNTAX

    def configure(self, bytes extradata not None):
        self.length_bytes = configured_length_bytes(extradata, len(extradata), True)
        if self.length_bytes:
            at = 23
            for _ in range(extradata[22]):
                count = int.from_bytes(extradata[at + 1:at + 3], "big")
                at = self.read_counted_sets(extradata, at + 3, min(count, len(extradata)))
        else:
            self.read_start_code_sets(extradata)
        self.configured_sets = dict(self.parameter_sets)

    def join_midway(self, bytes headers not None):
        NalParser.join_midway(self, headers)
        self.started = self.in_sequence = True

    cdef void forget_pps_of(self, int sps) noexcept with gil:
        """As FFmpeg does when a sequence parameter set is replaced."""
        for i in range(64):
            if self.pps[i].valid and self.pps[i].sps == sps:
                self.pps[i].valid = False
                try:
                    self.parameter_sets.pop((PPS, i), None)
                except MemoryError:
                    self.starved = True

    cdef void read_parameter_set(self, const uint8_t* data, int size) noexcept nogil:
        if size < 3 or not in_base_layer(data, size):
            return
        cdef Bits bits = escaped_bits(data + 2, size - 2)
        cdef int number
        cdef Sps sps
        cdef Pps pps
        # As in FFmpeg, a broken set leaves the earlier one in force.
        if unit_type(data) == VPS:
            if size > 5 and data[4] == data[5] == 0xFF:
                self.vps_ids |= 1 << (data[2] >> 4)
                self.keep_set(VPS, data[2] >> 4, data, size)
        elif unit_type(data) == SPS:
            number = read_sps(&bits, &sps)
            if self.vps_ids and not self.vps_ids & (1 << (data[2] >> 4)):
                return
            if sps.valid and self.keep_set(SPS, number, data, size):
                self.sps[number] = sps
                self.forget_pps_of(number)
        elif unit_type(data) == PPS:
            number = read_bounded(&bits, 63)
            pps.sps = read_bounded(&bits, 15)
            read_flag(&bits)
            pps.has_output_flag = read_flag(&bits)
            pps.extra_bits = read_bits(&bits, 3)
            pps.valid = not bits.failed and self.sps[pps.sps].valid
            if pps.valid:
                self.pps[number] = pps
                self.keep_set(PPS, number, data, size)

    cdef bint read_first_slice(self, const uint8_t* data, int size, Slice* out) noexcept nogil:
        cdef Bits bits = escaped_bits(data + 2, size - 2)
        cdef int kind = unit_type(data), number
        memset(out, 0, sizeof(Slice))
        read_flag(&bits)
        out.drops_prior_pictures = kind >= BLA_W_LP and read_flag(&bits)
        cdef const Pps* pps = &self.pps[read_bounded(&bits, 63)]
        cdef const Sps* sps = &self.sps[pps.sps]
        if not pps.valid or not sps.valid:
            return False
        out.sps = sps
        skip_bits(&bits, pps.extra_bits)
        read_bounded(&bits, 2)
        out.shown = not pps.has_output_flag or read_flag(&bits)
        skip_bits(&bits, 2 * sps.separate_planes)
        if kind != IDR_W_RADL and kind != IDR_N_LP:
            out.order_lsb = read_bits(&bits, sps.order_lsb_bits)
            if not read_flag(&bits):
                read_references(&bits, sps, sps.set_count, &out.references)
            elif sps.set_count:
                number = read_bits(&bits, bit_width(sps.set_count - 1))
                if number >= sps.set_count:
                    return False
                out.references = sps.sets[number]
        return not bits.failed

    cdef int64_t order_count(self, const Slice* picture) noexcept nogil:
        cdef int span = 1 << picture.sps.order_lsb_bits
        cdef int previous = self.anchor & (span - 1)
        cdef int64_t msb = self.anchor - previous
        if previous - picture.order_lsb >= span // 2:
            msb += span
        elif picture.order_lsb - previous > span // 2:
            msb -= span
        return msb + picture.order_lsb

    cdef bint hold_references(self, const References* named, int64_t count) noexcept nogil:
        """Keep only the named pictures and this one. Return whether all that it uses were held."""
        cdef int64_t kept[MAX_REFERENCES + 1]
        cdef int kept_count = 0
        cdef bint complete = True
        for i in range(named.count):
            for j in range(self.held_count):
                if self.held[j] == count + named.deltas[i]:
                    kept[kept_count] = self.held[j]
                    kept_count += 1
                    break
            else:
                complete &= not named.used[i]
        kept[kept_count] = count
        self.held_count = kept_count + 1
        for i in range(self.held_count):
            self.held[i] = kept[i]
        return complete

    cdef void add_picture(
        self, int kind, const Slice* picture, bint needed, Findings* found
    ) noexcept nogil:
        cdef bint entry = kind >= BLA_W_LP
        cdef bint leading = RADL_N <= kind <= RASL_R
        cdef bint rasl = kind == RASL_N or kind == RASL_R
        cdef bint unreferenced = not entry and not kind & 1
        cdef bint resets = entry and (kind != CRA or not self.in_sequence)
        cdef int64_t count = picture.order_lsb if resets else self.order_count(picture)
        if resets:
            # Which waiting pictures are lost here depends on the decoder's version.
            if self.started and picture.sps.reorders:
                if picture.drops_prior_pictures or kind == CRA:
                    found.facts |= Fact.UNPROVEN
            self.sequence += 1
            self.held_count = 0
        if entry:
            self.skips_rasl = resets
            self.skipped_below = count if kind in (BLA_W_LP, CRA) else INT64_MIN
            self.started = self.in_sequence = True
            # FFmpeg seeds film grain from the order count, which a start at a CRA changes.
            found.facts |= Fact.CANDIDATE if self.has_film_grain and not resets else Fact.ENTRY
        if found.temporal_layer == 0 and not leading and not unreferenced:
            self.anchor = count
        found.order = (self.sequence << 32) + <int32_t>count
        if not needed:
            found.facts |= (Fact.DISPOSABLE if unreferenced else 0) | (Fact.LEADING * leading)
        if rasl and self.skips_rasl:
            found.facts |= Fact.EMPTY | (Fact.UNEXPLAINED if count >= self.skipped_below else 0)
            return
        if not self.hold_references(&picture.references, count) and not entry:
            found.facts |= Fact.LACKS_REFERENCE
        if picture.shown:
            found.facts |= Fact.PICTURE
        elif self.has_odd_sample:
            found.facts |= Fact.UNEXPLAINED
        if rasl:
            found.facts |= Fact.NEEDS_EARLIER

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Units units = self.split(data, size)
        cdef Messages messages = no_messages()
        cdef Slice picture
        cdef int kind, picture_kind = -1
        cdef bint any_unit = False, needed = False, ends_sequence = False
        cdef bint is_odd = False, has_layers = False, has_vps = False
        cdef int sets = self.sets_read
        while next_unit(&units):
            any_unit = True
            kind = unit_type(units.data)
            if in_base_layer(units.data, units.size):
                is_odd |= not may_stand_alone(units.data, units.size)
            if not in_base_layer(units.data, units.size):
                needed = has_layers = True
            elif kind == PREFIX_SEI or kind == SUFFIX_SEI:
                self.read_messages(units.data + 2, units.size - 2, &messages)
            elif kind == END_OF_SEQUENCE or kind == END_OF_STREAM:
                needed = True
                ends_sequence = picture_kind >= 0
                self.in_sequence &= ends_sequence
            elif kind > CRA or RASL_R < kind < BLA_W_LP:
                self.read_parameter_set(units.data, units.size)
                sets, has_vps = sets + (VPS <= kind <= PPS), has_vps or kind == VPS
                needed |= kind not in (DELIMITER, FILLER, DOLBY_VISION_METADATA)
            elif units.size < 3 or not units.data[1] & 7 or has_hole(units.data, units.size):
                found.facts |= 0 if units.may_be_stray else Fact.UNPARSABLE
            elif not units.data[2] & 0x80:
                # The picture's first slice is missing.
                if picture_kind < 0 and not units.may_be_stray:
                    found.facts |= Fact.UNPARSABLE
            elif picture_kind >= 0:
                found.facts |= Fact.UNPROVEN | Fact.OPAQUE
            elif self.read_first_slice(units.data, units.size, &picture):
                picture_kind, self.coding.layout = kind, picture.sps.layout
                found.temporal_layer = (units.data[1] & 7) - 1
            elif not units.may_be_stray:
                found.facts |= Fact.UNPARSABLE
        needed |= messages.stateful
        if units.failed or not any_unit:
            found.facts |= Fact.UNPARSABLE
        if picture_kind >= 0:
            self.add_picture(picture_kind, &picture, needed, found)
            self.has_layers |= has_layers
        elif not found.facts & Fact.UNPARSABLE:
            is_odd |= has_layers and not self.has_layers
            # One bit turns a slice into a parameter set, which is then broken or new.
            is_odd |= not has_vps and (sets != self.sets_read or self.changed)
            self.has_odd_sample |= is_odd
            found.facts |= Fact.EMPTY | (Fact.UNEXPLAINED if is_odd or messages.malformed else 0)
        else:
            # It may have been the entry point of the next leading pictures.
            self.skips_rasl = False
        self.in_sequence &= not ends_sequence
