"""Opening and reading the videos of a batch side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Generic, TypeVar

from pydecode._ext.waiting import Event, Task
from pydecode._read.scheduler import Read
from pydecode.context import cpu
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clipping import ClipData
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.passes import read_together
from pydecode.data.skips import UNREADABLE

Result = TypeVar("Result")
# A sample's clips, and what makes its result of them.
Request = tuple[list[ClipPlan], Callable[[list[ClipData]], Result]]


class SideBySide(Generic[Result]):
    """Reads a sample from each of `indices`, with one pass for each video among them.

    `plan` gets a sample's position and its video. It runs on the caller's thread and in order,
    since samplers draw from the global generators, and torch's stream is the thread's own.
    """

    def __init__(
        self,
        indices: Sequence[int],
        open_video: Callable[[int], EncodedVideo],
        plan: Callable[[int, EncodedVideo], Request[Result]],
        options: Mapping[str, Any],
        is_remote: bool,
    ) -> None:
        self._indices, self._plan = indices, plan
        self._ctx, self._is_remote = options.get("ctx", cpu(0)), is_remote
        self._call = Read(int(options.get("num_threads", 0)), len(set(indices)))
        # The rest are by video. The first thread that needs one opens it.
        self._opens = {
            index: Task(partial(_or_error, partial(open_video, index)), self._call.halt)
            for index in indices
        }
        self._lasts = {index: at for at, index in enumerate(indices)}
        self._planned = {index: Event() for index in indices}
        self._requests: dict[int, dict[int, Request[Result]]] = {index: {} for index in indices}
        self._batches: dict[int, list[Any]] = {index: [] for index in indices}
        self._results: dict[int, Result | Exception] = {}

    def run(self) -> list[Result | Exception]:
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
            video = self._video(index)
            error = (
                video if isinstance(video, Exception) else _or_error(partial(self._add, at, video))
            )
            if error:
                self._results[at] = error
            if self._lasts[index] == at:
                self._planned[index].set()

    def _add(self, at: int, video: EncodedVideo) -> None:
        request, index = self._plan(at, video), self._indices[at]
        self._batches[index] += video.allocate(request[0])
        self._requests[index][at] = request

    def _read(self, index: int) -> None:
        video = self._video(index)
        self._planned[index].wait()
        if isinstance(video, Exception) or not (requests := self._requests.pop(index)):
            return
        read = partial(video.read, batches=self._batches.pop(index), call=self._call)
        with closing(video):
            try:
                passed = read_together([plans for plans, _ in requests.values()], read)
            except UNREADABLE as error:
                self._results |= dict.fromkeys(requests, error)
                return
            for (at, (_, make)), clips in zip(requests.items(), passed, strict=True):
                self._results[at] = _or_error(partial(_finished, make, clips))


def _finished(
    make: Callable[[list[ClipData]], Result], clips: Sequence[Callable[[], ClipData]]
) -> Result:
    return make([finish() for finish in clips])


def _or_error(work: Callable[[], Result]) -> Result | Exception:
    try:
        return work()
    except UNREADABLE as error:
        return error
