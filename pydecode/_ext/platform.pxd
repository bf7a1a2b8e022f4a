from libc.stdint cimport int64_t


cdef extern from "platform.h" nogil:
    bint PYDECODE_OWN_FFMPEG, PYDECODE_FREE_CODECS

    int process_id()
    double monotonic_seconds()
    void sleep_microseconds(int count)

    # It may read less. 0 is the file's end, and -1 leaves the cause in errno.
    int64_t read_at(int descriptor, void* target, int64_t count, int64_t offset)
    void close_file(int descriptor)

    ctypedef struct system_mutex:
        pass

    void init_mutex(system_mutex*)
    void lock_mutex(system_mutex*)
    void unlock_mutex(system_mutex*)

    const char* CUDA_LIBRARY
    const char* CUVID_LIBRARY
    void* load_library(const char* name)
    void* find_symbol(void* library, const char* name)
    # Each text is valid until the GIL is released.
    const char* library_error()
    const char* library_holding(const void* address)

    bint can_allocate(size_t size)
    void trim_heap()
    void claim_pages(void* start, size_t size)
    void* take_pages(size_t size)
    void give_pages(void* start, size_t size)
