# A picture in GPU memory, as the kernel reads it.

from pydecode._ext.converting.planes cimport PictureFormat, kernel_plane


cdef struct Surface:
    PictureFormat source
    kernel_plane planes[3]
    # As libavcodec would flag the picture. Both start as zero, which is progressive.
    bint is_interlaced
    bint is_top_field_first
