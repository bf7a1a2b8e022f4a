"""Decoding a loop's next steps on another thread, each into the memory of its own result."""

from __future__ import annotations

import atexit
import math
import weakref
from collections import deque
from collections.abc import Sequence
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
from pydecode.context import DECORDContext
from pydecode.errors import PydecodeError
from pydecode.index.table import LOST, Table

# Small steps share a task of this many frames, since each task waits for the GIL; or of up to the
# second number, where GOPs are short. Two such tasks are kept ahead, or one larger step.
TASK_FRAMES, MAX_TASK_FRAMES = 8, 16
SHORT_GOP = 4
# Larger pictures take so long that fewer hide that wait, and each costs much memory.
TASK_PIXELS, MIN_TASK_FRAMES = 2**23, 2
# A GPU has an engine for each of several GOPs, if they fit in so many frames or so many steps.
ENGINE_TASK_FRAMES, ENGINE_TASK_STEPS = 32, 4
# A young loop's tasks have a step for each so many that it has taken.
GROWTH = 4
# A task that is due and has not begun by then has no worker.
STALL_SECONDS = 1.0


class Host(Protocol):
    """A `Video`, which owns its loops and so must not be kept by them."""

    def session(self, ctx: DECORDContext) -> DecodeSession: ...
    def fill_ahead(self, destinations: Destinations, settings: Settings) -> bool: ...


class Step(NamedTuple):
    frames: tuple[int, ...]
    # What the reads of one loop have in common.
    form: object
    batch: Batch
    # Its result is whether it has written the batch.
    task: Task


class ReadAhead:
    """One loop's steps. Its tasks are ordinary reads, which take their turn at the video.

    It has no lock. A step belongs to whoever pops it, and whatever a race or Ctrl-C may muddle
    costs only a step that the caller then reads itself.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        # That of the steps, once there have been any.
        self.session: DecodeSession | None = None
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
        form, step, session = (settings.conversion, settings.ctx, output), None, self.session
        if session and self.steps and not (step := self._take((tuple(frames), form))):
            self._leave(session.table, frames)
        self.loop.note(frames, form)
        if not (step and session):
            return None
        if len(self.steps) <= self.task_steps:
            self.extend(video, len(frames), settings, output)
        # Damage that a later step has met may reach back to this one.
        if not (step.task.result or self._wait_for(step.task)) or (
            session.damage_found and any(map(session.table.is_lost, frames))
        ):
            self.clear()
            # Ctrl-C may have left it with a worker that was never started.
            self.queue = TaskQueue()
            self.loop.note_failure()
            return None
        if out is None:
            return step.batch
        device, conversion = video.session(settings.ctx).device, settings.conversion
        batch = device.allocate((len(frames),), conversion, output, out)
        device.copy(batch.address, step.batch.address, len(frames) * conversion.frame_bytes)
        return batch

    def _take(self, wanted: tuple[tuple[int, ...], object]) -> Step | None:
        """Steps that the caller has skipped are dropped, and no more follow."""
        try:
            if self.steps[0][:2] != wanted:
                if all(step[:2] != wanted for step in self.steps.copy()):
                    return None
                self.upcoming = iter(())
            while (step := self.steps.popleft())[:2] != wanted:
                pass
        except IndexError:
            return None
        self.taken += 1
        return step

    def _wait_for(self, task: Task) -> bool:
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
        if len(self.steps) > (self.task_steps if count < TASK_FRAMES else self.task_steps // 2):
            return
        if not self.steps:
            if not (upcoming := self.loop.upcoming(settings.num_threads)):
                return
            self.upcoming, self.step_bytes = upcoming, count * settings.conversion.frame_bytes
        session = self.session = video.session(settings.ctx)
        conversion, destinations, made = settings.conversion, Destinations(), []
        try:
            for frames in self._next_steps(session, count, settings.num_threads):
                batch = session.device.allocate((len(frames),), conversion, output, None)
                destinations.add(frames, conversion, batch)
                made.append((frames, (conversion, settings.ctx, output), batch))
        except (MemoryError, PydecodeError):
            self.upcoming = iter(())
        if made:
            _under_way.add(self)
            task = Task(partial(video.fill_ahead, destinations, settings), self.halt)
            self.steps.extend([Step(*each, task) for each in made])
            self.queue.put([task.run], 1, Halt())

    def _next_steps(
        self, session: DecodeSession, count: int, num_threads: int
    ) -> list[tuple[int, ...]]:
        """Those of one task."""
        row_of, entry_of = session.table.row.data, session.table.entry.data
        room = session.room_ahead() // self.step_bytes - len(self.steps)
        found, most = list[tuple[int, ...]](), 1
        while len(found) < min(room, most) and (frames := tuple(next(self.upcoming, ()))):
            # Whether a frame raises, or gets a substitute, is for its own read to find.
            if LOST in [entry_of[row_of[frame]] for frame in frames]:
                self.upcoming = iter(())
                break
            if not found:
                wanted, slack = _task_frames(session, frames[0], count, num_threads)
                self.task_steps = max(min(wanted // count, self.taken // GROWTH + 1), 1)
                most = self.task_steps + slack // count
            found.append(frames)
            if len(found) >= self.task_steps and _ends_gop(session.table, frames[-1]):
                break
        return found


def _task_frames(session: DecodeSession, first: int, count: int, threads: int) -> tuple[int, int]:
    """And how many more it may take to end a GOP. Short GOPs go to several lanes, two to each."""
    entry_of, engines = session.table.entry.data, session.device.enlist(1)
    most = max(ENGINE_TASK_FRAMES, ENGINE_TASK_STEPS * count) if engines else MAX_TASK_FRAMES
    rows = session.table.row.data[first : first + most]
    gop = len(rows) // len({entry_of[row] for row in rows})
    if engines > 1 and gop < len(rows):
        return min(engines * gop, most), 0
    if gop > SHORT_GOP:
        fitting = TASK_PIXELS // math.prod(session.index.stream.upright_size)
        return min(max(fitting, MIN_TASK_FRAMES), TASK_FRAMES), 0
    return min(max(2 * Read(threads).threads * gop, TASK_FRAMES), most), gop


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
