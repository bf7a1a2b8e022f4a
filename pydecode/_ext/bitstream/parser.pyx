"""The interface of the header parsers, and the two that need no header."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

# Python gets plain integers. NumPy asks an enum for attributes, and drops a Ctrl-C meanwhile.
globals()["Fact"] = type("Fact", (), {k: int(v) for k, v in globals()["Fact"].__members__.items()})


cdef class Parser:
    """For a codec that we know nothing of: only a decode can tell what its packets yield."""

    def __cinit__(self):
        self.latest_headers, self.header_data = b"", ""

    def configure(self, bytes extradata not None):
        """Take the container's codec configuration, at the start and whenever it changes."""

    def join_midway(self, bytes headers not None):
        """Expect an entry point that follows other pictures, and the `headers` that they had."""
        if headers:
            self.inspect(headers)

    def headers(self):
        """Return the in-band headers in force, as bytes to put in front of an entry point."""
        return self.latest_headers

    def inspect(self, bytes packet not None):
        """Parse one packet, from a buffer with no slack, and return its facts and order."""
        cdef Findings found = Findings(0, 0, 0, 0, 0)
        cdef uint8_t* data = <uint8_t*>malloc(len(packet))
        if not data:
            raise MemoryError
        memcpy(data, <const char*>packet, len(packet))
        if packet:
            self.parse(data, len(packet), &found)
        free(data)
        if self.starved:
            raise MemoryError
        return found.facts, found.order

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        """Add to `found` what a packet of at least one byte shows."""
        found.facts |= PICTURE | UNPROVEN | OPAQUE
        if found.facts & KEY:
            found.facts |= CANDIDATE

    cdef bint keep_headers(self, const uint8_t* data, int size) noexcept nogil:
        """Make these bytes the headers in force, and return whether they are new."""
        # Each keyframe repeats them, and must not wait for the GIL.
        if size == self.header_size and not memcmp(data, self.header_data, size):
            return False
        return self.replace_headers(data, size)

    cdef bint replace_headers(self, const uint8_t* data, int size) noexcept with gil:
        try:
            self.latest_headers = data[:size]
        except MemoryError:
            self.starved = True
            return False
        self.header_data, self.header_size, self.changed = self.latest_headers, size, True
        return True


cdef class IntraParser(Parser):
    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        found.facts |= PICTURE | ENTRY | DISPOSABLE


cdef class PngParser(Parser):
    """FFmpeg adds a PNG to the picture before it, unless the container calls it a keyframe."""

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        found.facts |= PICTURE | (ENTRY if found.facts & KEY else 0)
