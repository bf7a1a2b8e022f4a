"""`VideoDecoder`: torchcodec's face over the core."""

from __future__ import annotations

import json
import math
import numbers
import operator
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from pydecode import _released
from pydecode._base.arguments import as_array, one_of
from pydecode._base.forks import lock_for
from pydecode._read import pickling
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import CPU, DECORDContext, as_context
from pydecode.errors import DecodeError, Kind
from pydecode.index.stream import Stream
from pydecode.limits import Limits, checked_limits
from pydecode.sampling import bounded, on_screen
from pydecode.torchcodec import frames
from pydecode.torchcodec.container import known, turned
from pydecode.torchcodec.cuda import CpuFallbackStatus
from pydecode.torchcodec.metadata import VideoStreamMetadata, postponed_metadata, settle_metadata
from pydecode.torchcodec.sharing import Known, Postponed, open_shared
from pydecode.torchcodec.transforms import Step, convert_on_cpu, format_on_gpu, plan_steps

SCANS = {"exact": "auto", "approximate": "quick"}
DTYPES = {torch.uint8: "uint8", torch.float32: "float32", "auto": ""}
NEED_THE_INDEX = ("_video", "_known", "_settings", "_starts", "_end", "_num_frames")
CODECS_WITHOUT_ASPECT = ("av1", "vp8", "vp9")
MAPPING_KEYS = {"pts", "pkt_pts"}, {"duration", "pkt_duration"}, {"key_frame"}


def _device(device: Any) -> DECORDContext:
    device = torch.get_default_device() if device is None else torch.device(device)
    if device.type not in ("cpu", "cuda"):
        raise RuntimeError(f"the device must be the CPU or a CUDA device, not {device}")
    return as_context(device)


def _check_mappings(mappings: Any) -> None:
    """They are held to torchcodec's form, and not used: the index is exact without them."""
    try:
        listing = json.load(mappings) if hasattr(mappings, "read") else json.loads(mappings)
        is_whole = all(keys & listing["frames"][0].keys() for keys in MAPPING_KEYS)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            f"custom_frame_mappings must be ffprobe's JSON of frames: {error!r}"
        ) from None
    if not is_whole:
        raise ValueError("custom_frame_mappings need pts, duration and key_frame for each frame")


def _describe(
    header: VideoStreamMetadata, stream: Stream, begin: float, end: float, is_exact: bool
) -> VideoStreamMetadata:
    picture, count, (height, width) = stream.picture, stream.frame_count, stream.upright_size
    content = (begin, end, count) if is_exact else (None, None, None)
    stated_begin = header.begin_stream_seconds_from_header
    aspect = Fraction(picture.sample_aspect).limit_denominator(2**16)
    is_unstated = aspect == 1 and header.codec in CODECS_WITHOUT_ASPECT
    return replace(
        header,
        begin_stream_seconds_from_header=begin if stated_begin is None else stated_begin,
        width=width,
        height=height,
        pixel_aspect_ratio=Fraction(0) if is_unstated else aspect,
        rotation=turned(stream.rotation),
        color_primaries=known(picture.color_primaries),
        color_space=known(picture.color_space),
        color_transfer_characteristic=known(picture.color_transfer),
        pixel_format=picture.pixel_format,
        begin_stream_seconds_from_content=content[0],
        end_stream_seconds_from_content=content[1],
        num_frames_from_content=content[2],
        duration_seconds=end - begin,
        begin_stream_seconds=begin,
        end_stream_seconds=end,
        num_frames=count,
        average_fps=count / (end - begin) if is_exact else stream.fps,
    )


