"""Work as data: a run of one video, with how to convert its frames and where to put them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pydecode._devices.schedule import Staffing
from pydecode._ext.lane import Lane, Outcome
from pydecode._read.plan import Run
from pydecode._read.playback import Playback
from pydecode._read.workers import run_together
from pydecode.format import Conversion


class Output(NamedTuple):
    conversion: Conversion
    # By frame.
    addresses: dict[int, int]


class Slots:
    """Where the wanted frames go, and an account of those that have not gone there yet."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self.outputs, self.unwritten = outputs, set[int]()
        for output in outputs:
            self.unwritten.update(output.addresses)

    def credit(self, frames: Iterable[int], missing: Sequence[int]) -> None:
        self.unwritten.difference_update(set(frames).difference(missing) if missing else frames)


class Request(NamedTuple):
    """What a caller wants of one video. Its tasks share it."""

    video: Playback
    slots: Slots
    # 0 leaves it to the device.
    most_lanes: int = 0


class Task(NamedTuple):
    request: Request
    run: Run


def go_on(lane: Lane, task: Task, feeds_on: bool) -> int:
    """Run a task on a lane that stands at its start, and return the Outcome."""
    (video, slots, _), run = task
    outcome = lane.run(run, slots.outputs, feeds_on)
    video.halt.raise_if_stopped()
    # A complaint may come after the pictures that it concerns.
    if outcome in (Outcome.COMPLETE, Outcome.INCOMPLETE):
        slots.credit(run.frames, lane.missing)
    return outcome


def execute(lane: Lane, task: Task, threads: int, feeds_on: bool) -> None:
    video = task.request.video
    if not task.run.resumes:
        lane.restart(video.table, task.run.start, threads, False)
    # A learned index describes a decode that was never drained.
    go_on(lane, task, feeds_on or not video.index.stream.setup.entries_proven)


def execute_side_by_side(tasks: Iterable[Task], staffing: Staffing) -> None:
    """The tasks may be of any videos and conversions. The first failure stops them all."""
    # Longest first, so that no lane is left with a long run at the end.
    queue = deque(sorted(tasks, key=lambda task: -task.run.cost))
    runs: dict[Playback, list[Run]] = {}
    for task in queue:
        runs.setdefault(task.request.video, []).append(task.run)

    def work() -> None:
        while task := _take(queue):
            video = task.request.video
            with video.device.working(), video.lending() as lane:
                execute(lane, task, staffing.threads, False)

    def stop(error: BaseException) -> None:
        for video in runs:
            video.halt.stop(error)

    with ExitStack() as stack:
        for video, its_runs in runs.items():
            with video.device.working():
                video.open_lanes(min(staffing.lanes, len(its_runs)))
                stack.enter_context(video.expecting(its_runs, staffing.lanes))
        run_together(work, staffing.lanes, stop)
        for video in runs:
            video.halt.raise_if_stopped()


def _take(queue: deque[Task]) -> Task | None:
    try:
        return queue.popleft()
    except IndexError:
        return None
