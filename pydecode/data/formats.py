"""Formats that differ from clip to clip: for augmentation, and for the views of an evaluation."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydecode._base.arguments import number, positive_integer, positive_number
from pydecode.format import FrameFormat, Orientation, plan_conversion

# Draws of a region that does not fit, before the centre is taken.
ATTEMPTS = 10


class ClipView(NamedTuple):
    """What a callable format is told. The size is the upright picture's."""

    height: int
    width: int
    clip_index: int = 0
    aug_index: int = 0
    # The height and width with square pixels, if they are other.
    square_size: tuple[int, int] | None = None

    def size_for(self, frame_format: FrameFormat) -> tuple[int, int]:
        """The height and width to which this format's region and sizes refer."""
        if frame_format.square_pixels and self.square_size:
            return self.square_size
        return self.height, self.width


ClipFormat = FrameFormat | Callable[[ClipView], FrameFormat] | None


def _require(frame_format: object, field: str) -> None:
    if not isinstance(frame_format, FrameFormat):
        raise TypeError(f"format must be a FrameFormat, not {frame_format!r}")
    if getattr(frame_format, field) is None:
        raise ValueError(f"the format needs a {field}, so that all clips get one shape")


@dataclass(frozen=True)
class RandomResizedCrop:
    """A random region for each clip, resized to the format's `size`, and at times mirrored.

    Args:
        scale: The least and the most of the picture's area that the region has.
        ratio: The least and the most of its width over its height.
        flip: The chance of mirroring.
    """

    format: FrameFormat
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    flip: float = 0.5

    def __post_init__(self) -> None:
        _require(self.format, "size")
        for name, (low, high) in ("scale", self.scale), ("ratio", self.ratio):
            if positive_number(name, low) > positive_number(name, high):
                raise ValueError(f"{name} must be (least, most); not {(low, high)}")
        if isinstance(self.flip, bool) or not 0 <= number("flip", self.flip) <= 1:
            raise ValueError(f"flip is a chance from 0 to 1, such as 0.5; not {self.flip}")

    def _region(self, height: int, width: int) -> tuple[int, int, int, int]:
        for _ in range(ATTEMPTS):
            area = height * width * random.uniform(*self.scale)
            ratio = math.exp(random.uniform(*map(math.log, self.ratio)))
            tall, wide = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < tall <= height and 0 < wide <= width:
                return random.randint(0, height - tall), random.randint(0, width - wide), tall, wide
        tall = min(height, max(round(width / self.ratio[0]), 1))
        wide = min(width, max(round(height * self.ratio[1]), 1))
        return (height - tall) // 2, (width - wide) // 2, tall, wide

    def __call__(self, view: ClipView) -> FrameFormat:
        region = self._region(*view.size_for(self.format))
        return replace(self.format, region=region, flip=random.random() < self.flip)


@dataclass(frozen=True)
class SpatialViews:
    """The format's `crop`, placed by `aug_index`: left, centre and right; or top to bottom."""

    format: FrameFormat
    views: int = 3

    def __post_init__(self) -> None:
        _require(self.format, "crop")
        if self.format.region is not None:
            raise ValueError("the views are of the whole picture, so the format may have no region")
        positive_integer("views", self.views)

    def __call__(self, view: ClipView) -> FrameFormat:
        size = view.size_for(self.format)
        centred, whole = (
            plan_conversion(each, Orientation(), size, (-1, -1))
            for each in (self.format, replace(self.format, crop=None))
        )
        top, left = centred.top - whole.top, centred.left - whole.left
        spare_rows, spare_columns = whole.height - centred.height, whole.width - centred.width
        place, places = view.aug_index % self.views, self.views - 1
        if places and spare_rows > spare_columns:
            top = spare_rows * place // places
        elif places:
            left = spare_columns * place // places
        return replace(self.format, crop=(top, left, centred.height, centred.width))
