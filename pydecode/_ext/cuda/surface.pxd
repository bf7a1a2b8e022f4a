# A picture in GPU memory, as the kernel reads it.

from pydecode._ext.cuda.abi cimport cu_address


cdef extern from "cuda/kernel_job.h" nogil:
    ctypedef struct kernel_plane:
        cu_address address
        int pitch, step


# All that the kernel's tables and matrix depend on. _devices.cuda.recipe.Source explains each.
cdef struct Source:
    int width
    int height
    int chroma_shift_x
    int chroma_shift_y
    int components
    bint rgb
    int depth
    int shift
    int color_space
    bint full_range


cdef struct Surface:
    Source source
    kernel_plane planes[3]
