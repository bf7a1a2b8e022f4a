"""Motion JPEG: intra-only, except that a picture may leave out tables that an earlier one set."""

from libc.stdint cimport uint8_t

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef enum:
    FIRST_FRAME_HEADER = 0xC0
    LAST_FRAME_HEADER = 0xC3
    HUFFMAN_TABLES = 0xC4
    IMAGE_START = 0xD8
    IMAGE_END = 0xD9
    SCAN_START = 0xDA
    QUANTISATION_TABLES = 0xDB


cdef bint has_image_end(const uint8_t* data, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(size - 1, start, -1):
        if data[at] == IMAGE_END and data[at - 1] == 0xFF:
            return True
    return False


cdef class MjpegParser(Parser):
    cdef bint saw_huffman_tables, saw_image_end
    cdef int height

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Py_ssize_t at = 0
        cdef int marker = 0, height = 0
        cdef bint huffman = False, quantisation = False
        while at + 4 <= size and marker != SCAN_START:
            if data[at] != 0xFF or data[at + 1] in (0, 0xFF, IMAGE_START):
                at += 1
                continue
            marker = data[at + 1]
            huffman |= marker == HUFFMAN_TABLES
            quantisation |= marker == QUANTISATION_TABLES
            if FIRST_FRAME_HEADER <= marker <= LAST_FRAME_HEADER and at + 7 <= size:
                height = data[at + 5] << 8 | data[at + 6]
            at += 2 + (data[at + 2] << 8 | data[at + 3])
        # FFmpeg accepts a picture that lost its end. Some cameras never mark the end, though.
        cdef bint ends = has_image_end(data, at, size)
        if marker != SCAN_START or (self.saw_image_end and not ends):
            found.facts |= Fact.UNPARSABLE
            return
        self.saw_image_end = ends
        found.facts |= Fact.PICTURE
        if quantisation and (huffman or not self.saw_huffman_tables):
            found.facts |= Fact.ENTRY
        # A flush brings back neither the default tables nor the test for interlacing.
        self.changed |= (huffman and not self.saw_huffman_tables) or height != self.height
        self.height = height
        self.saw_huffman_tables |= huffman
