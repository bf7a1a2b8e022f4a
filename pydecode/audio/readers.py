"""The readers of audio, and of audio with video."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pydecode import bridge
from pydecode._base.arguments import check_output, lenient_integer, natural_number
from pydecode._base.closeable import Closeable
from pydecode._base.lazy import lazy
from pydecode._decord.indices import frame_number, frame_numbers, is_scalar
from pydecode._decord.wording import reword_audio_open
from pydecode._read.locked import limited
from pydecode.audio.packets import Samples
from pydecode.audio.track import TrackOptions, open_track
from pydecode.context import HOST, DECORDContext, as_context
from pydecode.errors import OpenError
from pydecode.format import FrameFormat
from pydecode.index.obtain import uses_cache
from pydecode.limits import Limits, checked_limits
from pydecode.metadata import Metadata
from pydecode.ndarray import HostArray
from pydecode.sampling import Frames, Numbers, frames_before
from pydecode.source.opening import Uri, open_source, reusable
from pydecode.video import VideoReader, core_of

# Beyond any real recording; swresample's buffers grow with the ratio of the rates.
MAX_SAMPLE_RATE = 2**22
# Matroska's and FLV's, in seconds.
COARSEST_TICK = 0.001


class AudioReader(Closeable):
    """An audio track, as float32 samples of shape (channels, samples).

    Args:
        uri: Anything that `VideoReader` takes.
        ctx: Accepted for decord's sake. Audio is always decoded on the CPU, and stays there.
        sample_rate: Resample to this rate. Below 1, the track's first rate is kept.
        mono: Mix all channels into one.
        output: "numpy" or "torch". None follows `pydecode.bridge` at each read.
        on_error: What samples that are lost to damage give: "raise" or "silence".
        index: "auto" uses the index cache, and False nothing on disk.
        scan: "full" reads the whole file to index it, and "quick" only an MP4's sample table.
            "auto" is quick for large files.
        stream_index: The stream's number in the file. None is the first audio with a decoder.
        lazy: Read a seekable file object on demand, instead of whole at once.
        storage_options: For a URL: "headers" and "timeout" over HTTP, and otherwise fsspec's.
        limits: Their `result_bytes` and `seconds` apply.
    """

    def __init__(
        self,
        uri: Uri,
        ctx: DECORDContext | str | Any = HOST,
        sample_rate: int = -1,
        mono: bool = True,
        *,
        output: str | None = None,
        on_error: str = "raise",
        index: str | bool | None = "auto",
        scan: str = "auto",
        stream_index: int | None = None,
        lazy: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
    ) -> None:
        as_context(ctx)
        sample_rate = lenient_integer("sample_rate", sample_rate)
        if sample_rate > MAX_SAMPLE_RATE:
            raise ValueError(f"sample_rate must be at most {MAX_SAMPLE_RATE:,}; not {sample_rate}")
        check_output(output)
        if index not in ("auto", True, False, None):
            raise ValueError(f'index must be "auto" or False; not {index!r}')
        if stream_index is not None:
            stream_index = min(natural_number("stream_index", stream_index), 2**31 - 1)
        options = TrackOptions(sample_rate, bool(mono), stream_index, bool(index), scan, on_error)
        limits = checked_limits(limits)
        try:
            with limited(uri, limits):
                self._track = open_track(open_source(uri, lazy, storage_options), options, limits)
        except OpenError as error:
            reword_audio_open(error)
            raise
        self.__output = output
        # The track's sample that is this reader's sample 0. Negative where silence comes first.
        self.__origin = 0
        self.sample_rate = self._track.rate

    def __repr__(self) -> str:
        return f"<AudioReader of {self._track.name}: {self.shape} at {self._track.rate} Hz>"

    def close(self) -> None:
        """Free the file. A read on another thread is stopped, and raises."""
        self._track.close()

    @property
    def shape(self) -> tuple[int, int]:
        return self._track.channels, max(self._track.length - self.__origin, 0)

    def __len__(self) -> int:
        """The number of channels, as in decord."""
        return self._track.channels

    def duration(self) -> float:
        """Seconds."""
        return self.shape[1] / self._track.rate

    @property
    def start_time(self) -> float:
        """When sample 0 is heard, in seconds on the clock that the file's streams share."""
        track = self._track
        if self.__origin and self.__origin == round(-track.start_time * track.rate):
            return 0.0  # Padding is a whole number of samples, which would leave a remainder.
        return track.start_time + self.__origin / track.rate

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """All the samples, in the reader's `shape`."""
        if copy is False:
            raise ValueError("an AudioReader decodes its samples, so they cannot be had uncopied")
        return np.asarray(self._track.read(self.__origin, self._track.length), dtype)

    @lazy
    def _array(self) -> Samples:
        return self._track.read(self.__origin, self._track.length)

    def __hand_over(self, samples: Samples) -> Any:
        return bridge.hand_over(samples.view(HostArray), self.__output or bridge.current_bridge())

    def _read(self, start: int, stop: int) -> Any:
        return self.__hand_over(self._track.read(self.__origin + start, self.__origin + stop))

    def __getitem__(self, idx: Any) -> Any:
        """(channels,) for an integer; (channels, samples) for a slice, a list or an array."""
        if isinstance(idx, slice):
            return self.get_batch(range(*idx.indices(self.shape[1])))
        if isinstance(idx, tuple):
            raise TypeError("index a reader by samples alone: reader[a:b], or reader[a:b][channel]")
        if not is_scalar(idx):
            return self.get_batch(idx)
        position = self.__origin + frame_number(idx, self.shape[1])
        return self.__hand_over(self._track.read(position, position + 1)[:, 0])

    def get_batch(self, indices: Any) -> Any:
        """Read samples in any order, with repeats."""
        count = self.shape[1]
        is_run = isinstance(indices, range) and indices.step == 1
        if is_run and 0 <= indices.start <= indices.stop <= count:
            return self._read(indices.start, indices.stop)
        positions = self.__origin + frame_numbers(indices, count).ravel()
        return self.__hand_over(self._track.pick(positions))

    def _start_at(self, seconds: float) -> None:
        """Make sample 0 that of a time on the container's clock."""
        lead = seconds - self._track.start_time
        # A coarse clock cannot state the codec's delay exactly: within a tick is together.
        together = abs(lead) < 0.99 * min(self._track.header.tick_seconds, COARSEST_TICK)
        self.__origin = 0 if together else round(lead * self._track.rate)
        vars(self).pop("_array", None)

    def add_padding(self) -> int:
        """Put silence before a track that starts after time 0. Return how many samples it is."""
        if self._track.start_time > 0 and not self.__origin:
            self._start_at(0.0)
        return max(-self.__origin, 0)

    def get_info(self) -> None:
        """Print the codec, rate, channels and length to stderr."""
        track = self._track
        print(
            f"{track.name}: {track.header.codec} at {track.source_rate} Hz, read as"
            f" {track.channels} channel(s) at {track.rate} Hz, {self.duration():.3f} s",
            file=sys.stderr,
        )


