"""Shared memory for a worker's batches, used again once the main process has let go of it.

Fresh shared memory, which torch takes for each batch, costs half as much as decoding small clips.
"""

from __future__ import annotations

import math
import os
import weakref
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.multiprocessing import get_sharing_strategy
from torch.multiprocessing.reductions import rebuild_storage_fd

from pydecode._base import system
from pydecode._base.forks import PerProcess
from pydecode._read.memory_budget import find_bounds

# A loader has a few batches of each worker under way, and a pass may fill a few more.
MAX_BUFFERS = 8
MIN_BYTES = 2**18


class SharedBuffer:
    def __init__(self, size: int) -> None:
        self.memory, self.size = system.SharedMemory(size), size
        self.array: weakref.ref[NDArray[Any]] | None = None

    def is_free(self) -> bool:
        return not (self.array and self.array() is not None) and not self.memory.is_lent()

    def view(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """For this process to write to. The buffer is taken while any part of it lives."""
        array: NDArray[Any] = np.ndarray(shape, dtype, self.memory.bytes)
        self.array = weakref.ref(array)
        return array

    def share(self, shape: tuple[int, ...], dtype: Any) -> Any:
        """A tensor of the buffer's start, which torch sends to another process without a copy."""
        with self.memory.lend() as lent:
            descriptor = SimpleNamespace(detach=lambda: os.dup(lent))
            size = math.prod(shape) * dtype.itemsize
            storage = rebuild_storage_fd(torch.UntypedStorage, descriptor, size)
        return torch.empty(0, dtype=dtype, device="cpu").set_(storage).view(shape)


_buffers: PerProcess[list[SharedBuffer]] = PerProcess(list)


def find_buffer(shape: tuple[int, ...], item_bytes: int) -> SharedBuffer | None:
    """A free one, or None if torch had better see to it."""
    size, buffers = math.prod(shape) * item_bytes, _buffers.get()
    is_possible = system.HAS_SHARED_MEMORY and get_sharing_strategy() == "file_descriptor"
    if not is_possible or size < MIN_BYTES:
        return None
    with suppress(OSError):
        for buffer in [buffer for buffer in buffers if buffer.is_free()]:
            if buffer.size >= size:
                return buffer
            buffers.remove(buffer)
        total = size + sum(buffer.size for buffer in buffers)
        if len(buffers) < MAX_BUFFERS and total <= find_bounds().size:
            buffers.append(buffer := SharedBuffer(size))
            return buffer
    return None
