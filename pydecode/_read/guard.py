"""What lets a reader be shared by threads, closed at any moment, and used after a fork."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

from pydecode._base import forks
from pydecode._base.resting import Holding, Resting
from pydecode._ext.halt import Halt
from pydecode._read.errand import this_thread
from pydecode.errors import ClosedError, PydecodeError
from pydecode.source.opening import Source

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Guarded(ABC):
    """Owns a source, which it reads in one thread at a time. `halt` stops such a read."""

    def __init__(self, source: Source) -> None:
        # None once closed.
        self.source: Source | None = source
        self.name, self.storage, self.halt = source.name, source.storage, Halt()
        self.lock, self.is_reading = threading.RLock(), False
        forks.watch(self)

    @abstractmethod
    def _release(self) -> None:
        """Free what is kept between reads. None is under way, and more may follow."""

    @abstractmethod
    def _forget_decoders(self) -> None:
        """In a forked child, let go of what the parent's threads may have been using."""

    @abstractmethod
    def _holdings(self) -> Iterable[tuple[Resting, Holding]]:
        """What is kept between reads, for each pool that bounds it."""

    def after_fork(self) -> None:
        self.lock, self.is_reading = threading.RLock(), False
        self._forget_decoders()

    def rest(self) -> None:
        """Tell the pools what is kept. They may take that away, at once or later."""
        with self.lock:
            for pool, holding in self._holdings():
                pool.put(self, holding)

    def surrender(self) -> None:
        if self.lock.acquire(blocking=False):
            try:
                if not self.is_reading:
                    self._release()
                    self.storage.drop_spare_bytes()
                    self.rest()
            finally:
                self.lock.release()

    def _closed(self) -> ClosedError:
        return ClosedError(f"the reader of {self.name} is closed")

    def open_source(self) -> Source:
        if (source := self.source) is None:
            raise self._closed()
        return source

    def close(self) -> None:
        self.source = None
        self.halt.stop(self._closed())
        with self.lock:
            # From a signal handler, this may be inside a read, which then cleans up as it ends.
            if not self.is_reading:
                self._release()
                self.storage.close()
                self.rest()

    def _in_turn(
        self, read: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        # Not a context manager: Ctrl-C could come between its entry and the block.
        with self.lock:
            if self.is_reading:
                raise PydecodeError(f"the reader of {self.name} was used from inside its own read")
            follow = this_thread.follow
            try:
                self.is_reading = True
                self.halt.arm()
                if self.source is None:
                    raise self._closed()
                if follow:
                    follow(self.halt)
                return read(*args, **kwargs)
            finally:
                self.is_reading = False
                if follow:
                    follow(None)
                self.halt.disarm()
                self.close() if self.source is None else self.rest()
