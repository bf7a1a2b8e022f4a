"""Opening and reading the videos of a batch side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from pydecode._ext.waiting import Event, Task
from pydecode._read.scheduler import Read
from pydecode.context import cpu
from pydecode.data.base import Sample
from pydecode.data.batch_rows import BatchRows
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clipping import ClipData
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.skips import UNREADABLE

# A sample's clips, and what makes the sample of them.
SampleRequest = tuple[list[ClipPlan], Callable[[list[ClipData]], Sample]]


class SideBySide:
    """Reads a sample from each of `indices`, with one pass for each video among them.

    `plan` gets a sample's position and its video. It runs on the caller's thread and in order,
    since samplers draw from the global generators, and torch's stream is the thread's own.
    """

    def __init__(
        self,
        indices: Sequence[int],
        open_video: Callable[[int], EncodedVideo],
        plan: Callable[[int, EncodedVideo], SampleRequest],
        options: Mapping[str, Any],
        is_remote: bool,
        rows: BatchRows | None,
    ) -> None:
        self._indices, self._plan, self._rows = indices, plan, rows
        self._ctx, self._is_remote = options.get("ctx", cpu(0)), is_remote
        self._call = Read(int(options.get("num_threads", 0)), len(set(indices)))
        # The rest are by video. The first thread that needs one opens it.
        self._opens = {
            index: Task(partial(_try_open, open_video, index), self._call.halt) for index in indices
        }
        self._lasts = {index: at for at, index in enumerate(indices)}
        self._planned = {index: Event() for index in indices}
        self._requests: dict[int, dict[int, SampleRequest]] = {index: {} for index in indices}
        self._batches: dict[int, list[Any]] = {index: [] for index in indices}
        self._results: dict[int, Sample | Exception] = {}

    def run(self) -> list[Sample | Exception]:
        """A pass that fails gives its error to all of its samples."""
        try:
            reads = [partial(self._read, index) for index in self._opens]
            self._call.run_videos([self._plans, *reads], self._ctx, self._is_remote)
            return [self._results.pop(at) for at in range(len(self._indices))]
        finally:
            while self._opens:
                if isinstance(video := self._opens.popitem()[1].result, EncodedVideo):
                    video.close()

    def _video(self, index: int) -> EncodedVideo | Exception:
        task = self._opens[index]
        task.run()
        task.done.wait()
        task.halt.raise_if_stopped()
        return task.result

    def _plans(self) -> None:
        for at, index in enumerate(self._indices):
            if isinstance(video := self._video(index), Exception):
                self._results[at] = video
            else:
                self._add(at, video)
            if self._lasts[index] == at:
                self._planned[index].set()

    def _add(self, at: int, video: EncodedVideo) -> None:
        index = self._indices[at]
        try:
            plans, make = self._plan(at, video)
            self._batches[index] += video.allocate(plans, self._rows)
            self._requests[index][at] = plans, make
        except UNREADABLE as error:
            self._results[at] = error

    def _read(self, index: int) -> None:
        video = self._video(index)
        self._planned[index].wait()
        if isinstance(video, Exception) or not (requests := self._requests.pop(index)):
            return
        samples, batches = [plans for plans, _ in requests.values()], self._batches.pop(index)
        with closing(video):
            try:
                finishers = video.read(samples, batches=batches, call=self._call)
            except UNREADABLE as error:
                self._results |= dict.fromkeys(requests, error)
                return
            for (at, (_, make)), finish in zip(requests.items(), finishers, strict=True):
                try:
                    self._results[at] = make(finish())
                except UNREADABLE as error:
                    self._results[at] = error


def _try_open(open_video: Callable[[int], EncodedVideo], index: int) -> EncodedVideo | Exception:
    try:
        return open_video(index)
    except UNREADABLE as error:
        return error
