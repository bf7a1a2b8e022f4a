"""The process's worker threads. One is made when none is idle, so no read waits for another's."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from pydecode._base.forks import PerProcess

IDLE_SECONDS = 2.0


class Job:
    """`work` must not raise."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        # Unlike an Event's, this wait survives a KeyboardInterrupt.
        self.busy = threading.Lock()

    def dismiss(self, seconds: float = -1) -> None:
        """On return, the work has ended or will never begin; unless `seconds` have passed."""
        self.work = None
        if seconds < 0:
            with self.busy:
                return
        if self.busy.acquire(timeout=seconds):
            self.busy.release()


# Each idle worker's inbox. The last has waited least, so those that are not needed time out.
_idle: PerProcess[list[SimpleQueue[Job]]] = PerProcess(list)


def _do(job: Job, inbox: SimpleQueue[Job]) -> None:
    with job.busy:
        if work := job.work:
            work()
        del work
        # Before the job's owner can go on, and look for a worker again.
        _idle.get().append(inbox)


def _serve(inbox: SimpleQueue[Job]) -> None:
    while True:
        try:
            _do(inbox.get(timeout=IDLE_SECONDS), inbox)
        except Empty:
            try:
                return _idle.get().remove(inbox)
            except ValueError:
                pass  # A job is on its way.


def start(job: Job) -> bool:
    """Return False if the system has no thread to spare."""
    try:
        inbox = _idle.get().pop()
    except IndexError:
        inbox = SimpleQueue()
        try:
            threading.Thread(None, _serve, "pydecode worker", (inbox,), daemon=True).start()
        except RuntimeError:
            return False
    inbox.put(job)
    return True


def run_together(
    work: Callable[[], None], count: int, stop: Callable[[BaseException], None]
) -> None:
    """Run `work` on this thread and up to `count - 1` others. Any exception goes to `stop`.

    Whatever happens, none is running on return, because their output may be freed then.
    """

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            stop(error)

    jobs = [Job(guarded) for _ in range(count - 1)]
    try:
        all(map(start, jobs))
        work()
    except BaseException as error:
        stop(error)
    while jobs:
        try:
            while jobs:
                jobs[-1].dismiss()
                jobs.pop()
        except BaseException as error:
            stop(error)
