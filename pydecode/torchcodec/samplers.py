"""torchcodec's clip samplers. They take any decoder, and draw from torch's generator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

import torch

from pydecode._base.arguments import one_of
from pydecode.torchcodec import frames
from pydecode.torchcodec.video_decoder import VideoDecoder

POLICIES = ("repeat_last", "wrap", "error")


def _check(decoder: Any, policy: str, **positive: float | None) -> None:
    if len(decoder) < 1:
        raise ValueError("the decoder has no frames")
    for name, value in positive.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be positive, not {value}")
    one_of("policy", policy, POLICIES)


def _check_range(start: float, end: float) -> None:
    if start >= end:
        raise ValueError(
            f"sampling_range_start ({start}) must be before sampling_range_end ({end})"
        )


def _gather(
    read: Callable[[list[Any]], Any], clips: Sequence[Sequence[Any]], length: int, policy: str
) -> frames.FrameBatch:
    """`clips` have only the places that lie inside the video."""
    wanted: list[Any] = []
    for clip in clips:
        if len(clip) < length and policy == "error":
            raise ValueError('a clip runs beyond the end of the video, and the policy is "error"')
        padding = cycle(clip if policy == "wrap" else clip[-1:])
        wanted += [*clip, *islice(padding, length - len(clip))]
    batch, shape = read(wanted), (len(clips), length)
    times = batch.pts_seconds.view(shape), batch.duration_seconds.view(shape)
    return frames.FrameBatch(batch.data.view(*shape, *batch.data.shape[1:]), *times)


class _ByIndices:
    """Clips of `length` frames that are `step` frames apart."""

    def __init__(self, decoder: Any, num_clips: int, length: int, step: int, policy: str) -> None:
        sizes = {"num_frames_per_clip": length, "num_indices_between_frames": step}
        _check(decoder, policy, num_clips=num_clips, **sizes)
        self.decoder, self.length, self.step, self.policy = decoder, length, step, policy
        self.count, self.span = len(decoder), step * (length - 1) + 1

    def range_of_starts(self, start: int, end: int | None) -> tuple[int, int]:
        count = self.count
        start += count * (start < 0)
        if not 0 <= start < count:
            raise ValueError(f"sampling_range_start ({start}) must be one of the {count} frames")
        end = max(count - self.span + 1, 1) if end is None else min(end + count * (end < 0), count)
        _check_range(start, end)
        return start, end

    def read(self, starts: Any) -> frames.FrameBatch:
        clips = [range(at, min(at + self.span, self.count), self.step) for at in starts.tolist()]
        return _gather(self.decoder.get_frames_at, clips, self.length, self.policy)


class _ByTimes:
    """Clips of `length` frames that are `step` seconds apart."""

    def __init__(self, decoder: Any, length: int, step: float | None, policy: str) -> None:
        _check(decoder, policy, num_frames_per_clip=length, seconds_between_frames=step)
        metadata = decoder.metadata
        self.begin, self.finish = metadata.begin_stream_seconds, metadata.end_stream_seconds
        if self.finish is None or (step is None and metadata.average_fps is None):
            raise ValueError(
                "the decoder's metadata lacks the end of the stream, or its average fps"
            )
        self.decoder, self.length, self.policy = decoder, length, policy
        self.step = step or 1 / metadata.average_fps

    def range_of_starts(self, start: float | None, end: float | None) -> tuple[float, float]:
        begin, finish = self.begin, self.finish
        start = begin if start is None else start
        if not begin <= start < finish:
            raise ValueError(
                f"sampling_range_start ({start}) must be from {begin} to before {finish}"
            )
        end = finish - (self.length - 1) * self.step if end is None else min(end, finish)
        _check_range(start, end)
        return start, end

    def read(self, starts: Any, range_start: float) -> frames.FrameBatch:
        decoder, length, clips = self.decoder, self.length, []
        for at in starts.tolist():
            clips.append(
                [time for n in range(length) if (time := at + n * self.step) < self.finish]
            )
        if not isinstance(decoder, VideoDecoder):
            return _gather(decoder.get_frames_played_at, clips, length, self.policy)
        clips = [decoder.frames_in_steps(range_start, times).tolist() for times in clips]
        return _gather(decoder.get_frames_at, clips, length, self.policy)


def clips_at_random_indices(
    decoder: Any,
    *,
    num_clips: int = 1,
    num_frames_per_clip: int = 1,
    num_indices_between_frames: int = 1,
    sampling_range_start: int = 0,
    sampling_range_end: int | None = None,
    policy: str = "repeat_last",
) -> frames.FrameBatch:
    """Clips that start anywhere in the range. By default, that keeps them inside the video."""
    clips = _ByIndices(decoder, num_clips, num_frames_per_clip, num_indices_between_frames, policy)
    start, end = clips.range_of_starts(sampling_range_start, sampling_range_end)
    return clips.read(torch.randint(start, end, (num_clips,)))


def clips_at_regular_indices(
    decoder: Any,
    *,
    num_clips: int = 1,
    num_frames_per_clip: int = 1,
    num_indices_between_frames: int = 1,
    sampling_range_start: int = 0,
    sampling_range_end: int | None = None,
    policy: str = "repeat_last",
) -> frames.FrameBatch:
    """Clips whose starts are evenly spaced over the range."""
    clips = _ByIndices(decoder, num_clips, num_frames_per_clip, num_indices_between_frames, policy)
    start, end = clips.range_of_starts(sampling_range_start, sampling_range_end)
    return clips.read(torch.linspace(start, end - 1, num_clips, dtype=torch.int))


def clips_at_random_timestamps(
    decoder: Any,
    *,
    num_clips: int = 1,
    num_frames_per_clip: int = 1,
    seconds_between_frames: float | None = None,
    sampling_range_start: float | None = None,
    sampling_range_end: float | None = None,
    policy: str = "repeat_last",
) -> frames.FrameBatch:
    """As by indices, in the container's seconds. Frames are `1 / average_fps` apart by default."""
    _check(decoder, policy, num_clips=num_clips)
    clips = _ByTimes(decoder, num_frames_per_clip, seconds_between_frames, policy)
    start, end = clips.range_of_starts(sampling_range_start, sampling_range_end)
    return clips.read(torch.rand(num_clips, dtype=torch.float64) * (end - start) + start, start)


def clips_at_regular_timestamps(
    decoder: Any,
    *,
    seconds_between_clip_starts: float,
    num_frames_per_clip: int = 1,
    seconds_between_frames: float | None = None,
    sampling_range_start: float | None = None,
    sampling_range_end: float | None = None,
    policy: str = "repeat_last",
) -> frames.FrameBatch:
    """A clip every so many seconds, from the start of the range."""
    _check(decoder, policy, seconds_between_clip_starts=seconds_between_clip_starts)
    clips = _ByTimes(decoder, num_frames_per_clip, seconds_between_frames, policy)
    start, end = clips.range_of_starts(sampling_range_start, sampling_range_end)
    starts = torch.arange(start, end, seconds_between_clip_starts, dtype=torch.float64)
    return clips.read(starts[:-1] if len(starts) > 1 and starts[-1] >= end else starts, start)
