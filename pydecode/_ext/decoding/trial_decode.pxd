from pydecode._ext cimport libav as av


cdef dict describe_picture(const av.AVFrame* picture)
