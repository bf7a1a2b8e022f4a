"""The frames of a video file, read through the core."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._read.crew import Crew
from pydecode._read.filling import Order, Settings
from pydecode.data.clipping import Plan
from pydecode.data.formats import ClipView
from pydecode.sampling import Numbers, Sampling, frames_at, frames_before
from pydecode.video import VideoReader, core_of


class VideoFrames:
    """A `Timeline`. With `reformats`, each plan has a format that the reader does not."""

    def __init__(self, reader: VideoReader, reformats: bool = False) -> None:
        self._reader, self._reformats = reader, reformats

    def close(self) -> None:
        self._reader.close()

    @property
    def times(self) -> NDArray[np.float64]:
        return core_of(self._reader)[0].index.times

    @property
    def duration(self) -> float:
        return core_of(self._reader)[0].index.stream.duration

    def before(self, seconds: float) -> int:
        return frames_before(core_of(self._reader)[0].index, seconds)

    def at(self, times: NDArray[np.float64]) -> Numbers:
        return frames_at(core_of(self._reader)[0], times, 0)

    def between(self, start: float, end: float, count: int | None) -> Numbers:
        return Sampling(count=count, start=start, end=end).frames(core_of(self._reader)[0])

    def view(self, frame: int, clip_index: int, aug_index: int) -> ClipView:
        return ClipView.of(core_of(self._reader)[0].index.stream, clip_index, aug_index)

    def size(self, plan: Plan) -> int:
        return len(plan.frames) * self._settings(plan).conversion.frame_bytes

    def _settings(self, plan: Plan) -> Settings:
        video, settings = core_of(self._reader)
        try:
            return video.reformat(settings, plan.format) if self._reformats else settings
        except ValueError as error:
            raise ValueError(f"{video.name}: {error}") from error

    def allocate(self, plans: Sequence[Plan]) -> list[Any]:
        video, _ = core_of(self._reader)
        return [video.allocate((len(p.frames),), self._settings(p), "torch") for p in plans]

    def read(
        self,
        plans: Sequence[Plan],
        batches: Sequence[Any],
        later: Sequence[Plan],
        crew: Crew | None,
    ) -> list[Callable[[], Any]]:
        """In one pass, which also serves the clips that come `later`. Each comes on call."""
        video, settings = core_of(self._reader)
        orders = [
            Order(plan.frames.tolist(), self._settings(plan).conversion, batch.address)
            for plan, batch in zip(plans, batches, strict=True)
            if len(plan.frames)
        ]
        ahead = [
            f for plan in later if plan.format == plans[0].format for f in plan.frames.tolist()
        ]
        if crew:
            video.prefetch(frame for order in orders for frame in order.frames)
        with crew.turn(video, settings) if crew else nullcontext(settings) as shared:
            video.fill(orders, batches, shared, ahead)
        return [
            _giving(batch.finish(False) if len(plan.frames) else None)
            for plan, batch in zip(plans, batches, strict=True)
        ]


def _giving(frames: Any) -> Callable[[], Any]:
    return lambda: frames
