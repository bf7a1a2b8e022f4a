"""`AudioDecoder`: torchcodec's face over an audio track."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import Any

import torch

from pydecode._read.locked import limited
from pydecode.audio.readers import MAX_SAMPLE_RATE
from pydecode.audio.track import TrackOptions, open_track
from pydecode.limits import Limits, checked_limits
from pydecode.torchcodec import frames
from pydecode.torchcodec.container import choose_stream, content_of, opening, read_header
from pydecode.torchcodec.metadata import AudioStreamMetadata

# swresample's limit.
MAX_CHANNELS = 64


def _bounded(name: str, value: int | None, most: int) -> int:
    if value is not None and not 0 < operator.index(value) <= most:
        raise RuntimeError(f"{name} must be from 1 to {most:,}; not {value}")
    return value or 0


class AudioDecoder:
    """torchcodec's decoder: float32 samples, channels first, on the container's clock.

    Args:
        source: As for `VideoDecoder`.
        stream_index: The stream's number in the file. None is FFmpeg's best audio stream.
        sample_rate: Resample to this.
        num_channels: Mix to so many.
        limits: As in `AudioReader`. torchcodec has no such argument.
    """

    def __init__(
        self,
        source: Any,
        *,
        stream_index: int | None = None,
        sample_rate: int | None = None,
        num_channels: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        rate = _bounded("sample_rate", sample_rate, MAX_SAMPLE_RATE)
        channels = _bounded("num_channels", num_channels, MAX_CHANNELS)
        limits = checked_limits(limits)
        with limited(source, limits), opening(content_of(source)) as opened:
            header = choose_stream(read_header(opened, "audio"), "audio", stream_index, opened.name)
            options = TrackOptions(rate, channels, header.stream_index)
            self._track = open_track(opened, options, limits)
        self.stream_index: int = header.stream_index
        self.metadata: AudioStreamMetadata = replace(
            header,
            begin_stream_seconds=header.begin_stream_seconds_from_header or 0.0,
            duration_seconds=header.duration_seconds_from_header or self._track.duration,
        )

    def get_all_samples(self) -> frames.AudioSamples:
        return self._read(self._track.start_time, None)

    def get_samples_played_in_range(
        self, start_seconds: float = 0.0, stop_seconds: float | None = None
    ) -> frames.AudioSamples:
        if stop_seconds is not None and not start_seconds <= stop_seconds:
            raise ValueError(
                f"a range must run forwards; not from {start_seconds} to {stop_seconds} s"
            )
        return self._read(start_seconds, stop_seconds)

    def _read(self, start: float, stop: float | None) -> frames.AudioSamples:
        track, origin = self._track, self._track.start_time
        if start == stop:
            return frames.AudioSamples(torch.zeros(track.channels, 0), start, 0.0, track.rate)
        first, last = (
            round(min(max((time - origin) * track.rate, 0), track.length))
            for time in (start, math.inf if stop is None else stop)
        )
        if first == track.length or (stop is not None and stop <= origin):
            span = f"{origin} to {origin + track.length / track.rate} s"
            raise RuntimeError(f"{track.name} has audio from {span}; not from {start} to {stop}")
        data = torch.from_numpy(track.read(first, last))
        return frames.AudioSamples(
            data, max(start, origin), (last - first) / track.rate, track.rate
        )
