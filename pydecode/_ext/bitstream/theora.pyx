"""Theora, just far enough to tell a comment from a damaged picture. A decode settles the rest."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser


cdef class TheoraParser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        # Where Ogg files were joined, headers come as packets, and the decoder refuses this one.
        if size >= 7 and not memcmp(data, b"\x81theora", 7):
            found.facts |= Fact.EMPTY | Fact.UNPROVEN | Fact.OPAQUE
        else:
            Parser.parse(self, data, size, found)
