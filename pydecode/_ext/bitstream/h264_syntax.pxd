# H.264's parameter sets and slice headers (clauses 7.3, E.1).

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport (
    Bits, read_bits, read_bounded, read_flag, read_golomb, read_signed, skip_bits, skip_golombs
)
from pydecode._ext.bitstream.h264_references cimport (
    CURRENT_IS_LONG, DROP_ALL, MAKE_LONG, MAX_COMMANDS, Command, Marking, ReferenceList
)
from pydecode._ext.bitstream.nal cimport is_blank
from pydecode._ext.bitstream.parser cimport Layout, cropped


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
    CUSTOM_ASPECT = 255
    # In a picture's timing message.
    TOP_THEN_BOTTOM = 3
    BOTTOM_THEN_TOP = 4
    UNKNOWN_SCAN = 2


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
    # Whether a timing message has the picture's structure, and the bits in front of that.
    bint has_structure
    int delay_bits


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


cdef inline void skip_scaling_list(Bits* bits, int size) noexcept nogil:
    cdef int scale = 8
    for _ in range(size):
        scale = (scale + (read_signed(bits) & 255)) & 255
        if scale == 0:
            return


cdef inline Layout read_layout(Bits* bits, int chroma_format) noexcept nogil:
    cdef int width = 16 * (read_bounded(bits, 4095) + 1)
    cdef int height = 16 * (read_bounded(bits, 4095) + 1)
    cdef int across = 2 if chroma_format in (1, 2) else 1, down = 2 if chroma_format == 1 else 1
    cdef int crop[4]
    if not read_flag(bits):
        height, down = 2 * height, 2 * down
        read_flag(bits)
    read_flag(bits)
    cdef bint crops = read_flag(bits)
    for i in range(4):
        crop[i] = read_bounded(bits, 65535) * (across if i < 2 else down) if crops else 0
    return cropped(0 if bits.failed else width, height, crop[0], crop[1], crop[2], crop[3])


cdef inline void read_usability(Bits* bits, Sps* sps) noexcept nogil:
    cdef int schedules
    if read_flag(bits) and read_bits(bits, 8) == CUSTOM_ASPECT:
        skip_bits(bits, 32)
    skip_bits(bits, read_flag(bits))  # Overscan.
    if read_flag(bits):
        skip_bits(bits, 4)
        skip_bits(bits, 24 * read_flag(bits))  # Colour.
    skip_golombs(bits, 2 * read_flag(bits))  # Chroma's place.
    skip_bits(bits, 65 * read_flag(bits))  # The clock.
    for _ in range(2):
        if read_flag(bits):  # The buffer's model.
            schedules = read_bounded(bits, 31) + 1
            skip_bits(bits, 8)
            for _schedule in range(schedules):
                skip_golombs(bits, 2)
                skip_bits(bits, 1)
            skip_bits(bits, 5)
            sps.delay_bits = read_bits(bits, 5) + 2
            sps.delay_bits += read_bits(bits, 5)
            skip_bits(bits, 5)
    skip_bits(bits, sps.delay_bits > 0)
    sps.has_structure = read_flag(bits)


cdef inline bint states_chroma(int profile) noexcept nogil:
    """All profiles but Baseline, Main and Extended do."""
    return profile in (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244)


cdef inline int read_sps(Bits* bits, Sps* sps) noexcept nogil:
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
    # A set whose end is damaged still serves a decoder.
    cdef Bits rest = bits[0]
    sps.layout = read_layout(&rest, chroma_format)
    if read_flag(&rest):
        read_usability(&rest, sps)
    skip_golombs(bits, 2)  # Size.
    sps.frames_only = read_flag(bits)
    sps.valid = not bits.failed
    return number


cdef inline int read_pps(Bits* bits, Pps* pps) noexcept nogil:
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


cdef inline void read_reference_lists(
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


cdef inline void read_marking(Bits* bits, Slice* out) noexcept nogil:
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


cdef inline bint may_stand_alone(const uint8_t* unit, int size) noexcept nogil:
    """Whether muxers put such a unit in a sample without a picture. Any other was a slice."""
    cdef int kind = unit[0] & 31
    if kind in (DELIMITER, END_OF_SEQUENCE, END_OF_STREAM):
        return is_blank(unit + 2, size - 2)
    if kind == FILLER:
        return size < 3 or unit[1] in (0xFF, 0x80)
    if kind == SPS:
        return size > 1 and (unit[1] in (66, 77, 88) or states_chroma(unit[1]))
    return kind in (SEI, PPS, EXTENSION_SLICE)
