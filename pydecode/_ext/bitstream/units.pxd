# Cutting a packet into units: after start codes, or after length fields.

from libc.stdint cimport int64_t, uint8_t


cdef extern from "bytes.h" nogil:
    const uint8_t* find_start_code(const uint8_t* at, const uint8_t* end)


cdef enum Syntax:
    # Units with a length field are not looked into.
    ANY_SYNTAX
    H264_SYNTAX
    HEVC_SYNTAX


cdef struct Units:
    # The current unit, without its start code or length.
    const uint8_t* data
    int size
    const uint8_t* rest
    const uint8_t* end
    # 0 for start codes.
    int length_bytes
    bint failed
    Syntax syntax
    # Up to here, units follow start codes.
    const uint8_t* start_codes_end
    # Whether the start code in front of this unit may be a chance among another's bytes.
    bint may_be_stray
    bint hides_strays


cdef inline Units split_units(const uint8_t* data, int size, int length_bytes) noexcept nogil:
    cdef const uint8_t* start_codes_end = data + (0 if length_bytes else size)
    return Units(
        NULL, 0, data, data + size, length_bytes, False, ANY_SYNTAX, start_codes_end, False, False
    )


cdef inline bint may_hold_strays(const Units* units, bint is_last) noexcept nogil:
    """An SEI may hold unescaped bytes, and a camera may put data of its own behind a slice."""
    cdef int kind
    if units.syntax == HEVC_SYNTAX:
        kind = units.data[0] >> 1
        return not (32 <= kind <= 35 or (kind == 39 and is_last))
    kind = units.data[0] & 31
    return not (kind in (7, 8, 9, 14) or (kind == 6 and is_last))


cdef inline bint next_unit(Units* units) noexcept nogil:
    """Like libavcodec, look for start codes inside every unit that has a length field."""
    cdef int64_t length = 0
    while length == 0:
        if units.rest < units.start_codes_end:
            units.rest = find_start_code(units.rest, units.start_codes_end)
            if units.rest == units.start_codes_end:
                continue
            units.data, units.may_be_stray = units.rest + 3, units.hides_strays
            length = find_start_code(units.data, units.start_codes_end) - units.data
            # The forbidden bit.
            if length and units.may_be_stray and units.data[0] & 0x80:
                length = 0
        else:
            if units.end - units.rest < max(units.length_bytes, 4):
                return False
            for i in range(units.length_bytes):
                length = length << 8 | units.rest[i]
            units.data = units.rest + units.length_bytes
            units.may_be_stray = units.hides_strays = False
            if length > units.end - units.data:
                units.failed = True
                return False
            if length and units.syntax != ANY_SYNTAX:
                units.start_codes_end = units.data + length
                if length > 3 and not (units.data[0] | units.data[1]):
                    length = 0  # The first unit has kept its start code too.
                else:
                    units.hides_strays = may_hold_strays(units, units.data + length == units.end)
                    length = find_start_code(units.data, units.start_codes_end) - units.data
        units.rest = units.data + length
    units.size = <int>length
    return True


cdef inline bint in_base_layer(const uint8_t* unit, int size) noexcept nogil:
    """Of an HEVC unit."""
    return size >= 2 and not unit[0] & 1 and not unit[1] >> 3


cdef inline int configured_length_bytes(
    const uint8_t* extradata, int size, bint hevc
) noexcept nogil:
    """Return the size of the length fields that an avcC or hvcC record announces, or 0."""
    if hevc:
        if size >= 23 and (extradata[0] or extradata[1] or extradata[2] > 1):
            return (extradata[21] & 3) + 1
    elif size >= 7 and extradata[0] == 1:
        return (extradata[4] & 3) + 1
    return 0
