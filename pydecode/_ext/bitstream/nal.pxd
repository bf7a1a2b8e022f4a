from libc.stdint cimport uint8_t
from libc.string cimport memset

from pydecode._ext.bitstream.bits cimport Bits
from pydecode._ext.bitstream.parser cimport Parser
from pydecode._ext.bitstream.units cimport Syntax, Units


cdef struct Messages:
    # Whether a decoder carries any of them over to later pictures.
    bint stateful
    bint recovery_point
    # The recovery point promises exact pixels from this very picture on.
    bint recovers_at_once
    # They do not end where their unit does.
    bint malformed
    # The content of the picture's timing message.
    Bits timing


cdef inline Messages no_messages() noexcept nogil:
    cdef Messages messages
    memset(&messages, 0, sizeof(Messages))
    return messages


cdef class NalParser(Parser):
    cdef Syntax syntax
    cdef int length_bytes
    # Whether the last packet had start codes, though the container announced length fields.
    cdef bint lacks_lengths
    cdef bint has_film_grain
    # How many sound parameter sets there were.
    cdef int sets_read
    # Keyed by (unit type, id): all sets in force, and those that the container supplies.
    cdef dict parameter_sets
    cdef dict configured_sets

    cdef Units split(self, const uint8_t* data, int size) noexcept nogil
    cdef void read_parameter_set(self, const uint8_t* data, int size) noexcept nogil
    cdef bint keep_set(self, int kind, int number, const uint8_t* data, int size) noexcept with gil
    cdef int read_counted_sets(self, bytes record, int at, int count) except -1
    cdef int read_start_code_sets(self, bytes extradata) except -1
    cdef void read_messages(self, const uint8_t* data, int size, Messages* found) noexcept nogil


cdef bint has_hole(const uint8_t* data, int size) noexcept nogil
cdef bint is_blank(const uint8_t* data, int size) noexcept nogil
