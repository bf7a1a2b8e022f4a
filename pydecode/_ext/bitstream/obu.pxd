# Cutting an AV1 temporal unit into its OBUs (section 5.3).

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memmove


cdef enum:
    SEQUENCE_HEADER = 1
    FRAME_HEADER = 3
    TILE_GROUP = 4
    FRAME = 6
    REDUNDANT_FRAME_HEADER = 7


cdef struct Unit:
    const uint8_t* start
    const uint8_t* payload
    int size
    int kind


cdef inline const uint8_t* read_unit(
    const uint8_t* at, const uint8_t* end, Unit* unit
) noexcept nogil:
    """Return the address after the unit, or NULL if it is malformed."""
    cdef uint8_t first = at[0]
    cdef int64_t size = 0
    cdef int shift = 0
    unit.start, unit.kind = at, first >> 3 & 15
    if first & 0x80 or unit.kind == 0 or end - at < 1 + (first >> 2 & 1):
        return NULL
    at += 1 + (first >> 2 & 1)
    if first & 2:
        while True:
            if at == end or shift > 49:
                return NULL
            size |= <int64_t>(at[0] & 127) << shift
            shift += 7
            at += 1
            if not at[-1] & 128:
                break
    else:
        size = end - at
    if size > end - at:
        return NULL
    unit.payload, unit.size = at, <int>size
    return at + size


cdef inline int remove_pictures(uint8_t* data, int size, int omitted) noexcept nogil:
    """Close up over the pictures whose bits are set in `omitted`, and return the new size."""
    cdef const uint8_t* at = data
    cdef const uint8_t* end = data + size
    cdef Unit unit
    cdef int kept = 0, pictures = 0
    while at < end:
        at = read_unit(at, end, &unit)
        if not at:
            break
        pictures += unit.kind == FRAME_HEADER or unit.kind == FRAME
        if not (
            unit.kind in (FRAME_HEADER, TILE_GROUP, FRAME, REDUNDANT_FRAME_HEADER)
            and 0 < pictures <= 8 and omitted >> pictures - 1 & 1
        ):
            memmove(data + kept, unit.start, at - unit.start)
            kept += at - unit.start
    return kept
