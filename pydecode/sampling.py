"""From times to frames."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pydecode._base.arguments import as_array, number, positive_integer, positive_number
from pydecode._read.bounds import check_memory
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import CPU
from pydecode.errors import Kind, MediaError, TimeError, read_error
from pydecode.format import Conversion
from pydecode.index.index import Index
from pydecode.limits import MAX_PACKETS

# Seconds. It covers a time that was rounded to a microsecond, as FFmpeg's tools print them.
ROUNDING = 0.6e-6

Seconds = NDArray[np.float64]
Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Frames:
    """A batch, with the number and the time in seconds of each frame in it."""

    data: Any
    indices: Numbers
    times: Seconds

    def __len__(self) -> int:
        return len(self.indices)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The data, on the host."""
        place = getattr(self.data, "__dlpack_device__", lambda: (CPU, 0))()[0]
        if copy is False and place != CPU:
            raise ValueError("frames on a GPU cannot reach NumPy without a copy")
        array = as_array(self.data) if hasattr(self.data, "detach") else np.asarray(self.data)
        if copy is False and dtype is not None and array.dtype != dtype:
            raise ValueError(f"frames of {array.dtype} cannot become {np.dtype(dtype)} uncopied")
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __repr__(self) -> str:
        text = f"{len(self):,} frame{'s' * (len(self) != 1)}"
        if len(self):
            numbers, times = as_array(self.indices), as_array(self.times)
            text += f" (#{numbers[0]} at {times[0]:.3f} s"
            text += f" to #{numbers[-1]} at {times[-1]:.3f} s)" if len(self) > 1 else ")"
        if hasattr(self.data, "shape"):
            text += f", shape {tuple(self.data.shape)}, {self.data.dtype}"
        return f"<Frames: {text}>"

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows: a contact sheet."""
        from pydecode._display.preview import draw_preview

        captions = as_array(self.indices).tolist(), as_array(self.times).tolist()
        return draw_preview(self.data, *captions, vars(self).get("_look"))


def label_frames(data: Any, indices: Numbers, times: Seconds, conversion: Conversion) -> Frames:
    frames = Frames(data, indices, times)
    # No field, because callers build and unpack the three. Plain, because it goes into pickles.
    vars(frames)["_look"] = conversion.layout, conversion.channels, conversion.mean, conversion.std
    return frames


def _tolerance(value: Any) -> float:
    if number("tolerance", value) < 0:
        raise ValueError(f"tolerance must not be negative, not {value}")
    return float(value)


def _slack(index: Index) -> float:
    return ROUNDING + index.stream.rounding.slack


def on_screen(index: Index, times: Seconds) -> Numbers:
    return np.searchsorted(index.times, times + _slack(index), "right") - 1


def frames_before(index: Index, seconds: float | None) -> int:
    """How many begin before this time. None is the end."""
    if seconds is None:
        return len(index)
    return int(np.searchsorted(index.times, float(seconds) - _slack(index)))


def _check_inside(index: Index, times: Seconds, name: str) -> None:
    duration = index.stream.duration
    outside = times[~((times >= -ROUNDING) & (times < duration))]
    if len(outside):
        raise TimeError(f"{outside[0]} s is outside {name}, which runs from 0 to {duration:g} s")


def _as_times(seconds: Any) -> Seconds:
    array = as_array(seconds).ravel()
    if array.dtype.kind not in "iuf":
        array = np.array([number("a time", value) for value in array.tolist()])
    return array.astype(np.float64)


def frames_nearest(video: Video, seconds: Any, within: float | None) -> Numbers:
    """Of two that are equally near, the earlier. Without `within`, a time must be in the video."""
    index, times = video.index, _as_times(seconds)
    if within is None:
        _check_inside(index, times, video.name)
    elif number("within", within) < 0:
        raise ValueError(f"within must not be negative, not {within}")
    after = np.searchsorted(index.times, times).clip(max=len(index) - 1)
    before = np.maximum(after - 1, 0)
    frames = np.where(times - index.times[before] <= index.times[after] - times, before, after)
    if within is not None:
        for at in np.flatnonzero(~(np.abs(index.times[frames] - times) <= within + ROUNDING)):
            raise TimeError(
                f"no frame of {video.name} lies within {within:g} s of {times[at]} s; the nearest"
                f" is at {index.times[frames[at]]} s"
            )
    return frames


def frames_at(video: Video, seconds: Any, tolerance: float) -> Numbers:
    """The frame on screen at each time."""
    index, name = video.index, video.name
    times, tolerance = _as_times(seconds), _tolerance(tolerance)
    _check_inside(index, times, name)
    frames = on_screen(index, times)
    # `get_frame_timestamp` rounds to float32, which is coarser than ROUNDING after 16 s.
    following = index.times[np.minimum(frames + 1, len(index) - 1)]
    is_rounded = (following.astype(np.float32) == times) & (index.times[frames] != times)
    frames = on_screen(index, np.where(is_rounded, following, times))
    return _cheapest(video, times, frames, tolerance, range(len(index)))


@dataclass(frozen=True)
class Sampling:
    """The arguments of `VideoReader.sample`, checked."""

    every: float | None = None
    fps: float | None = None
    count: int | None = None
    start: float = 0
    end: float | None = None
    tolerance: float = 0

    def __post_init__(self) -> None:
        checks = {"every": positive_number, "fps": positive_number, "count": positive_integer}
        given = [name for name in checks if getattr(self, name) is not None]
        if self.every is not None and self.fps is not None:
            raise ValueError("give only one of every and fps")
        for name in given:
            checks[name](name, getattr(self, name))
        _tolerance(self.tolerance)
        start = number("start", self.start)
        if self.end is not None and number("end", self.end) < start:
            raise ValueError(f"end ({self.end}) is before start ({self.start})")

    def frames(self, video: Video, at_once: Settings | None = None) -> Numbers:
        """The frames to take, in order. With `at_once`, they must fit in one result."""
        index, name, start = video.index, video.name, float(self.start)
        end = min(math.inf if self.end is None else float(self.end), index.stream.duration)
        _check_inside(index, np.array([start]), name)
        span = range(frames_before(index, start), frames_before(index, end))
        if self.every is not None or self.fps is not None:
            every, fps = float(self.every or 1), float(self.fps or 1)
            most = max(end - _slack(index) - start, 0) * fps / every
            if self.count is not None and self.count - 1 >= most:
                raise TimeError(
                    f"from {start:g} s to {end:g} s, {name} has {math.ceil(most):,} frames at that"
                    f" rate; not {self.count:,}"
                )
            times = start + np.arange(bounded(video, self.count or most, at_once)) * every / fps
            frames = on_screen(index, times)
        elif self.count is not None:
            # A span so short that no frame begins in it still shows one.
            showing = max(span.start - 1, 0)
            span = span or range(showing, showing + 1)
            count = bounded(video, self.count, at_once)
            times = np.linspace(index.times[span[0]], index.times[span[-1]], count)
            frames = on_screen(index, times)
            frames[0] = span[0]
        else:
            return np.arange(span.start, span.stop, dtype=np.int64)
        return _cheapest(video, times, frames, float(self.tolerance), span)


def bounded(video: Video, count: float, at_once: Settings | None) -> int:
    """The number of times to list, once it is known that their frames can be read."""
    if at_once and count < math.inf:
        check_memory(video.name, video.limits, math.ceil(count), at_once)
    if count > MAX_PACKETS:
        cause = f"that would be {count:.3g} frames, and the limit is {MAX_PACKETS:,}"
        raise read_error(video.name, MediaError(cause, Kind.LIMIT))
    return math.ceil(count)


def _cheapest(
    video: Video, times: Seconds, frames: Numbers, tolerance: float, span: range
) -> Numbers:
    """Trade each frame for the cheapest in `span` within `tolerance` of its time.

    Frames that differed still differ, and keep their order.
    """
    if not tolerance or not len(frames):
        return frames
    index = video.index
    exact, places = np.unique(frames, return_inverse=True)
    earliest, latest = np.full(len(exact), math.inf), np.full(len(exact), -math.inf)
    np.minimum.at(earliest, places, times)
    np.maximum.at(latest, places, times)
    low = np.searchsorted(index.times, latest - tolerance - ROUNDING).clip(span.start)
    high = on_screen(index, earliest + tolerance).clip(max=span.stop - 1)
    low, high = np.minimum(low, exact), np.maximum(high, exact)
    # Leave a frame for each earlier time.
    rank = np.arange(len(exact))
    low = np.maximum.accumulate(low - rank) + rank
    while True:
        costs = video.index.table.costs
        chosen = _choose(costs, index.times, exact, earliest, low, high.copy())
        if not video.index.is_quick:
            return chosen[places]
        # A quick index only claims its keyframes, and knows no other frame's cost before a proof.
        spans = zip(low.tolist(), high.tolist(), chosen.tolist(), strict=True)
        needed = [range(a, b + 1) if costs[pick] > 1 else [pick] for a, b, pick in spans]
        if not video.prove(sorted(set[int]().union(*needed))):
            return chosen[places]


def _choose(
    costs: NDArray[np.int32],
    times: Seconds,
    exact: Numbers,
    earliest: Seconds,
    low: Numbers,
    high: Numbers,
) -> Numbers:
    rank = range(len(exact))

    def cheapest_in(first: int, last: int) -> Numbers:
        window = costs[first : last + 1]
        return first + np.flatnonzero(window == window.min())

    # Taking the last of equals, from the end, leaves the most keyframes for the other times.
    bound = len(costs)
    for i in reversed(rank):
        bound = high[i] = cheapest_in(low[i], min(high[i], bound - 1))[-1]
    # Then each moves back to the nearest frame that costs no more.
    chosen, bound = exact.copy(), -1
    for i in rank:
        options = cheapest_in(max(low[i], bound + 1), high[i])
        bound = chosen[i] = options[np.abs(times[options] - earliest[i]).argmin()]
    return chosen
