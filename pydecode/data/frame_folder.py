"""A folder of numbered images, read as a video."""

from __future__ import annotations

import math
import os
import re
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from pydecode.data.clip_sampling import Seconds
from pydecode.data.encoded_video import Clip, as_clip_tensor
from pydecode.errors import DecodeError, open_error
from pydecode.sampling import ROUNDING
from pydecode.source.listing import is_clutter
from pydecode.video import VideoReader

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
        self._num_frames = num_frames
        self._reader_options = {**reader_options, "index": False, "output": "torch"}
        self.name, self.duration = PurePath(folder).name, len(images) / FPS

    def close(self) -> None:
        """No file is open between clips."""

    def get_clip(self, start_sec: Seconds, end_sec: Seconds) -> Clip:
        times = max(float(start_sec), 0), min(float(end_sec), self.duration)
        numbers = np.arange(*(math.ceil((time - ROUNDING) * FPS) for time in times))
        if not len(numbers):
            return {"video": None, "audio": None}
        if self._num_frames:
            steps = np.arange(self._num_frames) * (len(numbers) - 1)
            numbers = numbers[steps // max(self._num_frames - 1, 1)]
        images = {path: self._image(path) for path in {self._paths[i] for i in numbers}}
        frames = [images[self._paths[i]] for i in numbers]
        for number, frame in zip(numbers, frames, strict=True):
            if frame.shape != frames[0].shape:
                first, path = self._paths[numbers[0]], self._paths[number]
                raise DecodeError(f"Error reading {path}: its size differs from that of {first}")
        video = as_clip_tensor(torch.stack(frames), self._reader_options.get("format"))
        return {"video": video, "audio": None}

    def _image(self, path: str) -> Any:
        with VideoReader(path, **self._reader_options) as reader:
            return reader[0]