class VideoDecoder:
    """torchcodec's decoder. Times are the container's, and both modes give the right frame.

    Args:
        source: A path, a URL, bytes, a uint8 tensor, or an object with `read` and `seek`.
        stream_index: The stream's number in the file. None is FFmpeg's best video stream.
        dimension_order: "NCHW", which is a view of "NHWC" memory.
        num_ffmpeg_threads: The most threads that decode. 0 is the CPUs that the process may use.
        device: The CPU or a CUDA device. None is torch's default.
        seek_mode: "exact" is `VideoReader`'s `scan="auto"`, and "approximate" its "quick".
        transforms: `Resize`, `CenterCrop` and `RandomCrop`, or torchvision's, in order.
        output_dtype: `torch.uint8`; `torch.float32`, from 0 to 1; or "auto", which is that for
            more than 8 bits.
        custom_frame_mappings: ffprobe's JSON. It is checked, and makes the open a quick one.
        limits: As in `VideoReader`. torchcodec has no such argument.
    """

    _video: Video
    _known: Known
    # When each frame appears, and when the last one ends.
    _starts: NDArray[np.float64]
    _end: float
    _num_frames: int
    _steps: list[Step]
    _dtype: str
    # Until the index is made: the open, and the other arguments of `_set_up`.
    _postponed: tuple[Postponed, tuple[Any, ...]]
    metadata: VideoStreamMetadata

    def __init__(
        self,
        source: Any,
        *,
        stream_index: int | None = None,
        dimension_order: str = "NCHW",
        num_ffmpeg_threads: int = 1,
        device: Any = None,
        seek_mode: str = "exact",
        transforms: Sequence[Any] | None = None,
        output_dtype: Any = torch.uint8,
        custom_frame_mappings: Any = None,
        limits: Limits | None = None,
    ) -> None:
        scan, ctx = SCANS[one_of("seek_mode", seek_mode, list(SCANS))], _device(device)
        self._is_planar = one_of("dimension_order", dimension_order, ("NCHW", "NHWC")) == "NCHW"
        if not isinstance(num_ffmpeg_threads, numbers.Integral):
            raise ValueError(f"num_ffmpeg_threads must be an integer, not {num_ffmpeg_threads!r}")
        if output_dtype not in DTYPES:
            raise ValueError(f'output_dtype must be uint8, float32 or "auto"; not {output_dtype!r}')
        if custom_frame_mappings is not None:
            if seek_mode != "exact":
                raise ValueError("custom_frame_mappings cannot go with seek_mode='approximate'")
            _check_mappings(custom_frame_mappings)
            scan = "quick"
        opened = open_shared(source, stream_index, scan, checked_limits(limits))
        options = ctx, int(num_ffmpeg_threads), transforms or (), output_dtype, seek_mode == "exact"
        if isinstance(opened, Postponed) and transforms:
            opened = opened.finish()  # A random crop is drawn now, for the true size.
        if isinstance(opened, Postponed):
            self.stream_index, self._postponed = opened.header.stream_index, (opened, options)
            self.metadata = postponed_metadata(opened.header, self._finish_opening)
        else:
            self.metadata = self._set_up(opened, *options)
            self.stream_index = self.metadata.stream_index

    def _set_up(
        self,
        opened: tuple[Video, Known],
        ctx: DECORDContext,
        threads: int,
        transforms: Sequence[Any],
        dtype: Any,
        is_exact: bool,
    ) -> VideoStreamMetadata:
        video, known = opened
        try:
            stream = video.index.stream
            self._dtype = DTYPES[dtype] or ("float32" if stream.picture.bit_depth > 8 else "uint8")
            self._steps = plan_steps(transforms, stream.upright_size)
            on_gpu = ctx.device_type != CPU
            form = format_on_gpu(stream.upright_size, self._steps, self._dtype) if on_gpu else None
            self._adopt(video, known, video.prepare(ctx, form, num_threads=threads))
        except BaseException:
            video.close()
            raise
        return _describe(known.header, stream, float(self._starts[0]), self._end, is_exact)

    def _finish_opening(self) -> None:
        with lock_for(id(self)):
            if found := vars(self).get("_postponed"):
                settle_metadata(self.metadata, self._set_up(found[0].finish(), *found[1]))
                del self._postponed

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in NEED_THE_INDEX:
                self._finish_opening()
            return object.__getattribute__(self, name)

    def _adopt(self, video: Video, known: Known, settings: Settings) -> None:
        stream, clock = video.index.stream, video.index.clock
        if settings.ctx.device_type == CPU:
            conversion = convert_on_cpu(stream, self._steps, self._dtype)
            settings = replace(settings, conversion=conversion)
        numerator, denominator = stream.tick_numerator, stream.tick_denominator
        starts = clock.start + round(stream.start_time * denominator / numerator)
        self._starts = video.index.seconds(starts)
        self._end = int(starts[-1] + clock.duration[-1]) * numerator / denominator
        self._settings, self._num_frames = settings, stream.frame_count
        self._video, self._known = video, known

    def __getstate__(self) -> dict[str, Any]:
        self._finish_opening()
        derived = "_video", "_settings", "_known", "_starts"
        state = {name: value for name, value in vars(self).items() if name not in derived}
        return state | {"_core": pickling.dump(self._video, self._settings)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = state.pop("_core", None)
        video, settings = pickling.load(plain) if plain else _released.take_decoder_core(state)
        vars(self).update(state)
        self._adopt(video, Known(None, self.metadata, video.index), settings)

    def __len__(self) -> int:
        return self._num_frames

    @property
    def cpu_fallback(self) -> CpuFallbackStatus:
        ctx = self._settings.ctx
        has_fallen_back = ctx.device_type != CPU and self._video.stats(ctx).decoder != "nvdec"
        return CpuFallbackStatus(True, has_fallen_back)

    def _get_key_frame_indices(self) -> Any:
        return torch.tensor(self._video.frame_index.keyframes)

    def _read(self, indices: Sequence[int]) -> Any:
        try:
            with self._video.timed():
                data = self._video.read(indices, self._settings, "torch")
        except DecodeError as error:
            self._known.is_stale |= error.kind in (Kind.MISLISTED, Kind.CHANGED)
            raise
        return data.permute(0, 3, 1, 2) if self._is_planar else data

    def _batch(self, indices: NDArray[np.int64]) -> frames.FrameBatch:
        index = self._video.index
        times = self._starts[indices], index.seconds(index.clock.duration[indices])
        return frames.FrameBatch(self._read(indices.tolist()), *map(torch.from_numpy, times))

    def _frame(self, number: int) -> frames.Frame:
        index = self._video.index
        duration = index.seconds(index.clock.duration[number])
        return frames.Frame(self._read((number,))[0], self._starts[number], float(duration))

    def _number(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"frame {index} is outside {self._video.name}, which has {len(self)}")
        return index % len(self)

    def _range(self, wanted: slice) -> range:
        start, stop, step = wanted.indices(len(self))
        if step < 0 or start - stop >= step:
            raise RuntimeError(f"a range of frames must run forwards; not {start}:{stop}:{step}")
        return range(start, stop, step)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._read(self._range(key))
        if not isinstance(key, numbers.Integral):
            raise TypeError(f"a decoder takes an integer or a slice, not {type(key).__name__}")
        return self._read((self._number(int(key)),))[0]

    def get_frame_at(self, index: int) -> frames.Frame:
        try:
            index = operator.index(index)
        except TypeError:
            raise RuntimeError(f"a frame index must be an integer, not {index!r}") from None
        return self._frame(self._number(index))

    def get_frames_at(self, indices: Any) -> frames.FrameBatch:
        """By their numbers, in any order."""
        array = as_array(indices)
        is_whole = array.dtype.kind in "iu" or torch.is_tensor(indices) or not array.size
        if not is_whole or array.ndim != 1:
            raise RuntimeError(f"frame indices must be a list of integers, not {indices!r:.60}")
        array = array.astype(np.int64)
        for extreme in (array.min(), array.max()) if array.size else ():
            self._number(extreme)
        return self._batch(array % len(self))

    def get_frames_in_range(self, start: int, stop: int, step: int = 1) -> frames.FrameBatch:
        return self._batch(np.array(self._range(slice(start, stop, step)), np.int64))

    def _on_screen(self, seconds: Any, error: type[Exception]) -> NDArray[np.int64]:
        times = np.asarray(seconds, np.float64)
        for time in times[~((times >= self._starts[0]) & (times < self._end))]:
            raise error(
                f"{time} s is outside {self._video.name}, which runs from {self._starts[0]} s to"
                f" before {self._end} s"
            )
        return np.searchsorted(self._starts, times, "right") - 1

    def frames_in_steps(self, start: float, times: Any) -> NDArray[np.int64]:
        """The frames at times that were counted from `start`, by the frames' true times.

        The container's rounded times would have a frame twice, and skip the next.
        """
        index, [first] = self._video.index, self._on_screen([start], RuntimeError)
        origin = start - index.times[first] if start == self._starts[first] else self._starts[0]
        return on_screen(index, np.asarray(times) - origin)

    def get_frame_played_at(self, seconds: float) -> frames.Frame:
        return self._frame(int(self._on_screen([float(seconds)], IndexError)[0]))

    def get_frames_played_at(self, seconds: Any) -> frames.FrameBatch:
        if (times := as_array(seconds)).dtype.kind not in "iuf":
            raise ValueError(f"times must be a list of numbers, not {seconds!r:.60}")
        return self._batch(self._on_screen(times.ravel(), RuntimeError))

    def get_frames_played_in_range(
        self, start_seconds: float, stop_seconds: float, fps: float | None = None
    ) -> frames.FrameBatch:
        """From the frame on screen at the start. With `fps`, the times are the new rate's."""
        start, stop = float(start_seconds), float(stop_seconds)
        if not start <= stop <= self._end:
            raise ValueError(
                f"a range of {self._video.name} must run forwards, and stop by {self._end} s;"
                f" not from {start} s to {stop} s"
            )
        [first] = self._on_screen([start], ValueError)
        if fps is None or start == stop:
            after = np.searchsorted(self._starts, stop) if start < stop else first
            return self._batch(np.arange(first, after))
        if not 0 < fps < math.inf:
            raise RuntimeError(f"fps must be positive, not {fps}")
        count = bounded(self._video, math.floor((stop - start) * fps + 0.5), self._settings)
        times = start + np.arange(count) * (1 / fps)
        data = self._read(self.frames_in_steps(start, times).tolist())
        durations = np.full(len(times), 1 / fps)
        return frames.FrameBatch(data, torch.from_numpy(times), torch.from_numpy(durations))

    def get_all_frames(self, fps: float | None = None) -> frames.FrameBatch:
        if fps is None:
            return self._batch(np.arange(len(self)))
        return self.get_frames_played_in_range(self._starts[0], self._end, fps)


def core_of(decoder: VideoDecoder) -> tuple[Video, Settings]:
    """For the faces that take a decoder."""
    return decoder._video, decoder._settings
