"""Bounding the sessions that open readers keep between reads, to go on where they stopped."""

from __future__ import annotations

import threading
import weakref
from typing import Protocol

RESTING_READERS = 24
RESTING_BYTES = 2**30


class Holder(Protocol):
    @property
    def held_bytes(self) -> int:
        """0 once it holds no session."""

    def surrender(self) -> None:
        """Give the session back to the pool, unless a read is using it."""


class RestingReaders:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # The one that read longest ago comes first.
        self.holders: weakref.WeakKeyDictionary[Holder, None] = weakref.WeakKeyDictionary()

    def add(self, holder: Holder) -> None:
        with self.lock:
            self.holders.pop(holder, None)
            self.holders[holder] = None
        self._evict(RESTING_READERS, spared=1)

    def remove(self, holder: Holder) -> None:
        with self.lock:
            self.holders.pop(holder, None)

    def clear(self) -> None:
        self._evict(0, spared=0)

    def _evict(self, most: int, spared: int) -> None:
        evicted, count, total = [], 0, 0
        with self.lock:
            for holder in list(self.holders)[::-1]:
                size = holder.held_bytes
                count, total = count + bool(size), total + size
                if not size or (count > spared and (count > most or total > RESTING_BYTES)):
                    del self.holders[holder]
                    evicted.append(holder)
        for holder in evicted:
            holder.surrender()
