"""A range of a remote file, fetched on a thread of its own."""

from __future__ import annotations

from functools import partial

from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Event, Task
from pydecode._threads import start
from pydecode.errors import MediaError, kind_of
from pydecode.source.remote.origin import Origin, download
from pydecode.source.remote.throttle import Throttle


class Chunk:
    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop, self.size = start, stop, stop - start
        # Whether no plan foresaw it; and if so, how many such bytes lie in a row before it.
        self.is_guess, self.streak = False, 0
        self.data: bytes | None = None
        self.error: BaseException | None = None
        self.done, self.cancelled = Event(), Event()

    def fetch(self, origin: Origin, throttle: Throttle) -> None:
        """Only these threads touch the network, so a stalled server never holds up Ctrl-C."""
        if not start(task := Task(partial(self._fetch, origin, throttle), Halt())):
            task.run()

    def _fetch(self, origin: Origin, throttle: Throttle) -> None:
        try:
            self.data = download(origin, self.start, self.stop, throttle, self.cancelled)
        except OSError as error:
            self.error = MediaError(error.strerror or str(error), kind_of(error))
        except BaseException as error:
            self.error = error
        finally:
            self.done.set()

    def wait(self) -> bytes:
        self.done.wait()
        if self.data is None:
            raise self.error or MediaError("the read was stopped")
        return self.data
