"""Bounding what readers keep between reads, to go on where they stopped."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple, Protocol

from pydecode._base import forks


class Holder(Protocol):
    def surrender(self) -> None:
        """Free all that is kept, unless a read is using it; and then say so with `put`."""


class Holding(NamedTuple):
    size: int = 0
    threads: int = 0


class Bounds(NamedTuple):
    size: int
    holders: int
    threads: int = 0
    # So many of the latest holders keep their threads in any case; and their bytes.
    spared_threads: int = 0
    spared_size: int = 0


class Resting:
    """Those that read longest ago give way. It keeps no holder alive."""

    def __init__(self, find_bounds: Callable[[], Bounds]) -> None:
        self.find_bounds = find_bounds
        self.after_fork()
        forks.watch(self)

    def after_fork(self) -> None:
        # A signal handler or a destructor may close a reader while its thread is in here.
        self.lock = threading.RLock()
        # A loop says the same after each frame.
        self.latest = 0, Holding()
        self.holdings: weakref.WeakKeyDictionary[Holder, Holding] = weakref.WeakKeyDictionary()

    def put(self, holder: Holder, holding: Holding) -> None:
        if self.latest == (id(holder), holding) and holder in self.holdings:
            return
        with self.lock:
            self.latest = id(holder), holding
            self.holdings.pop(holder, None)
            if not holding.size:
                return
            self.holdings[holder] = holding
            holdings = list(self.holdings.items())
        self._evict(holdings, self.find_bounds())

    def clear(self) -> None:
        with self.lock:
            holdings = list(self.holdings.items())
        self._evict(holdings, Bounds(0, 0))

    def _evict(self, holdings: list[tuple[Holder, Holding]], bounds: Bounds) -> None:
        count = size = threads = 0
        for holder, holding in reversed(holdings):
            has_room = size + holding.size <= bounds.size or count < bounds.spared_size
            has_threads = threads + holding.threads <= bounds.threads
            if (
                has_room
                and (has_threads or count < bounds.spared_threads)
                and count < bounds.holders
            ):
                count, size, threads = count + 1, size + holding.size, threads + holding.threads
            else:
                holder.surrender()
                self.after_eviction(holding, bounds)

    def after_eviction(self, holding: Holding, bounds: Bounds) -> None:
        pass
