"""The metadata classes. Callers assign to them, so they are neither frozen nor slotted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from fractions import Fraction
from typing import Any

from pydecode.torchcodec.frames import Listed


@dataclass(repr=False)
class StreamMetadata(Listed):
    duration_seconds_from_header: float | None
    begin_stream_seconds_from_header: float | None
    bit_rate: float | None
    codec: str | None
    time_base: Fraction | None
    stream_index: int
    media_type: str


@dataclass(repr=False)
class VideoStreamMetadata(StreamMetadata):
    width: int | None
    height: int | None
    num_frames_from_header: int | None
    average_fps_from_header: float | None
    pixel_aspect_ratio: Fraction | None
    # Degrees counter-clockwise.
    rotation: float | None
    color_primaries: str | None
    color_space: str | None
    color_transfer_characteristic: str | None
    pixel_format: str | None
    # Only a decoder knows the rest.
    begin_stream_seconds_from_content: float | None = None
    end_stream_seconds_from_content: float | None = None
    num_frames_from_content: int | None = None
    duration_seconds: float | None = None
    begin_stream_seconds: float = 0.0
    end_stream_seconds: float | None = None
    num_frames: int | None = None
    average_fps: float | None = None


class _PostponedMetadata(VideoStreamMetadata):
    """It has the header's fields. Asking for any other makes the index."""

    def __getattribute__(self, name: str) -> Any:
        state = object.__getattribute__(self, "__dict__")
        if name in FROM_THE_INDEX and name not in state:
            state["_finish"]()
        return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        vars(self)["_finish"]()
        return repr(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        vars(self)["_finish"]()
        return self.__reduce_ex__(protocol)


FROM_THE_INDEX = {each.name for each in fields(VideoStreamMetadata) if each.default is not MISSING}


def postponed_metadata(
    header: VideoStreamMetadata, finish: Callable[[], None]
) -> VideoStreamMetadata:
    """`finish` must call `settle_metadata`."""
    metadata = object.__new__(_PostponedMetadata)
    known = {name: value for name, value in vars(header).items() if name not in FROM_THE_INDEX}
    vars(metadata).update(known, _finish=finish)
    return metadata


def settle_metadata(postponed: VideoStreamMetadata, whole: VideoStreamMetadata) -> None:
    """In place, since the caller may hold it, and may have added to it."""
    vars(postponed).update(vars(whole))
    postponed.__class__ = VideoStreamMetadata
    del vars(postponed)["_finish"]


@dataclass(repr=False)
class AudioStreamMetadata(StreamMetadata):
    sample_rate: int | None
    num_channels: int | None
    sample_format: str | None
    duration_seconds: float | None = None
    begin_stream_seconds: float = 0.0


@dataclass
class ContainerMetadata:
    duration_seconds_from_header: float | None
    bit_rate_from_header: float | None
    best_video_stream_index: int | None
    best_audio_stream_index: int | None
    streams: list[StreamMetadata]
