"""One video, read as clips in pytorchvideo's form."""

from __future__ import annotations

import math
import os
from typing import Any, Self

import torch

from pydecode._base.arguments import positive_integer
from pydecode.audio.readers import AudioReader, align, audio_options, read_padded
from pydecode.data.clip_sampling import Seconds
from pydecode.errors import NoAudioError
from pydecode.format import FrameFormat
from pydecode.sampling import ROUNDING
from pydecode.source.listing import base_name
from pydecode.source.opening import Uri, reusable
from pydecode.video import VideoReader

# What pytorchvideo's decord backend resamples to. Its others keep the source's rate.
DECORD_SAMPLE_RATE = 44100

# "video" and "audio", each a tensor or None.
Clip = dict[str, Any]


def as_clip_tensor(frames: Any, frame_format: FrameFormat | None) -> Any:
    """From a reader's batch to (C, T, H, W); without a format, to floats from 0 to 255."""
    if frame_format is None:
        return frames.permute(3, 0, 1, 2).to(torch.float32)
    return frames.permute((1, 0, 2, 3) if frame_format.layout == "CHW" else (3, 0, 1, 2))


class EncodedVideo:
    """A video from which clips are read by time.

    Args:
        file: A path, a URL, bytes or a file object.
        decoder: Any name. "decord" resamples audio to 44,100 Hz, as it does in pytorchvideo.
        num_frames: Decode only so many frames of each clip, evenly spaced.
        reader_options: For `VideoReader`: `format`, `ctx`, `num_threads`, `index` and so on.
    """

    def __init__(
        self,
        file: Uri,
        video_name: str | None = None,
        decode_audio: bool = True,
        decoder: Any = "pyav",
        *,
        decode_video: bool = True,
        num_frames: int | None = None,
        **reader_options: Any,
    ) -> None:
        if num_frames is not None:
            positive_integer("num_frames", num_frames)
        if decode_audio:
            file = reusable(file, reader_options.get("lazy", False))
        self._name, self._decode_video, self._num_frames = video_name, decode_video, num_frames
        self._format: FrameFormat | None = reader_options.get("format")
        self._reader = VideoReader(file, output="torch", **reader_options)
        self._duration = self._reader.metadata.duration
        self._audio: AudioReader | None = None
        try:
            if decode_audio:
                self._open_audio(file, decoder, audio_options(reader_options))
        except BaseException:
            self.close()
            raise

    def _open_audio(self, file: Uri, decoder: Any, options: dict[str, Any]) -> None:
        rate = DECORD_SAMPLE_RATE if getattr(decoder, "value", decoder) == "decord" else -1
        try:
            self._audio = AudioReader(file, sample_rate=rate, output="torch", **options)
        except NoAudioError:
            return
        align(self._audio, self._reader)

    @classmethod
    def from_path(
        cls,
        file_path: str | os.PathLike[str],
        decode_audio: bool = True,
        decoder: Any = "pyav",
        **options: Any,
    ) -> Self:
        return cls(file_path, base_name(file_path), decode_audio, decoder, **options)

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def duration(self) -> float:
        """Seconds, to the end of the last frame."""
        return self._duration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        if self._audio is not None:
            self._audio.close()

    def get_clip(self, start_sec: Seconds, end_sec: Seconds) -> Clip:
        """Read `start_sec <= time < end_sec`. "video" or "audio" is None where there is none."""
        start, end = max(float(start_sec), 0), min(float(end_sec), self._duration)
        if start >= end:
            return {"video": None, "audio": None}
        return {"video": self._frames(start, end), "audio": self._samples(start, end)}

    def _frames(self, start: float, end: float) -> Any:
        if not self._decode_video:
            return None
        frames = self._reader.sample(count=self._num_frames, start=start, end=end)
        return as_clip_tensor(frames.data, self._format) if len(frames) else None

    def _samples(self, start: float, end: float) -> Any:
        if self._audio is None:
            return None
        # Clips of one duration get one length, wherever they start, so that they can be stacked.
        rate = self._audio.sample_rate
        first = math.ceil((start - ROUNDING) * rate)
        return read_padded(self._audio, first, first + round((end - start) * rate))[0]
