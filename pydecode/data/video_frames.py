"""The frames of a video file, read through the core."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._read.destinations import Destinations
from pydecode._read.scheduler import Read
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.formats import ClipView
from pydecode.sampling import Numbers, Sampling, frames_at, frames_before
from pydecode.video import VideoReader, core_of


class VideoFrames:
    """When a video's frames are shown, and the reading of those that a plan has chosen."""

    def __init__(self, reader: VideoReader) -> None:
        self._reader = reader

    @property
    def _video(self) -> Video:
        return core_of(self._reader).video

    def close(self) -> None:
        self._reader.close()

    @property
    def times(self) -> NDArray[np.float64]:
        return self._video.index.times

    @property
    def duration(self) -> float:
        return self._video.index.stream.duration

    def before(self, seconds: float) -> int:
        """How many frames begin before this time."""
        return frames_before(self._video.index, seconds)

    def at(self, times: NDArray[np.float64]) -> Numbers:
        """The frame on screen at each time."""
        return frames_at(self._video, times, 0)

    def between(self, start: float, end: float, count: int | None) -> Numbers:
        """The frames that begin in this span, or `count` of them, evenly spaced."""
        return Sampling(count=count, start=start, end=end).frames(self._video)

    def view(self, frame: int, clip_index: int, aug_index: int) -> ClipView:
        stream = self._video.index.stream
        upright, square = stream.upright_size, stream.square_size
        return ClipView(*upright, clip_index, aug_index, None if square == upright else square)

    def size(self, plan: ClipPlan) -> int:
        return len(plan.frames) * self._settings(plan).conversion.frame_bytes

    def _settings(self, plan: ClipPlan) -> Settings:
        video, settings = core_of(self._reader)
        if plan.format == settings.format:
            return settings
        try:
            return video.reformat(settings, plan.format)
        except ValueError as error:
            raise ValueError(f"{video.name}: {error}") from error

    def allocate(self, plans: Sequence[ClipPlan]) -> list[Any]:
        return [self._video.allocate((len(p.frames),), self._settings(p), "torch") for p in plans]

    def read(
        self,
        plans: Sequence[ClipPlan],
        batches: Sequence[Any],
        later: Sequence[ClipPlan],
        call: Read | None,
    ) -> list[Callable[[], Any]]:
        """In one pass, which also serves the clips that come `later`. Each comes on call."""
        video, settings = core_of(self._reader)
        destinations = Destinations()
        for plan, batch in zip(plans, batches, strict=True):
            if len(plan.frames):
                destinations.add(plan.frames.tolist(), self._settings(plan).conversion, batch)
        ahead = [
            f for plan in later if plan.format == plans[0].format for f in plan.frames.tolist()
        ]
        if call:
            video.prefetch(destinations.slots)
            video.session(settings.ctx).is_read_again = False
        video.fill(destinations, settings, call, ahead)
        return [
            _giving(batch.finish(False) if len(plan.frames) else None)
            for plan, batch in zip(plans, batches, strict=True)
        ]


def _giving(frames: Any) -> Callable[[], Any]:
    return lambda: frames
