from pydecode._ext.cuda.abi cimport cu_handle
from pydecode._ext.cuda.driver cimport Context


cdef class Session:
    cdef Context context
    cdef cu_handle handle
    cdef readonly object shape, room
    cdef object __weakref__
