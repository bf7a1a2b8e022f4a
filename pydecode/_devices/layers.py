"""A frame with bars or with alpha, as plain conversions that each fill a part of it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from pydecode.format import Conversion


class Layer(NamedTuple):
    conversion: Conversion
    # Where its samples lie among the frame's.
    offset: int
    row_stride: int
    pixel_stride: int
    channel_stride: int


def _inside(start: int, length: int, whole: int) -> range:
    return range(max(start, 0), min(start + length, whole))


def has_layers(frame: Conversion) -> bool:
    rows = _inside(frame.top, frame.height, frame.resized_height)
    columns = _inside(frame.left, frame.width, frame.resized_width)
    return frame.channels == "rgba" or (len(rows), len(columns)) != (frame.height, frame.width)


def find_layers(frame: Conversion) -> tuple[Layer | None, Layer | None]:
    """The colours and the alpha. A crop may lie wholly in the bars, and then has neither."""
    rows = _inside(frame.top, frame.height, frame.resized_height)
    columns = _inside(frame.left, frame.width, frame.resized_width)
    if not (rows and columns):
        return None, None
    x = frame.left + frame.width - columns.stop if frame.flip else columns.start - frame.left
    strides = len(frame.mean), 1
    if frame.layout == "CHW":
        strides = 1, frame.plane_bytes // frame.sample_bytes or frame.height * frame.width
    row_stride = frame.width * strides[0]
    offset = (rows.start - frame.top) * row_stride + x * strides[0]
    part = replace(frame, top=rows.start, left=columns.start, height=len(rows), width=len(columns))
    part = replace(part, plane_bytes=0)
    if frame.channels != "rgba":
        return Layer(part, offset, row_stride, *strides), None
    colours = replace(part, channels="rgb", mean=frame.mean[:3], std=frame.std[:3])
    # swscale would take alpha for luma, and change its range.
    alpha = replace(part, channels="gray", converter="pydecode", tone_map=None)
    alpha = replace(alpha, mean=frame.mean[3:], std=frame.std[3:])
    return (
        Layer(colours, offset, row_stride, *strides),
        Layer(alpha, offset + 3 * strides[1], row_stride, *strides),
    )
