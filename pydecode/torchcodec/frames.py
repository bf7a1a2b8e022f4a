"""What the decoders return."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


class Listed:
    """Prints a field on each line; of `data`, just the shape."""

    def __repr__(self) -> str:
        lines = [
            f"  data (shape): {value.shape}" if name == "data" else f"  {name}: {value}"
            for name, value in vars(self).items()
        ]
        return "\n".join([f"{type(self).__name__}:", *lines, ""])


def _check_axes(data: Any, count: int) -> None:
    if data.ndim != count:
        raise ValueError(f"data must be {count}-dimensional, not of shape {tuple(data.shape)}")


@dataclass(repr=False)
class Frame(Listed):
    data: Any
    pts_seconds: float
    duration_seconds: float

    def __post_init__(self) -> None:
        _check_axes(self.data, 3)
        self.pts_seconds = float(self.pts_seconds)
        self.duration_seconds = float(self.duration_seconds)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.pts_seconds, self.duration_seconds))


@dataclass(repr=False)
class FrameBatch(Listed):
    """The times are float64 tensors on the CPU, with the axes that `data` has before a frame's."""

    data: Any
    pts_seconds: Any
    duration_seconds: Any

    def __post_init__(self) -> None:
        shape = tuple(self.data.shape)
        if len(shape) < 3:
            raise ValueError(f"data must be at least 3-dimensional, not of shape {shape}")
        others = tuple(self.pts_seconds.shape), tuple(self.duration_seconds.shape)
        if others != (shape[:-3], shape[:-3]):
            raise ValueError(
                f"the leading dimensions of data, {shape}, do not match the times', {others}"
            )

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, key: Any) -> FrameBatch:
        return type(self)(self.data[key], self.pts_seconds[key], self.duration_seconds[key])

    def __iter__(self) -> Iterator[FrameBatch]:
        return (self[at] for at in range(len(self)))


@dataclass(repr=False)
class AudioSamples(Listed):
    data: Any
    pts_seconds: float
    duration_seconds: float
    sample_rate: int

    def __post_init__(self) -> None:
        _check_axes(self.data, 2)
        self.pts_seconds, self.sample_rate = float(self.pts_seconds), int(self.sample_rate)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.pts_seconds, self.duration_seconds, self.sample_rate))
