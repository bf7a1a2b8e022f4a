"""GPU memory, with a small cache, because freeing it makes the driver wait for the whole GPU."""

from __future__ import annotations

from operator import attrgetter

from pydecode._devices.cuda.idle import Idle
from pydecode._ext.cuda.driver import Allocation, Context

CACHE_BYTES = 256 * 2**20
CACHE_BLOCKS = 64


class Memory:
    """An allocation on loan from a cache."""

    def __init__(self, allocation: Allocation, cache: MemoryCache) -> None:
        self.allocation, self.cache = allocation, cache
        self.address = allocation.address

    def __del__(self) -> None:
        self.cache.give_back(self.allocation)


def _size_class(size: int) -> int:
    """Round up by at most an eighth, so that similar requests share blocks."""
    step = 1 << max(size.bit_length() - 4, 9)
    return size if size > CACHE_BYTES else -(-max(size, 1) // step) * step


class MemoryCache:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.idle: Idle[Allocation] = Idle()

    def take(self, size: int) -> Memory:
        size = _size_class(size)
        allocation = self.idle.take(lambda each: each.size == size)
        if allocation is None:
            allocation = Allocation(self.context, size)
        elif allocation.shared:
            # Its last consumer may have let go with kernels still queued on it.
            self.context.finish()
            allocation.shared = False
        return Memory(allocation, self)

    def give_back(self, allocation: Allocation) -> None:
        if allocation.size <= CACHE_BYTES:
            self.idle.put(allocation, attrgetter("size"), CACHE_BLOCKS, CACHE_BYTES)
