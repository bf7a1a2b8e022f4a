"""Three ways to feed training, which all give the same normalised clips."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.readers.base import MEAN, STD

FRAMES, STRIDE = 16, 4
SHORT_SIDE, CROP = 256, 224
STATUS = Path("/proc/self/status")

Sample = dict[str, Any]


@dataclass(frozen=True)
class Clip:
    path: Path
    first: int
    start: float
    end: float

    @property
    def indices(self) -> range:
        return range(self.first, self.first + FRAMES * STRIDE, STRIDE)


def resized(height: int, width: int) -> tuple[int, int]:
    shorter = min(height, width)
    return height * SHORT_SIDE // shorter, width * SHORT_SIDE // shorter


def cropped(frames: Any) -> Any:
    """Take the centre of the last two axes."""
    top, left = ((length - CROP) // 2 for length in frames.shape[-2:])
    return frames[..., top : top + CROP, left : left + CROP]


def _normalised(video: Any) -> Any:
    """From (C, T, H, W) in 8-bit levels, with a single new buffer."""
    import torch

    floats = video.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    mean, std = (torch.tensor(values).view(3, 1, 1, 1) * 255 for values in (MEAN, STD))
    return floats.sub_(mean).div_(std)


def _finished(video: Any, number: int) -> Sample:
    """Each sample says how much memory its worker holds, shared batches and code aside."""
    held = re.search(r"RssAnon:\s+(\d+)", STATUS.read_text()) if STATUS.exists() else None
    memory = int(held[1]) * 1024 if held else 0
    return {"video": video, "number": number, "worker": os.getpid(), "memory": memory}


class _ListedClip:
    """A clip sampler that takes each video's clip from the list, so that all read the same."""

    def __call__(self, last: object, duration: object, entry: Sample) -> tuple[Any, ...]:
        return entry["clip"].start, entry["clip"].end, 0, 0, True

    def reset(self) -> None:
        pass


def _entries(clips: Sequence[Clip]) -> list[tuple[str, Sample]]:
    return [(str(clip.path), {"clip": clip}) for clip in clips]


def _pydecode(clips: Sequence[Clip], index: str | bool) -> Any:
    from pydecode import FrameFormat
    from pydecode.data import LabeledVideoDataset

    return LabeledVideoDataset(
        _entries(clips),
        _ListedClip(),
        transform=lambda sample: _finished(sample["video"], sample["video_index"]),
        decode_audio=False,
        num_frames=FRAMES,
        format=FrameFormat(SHORT_SIDE, CROP, dtype="float32", layout="CHW", mean=MEAN, std=STD),
        num_threads=1,
        index=index,
    )


def pydecode_stored(clips: Sequence[Clip], size: tuple[int, int]) -> Any:
    return _pydecode(clips, "auto")


def pydecode_cold(clips: Sequence[Clip], size: tuple[int, int]) -> Any:
    return _pydecode(clips, False)


def pytorchvideo(clips: Sequence[Clip], size: tuple[int, int]) -> Any:
    """Its own transforms do not import beside current torchvision, so these stand in."""
    import torch
    from pytorchvideo.data import LabeledVideoDataset

    def transform(sample: Sample) -> Sample:
        video = sample["video"]
        video = video[:, torch.linspace(0, video.shape[1] - 1, FRAMES).round().long()]
        if resized(*size) != size:
            video = torch.nn.functional.interpolate(video, resized(*size), mode="bilinear")
        return _finished(_normalised(cropped(video)), sample["video_index"])

    return LabeledVideoDataset(
        _entries(clips), _ListedClip(), transform=transform, decode_audio=False
    )


class _DecordDataset:
    def __init__(self, clips: Sequence[Clip], size: tuple[int, int]) -> None:
        self.clips = clips
        self.height, self.width = (-1, -1) if resized(*size) == size else resized(*size)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, number: int) -> Sample:
        import decord

        clip = self.clips[number]
        decord.bridge.set_bridge("torch")
        reader = decord.VideoReader(
            str(clip.path), width=self.width, height=self.height, num_threads=1
        )
        video = reader.get_batch(list(clip.indices)).permute(3, 0, 1, 2)
        return _finished(_normalised(cropped(video)), number)


# From the clips and the videos' (height, width) to a dataset.
Pipeline = Callable[[Sequence[Clip], tuple[int, int]], Any]

plain_decord: Pipeline = _DecordDataset
