from pydecode._ext cimport libav as av


# What an SwsContext was made for.
cdef struct Input:
    int width
    int height
    int pixel_format
    int color_space
    int color_range
    int target_width
    int target_height
    int chroma_x
    int chroma_y


cdef size_t picture_bytes(const av.AVFrame* picture) noexcept nogil
cdef int shape_frame(av.AVFrame* frame, int width, int height, int pixel_format) except -1 nogil


cdef class Scaler:
    cdef av.SwsContext* context
    cdef Input input
    cdef int flags
    cdef bint follows_tags, takes_rgb_as_bt709
    # Of a 16-bit result: the value that stands for the input's highest.
    cdef int white
    # How far right and down the input's chroma lies of its usual place, in 256ths of a pixel.
    cdef int chroma_x, chroma_y

    cdef int prepare(self, Input source, const av.AVFrame* target) except -1 nogil
    cdef int configure(self, Input source, const av.AVFrame* target) noexcept nogil
    cdef int scale(self, const av.AVFrame* picture, av.AVFrame* target) except -1 nogil
