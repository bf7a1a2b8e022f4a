from pydecode._ext.cuda.abi cimport cu_handle
from pydecode._ext.cuda.driver cimport Context


cdef enum:
    # So many pictures are converted for each wait.
    OUTPUTS = 8


cdef class Session:
    cdef Context context
    cdef cu_handle handle
    cdef readonly object shape, room
    cdef bint was_resized
    cdef object __weakref__
