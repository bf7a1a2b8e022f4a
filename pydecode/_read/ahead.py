"""Decoding a loop's next steps on another thread, each into the memory of its own result."""

from __future__ import annotations

import atexit
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from pydecode._base import forks
from pydecode._devices.interface import Batch
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Task
from pydecode._read.destinations import Destinations
from pydecode._read.loops import Loop, Steps
from pydecode._read.scheduler import Read
from pydecode._read.session import DecodeSession
from pydecode._read.settings import Settings
from pydecode._threads import EXIT_SECONDS, TaskQueue
from pydecode.context import DECORDContext, cpu
from pydecode.errors import PydecodeError
from pydecode.format import Conversion
from pydecode.index.table import Table

# Small steps share a task of this many frames, since each task waits for the GIL; or of up to the
# second number, where GOPs are short. Two such tasks are kept ahead, or one larger step.
TASK_FRAMES, MAX_TASK_FRAMES = 4, 16
# A young loop's tasks have a step for each so many that it has taken.
GROWTH = 4
# A task that is due and has not begun by then has no worker.
STALL_SECONDS = 1.0


class Host(Protocol):
    """A `Video`, which owns its loops and so must not be kept by them."""

    def session(self, ctx: DECORDContext) -> DecodeSession: ...
    def fill_ahead(self, destinations: Destinations, settings: Settings) -> bool: ...


class Step(NamedTuple):
    frames: list[int]
    batch: Batch
    # Its result is whether it has written the batch.
    task: Task


