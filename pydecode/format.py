"""What a frame looks like when it is handed over: size, crop, channels, type and layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._base.arguments import natural_number, one_of, positive_integer
from pydecode._base.lazy import lazy

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "area")
CHANNELS = ("rgb", "bgr", "gray")
DTYPES = ("uint8", "uint16", "float16", "float32")
LAYOUTS = ("HWC", "CHW")


def _dtype_name(dtype: Any) -> str:
    """Also takes NumPy's and torch's types."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    return one_of("dtype", name, DTYPES)


def _crop_numbers(crop: Any) -> int | tuple[int, ...]:
    if np.ndim(crop) == 0:
        return positive_integer("crop", crop)
    if len(crop) not in (2, 4):
        raise ValueError(
            f"crop must be a side, (height, width) or (top, left, height, width); not {crop!r}"
        )
    corner = [natural_number("a crop's top and left", value) for value in crop[:-2]]
    return (*corner, *(positive_integer("a crop's size", value) for value in crop[-2:]))


def _per_channel(name: str, values: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(np.asarray(values, np.float64).ravel().tolist())
    if len(numbers) not in (1, count) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} must be one finite number, or one per channel; not {values!r}")
    return numbers * (count // len(numbers))


@dataclass(frozen=True)
class FrameFormat:
    """How frames are prepared, during conversion: resize, then crop, then normalise.

    Args:
        short_side: Resize so that the shorter side has this length; the longer is rounded down.
        crop: A side or `(height, width)`, centred; or `(top, left, height, width)`.
        interpolation: "nearest", "bilinear", "bicubic" or "area". All but the first antialias.
        channels: "rgb", "bgr" or "gray". Gray keeps a channel axis of 1.
        dtype: "uint8", "uint16", "float16" or "float32". Floats run from 0 to 1.
        layout: "HWC" or "CHW". Both are contiguous.
        mean: Subtracted from float output: one number, or one per output channel.
        std: Divides float output, after `mean`.
    """

    short_side: int | None = None
    crop: int | Sequence[int] | None = None
    interpolation: str = "bilinear"
    channels: str = "rgb"
    dtype: Any = "uint8"
    layout: str = "HWC"
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        one_of("interpolation", self.interpolation, INTERPOLATIONS)
        one_of("channels", self.channels, CHANNELS)
        one_of("layout", self.layout, LAYOUTS)
        plain: dict[str, Any] = {"dtype": _dtype_name(self.dtype)}
        if self.short_side is not None:
            plain["short_side"] = positive_integer("short_side", self.short_side)
        if self.crop is not None:
            plain["crop"] = _crop_numbers(self.crop)
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values is not None:
                if not plain["dtype"].startswith("float"):
                    raise ValueError(f"{name} needs dtype float16 or float32")
                plain[name] = _per_channel(name, values, 1 if self.channels == "gray" else 3)
        if 0 in plain.get("std", ()):
            raise ValueError("std must not be 0")
        for name, value in plain.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Orientation:
    """How to make a picture upright. The steps apply in this order."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False


@dataclass(frozen=True)
class Conversion:
    """A FrameFormat worked out for one video: all that a converter, on any device, has to know.

    Each picture, whatever its size, is turned upright and resized to `resized_height` by
    `resized_width`; the frame is the `height` by `width` part of that at (`top`, `left`).
    """

    orientation: Orientation
    resized_height: int
    resized_width: int
    top: int
    left: int
    height: int
    width: int
    interpolation: str
    channels: str
    dtype: str
    layout: str
    # Per output channel. A float sample is (value from 0 to 1 - mean) / std.
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        depth = len(self.mean)
        if self.layout == "CHW":
            return depth, self.height, self.width
        return self.height, self.width, depth

    @property
    def sample_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize

    @lazy
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * self.sample_bytes

    def _samples(self, values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Turn values from 0 to 1 into output samples, a row for each channel."""
        samples = (values - np.array(self.mean)[:, None]) / np.array(self.std)[:, None]
        if self.dtype.startswith("uint"):
            samples = np.rint(samples * np.iinfo(self.dtype).max)
        return samples.astype(self.dtype)

    def sample_table(self, white: int) -> bytes:
        """For each channel, the output sample for every value of as many bits as `white` has."""
        return self._samples(np.minimum(np.arange(2 ** white.bit_length()) / white, 1)).tobytes()

    def black_frame(self) -> np.ndarray[Any, Any]:
        pixel = self._samples(np.zeros(1))[:, 0]
        return np.full(self.shape, pixel[:, None, None] if self.layout == "CHW" else pixel)


def plan_conversion(
    frame_format: FrameFormat,
    orientation: Orientation,
    upright: tuple[int, int],
    asked: tuple[int, int],
) -> Conversion:
    """Sizes are (height, width). In `asked`, a number below 1 leaves that axis as it is."""
    height, width = (new if new > 0 else old for new, old in zip(asked, upright, strict=True))
    if side := frame_format.short_side:
        if max(asked) > 0:
            raise ValueError("give either short_side, or width and height")
        height, width = (length * side // min(upright) for length in upright)
    crop = frame_format.crop or (height, width)
    *corner, crop_height, crop_width = (crop, crop) if isinstance(crop, int) else crop
    top, left = corner or ((height - crop_height) // 2, (width - crop_width) // 2)
    if not (0 <= top <= height - crop_height and 0 <= left <= width - crop_width):
        raise ValueError(f"crop {crop} does not fit in a frame of height {height}, width {width}")
    depth = 1 if frame_format.channels == "gray" else 3
    return Conversion(
        orientation,
        height,
        width,
        top,
        left,
        crop_height,
        crop_width,
        frame_format.interpolation,
        frame_format.channels,
        frame_format.dtype,
        frame_format.layout,
        _per_channel("mean", frame_format.mean or 0, depth),
        _per_channel("std", frame_format.std or 1, depth),
    )
