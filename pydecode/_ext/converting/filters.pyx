# cython: boundscheck=False, wraparound=False
"""Resampling filters, as the tables that the kernel reads."""

from libc.math cimport ceil, fabs, floor
from libc.stdint cimport int16_t, int32_t, int64_t
from libc.stdlib cimport calloc, free

from pydecode._ext.converting.kernel_job cimport WEIGHT_UNIT
from pydecode._ext.converting.planes cimport BOTH_FIELDS, BOTTOM_FIELD


cdef enum Method:
    NEAREST
    AREA
    BILINEAR
    BICUBIC

METHODS = {"nearest": NEAREST, "area": AREA, "bilinear": BILINEAR, "bicubic": BICUBIC}


cdef struct Axis:
    Method method
    # The `part` positions from `offset` on, of the `whole` once mirrored, become `resized`.
    int whole
    int offset
    int part
    int resized
    bint mirror
    int shift
    int field
    double scale
    # How far a weight may lie from its centre.
    double reach


cdef inline double weigh(const Axis* axis, double distance) noexcept nogil:
    if axis.method == BILINEAR:
        return max(axis.reach - distance, 0)
    if axis.method == AREA:
        return min(max(axis.reach - distance, 0), min(axis.scale, 1))
    # Catmull-Rom, as in Pillow and in torch's antialiased resize.
    cdef double x = 2 * distance / axis.reach
    if x < 1:
        return (1.5 * x - 2.5) * x * x + 1
    return ((-0.5 * x + 2.5) * x - 4) * x + 2 if x < 2 else 0


cdef inline int sample_of(const Axis* axis, int64_t position) noexcept nogil:
    position += axis.offset
    return (axis.whole - 1 - position if axis.mirror else position) >> axis.shift


cdef int find_weights(const Axis* axis, int64_t position, double* weights) noexcept nogil:
    """Add them to `weights`, and return the sample that the first of those stands for."""
    cdef double centre = (position + 0.5) * axis.scale - 0.5, weight = 1
    cdef int64_t low = (2 * position + 1) * axis.part // (2 * <int64_t>axis.resized), high = low, at
    if axis.method != NEAREST:
        low = max(<int64_t>floor(centre - axis.reach) + 1, 0)
        high = min(<int64_t>floor(centre + axis.reach), axis.part - 1)
    cdef int first = sample_of(axis, high if axis.mirror else low) - 1, sample
    cdef int last = (axis.whole - 1) >> axis.shift
    for at in range(low, high + 1):
        if axis.method != NEAREST:
            weight = weigh(axis, fabs(at - centre))
        sample = sample_of(axis, at)
        if axis.field == BOTH_FIELDS or not last or sample & 1 == (axis.field == BOTTOM_FIELD):
            weights[sample - first] += weight
        else:
            # A row of the other field is the mean of its neighbours.
            weights[(sample - 1 if sample else 1) - first] += weight / 2
            weights[(sample + 1 if sample < last else sample - 1) - first] += weight / 2
    return first


cdef void round_weights(double* weights, int count, int16_t* rounded) noexcept nogil:
    """Rounding the running total keeps the sum exact, and so a flat picture flat."""
    cdef double whole = 0, total = 0
    cdef int i, before = 0, after
    for i in range(count):
        whole += weights[i]
    whole = WEIGHT_UNIT / whole
    for i in range(count):
        total, weights[i] = total + weights[i], 0
        # The offset makes the cast round down, and not towards zero.
        after = <int>(total * whole + (WEIGHT_UNIT + 0.5)) - WEIGHT_UNIT
        rounded[i], before = after - before, after


def filter_table(
    str interpolation, int whole, part, int resized, window, bint mirror, int shift, int field,
    int alignment,
):
    """Tabulate the `window` of an axis that is mirrored, and its `part` resized. Both are ranges.

    The plane has a sample for every `1 << shift` positions. It counts as repeated across them,
    as in swscale's conversion without scaling. Return the fields of a `kernel_filter`.
    """
    cdef Axis axis = Axis(
        METHODS[interpolation] if len(part) != resized else NEAREST, whole, part.start, len(part),
        resized, mirror, shift, field, <double>len(part) / resized, 0,
    )
    if axis.method == AREA:
        axis.reach = (axis.scale + 1) / 2
    elif axis.method != NEAREST:
        # Shrinking widens the filter, which is what antialiases.
        axis.reach = max(axis.scale, 1) * (2 if axis.method == BICUBIC else 1)
    cdef Py_ssize_t length = len(window), x, i
    cdef int origin = window.start, step = window.step
    cdef int room = (<int>ceil(2 * axis.reach) >> shift) + 4, taps = 0, start = whole, stop = 0
    cdef int first, low, high
    cdef double* weights = <double*>calloc(room, sizeof(double))
    cdef int16_t* drafts = <int16_t*>calloc(length * room, sizeof(int16_t))
    # For each position: the sample of its draft's first weight, and the samples in use.
    cdef int* spans = <int*>calloc(3 * length, sizeof(int))
    cdef int32_t* entry
    cdef int16_t* draft
    try:
        if not (weights and drafts and spans):
            raise MemoryError
        # This takes less time than a wait for the GIL would.
        for x in range(length):
            first, draft = find_weights(&axis, origin + x * step, weights), drafts + x * room
            round_weights(weights, room, draft)
            low, high = 0, room
            while not draft[low]:
                low += 1
            while not draft[high - 1]:
                high -= 1
            low, high = first + low & -alignment, first + high
            spans[3 * x], spans[3 * x + 1], spans[3 * x + 2] = first, low, high
            start, stop, taps = min(start, low), max(stop, high), max(taps, high - low + 1 & -2)
        table = bytearray(length * (4 + 2 * taps))
        entry = <int32_t*><char*>table
        for x in range(length):
            first, entry[0], high = spans[3 * x], spans[3 * x + 1], spans[3 * x + 2]
            for i in range(max(entry[0], first), high):
                (<int16_t*>(entry + 1))[i - entry[0]] = drafts[x * room + i - first]
            entry += 1 + taps // 2
    finally:
        free(weights)
        free(drafts)
        free(spans)
    return table, length, taps, start, stop
