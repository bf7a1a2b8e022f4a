"""What all the readers on one GPU share."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import resources
from typing import Any, TypeVar

import numpy as np

from pydecode._base.budget import Bounds, Budget
from pydecode._base.forks import PerProcess
from pydecode._devices.cuda.decoders import Shape
from pydecode._devices.cuda.memory import Memory, MemoryCache
from pydecode._devices.cuda.sessions import SessionPool
from pydecode._devices.cuda.verdicts import Verdicts
from pydecode._devices.kernel_params import KernelParams, PictureFormat, make_kernel_params
from pydecode._ext.cuda.driver import Context, CudaError, CudaMemoryError, Queue, start_cuda
from pydecode._ext.cuda.session import Session
from pydecode.format import Conversion

CACHED_KERNEL_PARAMS = 32
# For the sessions that open readers keep between reads.
RESTING_READERS = 24
RESTING_BYTES = 2**30

T = TypeVar("T")


class Gpu:
    def __init__(self, ordinal: int) -> None:
        self.context = Context(ordinal)
        ptx = resources.files("pydecode._devices.cuda").joinpath("kernel.ptx").read_bytes()
        self.verdicts = Verdicts(self.context.name, ptx)
        # Why the kernel is not used, with the cure, if it is not.
        self.kernel, self.kernel_problem = 0, ""
        try:
            self.kernel = self.context.load_kernel(ptx, b"convert_picture")
        except CudaMemoryError:
            raise
        except CudaError as error:
            self.kernel_problem = str(error)
        # It never waits for another library's work, so any thread may use it for a quick copy.
        self.queue = Queue(self.context)
        self.memory = MemoryCache(self.context)
        self.sessions = SessionPool(self.context)
        self.budget = Budget(lambda: Bounds(RESTING_BYTES, RESTING_READERS, spared_size=1))
        self.find_kernel_params = lru_cache(CACHED_KERNEL_PARAMS)(self._make_kernel_params)
        # If a list, lanes opened from then on add (event, packet, slot) for each parser callback.
        self.trace: list[tuple[str, int, int]] | None = None

    def with_room(self, make: Callable[[], T], shortage: type[Exception] = CudaMemoryError) -> T:
        """Try once more after freeing all that pydecode can spare."""
        try:
            return make()
        except shortage:
            self.trim()
        return make()

    def trim(self) -> None:
        self.budget.clear()
        self.sessions.clear()
        self.find_kernel_params.cache_clear()
        self.memory.idle.clear()
        self.context.drop_spare_streams()

    def allocate(self, size: int) -> Memory:
        return self.with_room(lambda: self.memory.take(size))

    def lease(self, shape: Shape) -> Session:
        return self.with_room(lambda: self.sessions.take(shape))

    def upload(self, array: np.ndarray[Any, Any]) -> Memory:
        memory = self.allocate(array.nbytes)
        self.queue.upload(memory.address, array.ravel().view(np.uint8))
        return memory

    def _make_kernel_params(self, conversion: Conversion, source: PictureFormat) -> KernelParams:
        def place(tables: bytes) -> tuple[Memory, int]:
            memory = self.upload(np.frombuffer(tables, np.uint8))
            return memory, memory.address

        return make_kernel_params(conversion, source, place)


_gpus: dict[int, Gpu] = {}
_lock = PerProcess(threading.Lock)


def get_gpu(ordinal: int) -> Gpu:
    with _lock.get():
        # Also where a forked child finds out that it cannot use its parent's GPUs.
        start_cuda()
        if ordinal not in _gpus:
            _gpus[ordinal] = Gpu(ordinal)
        return _gpus[ordinal]
