"""One video, read as clips in pytorchvideo's form."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from pydecode._base.arguments import positive_integer
from pydecode._base.closeable import Closeable
from pydecode._read.scheduler import Read
from pydecode.audio.readers import AudioReader, align, audio_options, read_padded
from pydecode.data.batch_rows import BatchRows
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clip_sampling import Time
from pydecode.data.clipping import ClipData, Clipping, count_samples
from pydecode.data.formats import ClipFormat
from pydecode.data.frame_folder import FrameFolder
from pydecode.data.released import upgrade_encoded_video
from pydecode.data.segment import Segment, path_of
from pydecode.data.video_frames import VideoFrames
from pydecode.errors import NoAudioError
from pydecode.format import FrameFormat
from pydecode.sampling import ROUNDING
from pydecode.source.listing import base_name
from pydecode.source.opening import Uri, reusable
from pydecode.video import VideoReader

# What pytorchvideo's decord backend resamples to. Its others keep the source's rate.
DECORD_SAMPLE_RATE = 44100

NO_FRAMES = np.zeros(0, np.int64)

# Gives the clips of one sample. They take their final form, which may be larger, only on this call.
Finisher = Callable[[], list[ClipData]]


class EncodedVideo(Closeable):
    """A video from which clips are read by time.

    Args:
        file: A path, a URL, bytes, a file object or a folder of images; or a `Segment` of one, from
            whose start the times of clips then count.
        decoder: Any name. "decord" resamples audio to 44,100 Hz, as it does in pytorchvideo.
        num_frames: Decode only so many frames of each clip, evenly spaced.
        reader_options: `frame_stride`, `fps`, `axes`, `frame_info`, `sample_rate` and `format`, as
            for the datasets; and `VideoReader`'s `ctx`, `num_threads`, `index` and so on.
    """

    def __init__(
        self,
        file: Uri | Segment,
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
        self._name, self._decode_video, self._num_frames = video_name, decode_video, num_frames
        self._clipping = Clipping.take_from(reader_options)
        self._format: ClipFormat = reader_options.get("format")
        if callable(self._format):
            del reader_options["format"]
        self._audio: AudioReader | None = None
        self._frames: VideoFrames | FrameFolder
        path = path_of(file)
        if isinstance(path, str | os.PathLike) and os.path.isdir(path):
            self._frames, decode_audio = FrameFolder(os.fspath(path), reader_options), False
        else:
            path = reusable(path, reader_options.get("lazy", False)) if decode_audio else path
            self._reader = VideoReader(path, output="torch", **reader_options)
            self._frames = VideoFrames(self._reader)
        with ExitStack() as on_failure:
            on_failure.enter_context(self)
            whole = self._frames.duration
            self._bounds = file.within(whole) if isinstance(file, Segment) else (0.0, whole)
            if decode_audio:
                self._open_audio(path, decoder, audio_options(reader_options))
            on_failure.pop_all()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_encoded_video(state))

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
        file_path: str | os.PathLike[str] | Segment,
        decode_audio: bool = True,
        decoder: Any = "pyav",
        **options: Any,
    ) -> Self:
        return cls(file_path, base_name(path_of(file_path)), decode_audio, decoder, **options)

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def duration(self) -> float:
        """Seconds, to the end of the last frame or of the segment."""
        return self._bounds[1] - self._bounds[0]

    def close(self) -> None:
        self._frames.close()
        if self._audio is not None:
            self._audio.close()

    def get_clip(self, start_sec: Time, end_sec: Time) -> ClipData:
        """Read `start_sec <= time < end_sec`. "video" or "audio" is None where there is none."""
        [clip] = self.read_alone([self.plan(start_sec, end_sec)])
        return clip

    def plan(
        self, start_sec: Time, end_sec: Time, clip_index: int = 0, aug_index: int = 0
    ) -> ClipPlan:
        start = max(float(start_sec), 0)
        plan = ClipPlan(self._bounds[0] + start, float(end_sec) - start, self._bounds[1], NO_FRAMES)
        if plan.heard > 0 and self._decode_video:
            plan = self._clipping.choose(self._frames, plan, self._num_frames, self._bounds)
        if not len(plan.frames):
            return plan
        if callable(chosen := self._format):
            chosen = chosen(self._frames.view(plan.frames[0], clip_index, aug_index))
            if not isinstance(chosen, FrameFormat):
                raise TypeError(f"the callable format must return a FrameFormat, not {chosen!r}")
        plan = plan._replace(format=chosen)
        return plan._replace(size=self._frames.size(plan))

    def allocate(self, plans: Sequence[ClipPlan], rows: BatchRows | None = None) -> list[Any]:
        return self._frames.allocate(plans, rows, self._clipping.axes)

    def read_alone(self, plans: Sequence[ClipPlan]) -> list[ClipData]:
        """The clips of one sample, in a pass of their own."""
        [finish] = self.read([plans])
        return finish()

    def read(
        self,
        samples: Sequence[Sequence[ClipPlan]],
        later: Sequence[ClipPlan] = (),
        batches: Sequence[Any] | None = None,
        call: Read | None = None,
    ) -> list[Finisher]:
        """Several samples in one pass, which also serves the clips that come `later`.

        `batches` are from `allocate`, if that was done beforehand.
        """
        plans = [plan for sample in samples for plan in sample]
        frames = self._frames.read(plans, batches or self.allocate(plans), later, call)
        clips = zip(plans, frames, map(self._read_audio, plans), strict=True)
        return [partial(self._finish, list(islice(clips, len(sample)))) for sample in samples]

    def _finish(self, clips: list[tuple[ClipPlan, Callable[[], Any], Any]]) -> list[ClipData]:
        return [
            self._clipping.finish(plan, frames(), self._frames.times[plan.frames], audio)
            for plan, frames, audio in clips
        ]

    def _read_audio(self, plan: ClipPlan) -> Any:
        if self._audio is None or plan.heard <= 0:
            return None
        rate = self._audio.sample_rate
        first = math.ceil((plan.start - ROUNDING) * rate)
        return read_padded(self._audio, first, first + count_samples(plan.heard, rate))[0]
