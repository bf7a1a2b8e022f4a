"""The metadata classes. Callers assign to them, so they are neither frozen nor slotted."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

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
