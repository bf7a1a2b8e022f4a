"""`probe`: what a file's header says of its video, without a scan and without a decoder."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from pydecode._base.arguments import lenient_integer
from pydecode._containers import mp4
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import describe_container, parse_picture_size
from pydecode._ext.halt import Halt
from pydecode._read.locked import limited
from pydecode.index.obtain import indexing
from pydecode.index.stream import read_display_matrix
from pydecode.limits import Limits, checked_limits
from pydecode.source.file_objects import keeping_position
from pydecode.source.kinds import ByteRange, Uri
from pydecode.source.opening import open_source

# What AVI and IVF state if they were written to a pipe.
PLACEHOLDERS = 2**30, 2**32 - 1


@dataclass(frozen=True)
class Header:
    """What the file claims, or None where it does not say. A reader's `metadata` has the truth."""

    codec: str
    container: str
    stream_index: int
    # Upright.
    width: int | None
    height: int | None
    num_frames: int | None
    fps: float | None
    # Seconds.
    duration: float | None
    # Degrees clockwise.
    rotation: int
    has_audio: bool


def _describe(demuxer: Demuxer) -> Header:
    found = describe_container(demuxer)
    stream = found["streams"][demuxer.stream_index]
    stated = stream["codec"]["width"], stream["codec"]["height"]
    size = stated if min(stated) > 0 else parse_picture_size(demuxer)
    rotation, orientation = read_display_matrix(stream["display_matrix"])
    width, height = size[:: -1 if orientation.transpose else 1] if size else (None, None)
    rates = [a / b for a, b in (stream["average_rate"], stream["base_rate"]) if min(a, b) > 0]
    tick, ticks = stream["time_base"], stream["duration"]
    duration = ticks * tick[0] / tick[1] if ticks and min(tick) > 0 else found["seconds"]
    count = max(stream["listed_packets"], 0) or None
    if count in PLACEHOLDERS or ticks in PLACEHOLDERS:
        count = duration = None
    return Header(
        codec=stream["codec"]["name"],
        container=found["container"],
        stream_index=demuxer.stream_index,
        width=width,
        height=height,
        num_frames=count,
        # For a bare stream, FFmpeg makes these up.
        fps=rates[0] if rates and stream["has_timestamps"] else None,
        duration=duration if stream["has_timestamps"] else None,
        rotation=rotation,
        has_audio=any(each["kind"] == "audio" for each in found["streams"]),
    )


def probe(
    source: Uri,
    *,
    stream_index: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
) -> Header:
    """Describe a video from its header. Nothing is scanned or decoded.

    The arguments are `VideoReader`'s. Of the `limits`, only `seconds` applies. A file object must
    be able to seek, and is left where it was.
    """
    limits = checked_limits(limits)
    if stream_index is not None:
        stream_index = lenient_integer("stream_index", stream_index)
    file = source.source if isinstance(source, ByteRange) else source
    with keeping_position(file), limited(source, limits):
        opened = open_source(source, True, storage_options)
        with closing(opened.storage), indexing(opened), Halt() as halt:
            opened.storage.prefetch(mp4.foresee(opened.storage))
            demuxer = Demuxer(opened.storage, halt)
            demuxer.select_video(stream_index, decodes=False)
            return _describe(demuxer)
