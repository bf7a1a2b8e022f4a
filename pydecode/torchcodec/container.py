"""Opening what torchcodec takes as a source, and choosing a stream from its header."""

from __future__ import annotations

import io
import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from pydecode.index.stream import read_display_matrix
from pydecode.source.opening import Source, open_from_start
from pydecode.torchcodec.description import obtain_description
from pydecode.torchcodec.metadata import (
    AudioStreamMetadata,
    ContainerMetadata,
    StreamMetadata,
    VideoStreamMetadata,
)


def content_of(source: Any) -> Any:
    """A BytesIO's bytes are shared, not copied."""
    if hasattr(source, "read") and not hasattr(source, "seek"):
        raise TypeError(f"a file object needs read and seek methods; not {type(source).__name__}")
    return source.getvalue() if type(source) is io.BytesIO else source


@contextmanager
def opening(content: Any) -> Iterator[Source]:
    """The source is closed if the block fails."""
    source = open_from_start(content, None)
    try:
        with source.storage.keeping():
            yield source
    except BaseException:
        source.storage.close()
        raise


def _ratio(pair: Sequence[int]) -> Fraction | None:
    return Fraction(*pair) if min(pair) > 0 else None


def turned(degrees_clockwise: int) -> float | None:
    """As torchcodec tells it: counter-clockwise, and below 180."""
    return float((180 - degrees_clockwise) % 360 - 180) if degrees_clockwise else None


def known(name: str | None) -> str | None:
    return None if name in ("unknown", "") else name


def _describe_stream(number: int, stream: Mapping[str, Any]) -> StreamMetadata:
    tick = _ratio(stream["time_base"])
    duration, start = (
        None if tick is None or ticks is None else ticks * tick.numerator / tick.denominator
        for ticks in (stream["duration"], stream["start"])
    )
    codec, kind = stream["codec"], stream["kind"]
    common = duration, start, float(stream["bit_rate"]), codec["name"], tick, number, kind
    if kind == "audio":
        return AudioStreamMetadata(
            *common, stream["sample_rate"], stream["channels"], stream["sample_format"]
        )
    if kind != "video":
        return StreamMetadata(*common)
    rotation, orientation = read_display_matrix(stream["display_matrix"])
    height, width = (codec["height"], codec["width"])[:: -1 if orientation.transpose else 1]
    rate = _ratio(stream["base_rate"]) or _ratio(stream["average_rate"])
    return VideoStreamMetadata(
        *common,
        width=width,
        height=height,
        num_frames_from_header=stream["listed_packets"] or None,
        average_fps_from_header=float(rate) if rate else None,
        pixel_aspect_ratio=_ratio(stream["sample_aspect"]) or Fraction(0),
        rotation=turned(rotation),
        color_primaries=known(stream["color_primaries"]),
        color_space=known(stream["color_space"]),
        color_transfer_characteristic=known(stream["color_transfer"]),
        pixel_format=known(codec["pixel_format"]),
    )


def read_header(source: Source, wanted: str = "") -> ContainerMetadata:
    """`wanted` is the kind of stream that will be indexed next, if any."""
    found = obtain_description(source, wanted)
    video, audio = (found[kind] if found[kind] >= 0 else None for kind in ("video", "audio"))
    streams = [_describe_stream(*each) for each in enumerate(found["streams"])]
    return ContainerMetadata(found["seconds"], found["bit_rate"] or None, video, audio, streams)


def choose_stream(header: ContainerMetadata, kind: str, wanted: int | None, name: str) -> Any:
    """The stream's metadata."""
    if wanted is None:
        wanted = getattr(header, f"best_{kind}_stream_index")
        if wanted is None:
            raise ValueError(f"{name} has no {kind} stream")
    if not 0 <= operator.index(wanted) < len(header.streams):
        raise ValueError(
            f"{wanted} is not a valid stream of {name}, which has {len(header.streams)}"
        )
    if (stream := header.streams[wanted]).media_type != kind:
        raise ValueError(f"stream {wanted} of {name} is {stream.media_type}, not {kind}")
    return stream


def get_container_metadata(source: Any) -> ContainerMetadata:
    with opening(content_of(source)) as opened:
        header = read_header(opened)
    opened.storage.close()
    return header
