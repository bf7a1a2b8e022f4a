"""torchcodec, in the layout in which it decodes, and with the faster of its two ways to resize."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torchcodec
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

from bench.readers.base import Reader, Settings

RESIZERS = TRANSFORM, INTERPOLATE = ("its Resize transform", "torch's antialiased interpolate")


class Exact(Reader):
    """The default mode, and the one that promises frame i for index i."""

    seek_mode = "exact"
    resizer = TRANSFORM

    def __init__(self, path: Path | str, settings: Settings) -> None:
        size = (settings.side, settings.side) if settings.side else None
        self._size_afterwards = size if self.resizer == INTERPOLATE else None
        self._video = VideoDecoder(
            path,
            dimension_order="NHWC",
            num_ffmpeg_threads=settings.threads,
            seek_mode=self.seek_mode,
            transforms=[Resize(size)] if size and self.resizer == TRANSFORM else None,
        )

    @classmethod
    def version(cls) -> str:
        return str(torchcodec.__version__)

    @classmethod
    def prepare(cls, settings: Settings) -> None:
        torch.set_num_threads(settings.threads)

    @classmethod
    def tune(cls, path: Path | str, settings: Settings) -> str | None:
        """The transform is the documented way, but with some FFmpeg builds it is the slower."""
        if not settings.side:
            return None
        trials = []
        for resizer in RESIZERS * 2:
            cls.resizer = resizer
            reader = cls(path, settings)
            start = time.perf_counter()
            reader.batch(range(min(8, len(reader))))
            trials.append((time.perf_counter() - start, resizer))
        cls.resizer = min(trials)[1]
        return f"resized with {cls.resizer}, the faster in a trial"

    def __len__(self) -> int:
        return len(self._video)

    def frame(self, index: int) -> Any:
        frame = self._video[index]
        return self._resized(frame[None])[0] if self._size_afterwards else frame

    def batch(self, indices: Sequence[int]) -> Any:
        if isinstance(indices, range):
            frames = self._video[indices.start : indices.stop : indices.step]
        else:
            frames = self._video.get_frames_at(indices).data
        return self._resized(frames) if self._size_afterwards else frames

    def _resized(self, frames: Any) -> Any:
        # Both permutations are views, and torch has a vector path for uint8 in this memory order.
        return torch.nn.functional.interpolate(
            frames.permute(0, 3, 1, 2), self._size_afterwards, mode="bilinear", antialias=True
        ).permute(0, 2, 3, 1)


class Approximate(Exact):
    """Skips the scan, and works out where a frame is from the average rate."""

    seek_mode = "approximate"
