"""The frames of a video file, read through the core."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pydecode._devices.cpu import HostBatch
from pydecode._devices.interface import Batch
from pydecode._read.destinations import Destinations
from pydecode._read.scheduler import Read
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import CPU
from pydecode.data.batch_rows import BatchRows
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.formats import ClipView
from pydecode.format import Conversion
from pydecode.sampling import Numbers, Sampling, frames_at, frames_before
from pydecode.video import VideoReader, core_of


class _Room(NamedTuple):
    batch: Batch
    conversion: Conversion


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

    def allocate(self, plans: Sequence[ClipPlan], rows: BatchRows | None, axes: str) -> list[_Room]:
        return [self._room(plan, rows, axes) for plan in plans]

    def _room(self, plan: ClipPlan, rows: BatchRows | None, axes: str) -> _Room:
        settings, count = self._settings(plan), len(plan.frames)
        conversion, row = settings.conversion, None
        # Without a format, the frames are yet to become floats.
        if rows and plan.format and count and settings.ctx.device_type == CPU:
            sides = {"T": count, **dict(zip(conversion.layout, conversion.shape, strict=True))}
            row = rows.take(tuple(sides[axis] for axis in axes), conversion.dtype)
        if row is None:
            return _Room(self._video.allocate((count,), settings, "torch"), conversion)
        frames = torch.from_numpy(row).permute(*map(axes.index, "T" + conversion.layout))
        layout, plane_bytes = "HWC" if axes == "THWC" else "CHW", row.strides[0] * (axes == "CTHW")
        conversion = replace(conversion, layout=layout, plane_bytes=plane_bytes)
        return _Room(HostBatch(row, "torch", frames), conversion)

    def read(
        self,
        plans: Sequence[ClipPlan],
        rooms: Sequence[_Room],
        later: Sequence[ClipPlan],
        call: Read | None,
    ) -> list[Callable[[], Any]]:
        """In one pass, which also serves the clips that come `later`. Each comes on call."""
        video, settings = core_of(self._reader)
        destinations = Destinations()
        for plan, (batch, conversion) in zip(plans, rooms, strict=True):
            if len(plan.frames):
                destinations.add(plan.frames.tolist(), conversion, batch)
        ahead = [
            f for plan in later if plan.format == plans[0].format for f in plan.frames.tolist()
        ]
        if call:
            video.prefetch(destinations.slots)
            video.session(settings.ctx).is_read_again = False
        video.fill(destinations, settings, call, ahead)
        return [
            _giving(batch.finish(False) if len(plan.frames) else None)
            for plan, (batch, _) in zip(plans, rooms, strict=True)
        ]


def _giving(frames: Any) -> Callable[[], Any]:
    return lambda: frames
