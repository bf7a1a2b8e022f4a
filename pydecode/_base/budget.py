"""A budget for what readers keep between reads, to go on where they stopped."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple, Protocol

from pydecode._base import forks


class Holder(Protocol):
    def evict(self) -> None:
        """Free all that is kept, unless a read is using it; and then say so with `put`."""


class Usage(NamedTuple):
    size: int = 0
    threads: int = 0


class Bounds(NamedTuple):
    size: int
    holders: int
    threads: int = 0
    # So many of the latest holders keep their threads in any case; and their bytes.
    spared_threads: int = 0
    spared_size: int = 0


class Budget:
    """Those that read longest ago give way. It keeps no holder alive."""

    def __init__(self, find_bounds: Callable[[], Bounds]) -> None:
        self.find_bounds = find_bounds
        self.after_fork()
        forks.watch(self)

    def after_fork(self) -> None:
        # A signal handler or a destructor may close a reader while its thread is in here.
        self.lock = threading.RLock()
        # A loop says the same after each frame.
        self.latest = 0, Usage()
        self.usages: weakref.WeakKeyDictionary[Holder, Usage] = weakref.WeakKeyDictionary()

    def put(self, holder: Holder, usage: Usage) -> None:
        if self.latest == (id(holder), usage) and holder in self.usages:
            return
        with self.lock:
            self.latest = id(holder), usage
            self.usages.pop(holder, None)
            if not usage.size:
                return
            self.usages[holder] = usage
            usages = list(self.usages.items())
        self._enforce(usages, self.find_bounds())

    def clear(self) -> None:
        with self.lock:
            usages = list(self.usages.items())
        self._enforce(usages, Bounds(0, 0))

    def _enforce(self, usages: list[tuple[Holder, Usage]], bounds: Bounds) -> None:
        count = size = threads = 0
        for holder, usage in reversed(usages):
            has_room = size + usage.size <= bounds.size or count < bounds.spared_size
            has_threads = threads + usage.threads <= bounds.threads
            if (
                has_room
                and (has_threads or count < bounds.spared_threads)
                and count < bounds.holders
            ):
                count, size, threads = count + 1, size + usage.size, threads + usage.threads
            else:
                holder.evict()
                self.after_eviction(usage, bounds)
        self.share_rest(max(bounds.size - size, 0), bounds)

    def share_rest(self, size: int, bounds: Bounds) -> None:
        """`size` is what the holders leave."""

    def after_eviction(self, usage: Usage, bounds: Bounds) -> None:
        pass