class ReadAhead:
    """One loop's steps. Its tasks are ordinary reads, which take their turn at the video.

    It has no lock. A step belongs to whoever pops it, and whatever a race or Ctrl-C may muddle
    costs only a step that the caller then reads itself.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop, self.ctx = loop, cpu()
        # What all the steps have in common.
        self.form: object = None
        self.step_bytes = self.task_steps = self.taken = 0
        self.after_fork()

    def after_fork(self) -> None:
        self.steps, self.queue, self.halt = deque[Step](), TaskQueue(), Halt()
        # What follows the last of `steps`.
        self.upcoming: Steps = iter(())

    @property
    def size(self) -> int:
        return len(self.steps) * self.step_bytes

    def interrupt(self) -> None:
        """Stop its tasks after the picture in hand, and keep the steps that are done."""
        if self.queue.workers:
            halt, self.halt = self.halt, Halt()
            halt.stop(None)

    def clear(self) -> None:
        self.interrupt()
        self.steps.clear()
        self.taken = 0

    def serve(
        self, video: Host, frames: Sequence[int], settings: Settings, output: str, out: Any
    ) -> Batch | None:
        """These frames, if they were decoded ahead. Otherwise read them, and then `extend`."""
        form, step = (settings.conversion, settings.ctx, output), None
        if self.steps and not (step := self._take(list(frames), form)):
            self._leave(video.session(self.ctx).table, frames)
        self.loop.note(frames, form)
        if not step:
            return None
        self.extend(video, len(frames), settings, output)
        session = video.session(settings.ctx)
        # Damage that a later step has met may reach back to this one.
        if not self._wait_for(step.task) or (
            session.damage_found and any(map(session.table.is_lost, frames))
        ):
            self.clear()
            # Ctrl-C may have left it with a worker that was never started.
            self.queue = TaskQueue()
            self.loop.note_failure()
            return None
        if out is None:
            return step.batch
        batch = session.device.allocate((len(frames),), settings.conversion, output, out)
        session.device.copy(
            batch.address, step.batch.address, len(frames) * settings.conversion.frame_bytes
        )
        return batch

    def _take(self, frames: list[int], form: object) -> Step | None:
        """Steps that the caller has skipped are dropped."""
        queued = [step.frames for step in list(self.steps)] if form == self.form else []
        if frames not in queued:
            return None
        if frames != queued[0]:
            self.upcoming = iter(())
        with suppress(IndexError):
            while (step := self.steps.popleft()).frames != frames:
                pass
            self.taken += 1
            return step
        return None

    def _wait_for(self, task: Task) -> bool:
        if not task.done.is_set:
            has_worker = any(not worker.done.is_set for worker in self.queue.workers.copy())
            if not (has_worker and task.done.wait(STALL_SECONDS)):
                task.cancel()
                task.done.wait()
        return bool(task.result)

    def _leave(self, table: Table, frames: Sequence[int]) -> None:
        """The caller has left the loop, for these frames."""
        if steps := list(self.steps):
            first, last = min(steps[0].frames), max(steps[-1].frames)
            entry, row = int(table.entry[table.row[min(frames)]]), int(table.row[first])
            self.loop.note_miss(min(frames), last, max(row - entry, 0))
            # A decoder that is stopped loses its place, and this read would go on from there.
            if min(frames) >= first and entry <= row and last - first <= 2 * MAX_TASK_FRAMES:
                for step in steps:
                    step.task.cancel()
                for step in steps:
                    step.task.done.wait()
        self.clear()

    def extend(self, video: Host, count: int, settings: Settings, output: str) -> None:
        """Queue more steps if it is time. The present one has `count` frames."""
        if len(self.steps) > (self.task_steps if count < 2 * TASK_FRAMES else 0):
            return
        conversion = settings.conversion
        if not self.steps:
            if not (upcoming := self.loop.upcoming(settings.num_threads)):
                return
            self.upcoming, self.ctx = upcoming, settings.ctx
            self.form, self.step_bytes = (
                (conversion, self.ctx, output),
                count * conversion.frame_bytes,
            )
        session = video.session(settings.ctx)
        table = session.table
        destinations, made, most = Destinations(), list[tuple[list[int], Batch]](), 0
        room = session.room_ahead() // self.step_bytes - len(self.steps)
        while len(made) < room and (frames := list(next(self.upcoming, ()))):
            # Whether a frame raises, or gets a substitute, is for its own read to find.
            is_sound = not any(map(table.is_lost, frames))
            if not (batch := is_sound and _allocate(session, len(frames), conversion, output)):
                self.upcoming = iter(())
                break
            if not made:
                wanted, slack = _task_frames(session, frames[0], settings.num_threads)
                self.task_steps = max(min(wanted // count, self.taken // GROWTH + 1), 1)
                most = self.task_steps + slack // count
            destinations.add(frames, conversion, batch)
            made.append((frames, batch))
            if len(made) >= (self.task_steps if _ends_gop(table, frames[-1]) else most):
                break
        if made:
            _under_way.add(self)
            task = Task(partial(video.fill_ahead, destinations, settings), self.halt)
            self.steps.extend([Step(frames, batch, task) for frames, batch in made])
            self.queue.put([task.run], 1, Halt())


def _allocate(
    session: DecodeSession, count: int, conversion: Conversion, output: str
) -> Batch | None:
    with suppress(MemoryError, PydecodeError):
        return session.device.allocate((count,), conversion, output, None)
    return None


def _task_frames(session: DecodeSession, first: int, num_threads: int) -> tuple[int, int]:
    """And how many more it may take to end a GOP. Short ones go to several lanes, two to each."""
    entry_of, rows = (
        session.table.entry.data,
        session.table.row.data[first : first + MAX_TASK_FRAMES],
    )
    gop = len(rows) // len({entry_of[row] for row in rows})
    if gop > TASK_FRAMES:
        return TASK_FRAMES, 0
    lanes = session.device.enlist(1) or Read(num_threads).threads
    return min(2 * lanes * gop, MAX_TASK_FRAMES), gop


def _ends_gop(table: Table, frame: int) -> bool:
    row_of, entry_of = table.row.data, table.entry.data
    return frame + 1 == len(row_of) or entry_of[row_of[frame + 1]] != entry_of[row_of[frame]]


_under_way: weakref.WeakSet[ReadAhead] = weakref.WeakSet()


@atexit.register
@forks.before_fork
def _interrupt_all() -> None:
    """Nobody asked for these threads, so none may be caught holding one of FFmpeg's locks."""
    for ahead in (loops := list(_under_way)):
        ahead.interrupt()
    for worker in [worker for ahead in loops for worker in ahead.queue.workers.copy()]:
        worker.done.wait(EXIT_SECONDS)
