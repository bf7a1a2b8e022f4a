"""What lets a reader be shared by threads, closed at any moment, and used after a fork."""

from __future__ import annotations

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pydecode._ext.halt import Halt
from pydecode.errors import ClosedError, PydecodeError
from pydecode.source.opening import Source

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_guarded: weakref.WeakSet[Guarded] = weakref.WeakSet()


def _after_fork() -> None:
    for one in list(_guarded):
        # A thread that was in the middle of a read stayed in the parent.
        one.lock, one.is_reading = threading.RLock(), False
        one._forget_decoders()


os.register_at_fork(after_in_child=_after_fork)


class Guarded(ABC):
    """Owns a source, which it reads in one thread at a time. `halt` stops such a read."""

    def __init__(self, source: Source, halt: Halt) -> None:
        # None once closed.
        self.source: Source | None = source
        self.name, self.storage, self.halt = source.name, source.storage, halt
        self.lock, self.is_reading = threading.RLock(), False
        _guarded.add(self)

    @abstractmethod
    def _release(self) -> None:
        """Free what reads the storage. No read is under way. It may be called again."""

    @abstractmethod
    def _forget_decoders(self) -> None:
        """In a forked child, let go of what the parent's threads may have been using."""

    def _closed(self) -> ClosedError:
        return ClosedError(f"the reader of {self.name} is closed")

    def _open_source(self) -> Source:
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

    def _in_turn(
        self, read: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        # Not a context manager: Ctrl-C could come between its entry and the block.
        with self.lock:
            if self.is_reading:
                raise PydecodeError(f"the reader of {self.name} was used from inside its own read")
            try:
                self.is_reading = True
                self.halt.arm()
                if self.source is None:
                    raise self._closed()
                return read(*args, **kwargs)
            finally:
                self.is_reading = False
                self.halt.disarm()
                if self.source is None:
                    self.close()
