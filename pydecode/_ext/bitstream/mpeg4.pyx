"""MPEG-4 part 2, whose pictures are called planes.

DivX and Xvid pack a B plane into the packet of the reference before it. FFmpeg keeps that plane,
decodes it in place of the next packet, and keeps that packet's B plane in turn, until a placeholder
ends the chain. So each packet still yields one picture, though none can be left out.
"""

import re

from libc.stdint cimport int64_t, uint8_t, uint32_t

from pydecode._ext.bitstream.bits cimport (
    Bits, bit_width, plain_bits, read_bits, read_flag, skip_bits
)
from pydecode._ext.bitstream.mpeg cimport PicType, MpegParser
from pydecode._ext.bitstream.parser cimport Fact, Findings
from pydecode._ext.bitstream.units cimport Units, next_unit, split_units


cdef enum:
    # Start codes.
    FIRST_LAYER = 0x20
    LAST_LAYER = 0x2F
    END_OF_SEQUENCE = 0xB1
    USER_DATA = 0xB2
    GROUP_OF_PLANES = 0xB3
    PLANE_START = 0xB6
    # Object types that FFmpeg takes to have no B planes, unless the layer says otherwise.
    UNSET_TYPE = 0
    SIMPLE_TYPE = 1
    ADVANCED_SIMPLE_TYPE = 17
    # FFmpeg keeps no plane of fewer bytes, start code included.
    MIN_KEPT_BYTES = 8
    MAX_PLACEHOLDER_BYTES = 19
    # FFmpeg counts the ticks between two references in 16 bits.
    MAX_TICKS = 0xFFFF


cdef object DIVX_VERSION = re.compile(rb"DivX\d+(?:Build|b)\d+(p?)")


def announces_packing(bytes headers not None):
    """Whether any user data among the headers says that B planes are packed."""
    return any(DIVX_VERSION.findall(headers))


cdef struct Plane:
    # A PicType, or 3 for a sprite plane, which is predicted too.
    int kind
    # False also where the header is not as the layer said.
    bint coded
    # Its time: whole seconds since an earlier reference's, and ticks within the second.
    int64_t seconds
    uint32_t ticks
    int size


cdef inline bint can_be_kept(const Plane* plane) noexcept nogil:
    return plane.kind == PicType.BIDIRECTIONAL and plane.coded and plane.size >= MIN_KEPT_BYTES


