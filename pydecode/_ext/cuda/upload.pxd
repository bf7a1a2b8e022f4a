from pydecode._ext cimport libav as av
from pydecode._ext.cuda.abi cimport cu_address
from pydecode._ext.cuda.driver cimport Queue
from pydecode._ext.cuda.surface cimport Surface
from pydecode._ext.converting.scaler cimport Scaler


cdef class Uploader:
    cdef Queue queue
    cdef object allocate, memory
    cdef cu_address address
    cdef size_t room
    cdef Scaler unpacker
    cdef av.AVFrame* unpacked

    cdef int upload(self, const av.AVFrame* picture, Surface* surface) except -1 nogil
    cdef int make_room(self, size_t size) except -1 with gil
