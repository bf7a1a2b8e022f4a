"""A video's bytes. Reads name their offset, so threads and forked children share no position."""

import os

from libc.errno cimport EINTR, errno
from libc.string cimport memcpy

from pydecode._ext.platform cimport close_file, read_at

from pydecode._ext.waiting import NOTHING
from pydecode.errors import MediaError, changed_error, kind_of_code


cdef class Storage:
    cdef int64_t read_into(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        """Return how many bytes were read, short only at the end; or -1, with `halt` stopped."""
        if halt.should_stop():
            return -1
        if offset < 0 or offset >= self.size or count <= 0:
            return 0
        count = min(count, self.size - offset)
        if self.fetch(target, offset, count, halt) == count:
            return count
        # Taken for the end, this would give an index that lacks frames.
        with gil:
            halt.stop(changed_error("it is shorter than when it was opened"))
        return -1

    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        return 0

    def read(self, int64_t offset, int64_t count):
        cdef Halt halt = Halt()
        cdef bytearray data = bytearray(count)
        cdef char* target = data
        halt.enter()
        with nogil:
            count = self.read_into(<uint8_t*>target, offset, count, halt)
        halt.leave(None)
        return target[:count]

    def expecting(self, ranges, int lanes=1):
        """Announce the ranges that `lanes` threads are about to read, in about that order.

        Only a remote storage iterates over them. Reading other bytes is allowed, but slower.
        """
        return NOTHING

    def keeping(self):
        """Inside this, up to `window` bytes can be read again without being fetched again."""
        return NOTHING

    @property
    def window(self):
        return self.size

    def prefetch(self, ranges):
        """Begin to fetch what will be read soon, inside `keeping`."""

    @property
    def spare_bytes(self):
        """What it keeps in memory, and could fetch again."""
        return 0

    def drop_spare_bytes(self):
        pass

    def close(self):
        pass


cdef class FileStorage(Storage):
    """Takes over an open file descriptor."""

    cdef int descriptor

    def __cinit__(self, int descriptor, int64_t size):
        self.descriptor = descriptor
        self.size = size

    def __dealloc__(self):
        if self.size >= 0:
            close_file(self.descriptor)

    def close(self):
        if self.size >= 0:
            self.size = -1
            close_file(self.descriptor)

    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        cdef int64_t done = 0, step
        cdef int cause
        while done < count:
            step = read_at(self.descriptor, target + done, count - done, offset + done)
            cause = errno
            if step > 0:
                done += step
            elif step == 0:
                break
            elif cause != EINTR:
                with gil:
                    halt.stop(MediaError(os.strerror(cause), kind_of_code(cause)))
                return -1
        return done


cdef class MemoryStorage(Storage):
    cdef bytes owner
    cdef const char* data

    def __cinit__(self, bytes data not None):
        self.owner = data
        self.data = data
        self.size = len(data)

    def close(self):
        self.size = 0
        self.owner = None

    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        memcpy(target, self.data + offset, count)
        return count


cdef class CallbackStorage(Storage):
    """Gets its bytes from `read_range(offset, count)`, whose exceptions reach the caller."""

    cdef object read_range

    def __cinit__(self, read_range, int64_t size):
        self.read_range = read_range
        self.size = size

    def close(self):
        self.size = 0
        self.read_range = None

    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        with gil:
            try:
                data = bytes(self.read_range(offset, count))
                count = min(count, len(data))
                memcpy(target, <const char*>data, count)
                return count
            except BaseException as error:
                halt.stop(error)
                return -1


cdef class PartStorage(Storage):
    """`size` bytes of another storage, from `start` on. With `is_owner`, it closes that too."""

    cdef Storage whole
    cdef int64_t start
    cdef bint is_owner

    def __cinit__(self, Storage whole not None, int64_t start, int64_t size, bint is_owner):
        self.whole, self.start, self.size, self.is_owner = whole, start, size, is_owner

    cdef int64_t fetch(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        return self.whole.read_into(target, self.start + offset, count, halt)

    def _shifted(self, ranges):
        for start, stop in ranges:
            yield self.start + max(start, 0), self.start + min(stop, self.size)

    def expecting(self, ranges, int lanes=1):
        return self.whole.expecting(self._shifted(ranges), lanes)

    def keeping(self):
        return self.whole.keeping()

    @property
    def window(self):
        return self.whole.window

    def prefetch(self, ranges):
        self.whole.prefetch(self._shifted(ranges))

    @property
    def spare_bytes(self):
        return self.whole.spare_bytes

    def drop_spare_bytes(self):
        self.whole.drop_spare_bytes()

    def close(self):
        self.size = 0
        if self.is_owner:
            self.whole.close()


cdef class SequentialStorage(Storage):
    """A stream of a known format, from `position` on. `read_some(count)` may give any fewer."""

    def __cinit__(self, read_some, int64_t position, str format_name):
        self.read_some, self.position, self.format_name = read_some, position, format_name.encode()
        self.size = <int64_t>1 << 62

    cdef int64_t read_into(
        self, uint8_t* target, int64_t offset, int64_t count, Halt halt
    ) noexcept nogil:
        with gil:
            try:
                halt.raise_if_stopped()
                data = <bytes?>self.read_some(count)
                count = min(count, len(data))
                memcpy(target, <const char*>data, count)
                return count
            except BaseException as error:
                halt.stop(error)
                return -1
