"""What a reader says about its video, and about its own work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydecode.index.stream import Stream


@dataclass(frozen=True)
class Metadata:
    """The stream as stored, whatever size or format the reader delivers. Names are FFmpeg's."""

    codec: str
    container: str
    stream_index: int
    # Of the first frame, upright.
    width: int
    height: int
    num_frames: int
    fps: float
    # Seconds, to the end of the last frame.
    duration: float
    # Bits a second, of this stream alone.
    bit_rate: int
    pixel_format: str
    bit_depth: int
    color_range: str
    color_space: str
    color_primaries: str
    color_transfer: str
    # Degrees clockwise, already applied to the frames.
    rotation: int
    interlaced: bool
    # An upright pixel's width over its height. Only `square_pixels` applies it.
    sample_aspect_ratio: float
    # The container's time of frame 0, in seconds. The reader's own times count from there.
    start_time: float = 0.0
    # "pq" or "hlg"; "dolby_vision" if that has no compatible base layer; None for SDR.
    hdr: str | None = None
    # With any base layer.
    dolby_vision: bool = False
    # The file ends before its container says it should, or inside a packet.
    truncated: bool = False
    # Such as "creation_time" and "timecode": the container's, and over them the stream's.
    tags: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> dict[str, str]:
            """`describe` leaves `tags` to be read on first use. Earlier pickles have none."""
            if name != "tags":
                raise AttributeError(f"'Metadata' object has no attribute {name!r}")
            vars(self).setdefault("tags", vars(self).get("_read_tags", dict)())
            vars(self).pop("_read_tags", None)
            return self.tags

    def __getstate__(self) -> dict[str, Any]:
        return {"tags": self.tags, **vars(self)}


def describe(stream: Stream, read_tags: Callable[[], dict[str, str]] = dict) -> Metadata:
    picture, aspect = stream.picture, stream.pixel_aspect
    height, width = stream.upright_size
    metadata = Metadata(
        codec=stream.setup.codec.name,
        container=stream.container,
        stream_index=stream.number,
        width=width,
        height=height,
        num_frames=stream.frame_count,
        fps=stream.fps,
        duration=stream.duration,
        bit_rate=stream.bit_rate,
        pixel_format=picture.pixel_format,
        bit_depth=picture.bit_depth,
        color_range=picture.color_range,
        color_space=picture.color_space,
        color_primaries=picture.color_primaries,
        color_transfer=picture.color_transfer,
        rotation=stream.rotation,
        interlaced=picture.interlaced,
        sample_aspect_ratio=1 / aspect if stream.orientation.transpose else aspect,
        start_time=stream.start_time,
        hdr=stream.hdr,
        dolby_vision=bool(stream.dolby_vision),
        truncated=stream.truncated,
    )
    del vars(metadata)["tags"]
    vars(metadata)["_read_tags"] = read_tags
    return metadata


@dataclass(frozen=True)
class Stats:
    """What a reader has done since it was opened, the scan aside."""

    # Packets decoded.
    packets: int
    # Times that a decoder went anywhere but to the next packet.
    seeks: int
    bytes_read: int
    # The lost frames that something else stood in for, sorted.
    substituted: tuple[int, ...]
    decoder: str
    # Runs that were done again, with more caution, because a frame did not come out.
    recoveries: int
    # Frames that came from those kept, with no decoding.
    hits: int = 0
