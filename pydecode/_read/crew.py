"""Working on many videos at once: threads to open them on, and turns to decode in."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace

from pydecode._base.limits import usable_cpus
from pydecode._ext.halt import Halt
from pydecode._read.core import Video
from pydecode._read.errand import this_thread
from pydecode._read.filling import Settings
from pydecode._read.workers import run_together
from pydecode.context import CPU, DECORDContext

# For videos that mostly wait: for a server, or for a GPU's engine.
WAITING_WORKERS = 16


class Crew:
    """Runs a job for each video. The first failure stops the reads of all, and is raised."""

    def __init__(
        self, count: int, num_threads: int, ctx: DECORDContext, is_remote: bool, planners: int = 0
    ) -> None:
        """`planners` are further jobs, which take no turn."""
        self.threads = num_threads if num_threads > 0 else usable_cpus()
        workers = max(self.threads, WAITING_WORKERS * is_remote)
        if ctx.device_type != CPU:
            # Videos that wait for a thread of the fallback must leave workers for the engines.
            workers = self.threads + 2 * WAITING_WORKERS
        self.videos, self.count = count, count + planners
        self.workers = min(self.count, workers)
        self.changed = threading.Condition()
        # The jobs that have yet to decode; and the turns taken on engines, and on threads.
        self.due, self.taken = count, {True: 0, False: 0}
        self.failure: BaseException | None = None
        self.halts: dict[int, Halt] = {}

    def run(self, job: Callable[[int], None]) -> None:
        """Job 0 runs on the caller's thread, whose CUDA stream is the caller's."""
        caller, queue = threading.get_ident(), deque(range(1, self.count))

        def work() -> None:
            outer = this_thread.follow
            this_thread.follow = self._follow
            try:
                if threading.get_ident() == caller and self.count:
                    job(0)
                while self.failure is None:
                    try:
                        number = queue.popleft()
                    except IndexError:
                        break
                    job(number)
            finally:
                this_thread.follow = outer

        run_together(work, self.workers, self._stop)
        failure, self.failure = self.failure, None
        if failure is not None:
            try:
                raise failure
            finally:
                del failure  # Its traceback would hold the result in a cycle.

    def _follow(self, halt: Halt | None) -> None:
        with self.changed:
            if halt is None:
                self.halts.pop(threading.get_ident(), None)
                return
            self.halts[threading.get_ident()] = halt
            if self.failure is not None:
                halt.stop(CancelledError())

    def _stop(self, error: BaseException) -> None:
        with self.changed:
            if self.failure is None or not isinstance(error, Exception):
                self.failure = error
            for halt in self.halts.values():
                halt.stop(CancelledError())
            self.changed.notify_all()

    def announce(self) -> None:
        """Have those that wait look at their conditions again."""
        with self.changed:
            self.changed.notify_all()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.failure is not None or condition())
            if self.failure is not None:
                raise CancelledError

    @contextmanager
    def turn(self, video: Video, settings: Settings, goes_on: bool = False) -> Iterator[Settings]:
        """Gives the settings with this video's share of engines or threads: more, if few are left.

        Unless its reader `goes_on`, its sessions pass to whichever video is next.
        """
        engines = video.playback(settings.ctx).device.enlist(self.videos)
        turns, place = engines or self.threads, bool(engines)
        with self.changed:
            self.wait_until(lambda: self.taken[place] < turns)
            share = -(-(turns - self.taken[place]) // max(self.due, 1))
            self.due -= 1
            self.taken[place] += share
        try:
            threads = max(share * self.threads // turns, 1)
            yield replace(settings, num_threads=threads, engines=share if engines else 0)
            if not goes_on:
                video.lend_decoders(settings.ctx)
        finally:
            with self.changed:
                self.taken[place] -= share
                self.changed.notify_all()
