# A bit reader that cannot leave its buffer: past the end it gives zeros and sets `failed`.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef struct Bits:
    const uint8_t* next
    const uint8_t* end
    uint32_t byte
    int left
    # Zero bytes just read, or -1 where the syntax has no emulation prevention.
    int zeros
    bint failed


cdef inline Bits plain_bits(const uint8_t* data, int64_t size) noexcept nogil:
    return Bits(data, data + max(size, 0), 0, 0, -1, False)


cdef inline Bits escaped_bits(const uint8_t* data, int64_t size) noexcept nogil:
    """For H.264 and HEVC, which put a byte of 3 after every two zero bytes."""
    return Bits(data, data + max(size, 0), 0, 0, 0, False)


cdef inline bint read_flag(Bits* bits) noexcept nogil:
    if bits.left == 0:
        if bits.zeros >= 2 and bits.next < bits.end and bits.next[0] == 3:
            bits.next += 1
            bits.zeros = 0
        if bits.next >= bits.end:
            bits.failed = True
            return False
        bits.byte = bits.next[0]
        bits.next += 1
        bits.left = 8
        if bits.zeros >= 0:
            bits.zeros = 0 if bits.byte else bits.zeros + 1
    bits.left -= 1
    return (bits.byte >> bits.left) & 1


cdef inline uint32_t read_bits(Bits* bits, int count) noexcept nogil:
    cdef uint32_t value = 0
    for _ in range(count):
        value = value << 1 | read_flag(bits)
    return value


cdef inline void skip_bits(Bits* bits, int64_t count) noexcept nogil:
    while count > 0 and not bits.failed:
        read_flag(bits)
        count -= 1


cdef inline uint32_t read_golomb(Bits* bits) noexcept nogil:
    cdef int zeros = 0
    while not read_flag(bits):
        zeros += 1
        if zeros == 32 or bits.failed:
            bits.failed = True
            return 0
    return (1U << zeros) - 1 + read_bits(bits, zeros)


cdef inline void skip_golombs(Bits* bits, int count) noexcept nogil:
    for _ in range(count):
        read_golomb(bits)


cdef inline int read_bounded(Bits* bits, uint32_t limit) noexcept nogil:
    """Read a Golomb code that is safe to use as an index or a count up to `limit`."""
    cdef uint32_t value = read_golomb(bits)
    if value > limit:
        bits.failed = True
        return 0
    return <int>value


cdef inline int32_t read_signed(Bits* bits) noexcept nogil:
    cdef uint32_t code = read_golomb(bits)
    return <int32_t>((code >> 1) + 1) if code & 1 else -<int32_t>(code >> 1)


cdef inline int bit_width(uint32_t value) noexcept nogil:
    cdef int width = 0
    while value:
        value >>= 1
        width += 1
    return width
