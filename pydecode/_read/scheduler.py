"""`Read`: one call's halt, and its one queue of tasks, whichever videos they belong to."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue

from pydecode._base.lazy import lazy
from pydecode._base.resources import usable_cpus
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import NOTHING, Task, join
from pydecode._threads import POLL_SECONDS, TaskQueue
from pydecode.context import CPU, DECORDContext

# For videos that mostly wait: for a server, or for a GPU's engine.
WAITING_WORKERS = 16

Work = Callable[[], object]


class Read:
    """Each video is a task, which opens and plans it, and then queues a task for each run.

    Workers take the videos first. Once none is left, they help with the runs of the last ones.
    """

    def __init__(self, num_threads: int = 0, videos: int = 1) -> None:
        self.num_threads, self.videos, self.halt = num_threads, videos, Halt()
        # Those that have yet to finish decoding.
        self.videos_left = videos
        self.queue = TaskQueue()
        # The threads that only wait for others, so that a worker may take their place.
        self.waiting: set[int] = set()
        # For the CPU's threads, and for a GPU's engines.
        self.permits: dict[bool, SimpleQueue[None]] = {}
        self.needs_permits = False

    @lazy
    def threads(self) -> int:
        return self.num_threads if self.num_threads > 0 else usable_cpus()

    @property
    def threads_for_one(self) -> int:
        """What a video may count on, for the threads inside its decoders."""
        return max(self.threads // max(self.videos_left, 1), 1)

    def run_videos(self, works: Sequence[Work], ctx: DECORDContext, is_remote: bool) -> None:
        """The first runs on the caller's thread, whose CUDA stream is the caller's.

        The first failure stops them all, and is raised.
        """
        workers = max(self.threads, WAITING_WORKERS * is_remote)
        if ctx.device_type != CPU:
            # Videos that wait for a thread of the fallback must leave workers for the engines.
            workers = self.threads + 2 * WAITING_WORKERS
        self.needs_permits = self.videos > 1 and workers > 1
        with self.halt:
            try:
                self.run(works, workers, self.halt, nullcontext)
            finally:
                self.queue.entries.clear()

    def run(
        self,
        works: Sequence[Work],
        workers: int,
        halt: Halt,
        permit: Callable[[], AbstractContextManager[object]],
    ) -> None:
        """Queue the works, and take part. On return, even by an exception, none is running."""
        tasks, thread = [Task(work, halt) for work in works], threading.get_ident()

        def help_with(task: Task) -> None:
            # In this order, or the owners might hold every permit while they wait for this task.
            with permit():
                task.run()

        try:
            with permit():
                entries = [partial(help_with, task) for task in tasks[1:]]
                self.queue.put(entries, workers - 1 + len(self.waiting), self.halt)
                for task in tasks:
                    task.run()
            self.queue.drain(until=tasks)
            self.waiting.add(thread)
        except BaseException as error:
            halt.stop(error)
        finally:
            join(tasks)
            self.waiting.discard(thread)
        halt.raise_if_stopped()

    def permit(self, engines: int) -> AbstractContextManager[object]:
        """To decode on one of so many engines; or with 0, on one of the CPU's threads."""
        return self._permit(engines) if self.needs_permits else NOTHING

    @contextmanager
    def _permit(self, engines: int) -> Iterator[None]:
        # Ctrl-C may lose a permit, but then the halt ends all waits for one.
        if (permits := self.permits.get(bool(engines))) is None:
            fresh = SimpleQueue[None]()
            for _ in range(engines or self.threads):
                fresh.put(None)
            permits = self.permits.setdefault(bool(engines), fresh)
        while True:
            self.halt.raise_if_stopped()
            with suppress(Empty):
                permits.get(timeout=POLL_SECONDS)
                break
        try:
            yield
        finally:
            permits.put(None)
