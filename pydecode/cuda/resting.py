"""Bounding the sessions that open readers keep between reads, to go on where they stopped."""

from __future__ import annotations

import threading
import weakref
from typing import Protocol

RESTING_READERS = 24
RESTING_BYTES = 2**30


class Holder(Protocol):
    def surrender(self) -> None:
        """Give the session back to the pool, unless a read is using it."""


class RestingReaders:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # With the bytes that each holds; the one that read longest ago comes first.
        self.holders: weakref.WeakKeyDictionary[Holder, int] = weakref.WeakKeyDictionary()

    def add(self, holder: Holder, size: int) -> None:
        with self.lock:
            self.holders.pop(holder, None)
            self.holders[holder] = size
        self._evict(RESTING_READERS, spared=1)

    def remove(self, holder: Holder) -> None:
        with self.lock:
            self.holders.pop(holder, None)

    def clear(self) -> None:
        self._evict(0, spared=0)

    def _evict(self, most: int, spared: int) -> None:
        evicted, total = [], 0
        with self.lock:
            for count, (holder, size) in enumerate(list(self.holders.items())[::-1]):
                total += size
                if count >= spared and (count >= most or total > RESTING_BYTES):
                    del self.holders[holder]
                    evicted.append(holder)
        for holder in evicted:
            holder.surrender()
