"""One video, read as clips in pytorchvideo's form."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import numpy as np

from pydecode._base.arguments import positive_integer
from pydecode._devices.interface import Batch
from pydecode._read.crew import Crew
from pydecode._read.filling import Order, Settings
from pydecode.audio.readers import AudioReader, align, audio_options, read_padded
from pydecode.data.clip_sampling import Seconds
from pydecode.data.clipping import Clip, Clipping, Plan, choose_format
from pydecode.data.formats import ClipFormat, ClipView
from pydecode.errors import NoAudioError
from pydecode.sampling import ROUNDING, Sampling
from pydecode.source.listing import base_name
from pydecode.source.opening import Uri, reusable
from pydecode.video import VideoReader, core_of

# What pytorchvideo's decord backend resamples to. Its others keep the source's rate.
DECORD_SAMPLE_RATE = 44100

NO_FRAMES = np.zeros(0, np.int64)


class EncodedVideo:
    """A video from which clips are read by time.

    Args:
        file: A path, a URL, bytes or a file object.
        decoder: Any name. "decord" resamples audio to 44,100 Hz, as it does in pytorchvideo.
        num_frames: Decode only so many frames of each clip, evenly spaced.
        reader_options: `frame_stride`, `axes`, `frame_info`, `sample_rate` and `format`, as for the
            datasets; and `VideoReader`'s `ctx`, `num_threads`, `index` and so on.
    """

    # For pickles from before there were such options.
    _clipping = Clipping()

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
        self._clipping = Clipping.take_from(reader_options)
        self._format: ClipFormat = reader_options.get("format")
        if callable(self._format):
            del reader_options["format"]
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
        rate = self._clipping.sample_rate or rate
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
        plans = [self.plan(start_sec, end_sec)]
        return self.read(plans, self.allocate(plans))[0]()

    def plan(self, start_sec: Seconds, end_sec: Seconds, *numbers: int) -> Plan:
        """`numbers` are the clip's index and its augmentation's."""
        start, end = max(float(start_sec), 0), min(float(end_sec), self._duration)
        if start >= end or not self._decode_video:
            return Plan(start, end, NO_FRAMES, None, 0)
        video, count = core_of(self._reader)[0], self._num_frames
        if self._clipping.frame_stride:
            span = Sampling(count=count and 1, start=start, end=end).frames(video)
            frames = self._clipping.strided(span, count, len(video))
        else:
            frames = Sampling(count=count, start=start, end=end).frames(video)
        chosen = choose_format(self._format, ClipView.of(video.index.stream, *numbers))
        plan = Plan(start, end, frames, chosen, 0)
        return plan._replace(size=len(frames) * self._settings(plan).conversion.frame_bytes)

    def _settings(self, plan: Plan) -> Settings:
        video, settings = core_of(self._reader)
        try:
            return video.reformat(settings, plan.format) if callable(self._format) else settings
        except ValueError as error:
            raise ValueError(f"{video.name}: {error}") from error

    def allocate(self, plans: Sequence[Plan]) -> list[Batch]:
        video, _ = core_of(self._reader)
        return [video.allocate((len(p.frames),), self._settings(p), "torch") for p in plans]

    def read(
        self,
        plans: Sequence[Plan],
        batches: Sequence[Batch],
        later: Sequence[Plan] = (),
        crew: Crew | None = None,
    ) -> list[Callable[[], Clip]]:
        """In one pass, which also serves the clips that come `later`. Each is finished on call."""
        video, settings = core_of(self._reader)
        orders = [
            Order(plan.frames.tolist(), self._settings(plan).conversion, batch.address)
            for plan, batch in zip(plans, batches, strict=True)
            if len(plan.frames)
        ]
        ahead = [
            f for plan in later if plan.format == plans[0].format for f in plan.frames.tolist()
        ]
        if crew:
            video.prefetch(frame for order in orders for frame in order.frames)
        with crew.turn(video, settings) if crew else nullcontext(settings) as shared:
            video.fill(orders, batches, shared, ahead)
        clips: list[Callable[[], Clip]] = []
        for plan, batch in zip(plans, batches, strict=True):
            frames = batch.finish(False) if len(plan.frames) else None
            audio = self._samples(plan.start, plan.end) if plan.start < plan.end else None
            times = video.index.times[plan.frames]
            clips.append(partial(self._clipping.finish, plan, frames, times, audio))
        return clips

    def _samples(self, start: float, end: float) -> Any:
        if self._audio is None:
            return None
        # Clips of one duration get one length, wherever they start, so that they can be stacked.
        rate = self._audio.sample_rate
        first = math.ceil((start - ROUNDING) * rate)
        return read_padded(self._audio, first, first + round((end - start) * rate))[0]
