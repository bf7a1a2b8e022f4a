"""Shared memory for a worker's batches, used again once the main process has let go of it.

Fresh shared memory, which torch takes for each batch, costs half as much as decoding small clips.
"""

from __future__ import annotations

import fcntl
import math
import mmap
import os
import sys
import weakref
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.multiprocessing import get_sharing_strategy
from torch.multiprocessing.reductions import rebuild_storage_fd

from pydecode._base.forks import PerProcess
from pydecode._read.memory_budget import find_bounds

# A loader has a few batches of each worker under way, and a pass may fill a few more.
MAX_BUFFERS = 8
MIN_BYTES = 2**18


class SharedBuffer:
    def __init__(self, size: int) -> None:
        self.file = open(os.memfd_create("pydecode"), "r+b", 0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        # A shortage is then an error here, and not a signal later.
        os.posix_fallocate(self.file.fileno(), 0, size)
        self.memory = mmap.mmap(self.file.fileno(), size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.array: weakref.ref[NDArray[Any]] | None = None

    def is_free(self) -> bool:
        return not (self.array and self.array() is not None) and not self._is_locked()

    def _is_locked(self) -> bool:
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self.file, fcntl.LOCK_UN)
        return False

    def view(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """For this process to write to. The buffer is taken while any part of it lives."""
        array: NDArray[Any] = np.ndarray(shape, dtype, self.memory)
        self.array = weakref.ref(array)
        return array

    def share(self, shape: tuple[int, ...], dtype: Any) -> Any:
        """A tensor of the buffer's start, which torch sends to another process without a copy.

        It has an open file of its own. The lock on that lasts until every process has closed it.
        """
        with open(f"/proc/self/fd/{self.file.fileno()}", "r+b", 0) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            if not self._is_locked():
                raise OSError("this system's locks cannot tell whether the buffer is in use")
            descriptor = SimpleNamespace(detach=lambda: os.dup(file.fileno()))
            size = math.prod(shape) * dtype.itemsize
            storage = rebuild_storage_fd(torch.UntypedStorage, descriptor, size)
        return torch.empty(0, dtype=dtype, device="cpu").set_(storage).view(shape)


_buffers: PerProcess[list[SharedBuffer]] = PerProcess(list)


def find_buffer(shape: tuple[int, ...], item_bytes: int) -> SharedBuffer | None:
    """A free one, or None if torch had better see to it."""
    size, buffers = math.prod(shape) * item_bytes, _buffers.get()
    if sys.platform != "linux" or size < MIN_BYTES or get_sharing_strategy() != "file_descriptor":
        return None
    with suppress(OSError):
        for buffer in [buffer for buffer in buffers if buffer.is_free()]:
            if len(buffer.memory) >= size:
                return buffer
            buffers.remove(buffer)
        total = size + sum(len(buffer.memory) for buffer in buffers)
        if len(buffers) < MAX_BUFFERS and total <= find_bounds().size:
            buffers.append(buffer := SharedBuffer(size))
            return buffer
    return None
