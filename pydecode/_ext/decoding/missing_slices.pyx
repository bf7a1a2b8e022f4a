"""Telling whether the HEVC decoder wrote all of a picture.

It says nothing of a missing slice, and leaves there whatever the buffer held. No header tells where
a slice ends. So a pattern is put into each new buffer, and looked for once the picture is decoded.
"""

from libc.stdint cimport uint8_t, uint16_t

from pydecode._ext.bitstream.units cimport Syntax, Units, in_base_layer, next_unit, split_units
from pydecode._ext.platform cimport init_mutex, lock_mutex, unlock_mutex


cdef enum:
    # The smallest tree block, and the smallest part of one that a picture's edge leaves.
    BLOCK = 16
    EDGE_BLOCK = 8
    # Deblocking reaches three rows into a block from above, and from below.
    FIRST_ROW = 3
    PATTERN_ROWS = 2
    # The filters of a neighbouring block may shift a sample by this much, of 255.
    TOLERANCE = 8
    LAST_SLICE_TYPE = 31

cdef const uint8_t* PATTERN = b"\xd3\x1c\xa6\xf0\x42\x87\x0f\xbd\x2b\xe4\x59\x12\xc8\x35\xef\x6e"


cdef inline uint8_t* pattern_row(const av.AVFrame* picture, int top, int row) noexcept nogil:
    return picture.data[0] + <Py_ssize_t>(top + FIRST_ROW + row) * picture.linesize[0]


cdef void draw(av.AVFrame* picture, int left, int top, int shift) noexcept nogil:
    cdef int x, y
    cdef uint8_t* row
    for y in range(PATTERN_ROWS):
        row = pattern_row(picture, top, y)
        for x in range(EDGE_BLOCK):
            if shift:
                (<uint16_t*>row)[left + x] = PATTERN[EDGE_BLOCK * y + x] << shift
            else:
                row[left + x] = PATTERN[EDGE_BLOCK * y + x]


cdef bint is_drawn(const av.AVFrame* picture, int left, int top, int shift) noexcept nogil:
    cdef int x, y, sample
    cdef const uint8_t* row
    for y in range(PATTERN_ROWS):
        row = pattern_row(picture, top, y)
        for x in range(EDGE_BLOCK):
            sample = (<const uint16_t*>row)[left + x] >> shift if shift else row[left + x]
            if abs(sample - PATTERN[EDGE_BLOCK * y + x]) > TOLERANCE:
                return False
    return True


cdef bint visit(av.AVFrame* picture, bint all_over, bint draws) noexcept nogil:
    """Draw the pattern, or tell whether it is left anywhere: in every block, or in the last."""
    cdef int shift = av.av_pix_fmt_desc_get(picture.format).comp[0].depth - 8, x, y
    cdef int last_x = (picture.width - EDGE_BLOCK) // BLOCK
    cdef int last_y = (picture.height - EDGE_BLOCK) // BLOCK
    for y in range(0 if all_over else last_y, last_y + 1):
        for x in range(0 if all_over else last_x, last_x + 1):
            if draws:
                draw(picture, x * BLOCK, y * BLOCK, shift)
            elif is_drawn(picture, x * BLOCK, y * BLOCK, shift):
                return True
    return False


cdef class SliceCoverage:
    """Its owner empties it with `has_gaps`: after a fork, the pictures must not be freed."""

    def __cinit__(self):
        init_mutex(&self.lock)

    cdef void expect(self, const av.AVPacket* packet, int length_bytes) noexcept nogil:
        """A lone slice begins at the first block, so it can only fall short of the last."""
        cdef Units units = split_units(packet.data, packet.size, length_bytes)
        cdef int slices = 0
        units.syntax = Syntax.HEVC_SYNTAX
        while not self.has_slices and next_unit(&units):
            if units.data[0] >> 1 <= LAST_SLICE_TYPE and in_base_layer(units.data, units.size):
                slices += 1
            self.has_slices = slices > 1

    cdef bint mark(self, av.AVFrame* picture) noexcept nogil:
        """Take a new buffer, on any of the decoder's threads. Return False if memory ran out."""
        cdef bint all_over = self.has_slices
        # An alpha layer gets a buffer of its own, and is then decoded into another.
        if min(picture.width, picture.height) < EDGE_BLOCK or (
            av.av_pix_fmt_desc_get(picture.format).flags & av.AV_PIX_FMT_FLAG_ALPHA
        ):
            return True
        cdef av.AVFrame* kept = av.av_frame_clone(picture)
        if not kept:
            return False
        visit(picture, all_over, True)
        lock_mutex(&self.lock)
        if self.count < MAX_MARKED:
            self.marked[self.count], self.is_marked_all_over[self.count] = kept, all_over
            self.count += 1
            kept = NULL
        unlock_mutex(&self.lock)
        av.av_frame_free(&kept)
        return True

    cdef bint has_gaps(self, int64_t last_tag) noexcept nogil:
        """Judge, and let go of, the pictures of the packets up to one that has been decoded."""
        cdef bint found = False
        cdef int i
        lock_mutex(&self.lock)
        for i in reversed(range(self.count)):
            if self.marked[i].pts <= last_tag:
                found |= visit(self.marked[i], self.is_marked_all_over[i], False)
                av.av_frame_free(&self.marked[i])
                self.count -= 1
                self.marked[i] = self.marked[self.count]
                self.is_marked_all_over[i] = self.is_marked_all_over[self.count]
        unlock_mutex(&self.lock)
        return found
