"""Opening and reading the videos of a batch side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Generic, TypeVar

from pydecode._read.crew import Crew
from pydecode.context import cpu
from pydecode.data.clipping import Decoded, Plan
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.passes import read_together
from pydecode.data.skips import UNREADABLE

Result = TypeVar("Result")
# A sample's clips, and what makes its result of them.
Request = tuple[list[Plan], Callable[[list[Decoded]], Result]]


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
        self._indices, self._open_video, self._plan = indices, open_video, plan
        self._distinct = list(dict.fromkeys(indices))
        threads, ctx = int(options.get("num_threads", 0)), options.get("ctx", cpu(0))
        self._crew = Crew(len(self._distinct), threads, ctx, is_remote, planners=1)
        self._unclaimed = dict.fromkeys(indices, True)
        self._videos: dict[int, EncodedVideo | Exception] = {}
        # By video: the last position that is yet to be planned; and the requests by position.
        self._unplanned = {index: at for at, index in enumerate(indices)}
        self._requests: dict[int, dict[int, Request[Result]]] = {index: {} for index in indices}
        self._batches: dict[int, list[Any]] = {index: [] for index in indices}
        self._results: dict[int, Result | Exception] = {}

    def run(self) -> list[Result | Exception]:
        """A pass that fails gives its error to all of its samples."""
        try:
            self._crew.run(
                lambda job: self._read(self._distinct[job - 1]) if job else self._plans()
            )
            return [self._results.pop(at) for at in range(len(self._indices))]
        finally:
            for video in self._videos.values():
                if isinstance(video, EncodedVideo):
                    video.close()
            self._videos.clear()

    def _video(self, index: int) -> EncodedVideo | Exception:
        """The first thread that needs it opens it."""
        if self._unclaimed.pop(index, False):
            self._videos[index] = _or_error(partial(self._open_video, index))
            self._crew.announce()
        self._crew.wait_until(lambda: index in self._videos)
        return self._videos[index]

    def _plans(self) -> None:
        for at, index in enumerate(self._indices):
            video = self._video(index)
            error = (
                video if isinstance(video, Exception) else _or_error(partial(self._add, at, video))
            )
            if error:
                self._results[at] = error
            if self._unplanned[index] == at:
                del self._unplanned[index]
                self._crew.announce()

    def _add(self, at: int, video: EncodedVideo) -> None:
        request, index = self._plan(at, video), self._indices[at]
        self._batches[index] += video.allocate(request[0])
        self._requests[index][at] = request

    def _read(self, index: int) -> None:
        video = self._video(index)
        self._crew.wait_until(lambda: index not in self._unplanned)
        if isinstance(video, Exception) or not (requests := self._requests.pop(index)):
            return
        read = partial(video.read, batches=self._batches.pop(index), crew=self._crew)
        with closing(video):
            try:
                passed = read_together([plans for plans, _ in requests.values()], read)
            except UNREADABLE as error:
                self._results |= dict.fromkeys(requests, error)
                return
            for (at, (_, make)), clips in zip(requests.items(), passed, strict=True):
                self._results[at] = _or_error(partial(_finished, make, clips))


def _finished(
    make: Callable[[list[Decoded]], Result], clips: Sequence[Callable[[], Decoded]]
) -> Result:
    return make([finish() for finish in clips])


def _or_error(work: Callable[[], Result]) -> Result | Exception:
    try:
        return work()
    except UNREADABLE as error:
        return error
