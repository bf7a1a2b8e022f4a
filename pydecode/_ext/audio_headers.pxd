# What the first bytes of an audio packet say, where FFmpeg's parsers do not pass it on.

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcmp


cdef extern from "<libavcodec/codec_id.h>" nogil:
    enum:
        AV_CODEC_ID_AAC
        AV_CODEC_ID_AAC_LATM
        AV_CODEC_ID_AC3
        AV_CODEC_ID_ALAC
        AV_CODEC_ID_DTS
        AV_CODEC_ID_EAC3
        AV_CODEC_ID_FLAC
        AV_CODEC_ID_MP1
        AV_CODEC_ID_MP2
        AV_CODEC_ID_MP3
        AV_CODEC_ID_TRUEHD


cdef extern from "<libavcodec/ac3_parser.h>" nogil:
    int av_ac3_parse_header(const uint8_t*, size_t, uint8_t* version, uint16_t* frame_size)


cdef inline uint32_t big_endian(const uint8_t* data) noexcept nogil:
    return <uint32_t>data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3]


cdef inline uint16_t rate_code(int codec, const uint8_t* data, int size) noexcept nogil:
    """The bits that set the sample rate and the packet's length, plus 1. 0 without a header."""
    if size < 10:
        return 0
    cdef uint32_t word = big_endian(data)
    if codec in (AV_CODEC_ID_MP1, AV_CODEC_ID_MP2, AV_CODEC_ID_MP3):
        # Neither the layer, the bit rate nor the sample rate may be the reserved value.
        if word >> 21 == 0x7FF and data[1] & 6 and data[2] < 0xF0 and data[2] & 12 != 12:
            return 1 + ((data[1] & 0x1E) << 4 | data[2] & 12)
    elif codec == AV_CODEC_ID_AAC and word >> 16 & 0xFFF6 == 0xFFF0:
        return 1 + (data[2] & 0x3C)
    elif codec == AV_CODEC_ID_AAC_LATM and word >> 21 == 0x2B7 and not data[3] & 0xC0:
        return 1 + (data[5] << 1 | data[6] >> 7)
    elif codec in (AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3) and word >> 16 == 0x0B77:
        return 1 + (data[4] >> 6 if data[5] >> 3 <= 10 else 4 + (data[4] >> 4))
    elif codec == AV_CODEC_ID_DTS and word == 0x7FFE8001U:
        return 1 + ((big_endian(data + 4) >> 18 & 0x7F) << 4 | data[8] >> 2 & 15)
    elif codec == AV_CODEC_ID_FLAC and word >> 17 == 0x7FFC:
        return 1 + (data[2] & 15)
    elif codec == AV_CODEC_ID_TRUEHD and big_endian(data + 4) == 0xF8726FBAU:
        return 1 + (data[8] >> 4)
    return 0


cdef inline bint is_xing_frame(const uint8_t* data, int size) noexcept nogil:
    """For an MP3 frame: whether it is the one without sound that describes a file."""
    if size < 40:
        return False
    cdef bint is_mono = data[3] >> 6 == 3
    cdef int at = (21 if is_mono else 36) if data[1] & 8 else (13 if is_mono else 21)
    return not (
        memcmp(data + at, b"Xing", 4) and memcmp(data + at, b"Info", 4)
        and memcmp(data + 36, b"VBRI", 4)
    )


cdef inline int32_t alac_samples(
    const uint8_t* data, int size, const uint8_t* extradata, int extradata_size
) noexcept nogil:
    """A packet states its length only if it is shorter than the stream's. 0 if unknown."""
    if size < 7 or extradata_size < 16:
        return 0
    cdef uint32_t most = big_endian(extradata + 12), stated = most
    if data[2] & 0x10:
        stated = <uint32_t>data[2] << 31 | big_endian(data + 3) >> 1
    return <int32_t>min(stated, most) if most < 1 << 24 else 0


cdef inline int ac3_size_without_tag(const uint8_t* data, int size) noexcept nogil:
    """The parser leaves a tag at the end of the frame before it, which the decoder then rejects."""
    cdef int at = 0
    cdef uint8_t version
    cdef uint16_t frame_size
    while size - at > 8 and av_ac3_parse_header(data + at, size - at, &version, &frame_size) >= 0:
        at += frame_size
    if at and size - at > 8 and not (
        memcmp(data + at, b"ID3", 3) and memcmp(data + at, b"TAG", 3)
        and memcmp(data + at, b"APETAGEX", 8)
    ):
        return at
    return size
