"""MPEG-1 and MPEG-2, and what MPEG-4 part 2 shares with them: B pictures are never references."""

from libc.stdint cimport uint8_t, uint32_t

from pydecode._ext.bitstream.bits cimport Bits, plain_bits, read_bits, read_flag, skip_bits
from pydecode._ext.bitstream.parser cimport Fact, Findings, Parser
from pydecode._ext.bitstream.units cimport Units, next_unit, split_units


cdef enum:
    # Start codes, and extension ids.
    PICTURE_START = 0x00
    LAST_SLICE = 0xAF
    USER_DATA = 0xB2
    SEQUENCE_START = 0xB3
    EXTENSION = 0xB5
    GROUP_START = 0xB8
    SEQUENCE_EXTENSION = 1
    MATRIX_EXTENSION = 3
    PICTURE_EXTENSION = 8
    WHOLE_FRAME = 3
    # Room in the order for the B pictures between two references.
    B_PICTURE_BITS = 24


cdef inline bint comes_before(int place, int other) noexcept nogil:
    """Compare two temporal references, which have ten bits and wrap."""
    return other >= 0 and 0 < (other - place) & 1023 < 512


cdef class MpegParser(Parser):
    cdef void add_picture(self, PicType kind, bint needed, Findings* found) noexcept nogil:
        """A reference is shown after the B pictures that follow it in the stream."""
        found.facts |= Fact.PICTURE
        if kind == BIDIRECTIONAL:
            self.b_pictures += 1
            found.order = ((self.references - 1) << B_PICTURE_BITS) + self.b_pictures
            found.facts |= Fact.NEEDS_EARLIER if self.after_entry else 0
            found.facts |= 0 if needed else Fact.DISPOSABLE
        else:
            self.references += 1
            self.b_pictures = 0
            self.after_entry = found.facts & Fact.ENTRY != 0
            found.order = self.references << B_PICTURE_BITS

    cdef void note_size(self, uint32_t size, Findings* found) noexcept nogil:
        # FFmpeg starts afresh at a new size, and some versions lose the picture that they held.
        if self.picture_size and size != self.picture_size:
            found.facts |= Fact.UNPROVEN
        self.picture_size = size

    cdef void note_low_delay(self, bint low_delay, Findings* found) noexcept nogil:
        # Where this changes, FFmpeg loses the picture that it held, or shows the last one again.
        if self.references and low_delay != self.low_delay:
            found.facts |= Fact.UNPROVEN
        self.low_delay = low_delay


cdef class Mpeg2Parser(MpegParser):
    # Whether a matrix extension has replaced what the sequence header set.
    cdef bint matrices_replaced
    cdef bint has_entry
    # The temporal_reference of the last two I or P pictures. An I picture sets the older to -1.
    cdef int older_place, newer_place

    def configure(self, bytes extradata not None):
        cdef Findings unused
        if extradata.startswith(b"\0\0\1\xb3"):
            # The picture start code marks the end of the headers.
            data = extradata + b"\0\0\1\0"
            self.parse(<const uint8_t*><const char*>data, len(data), &unused)

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Units units = split_units(data, size, 0)
        cdef const uint8_t* sequence = NULL
        cdef Bits bits
        cdef int code, extension, place = 0, coding = 0, pictures = 0, fields = 0
        cdef bint needed = False, closed = False, has_slices = False
        cdef bint inherits_matrices = self.matrices_replaced
        while next_unit(&units):
            code = units.data[0]
            bits = plain_bits(units.data + 1, units.size - 1)
            if sequence and code in (PICTURE_START, GROUP_START):
                self.keep_headers(sequence, units.data - 3 - sequence)
                sequence = NULL
            if code == PICTURE_START:
                pictures += 1
                if pictures == 1:
                    place = read_bits(&bits, 10)
                    coding = read_bits(&bits, 3)
            elif code == SEQUENCE_START:
                sequence = units.data - 3
                self.note_size(read_bits(&bits, 24), found)
                self.matrices_replaced = inherits_matrices = False
                needed = True
            elif code == EXTENSION:
                extension = read_bits(&bits, 4)
                if extension == PICTURE_EXTENSION:
                    fields += read_bits(&bits, 20) & 3 != WHOLE_FRAME
                elif extension == SEQUENCE_EXTENSION:
                    skip_bits(&bits, 36)
                    self.note_low_delay(read_flag(&bits), found)
                elif extension == MATRIX_EXTENSION:
                    self.matrices_replaced = needed = True
            elif code == GROUP_START:
                closed = read_bits(&bits, 26) & 1
                needed = True
            elif code <= LAST_SLICE:
                has_slices = True
            elif code != USER_DATA:
                needed = True
        if not pictures and needed and not has_slices and not found.facts & Fact.ZERO_TAIL:
            found.facts |= Fact.EMPTY
            return
        if not 1 <= coding <= 3 or not self.picture_size:
            found.facts |= Fact.UNPARSABLE
            return
        if not (pictures == 1 and fields == 0 or pictures == 2 and fields == 2):
            found.facts |= Fact.UNPROVEN | Fact.OPAQUE
        if coding == 1 and not inherits_matrices:
            found.facts |= Fact.ENTRY
        if coding == 1:
            self.older_place = -1
        elif coding == 2:
            self.older_place = self.newer_place
        if coding != 3:
            self.newer_place = place
        # A picture lies between its references, unless one of them is lost.
        if self.has_entry and (
            comes_before(place, self.older_place) or comes_before(self.newer_place, place)
        ):
            found.facts |= Fact.LACKS_REFERENCE
            self.after_entry = False
        self.add_picture(<PicType>(coding - 1), needed, found)
        if found.facts & Fact.ENTRY:
            # Editors leave this flag wrong, so it is believed only where nothing came before.
            self.after_entry = self.has_entry or not closed
            self.has_entry = True
