"""GPU memory, with a small cache, because freeing it makes the driver wait for the whole GPU.

Destructors return memory at any moment, even inside these methods. So there is no lock: each
change to the cache is one list operation.
"""

from __future__ import annotations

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
        # Oldest first.
        self.idle: list[Allocation] = []

    def take(self, size: int) -> Memory:
        size = _size_class(size)
        for allocation in self.idle[::-1]:
            if allocation.size == size and self._remove(allocation):
                # Its last consumer may have let go with kernels still queued on it.
                if allocation.shared:
                    self.context.finish()
                    allocation.shared = False
                return Memory(allocation, self)
        return Memory(Allocation(self.context, size), self)

    def give_back(self, allocation: Allocation) -> None:
        if allocation.size > CACHE_BYTES:
            return
        self.idle.append(allocation)
        total = 0
        for count, each in enumerate(self.idle[::-1]):
            total += each.size
            if total > CACHE_BYTES or count >= CACHE_BLOCKS:
                self._remove(each)

    def clear(self) -> None:
        self.idle.clear()

    def _remove(self, allocation: Allocation) -> bool:
        try:
            self.idle.remove(allocation)
        except ValueError:
            return False
        return True
