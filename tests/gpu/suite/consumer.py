"""Another library on the same GPU, made of bare driver calls. It works on either driver."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np


class Consumer:
    """Has a stream of its own. Only `read` waits for it."""

    def __init__(self, ordinal=0):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.device, self.context, self.stream = ctypes.c_int(), c_void_p(), c_void_p()
        self.blocks = []
        assert self.cuda.cuInit(0) == 0
        assert self.cuda.cuDeviceGet(byref(self.device), ordinal) == 0
        assert self.cuda.cuDevicePrimaryCtxRetain(byref(self.context), self.device) == 0
        self.call("cuStreamCreate", byref(self.stream), 1)

    def call(self, name, *arguments):
        assert self.cuda.cuCtxPushCurrent_v2(self.context) == 0
        code = getattr(self.cuda, name)(*arguments)
        assert self.cuda.cuCtxPopCurrent_v2(byref(c_void_p())) == 0
        assert code == 0, name

    def allocate(self, size):
        self.blocks.append(c_uint64())
        self.call("cuMemAlloc_v2", byref(self.blocks[-1]), c_size_t(size))
        return self.blocks[-1].value

    def queue_fill(self, address, size, value):
        self.call("cuMemsetD8Async", c_uint64(address), value, c_size_t(size), self.stream)

    def queue_copy(self, address, size):
        """Return the address of the copy."""
        copy = self.allocate(size)
        arguments = c_uint64(copy), c_uint64(address), c_size_t(size), self.stream
        self.call("cuMemcpyDtoDAsync_v2", *arguments)
        return copy

    def read(self, address, shape, dtype="uint8"):
        array = np.empty(shape, dtype)
        arguments = c_void_p(array.ctypes.data), c_uint64(address), c_size_t(array.nbytes)
        self.call("cuMemcpyDtoHAsync_v2", *arguments, self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return array

    def close(self):
        self.call("cuStreamSynchronize", self.stream)
        self.call("cuStreamDestroy_v2", self.stream)
        for block in self.blocks:
            self.call("cuMemFree_v2", block)
        self.cuda.cuDevicePrimaryCtxRelease(self.device)


@contextmanager
def open_consumer(ordinal=0):
    consumer = Consumer(ordinal)
    try:
        yield consumer
    finally:
        consumer.close()
