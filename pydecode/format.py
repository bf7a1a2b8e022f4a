"""What a frame looks like when it is handed over: size, crop, channels, type and layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pydecode._base.arguments import natural_number, one_of, positive_integer
from pydecode._base.colour import Tags
from pydecode._base.lazy import lazy

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "area")
# With the number of each.
CHANNELS = {"rgb": 3, "bgr": 3, "gray": 1, "rgba": 4}
FITS = ("cover", "pad")
DTYPES = ("uint8", "uint16", "float16", "float32")
LAYOUTS = ("HWC", "CHW")
CONVERTERS = ("pydecode", "swscale")
RESIZERS = ("short_side", "long_side", "size")
SWITCHES = ("flip", "square_pixels", "tone_map", "deinterlace")
CACHED_CONVERSIONS = 64
BOX_FORMS = {1: "a side", 2: "(height, width)", 4: "(top, left, height, width)"}


def _dtype_name(dtype: Any) -> str:
    """Also takes NumPy's and torch's types."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    return one_of("dtype", name, DTYPES)


def _box(name: str, box: Any, counts: Sequence[int]) -> int | tuple[int, ...]:
    if np.ndim(box) == 0 and 1 in counts:
        return positive_integer(name, box)
    if np.ndim(box) != 1 or len(box) not in set(counts) - {1}:
        *others, last = (BOX_FORMS[count] for count in counts)
        forms = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"{name} must be {forms}; not {box!r}")
    corner = [natural_number(f"a {name}'s top and left", value) for value in box[:-2]]
    return (*corner, *(positive_integer(f"a {name}'s size", value) for value in box[-2:]))


