"""What the benchmarks ask of a reader."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# ImageNet's.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    side: int | None = None  # Resize to a square of this side.
    normalised: bool = False  # Batches are contiguous float32 CHW, with MEAN and STD applied.
    bgr: bool = False  # Only pydecode and OpenCV are asked for it.
    by_format: bool = False  # pydecode is given the side in a FrameFormat, not as decord is.


class Reader(ABC):
    """An open video. Frames come in the library's own array type, so that no copy is timed."""

    @abstractmethod
    def __init__(self, path: Path | str, settings: Settings) -> None: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self, index: int) -> Any:
        """Return one RGB frame, HWC."""

    @abstractmethod
    def batch(self, indices: Sequence[int]) -> Any:
        """Return RGB frames, NHWC."""

    @classmethod
    @abstractmethod
    def version(cls) -> str: ...

    @classmethod  # noqa: B027
    def prepare(cls, settings: Settings) -> None:
        """Set the process up for the next open. This is not timed."""

    @classmethod
    def tune(cls, path: Path | str, settings: Settings) -> str | None:
        """Choose among the library's ways of doing a job, off the clock, and say which won."""
        return None

    def normalised_batch(self, indices: Sequence[int]) -> Any:
        """Do what torchvision's ToDtype and Normalize do, with a single new buffer."""
        import torch

        pixels = self.as_tensor(self.batch(indices)).permute(0, 3, 1, 2)
        floats = pixels.to(torch.float32, memory_format=torch.contiguous_format)
        mean, std = (torch.tensor(values).view(3, 1, 1) * 255 for values in (MEAN, STD))
        return floats.sub_(mean).div_(std)

    @classmethod
    def open_many(cls, paths: Sequence[Path], settings: Settings) -> Any:
        """For `read_many`. This is not timed."""
        return [cls(path, settings) for path in paths]

    @classmethod
    def read_many(cls, opened: Any, settings: Settings, requests: Sequence[Sequence[int]]) -> Any:
        """A batch from each video."""
        return [reader.batch(request) for reader, request in zip(opened, requests, strict=True)]

    def sample(self, every: float, tolerance: float, exact: Sequence[int]) -> tuple[Any, Any]:
        """Return the indices and frames at an interval. `exact` is the answer without tolerance."""
        return exact, self.batch(exact)

    def forwards(self) -> Iterator[Any]:
        return map(self.frame, range(len(self)))

    def backwards(self) -> Iterator[Any]:
        return map(self.frame, reversed(range(len(self))))

    def packets_decoded(self) -> int | None:
        return None

    def close(self) -> None:  # noqa: B027
        """Most libraries have no such call, and close when the last reference goes."""

    @staticmethod
    def as_numpy(frames: Any) -> NDArray[Any]:
        return np.asarray(frames)

    @staticmethod
    def as_tensor(frames: Any) -> Any:
        import torch

        return torch.as_tensor(frames)
