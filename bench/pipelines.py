"""Three ways to feed training, which all give the same normalised clips."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from bench.readers.base import MEAN, STD

FRAMES, STRIDE = 16, 4
SHORT_SIDE, CROP = 256, 224
STATUS = Path("/proc/self/status")

Sample = dict[str, Any]


@dataclass(frozen=True)
class Clip:
    number: int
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


class _ListedClips:
    """A clip sampler that takes each video's clips from the list, so that all read the same."""

    def __init__(self) -> None:
        self.given = 0

    def __call__(self, last: object, duration: object, entry: Sample) -> tuple[Any, ...]:
        clips, place = entry["clips"], self.given
        self.given = (place + 1) % len(clips)
        return clips[place].start, clips[place].end, place, 0, not self.given

    def reset(self) -> None:
        self.given = 0


def _by_video(clips: Sequence[Clip]) -> list[list[Clip]]:
    return [list(group) for _, group in groupby(clips, lambda clip: clip.path)]


def _entries(clips: Sequence[Clip]) -> list[tuple[str, Sample]]:
    return [(str(group[0].path), {"clips": group}) for group in _by_video(clips)]


def _number(sample: Sample) -> int:
    return int(sample["clips"][sample["clip_index"]].number)


def _pydecode(clips: Sequence[Clip], index: str | bool) -> Any:
    from pydecode import FrameFormat
    from pydecode.data import LabeledVideoDataset

    return LabeledVideoDataset(
        _entries(clips),
        _ListedClips(),
        transform=lambda sample: _finished(sample["video"], _number(sample)),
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
        return _finished(_normalised(cropped(video)), _number(sample))

    return LabeledVideoDataset(
        _entries(clips), _ListedClips(), transform=transform, decode_audio=False
    )


def plain_decord(clips: Sequence[Clip], size: tuple[int, int]) -> Any:
    """It opens each video once, and reads its clips in the order of time."""
    import decord
    from torch.utils.data import IterableDataset, get_worker_info

    height, width = (-1, -1) if resized(*size) == size else resized(*size)

    class Dataset(IterableDataset):  # type: ignore[misc]
        def __iter__(self) -> Iterator[Sample]:
            worker = get_worker_info()
            decord.bridge.set_bridge("torch")
            for group in _by_video(clips)[worker.id :: worker.num_workers]:
                reader = decord.VideoReader(
                    str(group[0].path), width=width, height=height, num_threads=1
                )
                for clip in sorted(group, key=lambda clip: clip.first):
                    video = reader.get_batch(list(clip.indices)).permute(3, 0, 1, 2)
                    yield _finished(_normalised(cropped(video)), clip.number)

    return Dataset()


# From the clips and the videos' (height, width) to a dataset.
Pipeline = Callable[[Sequence[Clip], tuple[int, int]], Any]
