"""The process's worker threads. No other module starts one."""

from __future__ import annotations

import _thread
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from pydecode._base.forks import PerProcess
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Task

IDLE_SECONDS = 2.0
# How often a wait looks at its halt.
POLL_SECONDS = 0.05
# At exit, a read has this long to stop. One that is stuck in a file object is left behind.
EXIT_SECONDS = 2.0

Inbox = SimpleQueue[Task]

# The last has waited least, so those that are not needed time out.
_idle: PerProcess[list[Inbox]] = PerProcess(list)


def _serve(inbox: Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS).run()
            _idle.get().append(inbox)
        except Empty:
            # If it is not there, a task is on its way.
            with suppress(ValueError):
                return _idle.get().remove(inbox)


def start(task: Task) -> bool:
    """Give it a thread, so that it waits for no other. False if the system has none to spare."""
    try:
        inbox = _idle.get().pop()
    except IndexError:
        inbox = Inbox()
        try:
            # `Thread.start` waits on a Condition, which turns Ctrl-C into a RuntimeError.
            _thread.start_new_thread(_serve, (inbox,))
        except RuntimeError:
            return False
    inbox.put(task)
    return True


class TaskQueue:
    """First in, first out. Whoever puts a task in also runs it, unless a worker comes first."""

    def __init__(self) -> None:
        self.entries: deque[Callable[[], None]] = deque()
        self.workers: set[Task] = set()

    def put(self, entries: Sequence[Callable[[], None]], workers: int, halt: Halt) -> None:
        """Have up to so many workers on the queue. Each leaves when it finds that empty."""
        self.entries.extend(entries)
        for worker in [worker for worker in self.workers.copy() if worker.done.is_set]:
            self.workers.discard(worker)
        for _ in range(min(len(entries), workers - len(self.workers))):
            self.workers.add(worker := Task(self.drain, halt))
            if not start(worker):
                return worker.cancel()

    def drain(self, until: Sequence[Task] = ()) -> None:
        """Work until the queue is empty, or these tasks are done."""
        pending = list(until)
        while True:
            while pending and pending[-1].done.is_set:
                pending.pop()
            if until and not pending:
                return
            try:
                entry = self.entries.popleft()
            except IndexError:
                return
            entry()
