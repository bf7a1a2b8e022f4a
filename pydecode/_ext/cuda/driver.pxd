from pydecode._ext.cuda.abi cimport cu_address, cu_functions, cu_handle, nv_functions


cdef cu_functions cu
cdef nv_functions nv

cdef int check(int code, const char* action) except -1 nogil
cdef str name_error(int code)


cdef class Context:
    cdef cu_handle handle
    cdef readonly int ordinal
    cdef readonly str name
    cdef list spare_streams

    cdef int push(self) noexcept nogil
    cdef int enter(self) except -1 nogil
    cdef bint enter_to_free(self) noexcept nogil
    cdef void leave(self) noexcept nogil


cdef class Allocation:
    cdef Context context
    cdef readonly cu_address address
    cdef readonly size_t size
    # Whether another library has had the address, and may have work queued on it.
    cdef public bint shared


cdef class Event:
    cdef Context context
    cdef cu_handle handle


cdef class Queue:
    cdef Context context
    cdef cu_handle handle

    cdef int finish(self, int code, const char* action) except -1 nogil