def audio_options(video_options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of VideoReader's keywords that hold for the same file's sound."""
    shared = video_options.keys() & {"output", "storage_options", "scan", "limits"}
    index = uses_cache(video_options.get("index", "auto"))
    policy, tolerance = video_options.get("on_error"), video_options.get("fault_tol")
    is_tolerant = isinstance(tolerance, numbers.Real) and float(tolerance) > 0
    substitutes = is_tolerant if policy is None else policy != "raise"
    on_error = "silence" if substitutes else "raise"
    return {"index": index, "on_error": on_error, **{name: video_options[name] for name in shared}}


def align(audio: AudioReader, video: VideoReader) -> None:
    """Make sample 0 the one heard as the first frame appears, cutting or adding silence."""
    audio._start_at(core_of(video).video.index.stream.start_time)


def read_padded(audio: AudioReader, start: int, stop: int) -> Any:
    """Like a slice, but with silence beyond the ends."""
    return audio._read(start, stop)


class AVReader(Closeable):
    """Frames, each with the audio that is heard while it is shown.

    The arguments are AudioReader's and VideoReader's. `video_options` are VideoReader's keywords.
    If they, or `fault_tol`, ask for substitutes for lost frames, lost sound becomes silence.
    """

    def __init__(
        self,
        uri: Uri,
        ctx: DECORDContext | str | Any = HOST,
        sample_rate: int = 44100,
        mono: bool = True,
        width: int = -1,
        height: int = -1,
        num_threads: int = 0,
        fault_tol: float = -1,
        **video_options: Any,
    ) -> None:
        shared = audio_options({**video_options, "fault_tol": fault_tol})
        with ExitStack() as on_failure:
            with limited(uri, checked_limits(video_options.get("limits"))):
                uri = reusable(uri, video_options.get("lazy", False))
                # pytorchvideo reads these two by their mangled names.
                self.__audio_reader = AudioReader(uri, ctx, sample_rate, mono, **shared)
                on_failure.enter_context(self.__audio_reader)
                self.__video_reader = VideoReader(
                    uri, ctx, width, height, num_threads, fault_tol, **video_options
                )
            on_failure.pop_all()
        align(self.__audio_reader, self.__video_reader)
        self.sample_rate = self.__audio_reader.sample_rate

    def close(self) -> None:
        self.__audio_reader.close()
        self.__video_reader.close()

    def __len__(self) -> int:
        return len(self.__video_reader)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return (self[i] for i in range(len(self)))

    @property
    def metadata(self) -> Metadata:
        """The video's."""
        return self.__video_reader.metadata

    def __first_sample(self, frame: int) -> int:
        """For the frame after the last, that of the video's end."""
        index = core_of(self.__video_reader)[0].index
        seconds = index.times[frame] if frame < len(index) else index.stream.duration
        # Less a trifle, so that a float's error cannot add a sample.
        return math.ceil(seconds * self.__audio_reader.sample_rate - 1e-4)

    def __sound(self, frame: int, stop: int) -> Any:
        """Up to frame `stop`, so that neighbours' samples neither overlap nor leave gaps."""
        return self.__audio_reader._read(self.__first_sample(frame), self.__first_sample(stop))

    def __sounds_of(self, frames: Numbers) -> list[Any]:
        sounds: list[Any] = [None] * len(frames)
        for slot in np.argsort(frames, kind="stable"):
            sounds[slot] = self.__sound(frames[slot], frames[slot] + 1)
        return sounds

    def __getitem__(self, idx: Any) -> tuple[Any, Any]:
        """(audio, frame) for an integer; otherwise as `get_batch`."""
        if not is_scalar(idx):
            return self.get_batch(idx)
        frame = frame_number(idx, len(self))
        return self.__sound(frame, frame + 1), self.__video_reader[frame]

    def get_batch(self, indices: Any, format: FrameFormat | None = None) -> tuple[list[Any], Any]:
        """Return a list with each frame's (channels, samples), and the batch of frames."""
        frames = frame_numbers(indices, len(self)).ravel()
        return self.__sounds_of(frames), self.__video_reader.get_batch(frames, format=format)

    def get_frames_played_at(
        self, seconds: Any, tolerance: float = 0, format: FrameFormat | None = None
    ) -> tuple[list[Any], Frames]:
        """As VideoReader's, after a list with the samples that are heard during each frame."""
        frames = self.__video_reader.get_frames_played_at(seconds, tolerance, format)
        return self.__sounds_of(frames.indices), frames

    def sample(
        self,
        every: float | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        tolerance: float = 0,
        format: FrameFormat | None = None,
    ) -> tuple[list[Any], Frames]:
        """As VideoReader's, after a list with the samples from each frame to the next one taken.

        The last runs to the end of the span's last frame, so together they are the span's sound.
        """
        frames = self.__video_reader.sample(every, fps, count, start, end, tolerance, format)
        bounds = frames.indices.tolist()
        if bounds:
            index = core_of(self.__video_reader)[0].index
            bounds.append(max(frames_before(index, end), bounds[-1] + 1))
        return [self.__sound(*pair) for pair in pairwise(bounds)], frames
