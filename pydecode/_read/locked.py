"""What lets a reader be shared by threads, closed at any moment, and used after a fork."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial

from pydecode._base import forks
from pydecode._base.budget import Budget, Usage
from pydecode._base.closeable import Closeable
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import NOTHING, Nothing, if_free
from pydecode.errors import ClosedError, PydecodeError
from pydecode.limits import DEFAULT_LIMITS, Limits
from pydecode.source.kinds import shown_name
from pydecode.source.opening import Source


class Locked(Closeable, ABC):
    """Owns a source, which it reads only inside `with Turn(self):`. `halt` stops such a read."""

    def __init__(self, source: Source, limits: Limits) -> None:
        # None once closed.
        self.source: Source | None = source
        self.name, self.storage, self.limits = source.name, source.storage, limits
        self.halt = Halt(limits, self.name)
        # For around a read that takes several turns, or waits for one: they share its deadline.
        self.timed: Callable[[], AbstractContextManager[object]] = (
            partial(Halt, limits, self.name) if limits.seconds else Nothing
        )
        # A read sets it if the budgets need not hear of it.
        self.is_reported = False
        self._make_locks()
        forks.watch(self)

    def _make_locks(self) -> None:
        self.lock, self.is_reading = threading.RLock(), False
        # For a face's cursor. A read may wait for another thread that needs `lock`.
        self.cursor_lock = threading.RLock()

    @abstractmethod
    def _release(self) -> None:
        """Free what is kept between reads. None is under way, and more may follow."""

    @abstractmethod
    def _forget_decoders(self) -> None:
        """In a forked child, let go of what the parent's threads may have been using."""

    @abstractmethod
    def _usages(self) -> Iterable[tuple[Budget, Usage]]:
        """What is kept between reads, for each budget that bounds it."""

    def after_fork(self) -> None:
        self._make_locks()
        self._forget_decoders()

    def after_read(self) -> None:
        is_reported, self.is_reported = self.is_reported, False
        if self.source is None:
            self.close()
        elif not is_reported:
            self.report_usage()

    def report_usage(self) -> None:
        """Tell the budgets what is kept. They may evict it, at once or later."""
        with self.lock:
            for budget, usage in self._usages():
                budget.put(self, usage)

    def evict(self) -> None:
        if_free(self.lock, self._evict)

    def _evict(self) -> None:
        if not self.is_reading:
            self._release()
            self.storage.drop_spare_bytes()
            self.report_usage()

    def refusal(self) -> PydecodeError:
        """Why a read cannot begin."""
        if self.source is None:
            return ClosedError(f"the reader of {self.name} is closed")
        return PydecodeError(f"the reader of {self.name} was used from inside its own read")

    def open_source(self) -> Source:
        if (source := self.source) is None:
            raise self.refusal()
        return source

    def close(self) -> None:
        self.source = None
        self.halt.stop(self.refusal())
        with self.lock:
            # From a signal handler, this may be inside a read, which then cleans up as it ends.
            if not self.is_reading:
                self._release()
                self.storage.close()
                self.report_usage()


def limited(uri: object, limits: Limits) -> AbstractContextManager[object]:
    """Around an open, whose own halts take their limits from this one."""
    return NOTHING if limits is DEFAULT_LIMITS else Halt(limits, shown_name(uri))
