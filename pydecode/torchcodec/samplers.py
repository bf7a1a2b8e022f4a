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
    read: Callable[[list[Any]], Any], clips: Sequence[list[Any]], length: int, policy: str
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


def _by_indices(
    decoder: Any,
    choose: Callable[[int, int], Any],
    num_clips: int,
    length: int,
    step: int,
    start: int,
    end: int | None,
    policy: str,
) -> frames.FrameBatch:
    _check(
        decoder,
        policy,
        num_clips=num_clips,
        num_frames_per_clip=length,
        num_indices_between_frames=step,
    )
    count, span = len(decoder), step * (length - 1) + 1
    start += count * (start < 0)
    if not 0 <= start < count:
        raise ValueError(f"sampling_range_start ({start}) must be one of the {count} frames")
    end = max(count - span + 1, 1) if end is None else min(end + count * (end < 0), count)
    _check_range(start, end)
    clips = [
        list(range(first, min(first + span, count), step)) for first in choose(start, end).tolist()
    ]
    return _gather(decoder.get_frames_at, clips, length, policy)


def _by_times(
    decoder: Any,
    choose: Callable[[float, float], Any],
    length: int,
    step: float | None,
    start: float | None,
    end: float | None,
    policy: str,
) -> frames.FrameBatch:
    _check(decoder, policy, num_frames_per_clip=length, seconds_between_frames=step)
    metadata = decoder.metadata
    begin, finish = metadata.begin_stream_seconds, metadata.end_stream_seconds
    if finish is None or (step is None and metadata.average_fps is None):
        raise ValueError("the decoder's metadata lacks the end of the stream, or its average fps")
    step = step or 1 / metadata.average_fps
    start = begin if start is None else start
    if not begin <= start < finish:
        raise ValueError(f"sampling_range_start ({start}) must be from {begin} to before {finish}")
    end = finish - (length - 1) * step if end is None else min(end, finish)
    _check_range(start, end)
    clips = []
    for first in choose(start, end).tolist():
        clips.append([time for n in range(length) if (time := first + n * step) < finish])
    if not isinstance(decoder, VideoDecoder):
        return _gather(decoder.get_frames_played_at, clips, length, policy)
    clips = [decoder.frames_in_steps(start, times).tolist() for times in clips]
    return _gather(decoder.get_frames_at, clips, length, policy)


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
    return _by_indices(
        decoder,
        lambda start, end: torch.randint(start, end, (num_clips,)),
        num_clips,
        num_frames_per_clip,
        num_indices_between_frames,
        sampling_range_start,
        sampling_range_end,
        policy,
    )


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
    return _by_indices(
        decoder,
        lambda start, end: torch.linspace(start, end - 1, num_clips, dtype=torch.int),
        num_clips,
        num_frames_per_clip,
        num_indices_between_frames,
        sampling_range_start,
        sampling_range_end,
        policy,
    )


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
    return _by_times(
        decoder,
        lambda start, end: torch.rand(num_clips, dtype=torch.float64) * (end - start) + start,
        num_frames_per_clip,
        seconds_between_frames,
        sampling_range_start,
        sampling_range_end,
        policy,
    )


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

    def choose(start: float, end: float) -> Any:
        starts = torch.arange(start, end, seconds_between_clip_starts, dtype=torch.float64)
        return starts[:-1] if len(starts) > 1 and starts[-1] >= end else starts

    return _by_times(
        decoder,
        choose,
        num_frames_per_clip,
        seconds_between_frames,
        sampling_range_start,
        sampling_range_end,
        policy,
    )
