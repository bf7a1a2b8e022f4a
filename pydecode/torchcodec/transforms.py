"""The transforms that a decoder applies, and the conversion that they come to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from pydecode._base.arguments import positive_integer
from pydecode._devices.cpu import make_converter
from pydecode._ext.converting.swscale import SwscaleConverter
from pydecode.format import Conversion, FrameFormat, Orientation, plan_conversion
from pydecode.index.stream import Stream
from pydecode.limits import MAX_PIXELS

# A height and a width to resize to; or a top, left, height and width to cut out.
Step = tuple[int, ...]
AS_IS = -1, -1
DIRECT_WIDTH = 32


@dataclass(frozen=True)
class SwscalePass(Conversion):
    """One of torchcodec's passes of swscale. `SwscaleConverter` explains the fields."""

    before: SwscalePass | None = None
    is_always_deep: bool = False
    scales_in_bt709: bool = False

    __hash__ = Conversion.__hash__


@make_converter.register
def _converter_for(its: SwscalePass) -> SwscaleConverter:
    before = _converter_for(its.before) if its.before else None
    return SwscaleConverter(its, before, its.is_always_deep, its.scales_in_bt709)


class DecoderTransform:
    """`size` is (height, width)."""

    def __init__(self, size: Sequence[int]) -> None:
        if len(size) != 2:
            raise ValueError(f"{type(self).__name__} needs a (height, width) pair; not {size}")
        self.size = size

    def __repr__(self) -> str:
        return f"{type(self).__name__}(size={self.size})"


class Resize(DecoderTransform):
    """Bilinear and antialiased, after the conversion to RGB."""


class CenterCrop(DecoderTransform):
    pass


class RandomCrop(DecoderTransform):
    """Its place is drawn from torch's generator, once for each decoder."""


def _kind(transform: Any) -> str:
    """torchcodec's own classes count, and so do torchvision's where they would do the same."""
    names = [
        kind.__name__
        for kind in type(transform).__mro__
        if kind.__module__.startswith((__name__, "torchcodec.", "torchvision.transforms.v2"))
    ]
    kind = next((name for name in names if name in ("Resize", "CenterCrop", "RandomCrop")), "")
    if not kind:
        raise ValueError(f"a transform must be Resize, CenterCrop or RandomCrop; not {transform!r}")
    method = getattr(transform, "interpolation", "bilinear")
    problems = {
        "bilinear interpolation": getattr(method, "value", method) != "bilinear",
        "antialias": not getattr(transform, "antialias", True),
        "a (height, width) pair": transform.size is None or len(transform.size) != 2,
        "no padding": getattr(transform, "padding", None) is not None
        or getattr(transform, "pad_if_needed", False)
        or getattr(transform, "fill", 0) != 0
        or getattr(transform, "padding_mode", "constant") != "constant",
    }
    for need, is_unmet in problems.items():
        if is_unmet:
            raise ValueError(f"a decoder's {kind} needs {need}; not {transform!r}")
    return kind


def plan_steps(transforms: Iterable[Any], size: tuple[int, int]) -> list[Step]:
    steps: list[Step] = []
    for transform in transforms:
        kind = _kind(transform)
        height, width = (positive_integer("a transform's size", side) for side in transform.size)
        if height * width > MAX_PIXELS:
            raise ValueError(f"the size asked for passes the limit of {MAX_PIXELS:,} pixels")
        spare = size[0] - height, size[1] - width
        if kind != "Resize" and min(spare) < 0:
            error = ValueError if kind == "RandomCrop" else RuntimeError
            raise error(f"{kind} of {(height, width)} does not fit in frames of {size}")
        corner: Iterable[int] = ()
        if kind == "CenterCrop":
            corner = (round(each / 2) for each in spare)
        elif kind == "RandomCrop":
            corner = (int(torch.randint(each + 1, ())) for each in spare)
        steps.append((*corner, height, width))
        size = height, width
    return steps


def _cut(conversion: SwscalePass, crop: Step) -> SwscalePass:
    top, left, height, width = crop
    top, left = conversion.top + top, conversion.left + left
    return replace(conversion, top=top, left=left, height=height, width=width)


def convert_on_cpu(stream: Stream, steps: Sequence[Step], dtype: str) -> Conversion:
    """swscale's passes, as torchcodec makes them: to RGB, with bicubic chroma; then each resize."""
    carried = "uint8" if dtype == "uint8" else "uint16"

    def after(before: SwscalePass | None, turn: Orientation, size: Sequence[int]) -> SwscalePass:
        method = "bilinear" if before else "bicubic"
        plain = FrameFormat(interpolation=method, dtype=carried)
        conversion = plan_conversion(plain, turn, (size[0], size[1]), AS_IS)
        return replace(SwscalePass.like(conversion), before=before, is_always_deep=dtype != "uint8")

    last = after(None, Orientation(), (stream.picture.height, stream.picture.width))
    if stream.orientation != Orientation():
        last = after(last, stream.orientation, stream.upright_size)
    for step in steps:
        last = after(last, Orientation(), step) if len(step) == 2 else _cut(last, step)
    # For one resize between such widths, torchcodec calls swscale itself, and not a filter.
    is_direct = len(steps) == 1 and len(steps[0]) == 2 and stream.orientation == Orientation()
    is_direct &= not (stream.picture.width % DIRECT_WIDTH or last.width % DIRECT_WIDTH)
    return replace(last, dtype=dtype, scales_in_bt709=is_direct)


def format_on_gpu(size: tuple[int, int], steps: Sequence[Step], dtype: str) -> FrameFormat:
    """The kernel scales once, so what comes before the last resize becomes a region."""
    box, shown = [0.0, 0.0, *map(float, size)], size
    last = max((at for at, step in enumerate(steps) if len(step) == 2), default=0)
    for *corner, height, width in steps[:last]:
        if corner:
            down, across = box[2] / shown[0], box[3] / shown[1]
            top, left = box[0] + corner[0] * down, box[1] + corner[1] * across
            box = [top, left, height * down, width * across]
        shown = height, width
    region = int(box[0]), int(box[1]), max(int(box[2]), 1), max(int(box[3]), 1)
    resized, crop = None, None
    for step in steps[last:]:
        if len(step) == 2:
            resized = step
        else:
            top, left = crop[:2] if crop else (0, 0)
            crop = top + step[0], left + step[1], *step[2:]
    return FrameFormat(region=region, size=resized, crop=crop, dtype=dtype)
