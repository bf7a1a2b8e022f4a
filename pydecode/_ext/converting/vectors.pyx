"""Takes a picture's motion vectors, instead of its pixels, into the upright frame's coordinates."""

from libc.math cimport lround
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uintptr_t
from libc.stdlib cimport free, malloc

from pydecode._ext cimport libav as av
from pydecode._ext.interfaces cimport Converter


cdef extern from "<libavutil/frame.h>" nogil:
    enum:
        AV_FRAME_DATA_MOTION_VECTORS
        AV_PICTURE_TYPE_B

    ctypedef struct Uncropped "AVFrame":
        int width, height, pict_type
        size_t crop_left, crop_right, crop_top, crop_bottom


cdef extern from "<libavutil/motion_vector.h>" nogil:
    ctypedef struct AVMotionVector:
        int32_t source
        uint8_t w, h
        int16_t dst_x, dst_y
        int32_t motion_x, motion_y
        uint16_t motion_scale


cdef struct Vector:
    int16_t source, w, h, src_x, src_y, dst_x, dst_y, motion_scale
    int32_t motion_x, motion_y

# Vector, as a NumPy dtype. The names are FFmpeg's; no type is so narrow that `w * h` overflows.
VECTOR_FIELDS = [
    ("source", "i2"), ("w", "i2"), ("h", "i2"), ("src_x", "i2"), ("src_y", "i2"),
    ("dst_x", "i2"), ("dst_y", "i2"), ("motion_scale", "i2"),
    ("motion_x", "i4"), ("motion_y", "i4"),
]


# A block along one axis.
cdef struct Extent:
    int size, centre, motion


# From one axis of the coded picture to one of the frame.
cdef struct Axis:
    # The part that is shown.
    int start, length
    bint is_mirrored
    # Not 1 only after the video has changed its size.
    double scale


cdef inline Extent follow(const Axis* axis, int size, int centre, int motion) noexcept nogil:
    centre -= axis.start
    if axis.is_mirrored:
        centre, motion = axis.length - centre, -motion
    if axis.scale == 1:
        return Extent(size, centre, motion)
    return Extent(
        max(lround(size * axis.scale), 1), lround(centre * axis.scale), lround(motion * axis.scale)
    )


cdef class VectorConverter(Converter):
    """A frame's vectors have no fixed size, so `found` gets their bytes, under the address."""

    cdef dict found
    cdef bint skips_b_pictures, transposes
    # Of the stored picture.
    cdef bint mirrors_across, mirrors_down
    cdef int width, height

    def __cinit__(self, dict found not None, bint skips_b_pictures, conversion):
        turn = conversion.orientation
        order = -1 if turn.transpose else 1
        self.found, self.skips_b_pictures, self.transposes = found, skips_b_pictures, turn.transpose
        self.mirrors_across, self.mirrors_down = (turn.mirror_x, turn.mirror_y)[::order]
        self.width, self.height = (conversion.width, conversion.height)[::order]

    cdef void place(
        self, const Uncropped* picture, const AVMotionVector* coded, Vector* upright, size_t count
    ) noexcept nogil:
        cdef int width = max(<int>(picture.width - picture.crop_left - picture.crop_right), 1)
        cdef int height = max(<int>(picture.height - picture.crop_top - picture.crop_bottom), 1)
        cdef Axis across = Axis(
            picture.crop_left, width, self.mirrors_across, <double>self.width / width
        )
        cdef Axis down = Axis(
            picture.crop_top, height, self.mirrors_down, <double>self.height / height
        )
        cdef Extent x, y
        cdef int unit
        cdef size_t i
        for i in range(count):
            x = follow(&across, coded[i].w, coded[i].dst_x, coded[i].motion_x)
            y = follow(&down, coded[i].h, coded[i].dst_y, coded[i].motion_y)
            if self.transposes:
                x, y = y, x
            unit = max(coded[i].motion_scale, 1)
            upright[i] = Vector(
                coded[i].source, x.size, y.size, x.centre + x.motion // unit,
                y.centre + y.motion // unit, x.centre, y.centre, unit, x.motion, y.motion,
            )

    cdef int convert(self, const av.AVFrame* picture, uint8_t* target) except -1 nogil:
        cdef const Uncropped* whole = <const Uncropped*>picture
        cdef const av.AVFrameSideData* side = av.av_frame_get_side_data(
            picture, AV_FRAME_DATA_MOTION_VECTORS
        )
        cdef size_t count = side.size // sizeof(AVMotionVector) if side else 0
        if self.skips_b_pictures and whole.pict_type == AV_PICTURE_TYPE_B:
            count = 0
        cdef Vector* upright = <Vector*>malloc((count + 1) * sizeof(Vector))
        if not upright:
            raise MemoryError
        if count:
            self.place(whole, <const AVMotionVector*>side.data, upright, count)
        with gil:
            try:
                self.found[<uintptr_t>target] = (<const char*>upright)[:count * sizeof(Vector)]
            finally:
                free(upright)
        return 0