def _per_channel(name: str, values: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(np.asarray(values, np.float64).ravel().tolist())
    if len(numbers) not in (1, count) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} must be one finite number, or one per channel; not {values!r}")
    return numbers * (count // len(numbers))


@dataclass(frozen=True)
class FrameFormat:
    """How frames are prepared, during conversion: region, resize, crop, flip, normalise.

    Args:
        short_side: Resize so that the shorter side has this length; the longer is rounded down.
        crop: A side or `(height, width)`, centred; or `(top, left, height, width)`.
        interpolation: "nearest", "bilinear", "bicubic" or "area". All but the first antialias.
        channels: "rgb", "bgr", "gray" or "rgba". Gray keeps a channel axis of 1. Alpha is opaque
            where the decoder gives none.
        dtype: "uint8", "uint16", "float16" or "float32". Floats run from 0 to 1.
        layout: "HWC" or "CHW". Both are contiguous.
        mean: Subtracted from float output: one number, or one per output channel.
        std: Divides float output, after `mean`.
        size: Resize to this `(height, width)`, or to a square of this side.
        long_side: Resize so that the longer side has this length; the shorter is rounded down.
        region: Take this `(top, left, height, width)` of the upright picture, before resizing.
        flip: Mirror the finished frame, left to right.
        square_pixels: Stretch the picture by its pixel aspect, before any size is worked out.
        tone_map: Turn HDR (PQ or HLG) into SDR in BT.709. SDR is left as it is.
        deinterlace: Build an interlaced frame from its first field. Others are left as they are.
        converter: "pydecode" gives the same bytes on every machine and device, and "swscale" those
            of the ffmpeg program. None is "pydecode" if the format resizes, or on a GPU.
        max_pixels: Shrink to at most this area, keeping the shape.
        multiple_of: Round both sides of the resized picture to a multiple of this.
        fit: With `size`, "cover" keeps the shape and cuts out the middle, and "pad" keeps it and
            adds black bars. None stretches.
    """

    short_side: int | None = None
    crop: int | Sequence[int] | None = None
    interpolation: str = "bilinear"
    channels: str = "rgb"
    dtype: Any = "uint8"
    layout: str = "HWC"
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    size: int | Sequence[int] | None = None
    long_side: int | None = None
    region: Sequence[int] | None = None
    flip: bool = False
    square_pixels: bool = False
    tone_map: bool = False
    deinterlace: bool = False
    converter: str | None = None
    max_pixels: int | None = None
    multiple_of: int = 1
    fit: str | None = None

    def __post_init__(self) -> None:
        one_of("interpolation", self.interpolation, INTERPOLATIONS)
        one_of("channels", self.channels, list(CHANNELS))
        one_of("layout", self.layout, LAYOUTS)
        if self.converter is not None:
            one_of("converter", self.converter, CONVERTERS)
        plain: dict[str, Any] = {"dtype": _dtype_name(self.dtype)}
        for name in SWITCHES:
            if (value := getattr(self, name)) not in (False, True):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            plain[name] = bool(value)
        if self.fit is not None and one_of("fit", self.fit, FITS) and self.size is None:
            raise ValueError(f"fit={self.fit!r} needs a size to fit the picture to")
        step = plain["multiple_of"] = positive_integer("multiple_of", self.multiple_of)
        if self.max_pixels is not None:
            plain["max_pixels"] = positive_integer("max_pixels", self.max_pixels)
            if plain["max_pixels"] < step**2:
                raise ValueError(f"max_pixels must be at least {step}x{step}, for multiple_of")
        if len(resizers := [name for name in self.resizers if name in RESIZERS]) > 1:
            raise ValueError(f"give one of {', '.join(RESIZERS)}; not {' and '.join(resizers)}")
        for name in ("short_side", "long_side"):
            if name in resizers:
                plain[name] = positive_integer(name, getattr(self, name))
        for name, counts in ("crop", (1, 2, 4)), ("size", (1, 2)), ("region", (4,)):
            if (value := getattr(self, name)) is not None:
                plain[name] = _box(name, value, counts)
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values is not None:
                if not plain["dtype"].startswith("float"):
                    raise ValueError(f"{name} needs dtype float16 or float32")
                plain[name] = _per_channel(name, values, CHANNELS[self.channels])
        if 0 in plain.get("std", ()):
            raise ValueError("std must not be 0")
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def resizers(self) -> list[str]:
        names = [name for name in (*RESIZERS, "max_pixels") if getattr(self, name) is not None]
        return names + ["multiple_of"] * (self.multiple_of != 1)


def check_format(frame_format: object) -> None:
    if not isinstance(frame_format, FrameFormat | None):
        raise TypeError(f"format must be a FrameFormat, not {frame_format!r}")


@dataclass(frozen=True)
class Orientation:
    """How to make a picture upright. The steps apply in this order."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False


def _rescaled(start: int, length: int, old: int, new: int) -> tuple[int, int]:
    """A span of an axis whose length changes, with each end at the nearest pixel's edge."""
    first, end = ((2 * at * new + old) // (2 * old) for at in (start, start + length))
    first = min(first, new - 1)
    return first, max(end - first, 1)


@dataclass(frozen=True)
class Conversion:
    """A FrameFormat worked out for one video: all that a converter, on any device, has to know.

    Each picture, whatever its size, is turned upright. It, or its region, is resized to
    `resized_height` by `resized_width`; the frame is the `height` by `width` part of that at
    (`top`, `left`), mirrored if `flip` says so. What it has beyond the picture is black.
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
    # Top, left, height and width; then the height and width of the picture that they refer to.
    region: tuple[int, ...] = ()
    flip: bool = False
    # The first picture's tags, if pictures that are HDR are to be tone-mapped.
    tone_map: Tags | None = None
    deinterlace: bool = False
    # On the CPU, for the pictures that are not tone-mapped.
    converter: str = "swscale"
    # From one plane of a CHW frame to its next, if other frames' planes lie between; else 0.
    plane_bytes: int = 0

    def __hash__(self) -> int:
        return self._hash

    @lazy
    def _hash(self) -> int:
        """Each frame of a read is looked up by its conversion."""
        return hash((self.shape, self.top, self.left, self.region, self.flip, self.dtype))

    def region_in(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Top, left, height and width in an upright picture of this size, as it is stored."""
        if not self.region:
            return 0, 0, height, width
        top, left, tall, wide, full_height, full_width = self.region
        top, tall = _rescaled(top, tall, full_height, height)
        left, wide = _rescaled(left, wide, full_width, width)
        return top, left, tall, wide

    @lazy
    def shape(self) -> tuple[int, int, int]:
        depth = len(self.mean)
        if self.layout == "CHW":
            return depth, self.height, self.width
        return self.height, self.width, depth

    @classmethod
    def like(cls, other: Conversion) -> Self:
        """One of this kind, with the other's fields."""
        return cls(**{each.name: getattr(other, each.name) for each in fields(other)})

    @property
    def largest(self) -> tuple[int, int]:
        """The height and width of the resized picture; or of the frame, if bars make it larger."""
        sizes = (self.resized_height, self.resized_width), (self.height, self.width)
        return max(sizes, key=math.prod)

    @property
    def sample_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize

    @lazy
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * self.sample_bytes

    @lazy
    def parts(self) -> tuple[range, int]:
        """The offsets of a frame's contiguous parts, and their size. The next frame's follow."""
        if not self.plane_bytes:
            return range(1), self.frame_bytes
        count = len(self.mean)
        return range(0, count * self.plane_bytes, self.plane_bytes), self.frame_bytes // count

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
        """Opaque, if it has alpha."""
        pixel = self._samples(np.array([[0], [0], [0], [1]])[: len(self.mean)])[:, 0]
        return np.full(self.shape, pixel[:, None, None] if self.layout == "CHW" else pixel)


def _resized(frame_format: FrameFormat, own: Sequence[int], asked: Sequence[int]) -> Sequence[int]:
    if frame_format.resizers and max(asked) > 0:
        raise ValueError(f"give either {frame_format.resizers[0]}, or width and height")
    if side := frame_format.short_side:
        return [length * side // min(own) for length in own]
    if side := frame_format.long_side:
        return [max(length * side // max(own), 1) for length in own]
    if size := frame_format.size:
        return (size, size) if isinstance(size, int) else size
    return [new if new > 0 else old for new, old in zip(asked, own, strict=True)]


def _within_budget(frame_format: FrameFormat, height: int, width: int) -> Sequence[int]:
    """Qwen-VL's processors round in the same way, so that they find nothing left to resize."""
    step, most = frame_format.multiple_of, frame_format.max_pixels or math.inf
    sides = [max(round(side / step), 1) * step for side in (height, width)]
    if math.prod(sides) <= most:
        return sides
    scale = math.sqrt(height * width / most)
    # A thin picture keeps one step across, and pays for that with its length.
    longest = int(most // step**2)
    return [
        min(max(math.floor(side / scale / step), 1), longest) * step for side in (height, width)
    ]


def _fitted(fit: str | None, own: Sequence[int], box: Sequence[int]) -> Sequence[int]:
    """The size at which a picture covers the box, or lies inside it."""
    if fit is None:
        return box
    scale = (max if fit == "cover" else min)(map(Fraction, box, own))
    return [max(math.floor(side * scale + Fraction(1, 2)), 1) for side in own]


@lru_cache(CACHED_CONVERSIONS)
def plan_conversion(
    frame_format: FrameFormat,
    orientation: Orientation,
    upright: tuple[int, int],
    asked: tuple[int, int],
) -> Conversion:
    """Sizes are (height, width). In `asked`, a number below 1 leaves that axis as it is.

    This is the geometry alone. For square pixels, `upright` is the size that has them.
    """
    y, x, tall, wide = frame_format.region or (0, 0, *upright)
    if y + tall > upright[0] or x + wide > upright[1]:
        raise ValueError(
            f"region {frame_format.region} does not fit in a picture of height {upright[0]},"
            f" width {upright[1]}"
        )
    height, width = box = _within_budget(frame_format, *_resized(frame_format, (tall, wide), asked))
    crop = frame_format.crop or (height, width)
    *corner, crop_height, crop_width = (crop, crop) if isinstance(crop, int) else crop
    top, left = corner or ((height - crop_height) // 2, (width - crop_width) // 2)
    if not (0 <= top <= height - crop_height and 0 <= left <= width - crop_width):
        raise ValueError(f"crop {crop} does not fit in a frame of height {height}, width {width}")
    region = () if (tall, wide) == upright else (y, x, tall, wide, *upright)
    height, width = _fitted(frame_format.fit, (tall, wide), box)
    # An odd row or column is cut from the bottom or the right; or its bar goes there.
    top, left = top + int((height - box[0]) / 2), left + int((width - box[1]) / 2)
    if (height, width) == (tall, wide) and frame_format.fit != "pad":
        # Without scaling it is a crop, and so has exactly the whole frame's pixels.
        (height, width), top, left, region = upright, top + y, left + x, ()
    depth = CHANNELS[frame_format.channels]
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
        region,
        frame_format.flip,
        converter=frame_format.converter or ("pydecode" if frame_format.resizers else "swscale"),
    )
