from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


# What the scan finds out about a packet. pydecode.index.build.facts explains each.
cpdef enum Fact:
    PICTURE = 1 << 0
    ENTRY = 1 << 1
    CANDIDATE = 1 << 2
    DISPOSABLE = 1 << 3
    NEEDS_EARLIER = 1 << 4
    LEADING = 1 << 5
    SECOND_FIELD = 1 << 6
    UNPARSABLE = 1 << 7
    LACKS_REFERENCE = 1 << 8
    UNPROVEN = 1 << 9
    OPAQUE = 1 << 10
    KEY = 1 << 11
    DISCARD = 1 << 12
    CORRUPT = 1 << 13
    AFTER_ERROR = 1 << 14
    ZERO_TAIL = 1 << 15
    SIDE_DATA = 1 << 16
    EMPTY = 1 << 17
    SPLICE = 1 << 18
    FIRST_FIELD = 1 << 19
    ON_TRIAL = 1 << 20
    UNEXPLAINED = 1 << 21
    REACHES_BACK = 1 << 22


cdef struct Findings:
    # Pictures are shown in rising order of this number. It starts as the packet's number.
    int64_t order
    # A set of Fact. It starts with the container's.
    uint32_t facts
    int temporal_layer
    # As in pydecode.index.table.Table.
    uint64_t reads
    uint64_t writes


cdef enum:
    MAX_STEPS = 32
    REFERENCE_SLOTS = 8
    ALL_SLOTS = 255


# Where the visible picture lies in the coded one. All zero if that is unknown.
cdef struct Layout:
    int coded_width
    int coded_height
    int left
    int top
    int width
    int height


# One of the frames in a packet of VP8, VP9 or AV1.
cdef struct Step:
    # The reference slot that it shows again, or -1 if it is coded.
    int repeats
    # The slots that take its picture, as bits.
    int refreshes
    bint shown


cdef enum ScanType:
    AS_DECODED
    PROGRESSIVE
    INTERLACED


# What a decoder that has no parser of its own to trust must know. Its user clears the last four.
cdef struct Coding:
    Layout layout
    ScanType scan_type
    bint is_field
    # A picture has another size than its key frame, or there are layers, or too many steps.
    bint is_irregular
    int step_count
    Step steps[MAX_STEPS]


cdef inline void add_step(Coding* coding, Step step) noexcept nogil:
    if coding.step_count == MAX_STEPS:
        coding.is_irregular = True
    else:
        coding.steps[coding.step_count] = step
        coding.step_count += 1


cdef inline Layout cropped(
    int width, int height, int left, int right, int top, int bottom
) noexcept nogil:
    if left + right >= width or top + bottom >= height:
        return Layout(0, 0, 0, 0, 0, 0)
    return Layout(width, height, left, top, width - left - right, height - top - bottom)


cdef class Parser:
    # Of the latest packet, for the codecs that NVDEC takes.
    cdef Coding coding
    # Set when `headers()` or `x264_build` changed; the scan clears it.
    cdef bint changed
    # Set when memory ran out, after which no finding can be trusted.
    cdef bint starved
    cdef public int x264_build
    cdef bytes latest_headers
    # The same, for use without the GIL.
    cdef const char* header_data
    cdef int header_size

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil
    cdef bint keep_headers(self, const uint8_t* data, int size) noexcept nogil
    cdef bint replace_headers(self, const uint8_t* data, int size) noexcept with gil
