"""A range of a remote file, fetched on a thread of its own."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Event, Task
from pydecode._threads import start
from pydecode.errors import MediaError, kind_of
from pydecode.source.remote.origin import Fetcher, download
from pydecode.source.remote.throttle import Throttle


class Chunk:
    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop, self.size = start, stop, stop - start
        # Whether no plan foresaw it; and if so, how many such bytes lie in a row before it.
        self.is_guess, self.streak = False, 0
        self.data: bytes | None = None
        self.error: BaseException | None = None
        self.done, self.cancelled = Event(), Event()
        # A fetch that waits until its bytes are needed.
        self.deferred: list[Task] = []

    def fetch(self, origin: Fetcher, throttle: Throttle) -> None:
        """Only these threads touch the network, so a stalled server never holds up Ctrl-C."""
        self.deferred.append(Task(partial(self._fetch, origin, throttle), Halt()))
        if not origin.is_borrowed:
            self._begin()

    def _begin(self) -> None:
        with suppress(IndexError):
            if not start(task := self.deferred.pop()):
                task.run()

    def _fetch(self, origin: Fetcher, throttle: Throttle) -> None:
        try:
            self.data = download(origin, self.start, self.stop, throttle, self.cancelled)
        except OSError as error:
            self.error = MediaError(error.strerror or str(error), kind_of(error))
        except BaseException as error:
            self.error = error
        finally:
            self.done.set()

    def wait(self) -> bytes | None:
        """None if its fetch was cancelled."""
        if self.deferred:
            self._begin()
        self.done.wait()
        if self.data is None and not self.cancelled.is_set:
            raise self.error or MediaError("the read was stopped")
        return self.data