cdef class Mpeg4Parser(MpegParser):
    # 0 until a layer header has been read.
    cdef int time_bits
    cdef uint32_t ticks_per_second
    cdef bint interlaced
    # Whether the headers in force, and the container's, announce packed planes.
    cdef bint packs, configured_to_pack
    # Whether these headers' planes have come in regular chains.
    cdef bint has_chains
    cdef bint has_kept
    cdef Plane kept
    # Of the last two references: the whole seconds, and the time in ticks.
    cdef int64_t older_second, newer_second, older_time, newer_time

    def configure(self, bytes extradata not None):
        cdef Units units = split_units(extradata, len(extradata), 0)
        cdef Findings unused
        while next_unit(&units):
            if FIRST_LAYER <= units.data[0] <= LAST_LAYER:
                self.read_layer(plain_bits(units.data + 1, units.size - 1), &unused)
            elif units.data[0] == USER_DATA:
                self.read_user_data(&units, True)
        self.configured_to_pack = self.packs

    cdef void read_layer(self, Bits bits, Findings* found) noexcept nogil:
        cdef int object_type = read_bits(&bits, 9) & 255
        skip_bits(&bits, 7 * read_flag(&bits))
        skip_bits(&bits, 16 if read_bits(&bits, 4) == 15 else 0)
        if read_flag(&bits):
            self.note_low_delay(read_bits(&bits, 3) & 1, found)
            skip_bits(&bits, 79 * read_flag(&bits))
        elif not self.references:
            self.low_delay = object_type in (UNSET_TYPE, SIMPLE_TYPE, ADVANCED_SIMPLE_TYPE)
        cdef bint rectangular = read_bits(&bits, 2) == 0
        self.ticks_per_second = read_bits(&bits, 18) >> 1 & 0xFFFF
        self.time_bits = 0
        if rectangular and self.ticks_per_second and not bits.failed:
            self.time_bits = max(bit_width(self.ticks_per_second - 1), 1)
            skip_bits(&bits, self.time_bits * read_flag(&bits))
            self.note_size(read_bits(&bits, 28), found)
            self.interlaced = read_bits(&bits, 2) & 1

    cdef void read_user_data(self, const Units* units, bint in_headers) noexcept with gil:
        try:
            version = DIVX_VERSION.match(units.data[1:min(units.size, 64)])
            if version:
                # A decoder that starts later is told only what stands among the headers.
                self.packs = bool(version[1]) and (in_headers or self.packs)
        except MemoryError:
            self.starved = True

    cdef void read_group(self, Bits bits) noexcept nogil:
        cdef uint32_t code = read_bits(&bits, 18)
        self.newer_second = 3600 * (code >> 13) + 60 * (code >> 7 & 63) + (code & 63)

    cdef Plane read_plane(self, Bits bits, int size) noexcept nogil:
        cdef Plane plane = Plane(read_bits(&bits, 2), False, 0, 0, size)
        while read_flag(&bits):
            plane.seconds += 1
        if self.time_bits and read_flag(&bits):
            plane.ticks = read_bits(&bits, self.time_bits)
            plane.coded = read_bits(&bits, 2) == 3
        return plane

    cdef void add_plane(self, const Plane* plane, bint needed, Findings* found) noexcept nogil:
        cdef int64_t time
        if plane.kind != PicType.BIDIRECTIONAL:
            self.older_second, self.older_time = self.newer_second, self.newer_time
            self.newer_second += plane.seconds
            self.newer_time = self.newer_second * self.ticks_per_second + plane.ticks
            # A large plane only seems not to be coded, under a wrong layer that FFmpeg mends.
            if plane.kind == PicType.INTRA and (plane.coded or plane.size > MAX_PLACEHOLDER_BYTES):
                found.facts |= Fact.ENTRY
            self.add_picture(PicType.PREDICTED, needed, found)
            return
        time = (self.older_second + plane.seconds) * self.ticks_per_second + plane.ticks
        # FFmpeg drops a B plane that is not timed between its references, and shuffles the
        # pictures around one that it did not expect.
        if self.low_delay or self.references > 1 and not (
            self.older_time < time < self.newer_time <= self.older_time + MAX_TICKS
        ):
            found.facts |= Fact.UNPROVEN
        if self.interlaced:
            # FFmpeg takes the fields' period from whichever B plane it happens to see first.
            found.facts |= Fact.UNPROVEN | Fact.OPAQUE
        self.add_picture(PicType.BIDIRECTIONAL, needed, found)

    cdef bint can_end_chain(self, const Plane* plane, bint repeats_time) noexcept nogil:
        # FFmpeg would keep a large I plane as it keeps a B plane.
        if plane.coded or plane.kind == PicType.BIDIRECTIONAL or (
            plane.kind == PicType.INTRA and plane.size >= MIN_KEPT_BYTES
        ):
            return False
        # A decoder that starts at this chain drops its B planes, and so takes the placeholder's
        # time for a reference's.
        return repeats_time or not self.after_entry

    cdef bint follow_chain(self, const Plane* plane, bint needed, Findings* found) noexcept nogil:
        """Take a packet of one plane, if that belongs to a chain."""
        cdef bint repeats_time = self.time_bits and not plane.seconds and (
            plane.ticks == self.newer_time % self.ticks_per_second
        )
        if self.has_kept and not needed and (
            can_be_kept(plane) or self.can_end_chain(plane, repeats_time)
        ):
            self.add_plane(&self.kept, True, found)
            self.has_chains, self.has_kept, self.kept = True, plane.coded, plane[0]
            return True
        if self.has_chains and not self.has_kept and (
            can_be_kept(plane) or repeats_time and not plane.coded and not self.b_pictures
        ):
            # Damage has wiped out the chain's start.
            found.facts |= Fact.UNPARSABLE
            return True
        return False

    cdef void parse(self, const uint8_t* data, int size, Findings* found) noexcept nogil:
        cdef Units units = split_units(data, size, 0)
        cdef Bits bits
        cdef Plane first = Plane(0, False, 0, 0, 0), last = first
        cdef int code, planes = 0
        cdef bint needed = False, in_headers = False, ends = False
        while next_unit(&units):
            code = units.data[0]
            bits = plain_bits(units.data + 1, units.size - 1)
            if in_headers and not planes and code in (GROUP_OF_PLANES, PLANE_START):
                # User data belongs to them: it selects FFmpeg's workarounds for old encoders.
                self.has_chains &= not self.keep_headers(data, units.data - 3 - data)
                in_headers = False
            if code == PLANE_START:
                last = self.read_plane(bits, units.size + 3)
                first = first if planes else last
                planes += 1
                continue
            needed = True
            if FIRST_LAYER <= code <= LAST_LAYER:
                self.read_layer(bits, found)
                self.packs &= self.configured_to_pack
                in_headers = True
            elif code == USER_DATA:
                self.read_user_data(&units, in_headers and not planes)
            elif code == GROUP_OF_PLANES:
                self.read_group(bits)
            ends |= code == END_OF_SEQUENCE
        if ends and not planes and not in_headers and not self.has_kept:
            found.facts |= Fact.EMPTY | Fact.DISPOSABLE
            return
        if planes == 1 and self.follow_chain(&first, needed, found):
            return
        cdef bint breaks_chain = self.has_kept
        self.kept = last
        self.has_kept = (
            planes == 2 and self.packs and first.kind != PicType.BIDIRECTIONAL
            and can_be_kept(&last)
        )
        if self.has_kept:
            found.facts |= Fact.OPAQUE
        if breaks_chain or not first.coded or planes != 1 + self.has_kept:
            found.facts |= Fact.UNPROVEN | Fact.OPAQUE
            self.has_chains = False
        if planes:
            self.add_plane(&first, needed, found)
        elif size > 1 and (not needed or breaks_chain or found.facts & Fact.ZERO_TAIL):
            found.facts |= Fact.UNPARSABLE
        elif size > 1:
            found.facts |= Fact.EMPTY if in_headers else Fact.UNEXPLAINED
