"""Working on other videos ahead of the caller, on other threads."""

from __future__ import annotations

import atexit
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from pydecode._base.forks import PerProcess
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Task
from pydecode._threads import EXIT_SECONDS, POLL_SECONDS, TaskQueue

# One slow item holds the others up only after so many.
MAX_AHEAD = 4096

Item = TypeVar("Item")
Result = TypeVar("Result")

_under_way: PerProcess[set[Prefetch[Any]]] = PerProcess(set)


class Prefetch(Generic[Result]):
    """If no thread has begun its `task`, or in a forked child, `result` does the work itself."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self.work, self.task, self.peers = work, Task(self._run, Halt()), _under_way.get()

    def _run(self) -> Result:
        self.peers.add(self)
        try:
            return self.work()
        finally:
            self.peers.discard(self)

    def result(self) -> Result:
        if self.peers is not _under_way.get():
            return self.work()
        self.task.run()
        self.task.done.wait()
        self.task.halt.raise_if_stopped()
        return self.task.result

    def cancel(self) -> None:
        """It stops the work's reads, and no others. It does not wait."""
        self.task.halt.stop(CancelledError())
        self.task.cancel()


@atexit.register
def _stop_all() -> None:
    for prefetch in (running := list(_under_way.get())):
        prefetch.cancel()
    for prefetch in running:
        prefetch.task.done.wait(EXIT_SECONDS)


def map_together(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, on so many threads. Closing it stops them, and does not wait."""
    pending, queue, rest = deque[Prefetch[Result]](), TaskQueue(), iter(items)
    try:
        while True:
            new = [Prefetch(partial(work, item)) for item in islice(rest, MAX_AHEAD - len(pending))]
            pending += new
            if not pending:
                return
            queue.put([each.task.run for each in new], threads * (threads > 1), Halt())
            while any(not worker.done.is_set for worker in queue.workers):
                if pending[0].task.done.wait(POLL_SECONDS):
                    break
            yield pending[0].result()
            pending.popleft()
    finally:
        for each in pending:
            each.cancel()
