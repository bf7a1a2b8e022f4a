"""A folder of numbered images, read as a video."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pydecode.data.clip_plan import ClipPlan
from pydecode.data.formats import ClipView
from pydecode.data.video_frames import VideoFrames
from pydecode.errors import DecodeError, open_error
from pydecode.sampling import ROUNDING, Numbers
from pydecode.source.listing import files_under, is_clutter, is_video
from pydecode.video import VideoReader

# pytorchvideo's assumption.
FPS = 30
IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm")


def _natural_order(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_EXTENSIONS) and not is_clutter(name)


def videos_and_frame_folders(root: str) -> list[str]:
    """Those below a folder, but no images that were taken from the videos there."""
    files = list(files_under(root))
    videos = list(filter(is_video, files))
    stems = {os.path.splitext(os.path.basename(path))[0] for path in videos}
    counts, left_out = Counter[str](), {root, *map(os.path.dirname, videos)}
    for folder, name in map(os.path.split, files):
        if _is_image(name) and re.search("[0-9]", stem := os.path.splitext(name)[0]):
            counts[folder] += 1
            if stem in stems or os.path.basename(folder) in stems:
                left_out.add(folder)
    return videos + [folder for folder, n in counts.items() if n > 1 and folder not in left_out]


class FrameFolder:
    """It has the methods of `VideoFrames`."""

    def __init__(self, folder: str, reader_options: Mapping[str, Any]) -> None:
        try:
            images = sorted(filter(_is_image, os.listdir(folder)), key=_natural_order)
        except OSError as error:
            raise open_error(folder, error) from None
        if not images:
            raise open_error(folder, "it is a folder without images")
        self._paths = [os.path.join(folder, name) for name in images]
        self._reader_options = {**reader_options, "index": False, "output": "torch"}
        self.times, self.duration = np.arange(len(images)) / FPS, len(images) / FPS

    def close(self) -> None:
        """No file is open between clips."""

    def before(self, seconds: float) -> int:
        return math.ceil((seconds - ROUNDING) * FPS)

    def at(self, times: NDArray[np.float64]) -> Numbers:
        return np.floor((times + ROUNDING) * FPS).astype(np.int64)

    def between(self, start: float, end: float, count: int | None) -> Numbers:
        first, stop = self.before(start), self.before(end)
        if count is None:
            return np.arange(first, stop, dtype=np.int64)
        # A span so short that no frame begins in it still shows one.
        last = max(stop - 1, 0)
        first = min(first, last)
        return first + np.arange(count, dtype=np.int64) * (last - first) // max(count - 1, 1)

    def view(self, frame: int, clip_index: int, aug_index: int) -> ClipView:
        with VideoReader(self._paths[frame], index=False) as reader:
            return VideoFrames(reader).view(0, clip_index, aug_index)

    def size(self, plan: ClipPlan) -> int:
        """A pass holds none of the images."""
        return 0

    def allocate(self, plans: Sequence[ClipPlan], *_: object) -> list[Any]:
        return []

    def read(self, plans: Sequence[ClipPlan], *_: object) -> list[Callable[[], Any]]:
        """Images share no work, so each clip's are read when it is due."""
        return [partial(self._frames, plan) for plan in plans]

    def _frames(self, plan: ClipPlan) -> Any:
        images = {number: self._image(number, plan) for number in set(plan.frames.tolist())}
        frames = [images[number] for number in plan.frames.tolist()]
        for number, frame in zip(plan.frames, frames, strict=True):
            if frame.shape != frames[0].shape:
                first, path = self._paths[plan.frames[0]], self._paths[number]
                raise DecodeError(f"Error reading {path}: its size differs from that of {first}")
        return torch.stack(frames) if frames else None

    def _image(self, number: int, plan: ClipPlan) -> Any:
        options: dict[str, Any] = {**self._reader_options, "format": plan.format}
        with VideoReader(self._paths[number], **options) as reader:
            return reader[0]
