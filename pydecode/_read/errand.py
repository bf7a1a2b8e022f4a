"""Work on another thread whose reads can be called off, without touching anyone else's."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, Generic, TypeVar

from pydecode._base.forks import PerProcess
from pydecode._ext.halt import Halt
from pydecode._read import workers

# At exit, a read has this long to stop. One that is stuck in a file object is left behind.
EXIT_SECONDS = 2.0

Result = TypeVar("Result")


class _Thread(threading.local):
    # Told of each read's halt as the read begins, and of None as it ends.
    follow: Callable[[Halt | None], None] | None = None


this_thread = _Thread()


class Errand(Generic[Result]):
    """Without a thread to spare, or in a forked child, `result` does the work itself."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self.work, self.future = work, Future[Result]()
        self.job, self.lock = workers.Job(self._run), threading.RLock()
        self.halt: Halt | None = None
        self.is_cancelled = False
        self.peers = _under_way.get()
        self.peers.add(self)
        self.has_thread = workers.start(self.job)

    def _run(self) -> None:
        this_thread.follow = self._follow
        try:
            self.future.set_result(self.work())
        except BaseException as error:
            self.future.set_exception(error)
        finally:
            this_thread.follow = None
            self.peers.discard(self)

    def _follow(self, halt: Halt | None) -> None:
        with self.lock:
            self.halt = halt
            if halt and self.is_cancelled:
                halt.stop(CancelledError())

    def result(self) -> Result:
        if self.has_thread and self.peers is _under_way.get():
            return self.future.result()
        return self.work()

    def cancel(self) -> None:
        """It does not wait. After `result`, it only lets go of what the work refers to."""
        self.job.work = None
        if self.peers is _under_way.get():
            with self.lock:
                self.is_cancelled = True
                self._follow(self.halt)
            if not self.job.busy.locked():
                self.peers.discard(self)


_under_way: PerProcess[set[Errand[Any]]] = PerProcess(set)


@atexit.register
def _stop_all() -> None:
    errands = list(_under_way.get())
    for errand in errands:
        errand.cancel()
    for errand in errands:
        errand.job.dismiss(EXIT_SECONDS)
