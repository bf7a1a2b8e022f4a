"""Holding a video, and what a read asks of it, to its limits. `name` is the video's."""

from __future__ import annotations

import math

from pydecode._base.system import memory_limit
from pydecode._read.settings import Settings
from pydecode.context import GPU
from pydecode.errors import MediaError, MemoryLimitError, open_error, read_error
from pydecode.format import Conversion
from pydecode.index.stream import Stream
from pydecode.limits import DEFAULT_LIMITS, Limits


def check_stream(name: str, limits: Limits, stream: Stream) -> None:
    """Its index may have been made under other limits."""
    try:
        limits.check_picture(stream.picture.width, stream.picture.height)
        limits.check_frames(stream.frame_count)
    except MediaError as error:
        raise open_error(name, error) from None


def check_result(
    name: str, limits: Limits, counts: tuple[int, ...], conversion: Conversion
) -> None:
    """For frames along these axes, of which the last is this video's."""
    if limits is DEFAULT_LIMITS:
        return
    try:
        limits.check_frames(counts[-1], "the read asks for")
        limits.check_picture(*conversion.largest[::-1])
        limits.check_result(math.prod(counts) * conversion.frame_bytes)
    except MediaError as error:
        raise read_error(name, error) from None


def check_memory(name: str, limits: Limits, count: int, settings: Settings) -> None:
    """Before so many frames are even listed."""
    check_result(name, limits, (count,), settings.conversion)
    if count * settings.conversion.frame_bytes > memory_limit() and settings.ctx.device_type != GPU:
        raise too_large(name, count, settings.conversion)


def too_large(name: str, count: int, conversion: Conversion) -> MemoryError:
    return MemoryLimitError(
        f"{count:,} frames of {name} need {count * conversion.frame_bytes / 2**30:,.1f} GiB, past"
        " the limit of this machine's memory. Use iter_batches() or a loop, or read fewer or"
        " smaller frames (sample(), width= and height=)."
    )
