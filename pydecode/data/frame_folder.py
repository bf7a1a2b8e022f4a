"""A folder of numbered images, read as a video."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from pydecode.data.clip_sampling import Seconds
from pydecode.data.clipping import Clip, Clipping, Plan, choose_format
from pydecode.data.formats import ClipView
from pydecode.errors import DecodeError, open_error
from pydecode.sampling import ROUNDING
from pydecode.source.listing import is_clutter
from pydecode.video import VideoReader, core_of

# pytorchvideo's assumption.
FPS = 30
IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm")


def _natural_order(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]


class FrameFolder:
    def __init__(self, folder: str, num_frames: int | None, **reader_options: Any) -> None:
        try:
            names = [name for name in os.listdir(folder) if not is_clutter(name)]
        except OSError as error:
            raise open_error(folder, error) from None
        images = [name for name in names if name.lower().endswith(IMAGE_EXTENSIONS)]
        if not images:
            raise open_error(folder, "it is a folder without images")
        self._paths = [os.path.join(folder, name) for name in sorted(images, key=_natural_order)]
        self._num_frames, self._clipping = num_frames, Clipping.take_from(reader_options)
        self._format = reader_options.pop("format", None)
        self._reader_options = {**reader_options, "index": False, "output": "torch"}
        self.name, self.duration = PurePath(folder).name, len(images) / FPS

    def close(self) -> None:
        """No file is open between clips."""

    def plan(self, start_sec: Seconds, end_sec: Seconds, *numbers: int) -> Plan:
        start, end = max(float(start_sec), 0), min(float(end_sec), self.duration)
        frames = np.arange(*(math.ceil((time - ROUNDING) * FPS) for time in (start, end)))
        if self._clipping.frame_stride:
            frames = self._clipping.strided(frames, self._num_frames, len(self._paths))
        elif self._num_frames and len(frames):
            steps = np.arange(self._num_frames) * (len(frames) - 1)
            frames = frames[steps // max(self._num_frames - 1, 1)]
        view = ClipView(0, 0)
        if callable(self._format) and len(frames):
            with VideoReader(self._paths[frames[0]], index=False) as reader:
                view = ClipView.of(core_of(reader)[0].index.stream, *numbers)
        chosen = choose_format(self._format, view) if len(frames) else None
        return Plan(start, end, frames, chosen, 0)

    def allocate(self, plans: Sequence[Plan]) -> list[Any]:
        return []

    def read(
        self, plans: Sequence[Plan], batches: Any, later: Any = (), crew: Any = None
    ) -> list[Callable[[], Clip]]:
        """Images share no work, so each clip's are read when it is due."""
        return [partial(self._clip, plan) for plan in plans]

    def _clip(self, plan: Plan) -> Clip:
        images = {number: self._image(number, plan) for number in set(plan.frames.tolist())}
        frames = [images[number] for number in plan.frames.tolist()]
        for number, frame in zip(plan.frames, frames, strict=True):
            if frame.shape != frames[0].shape:
                first, path = self._paths[plan.frames[0]], self._paths[number]
                raise DecodeError(f"Error reading {path}: its size differs from that of {first}")
        video = torch.stack(frames) if frames else None
        return self._clipping.finish(plan, video, plan.frames / FPS, None)

    def _image(self, number: int, plan: Plan) -> Any:
        with VideoReader(self._paths[number], format=plan.format, **self._reader_options) as reader:
            return reader[0]
