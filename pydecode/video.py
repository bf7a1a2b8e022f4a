"""`VideoReader`: decord's face over the core."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode import _released, bridge
from pydecode._base.arguments import check_output, lenient_integer, one_of, positive_integer
from pydecode._base.closeable import Closeable
from pydecode._decord.indices import frame_list, frame_number, frame_numbers, is_scalar
from pydecode._decord.wording import reword_video_open, reword_video_read
from pydecode._ext.waiting import Holding
from pydecode._read import pickling
from pydecode._read.loops import Batches
from pydecode._read.records import read_planes, read_vectors
from pydecode._read.settings import ON_ERROR, Settings
from pydecode._read.video import Video
from pydecode.context import HOST, DECORDContext, as_context
from pydecode.errors import ArgumentError, PydecodeError
from pydecode.format import FrameFormat, check_format
from pydecode.index.frame_index import FrameIndex, IndexChoice
from pydecode.limits import Limits, checked_limits
from pydecode.metadata import Metadata, Stats
from pydecode.ndarray import HostArray
from pydecode.sampling import Frames, Numbers, Sampling, frames_at, frames_nearest, label_frames
from pydecode.source.opening import Uri


def _error_policy(on_error: str | None, fault_tol: float) -> str:
    if not isinstance(fault_tol, numbers.Real):
        raise TypeError(f"fault_tol must be a number, not {fault_tol!r}")
    if on_error is None:
        return "repeat" if fault_tol > 0 else "raise"
    return one_of("on_error", on_error, ON_ERROR)


def _max_substitutes(fault_tol: float, frame_count: int) -> float:
    if not fault_tol > 0:
        return math.inf
    return fault_tol if isinstance(fault_tol, int | np.integer) else fault_tol * frame_count


class Core(NamedTuple):
    video: Video
    settings: Settings


class VideoReader(Closeable):
    """Random access to a video: `reader[i]` is exactly frame `i` of a sequential decode.

    Args:
        uri: A path, a URL, bytes, a uint8 array, a file object, or a `ByteRange` of one of these.
        ctx: `cpu()`, `gpu(n)`, "cuda:n" or a torch.device.
        width: Resize to this width. Below 1, the width stays as it is.
        height: Likewise. The aspect ratio is not kept; see `FrameFormat.short_side`.
        num_threads: The most threads that decode and convert on the CPU. 0 is the CPUs that the
            process may use, shared out among DataLoader workers.
        fault_tol: If positive, the most lost frames to substitute: a count, or as a float a share.
        format: The frames' size, crop, channels, type and layout.
        output: "numpy" or "torch". None follows `pydecode.bridge` at each read.
        index: "auto" uses the index cache, and False nothing on disk. Or a FrameIndex, its file,
            or a folder of them.
        scan: "full" reads the whole file to index it. "quick" takes an MP4's sample table, and
            proves each part as it is read. "auto" is quick for large files.
        stream_index: The stream's number in the file. None is the first that is not cover art.
        on_error: What a frame lost to damage gives: "raise", "repeat" (the nearest earlier intact
            frame) or "black". None is "repeat" if `fault_tol` is positive, else "raise".
        lazy: Read a seekable file object on demand, instead of whole at once.
        storage_options: For a URL: "headers" and "timeout" over HTTP, and otherwise fsspec's.
        limits: Bounds on the video, on each result, and on the time of the open and of each read.
    """

    def __init__(
        self,
        uri: Uri,
        ctx: DECORDContext | str | Any = HOST,
        width: int = -1,
        height: int = -1,
        num_threads: int = 0,
        fault_tol: float = -1,
        *,
        format: FrameFormat | None = None,
        output: str | None = None,
        index: IndexChoice = "auto",
        scan: str = "auto",
        stream_index: int | None = None,
        on_error: str | None = None,
        lazy: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
    ) -> None:
        ctx, on_error = as_context(ctx), _error_policy(on_error, fault_tol)
        size = lenient_integer("height", height), lenient_integer("width", width)
        num_threads = lenient_integer("num_threads", num_threads)
        if stream_index is not None:
            stream_index = lenient_integer("stream_index", stream_index)
        check_output(output)
        check_format(format)
        limits = checked_limits(limits)
        with ExitStack() as on_failure:
            try:
                video = Video.open(
                    uri, index, stream_index, lazy, storage_options, scan, None, limits
                )
                on_failure.enter_context(video)
                limit = _max_substitutes(fault_tol, len(video))
                settings = video.prepare(ctx, format, size, num_threads, on_error, limit)
            except PydecodeError as error:
                reword_video_open(error, ctx, stream_index)
                raise
            on_failure.pop_all()
        # So named that a subclass's own attributes cannot collide with these.
        self._pydecode, self.__output, self.__position = Core(video, settings), output, 0
        self._num_frame = len(video)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        state = super().__getstate__()
        # The second part has a subclass's slots.
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return {**attributes, "_pydecode": pickling.dump(*self._pydecode)}, slots

    def __setstate__(self, state: dict[str, Any] | tuple[dict[str, Any], dict[str, Any]]) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        plain = attributes.get("_pydecode")
        core = pickling.load(plain) if plain else _released.take_core(attributes)
        vars(self).update(attributes, _pydecode=Core(*core))
        for name, value in slots.items():
            setattr(self, name, value)
        self._num_frame = len(self._pydecode.video)

    def __repr__(self) -> str:
        return f"<VideoReader of {self._pydecode.video.name}: {self._num_frame} frames>"

    def close(self) -> None:
        """Free the file and the decoders. A read on another thread is stopped, and raises."""
        self._pydecode.video.close()

    @property
    def metadata(self) -> Metadata:
        return self._pydecode.video.metadata

    @property
    def frame_index(self) -> FrameIndex:
        return self._pydecode.video.frame_index

    @property
    def stats(self) -> Stats:
        """A snapshot of the counters."""
        return self._pydecode.video.stats(self._pydecode.settings.ctx)

    def __len__(self) -> int:
        return self._num_frame

    def __read(
        self,
        frames: Sequence[int],
        frame_format: FrameFormat | None,
        out: Any = None,
        single: bool = False,
    ) -> Any:
        video, settings = self._pydecode
        output = self.__output or bridge.current_bridge()
        try:
            settings = settings if frame_format is None else video.reformat(settings, frame_format)
            with video.timed():
                result = video.read(frames, settings, output, out, single)
        except PydecodeError as error:
            reword_video_read(error)
            raise
        if single:
            self.__position = frames[0] + 1
        return result

    def __getitem__(self, idx: Any) -> Any:
        """One frame for an integer; a batch for a slice, a list or an array."""
        if type(idx) is int and 0 <= idx < self._num_frame:
            return self.__read((idx,), None, single=True)
        if isinstance(idx, slice):
            return self.get_batch(range(*idx.indices(self._num_frame)))
        if isinstance(idx, tuple):
            raise TypeError("index a reader by frames alone: reader[[1, 5]], or reader[1][y, x]")
        if is_scalar(idx):
            return self.__read((frame_number(idx, self._num_frame),), None, single=True)
        return self.get_batch(idx)

    def get_batch(self, indices: Any, out: Any = None, format: FrameFormat | None = None) -> Any:
        """Read frames in any order, with repeats, into one contiguous batch.

        `out` is an array or tensor of the batch's shape, type and device, to fill and return.
        Here and in the other reads, `format` takes the place of the reader's for this call.
        """
        frames = frame_list(indices, self._num_frame)
        batch = self.__read(frames, format, out)
        if frames:
            self.__position = next(reversed(dict.fromkeys(frames))) + 1
        return batch

    def get_motion_vectors(self, indices: Any) -> list[NDArray[np.void]]:
        """Read each frame's motion vectors, as a structured array. For H.264 and MPEG-1, -2, -4.

        The `w` by `h` block centred at (`dst_x`, `dst_y`) is predicted from the place that lies
        (`motion_x`, `motion_y`) / `motion_scale` from there, in an earlier frame if `source` is
        -1. Coordinates are the upright picture's, whatever the reader's size and format.
        """
        return self.__read_records(read_vectors, indices)

    def get_planes(self, indices: Any) -> list[tuple[Any, ...]]:
        """Read the decoder's own samples: for each frame, an upright 2-D array of each component.

        Those are Y, U and V; or R, G and B; or gray; and then alpha, if the video has it. The
        reader's size, format and device do not apply.
        """
        output = self.__output or bridge.current_bridge()
        return [
            tuple(bridge.hand_over(plane.view(HostArray), output) for plane in planes)
            for planes in self.__read_records(read_planes, indices)
        ]

    def __read_records(
        self, read: Callable[[Video, Sequence[int], Settings], list[Any]], indices: Any
    ) -> list[Any]:
        video, settings = self._pydecode
        try:
            with video.timed():
                return read(video, frame_list(indices, self._num_frame), settings)
        except PydecodeError as error:
            reword_video_read(error)
            raise

    def __frames(
        self, choose: Callable[[Video, Settings], Numbers], frame_format: FrameFormat | None
    ) -> Frames:
        video = self._pydecode.video
        settings = video.reformat(self._pydecode.settings, frame_format)
        with video.timed():
            indices = choose(video, settings)
            data = self.__read(indices.tolist(), frame_format)
        return label_frames(data, indices, video.index.times[indices], settings.conversion)

    def get_frames_played_at(
        self, seconds: Any, tolerance: float = 0, format: FrameFormat | None = None
    ) -> Frames:
        """Read the frame that is on screen at each time, in seconds from the first frame.

        With a `tolerance`, each may be the cheapest frame within that many seconds instead.
        """
        return self.__frames(lambda video, _: frames_at(video, seconds, tolerance), format)

    def get_frames_nearest(
        self, seconds: Any, within: float | None = None, format: FrameFormat | None = None
    ) -> Frames:
        """Read the frame whose own time is nearest to each time, and no more than `within` off."""
        return self.__frames(lambda video, _: frames_nearest(video, seconds, within), format)

    def sample(
        self,
        every: float | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        tolerance: float = 0,
        format: FrameFormat | None = None,
    ) -> Frames:
        """Read frames from `start <= time < end`: all of them, or as these say.

        Args:
            every: A frame every so many seconds, from `start`.
            fps: So many frames a second, from `start`.
            count: So many frames, evenly spaced in time, the first and the last included. With
                `every` or `fps`, the first so many at that rate.
            tolerance: Take for each time the cheapest frame within so many seconds.
        """
        return self.__frames(Sampling(every, fps, count, start, end, tolerance).frames, format)

    def iter_batches(
        self,
        batch_size: int,
        every: float | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        tolerance: float = 0,
        format: FrameFormat | None = None,
        indices: Any = None,
    ) -> Iterator[Frames]:
        """Yield the frames of `sample` in batches, decoding the next while the caller works.

        `indices` are any frame numbers, in place of the arguments that choose by time.
        """
        size, (video, settings) = positive_integer("batch_size", batch_size), self._pydecode
        sampling = Sampling(every, fps, count, start, end, tolerance)
        if indices is None:
            frames = sampling.frames(video)
        elif sampling == Sampling():
            frames = frame_numbers(indices, self._num_frame).flatten()
        else:
            raise ValueError("give either indices, or the arguments that choose frames by time")
        batches = Batches(frames, size)
        output = self.__output or bridge.current_bridge()
        return _labelled(video, batches, video.reformat(settings, format), output)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return (self[i] for i in reversed(range(len(self))))

    def next(self, format: FrameFormat | None = None) -> Any:
        """Return the frame at the cursor, and advance."""
        video = self._pydecode.video
        with video.timed(), Holding(video.cursor_lock):
            if self.__position >= self._num_frame:
                raise StopIteration
            return self.__read((self.__position,), format, single=True)

    def __checked_position(self, pos: int) -> int:
        pos = lenient_integer("pos", pos)
        if not 0 <= pos < self._num_frame:
            raise ArgumentError(f"cannot seek to frame {pos} of {self._num_frame}")
        return pos

    def seek_accurate(self, pos: int) -> None:
        """Put the cursor on frame `pos`."""
        self.__position = self.__checked_position(pos)

    def seek(self, pos: int) -> None:
        """Put the cursor on the keyframe nearest `pos`, in the direction of the move."""
        pos = self.__checked_position(pos)
        if pos in (0, self.__position):
            self.__position = pos
            return
        keyframes = self.frame_index.keyframes
        after = int(np.searchsorted(keyframes, pos, "left" if pos > self.__position else "right"))
        if pos > self.__position and after < len(keyframes):
            self.__position = int(keyframes[after])
        else:
            self.__position = int(keyframes[after - 1]) if after else 0

    def skip_frames(self, num: int = 1) -> None:
        """Advance the cursor, without decoding."""
        num = lenient_integer("num", num)
        if num < 1:
            raise ArgumentError(f"the number of frames to skip must be positive, not {num}")
        self.__position = min(self.__position + num, self._num_frame)

    def get_avg_fps(self) -> float:
        return self._pydecode.video.index.stream.fps

    def get_key_indices(self) -> list[int]:
        """The frames at which decoding can safely start."""
        return self.frame_index.keyframes.tolist()

    def get_frame_timestamp(self, idx: Any) -> NDArray[np.float32]:
        """Each frame's start and end, in seconds. `frame_index.times` has full precision."""
        index, frames = self._pydecode.video.index, frame_numbers(idx, self._num_frame)
        start = index.clock.start[frames]
        ticks = np.stack([start, start + index.clock.duration[frames]], axis=-1)
        return index.true_seconds(ticks).astype(np.float32)


def _labelled(video: Video, batches: Batches, settings: Settings, output: str) -> Iterator[Frames]:
    with closing(video.iterate(batches, lambda: settings, output)) as results:
        for frames in batches:
            try:
                labels = np.array(frames, np.int64), video.index.times[list(frames)]
                yield label_frames(next(results), *labels, settings.conversion)
            except PydecodeError as error:
                reword_video_read(error)
                raise


def core_of(reader: VideoReader) -> Core:
    """For the faces that take a reader."""
    return reader._pydecode
