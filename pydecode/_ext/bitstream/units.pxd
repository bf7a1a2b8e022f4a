# Cutting a packet into units: after start codes, or after length fields.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr


cdef struct Units:
    # The current unit, without its start code or length.
    const uint8_t* data
    int size
    const uint8_t* rest
    const uint8_t* end
    # 0 for start codes.
    int length_bytes
    bint failed


cdef inline Units split_units(const uint8_t* data, int size, int length_bytes) noexcept nogil:
    return Units(NULL, 0, data, data + size, length_bytes, False)


cdef inline const uint8_t* find_start_code(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef const uint8_t* one
    while end - at >= 3:
        one = <const uint8_t*>memchr(at + 2, 1, end - at - 2)
        if not one:
            break
        if one[-1] == 0 and one[-2] == 0:
            return one - 2
        at = one + 1
    return end


cdef inline bint next_unit(Units* units) noexcept nogil:
    cdef int64_t length = 0
    while length == 0:
        if units.length_bytes == 0:
            units.rest = find_start_code(units.rest, units.end)
            if units.rest == units.end:
                return False
            units.data = units.rest + 3
            length = find_start_code(units.data, units.end) - units.data
        else:
            if units.end - units.rest < max(units.length_bytes, 4):
                return False
            for i in range(units.length_bytes):
                length = length << 8 | units.rest[i]
            units.data = units.rest + units.length_bytes
            if length > units.end - units.data:
                units.failed = True
                return False
        units.rest = units.data + length
    units.size = <int>length
    return True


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
