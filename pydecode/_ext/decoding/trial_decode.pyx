"""Decoding to find out what packets yield, for building an index. Nothing is converted."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from pydecode._ext cimport libav as av
from pydecode._ext.bitstream.units cimport Units, configured_length_bytes, next_unit, split_units
from pydecode._ext.demuxing.packets cimport PacketReader, extend
from pydecode._ext.interfaces cimport Decoder, Status


cdef extern from "<libavutil/frame.h>" nogil:
    enum:
        AV_FRAME_DATA_DOVI_RPU_BUFFER


cdef enum:
    MAX_REJECTIONS = 64
    # Room for the header of an H.264 intra slice.
    STUMP_BYTES = 128


cdef void cut_to_stump(av.AVPacket* packet, int length_bytes) noexcept nogil:
    """End a writable H.264 packet just after the header of its first slice."""
    cdef Units units = split_units(packet.data, packet.size, length_bytes)
    cdef int size, i
    while next_unit(&units):
        if units.data[0] & 31 in (1, 5):
            size = min(units.size, STUMP_BYTES)
            for i in range(length_bytes):
                (<uint8_t*>units.data)[-1 - i] = size >> 8 * i
            av.av_shrink_packet(packet, units.data + size - packet.data)
            return


cdef str name_or_unknown(const char* name):
    return name.decode() if name else "unknown"


cdef void hash_pixels(av.AVMurMur3* hasher, const av.AVFrame* picture) noexcept nogil:
    cdef const av.AVPixFmtDescriptor* layout = av.av_pix_fmt_desc_get(picture.format)
    cdef Py_ssize_t y
    cdef int plane, height, row_bytes
    for plane in range(av.av_pix_fmt_count_planes(picture.format)):
        height = -(-picture.height >> layout.log2_chroma_h) if plane in (1, 2) else picture.height
        row_bytes = av.av_image_get_linesize(picture.format, picture.width, plane)
        for y in range(height):
            av.av_murmur3_update(
                hasher, picture.data[plane] + y * picture.linesize[plane], row_bytes
            )
    if layout.flags & av.AV_PIX_FMT_FLAG_PAL:
        av.av_murmur3_update(hasher, picture.data[1], av.AVPALETTE_SIZE)
    av.av_murmur3_update(hasher, <const uint8_t*>&picture.colorspace, sizeof(int))
    av.av_murmur3_update(hasher, <const uint8_t*>&picture.color_range, sizeof(int))


cdef dict describe_picture(const av.AVFrame* picture):
    cdef const av.AVFrameSideData* side_data = av.av_frame_get_side_data(
        picture, av.AV_FRAME_DATA_DISPLAYMATRIX
    )
    matrix = None
    if side_data and side_data.size >= 9 * sizeof(int32_t):
        matrix = [(<const int32_t*>side_data.data)[i] for i in range(9)]
    return {
        "width": picture.width,
        "height": picture.height,
        "pixel_format": name_or_unknown(av.av_get_pix_fmt_name(picture.format)),
        "bit_depth": av.av_pix_fmt_desc_get(picture.format).comp[0].depth,
        "color_range": name_or_unknown(av.av_color_range_name(picture.color_range)),
        "color_space": name_or_unknown(av.av_color_space_name(picture.colorspace)),
        "color_primaries": name_or_unknown(av.av_color_primaries_name(picture.color_primaries)),
        "color_transfer": name_or_unknown(av.av_color_transfer_name(picture.color_trc)),
        "interlaced": av.frame_is_interlaced(picture),
        "sample_aspect": (picture.sample_aspect_ratio.num, picture.sample_aspect_ratio.den),
        "display_matrix": matrix,
        "has_dolby_data": (
            av.av_frame_get_side_data(picture, AV_FRAME_DATA_DOVI_RPU_BUFFER) != NULL
        ),
    }


cdef class TrialDecoder:
    """`feed` and `finish` return a (tag, hash, intact) for each picture that came out."""

    cdef PacketReader packets
    cdef readonly Decoder decoder
    cdef av.AVPacket* packet
    cdef av.AVFrame* picture
    cdef av.AVMurMur3* hasher
    cdef int64_t last_tag
    # Whether the decoder rejected the packet fed last.
    cdef readonly bint rejected
    # The properties of the first picture that came out, or None.
    cdef readonly dict first_picture

    def __cinit__(self, PacketReader packets not None, Decoder decoder not None):
        self.packets, self.decoder = packets, decoder
        self.packet, self.picture = av.av_packet_alloc(), av.av_frame_alloc()
        self.hasher = av.av_murmur3_alloc()
        if not (self.packet and self.picture and self.hasher):
            raise MemoryError

    def __dealloc__(self):
        av.av_packet_free(&self.packet)
        av.av_frame_free(&self.picture)
        av.av_free(self.hasher)

    def restart(self, state):
        self.first_picture = None
        self.decoder.restart(state, 1, True)

    def feed(self, int row, int64_t tag, bint hashes, bytes suffix not None):
        cdef const uint8_t* extra = suffix
        cdef int extra_size = len(suffix)
        self.last_tag = tag
        with nogil:
            if self.packets.read(row, self.packet):
                if extra_size:
                    extend(self.packet, extra, extra_size)
                self.packet.pts = tag
                self.rejected = self.decoder.send(self.packet) == Status.REJECTED
        self.packets.halt.raise_if_stopped()
        return self.collect(hashes)

    def glance(self, int row, bytes extradata not None):
        """Set `first_picture` from an H.264 entry point, decoding next to none of its pixels."""
        cdef int length_bytes = configured_length_bytes(extradata, len(extradata), False)
        with nogil:
            if self.packets.read(row, self.packet):
                if av.av_packet_make_writable(self.packet) < 0:
                    raise MemoryError
                cut_to_stump(self.packet, length_bytes)
                self.decoder.send(self.packet)
        self.packets.halt.raise_if_stopped()
        self.collect(False)
        self.finish(False)

    def finish(self, bint hashes):
        with nogil:
            self.decoder.drain()
        return self.collect(hashes)

    cdef list collect(self, bint hashes):
        cdef list pictures = []
        cdef int status, rejections = 0
        cdef uint8_t[16] digest = [0] * 16
        while rejections < MAX_REJECTIONS:
            with nogil:
                status = self.decoder.receive(self.picture)
                if status == Status.DONE and hashes:
                    av.av_murmur3_init(self.hasher)
                    hash_pixels(self.hasher, self.picture)
                    av.av_murmur3_final(self.hasher, digest)
            if status == Status.REJECTED:
                self.rejected = True
                rejections += 1
                continue
            if status != Status.DONE:
                break
            if self.first_picture is None:
                self.first_picture = describe_picture(self.picture)
            tag = self.last_tag if self.picture.pts == av.AV_NOPTS_VALUE else self.picture.pts
            pictures.append((tag, (<char*>digest)[:8], not self.picture.decode_error_flags))
        return pictures
