"""Choosing the stretches of a video that become samples."""

from __future__ import annotations

import inspect
import math
import numbers
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from pydecode._base.arguments import positive_integer
from pydecode.errors import ArgumentError

Time = float | Fraction
Annotation = Mapping[str, Any] | None


class ClipInfo(NamedTuple):
    """One sample's stretch. A sample of several clips has a list in every field."""

    clip_start_sec: Any
    clip_end_sec: Any
    clip_index: Any
    aug_index: Any
    is_last_clip: Any


def _seconds(name: str, value: Any) -> Fraction:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ArgumentError(f"{name} must be a positive number of seconds, not {value!r}")
    return Fraction(value if isinstance(value, numbers.Rational) else float(value))


class ClipSampler(ABC):
    """Called once for each sample of a video, until it says that the clip is the last."""

    def __init__(self, clip_duration: Time) -> None:
        self._clip_duration = _seconds("clip_duration", clip_duration)
        # Subclasses written for pytorchvideo count in these.
        self._current_clip_index = self._current_aug_index = 0

    @abstractmethod
    def __call__(
        self, last_clip_end_time: Time | None, video_duration: Time, annotation: Annotation
    ) -> ClipInfo:
        """`last_clip_end_time` is None for a video's first clip."""

    def reset(self) -> None:
        """Get ready for another video."""
        self._current_clip_index = self._current_aug_index = 0

    def _latest_start(self, video_duration: Time) -> Fraction:
        return max(Fraction(video_duration) - self._clip_duration, Fraction(0))

    def _next_clip(self, start: Fraction, is_last: bool, augs: int = 1) -> ClipInfo:
        clip, aug = self._current_clip_index, self._current_aug_index
        self._current_clip_index, self._current_aug_index = divmod(clip * augs + aug + 1, augs)
        is_last = is_last and aug == augs - 1
        if is_last:
            self.reset()
        return ClipInfo(start, start + self._clip_duration, clip, aug, is_last)


class UniformClipSampler(ClipSampler):
    """A clip every `stride` seconds. A partial one is dropped, or with `backpad_last` moved back.

    A video gives at least one clip. One that overruns the end by `eps` or less counts as whole.
    """

    def __init__(
        self,
        clip_duration: Time,
        stride: Time | None = None,
        backpad_last: bool = False,
        eps: float = 1e-6,
    ) -> None:
        super().__init__(clip_duration)
        self._stride = self._clip_duration if stride is None else _seconds("stride", stride)
        self._backpad_last, self._eps = backpad_last, eps

    def __call__(
        self,
        last_clip_end_time: Time | None,
        video_duration: Time,
        annotation: Annotation = None,
    ) -> ClipInfo:
        start, latest = Fraction(0), self._latest_start(video_duration)
        # No clip ends at 0, which older callers pass for the first.
        if last_clip_end_time:
            start = Fraction(last_clip_end_time) - self._clip_duration + self._stride
        if self._backpad_last:
            return self._next_clip(min(start, latest), latest - start <= self._eps)
        return self._next_clip(start, start + self._stride - latest > self._eps)


class RandomClipSampler(ClipSampler):
    """One clip, placed by Python's `random`."""

    def __call__(
        self,
        last_clip_end_time: Time | None,
        video_duration: Time,
        annotation: Annotation = None,
    ) -> ClipInfo:
        start = random.uniform(0, float(self._latest_start(video_duration)))
        return self._next_clip(Fraction(start), is_last=True)


class RandomMultiClipSampler(RandomClipSampler):
    """One sample that holds `num_clips` random clips."""

    def __init__(self, clip_duration: Time, num_clips: int) -> None:
        super().__init__(clip_duration)
        self._num_clips = positive_integer("num_clips", num_clips)

    def __call__(
        self,
        last_clip_end_time: Time | None,
        video_duration: Time,
        annotation: Annotation = None,
    ) -> ClipInfo:
        draw = super().__call__
        clips = [draw(None, video_duration) for _ in range(self._num_clips)]
        return ClipInfo(*map(list, zip(*clips, strict=True)))


class ConstantClipsPerVideoSampler(ClipSampler):
    """Clips evenly spaced from the video's start to its end, each given `augs_per_clip` times."""

    def __init__(self, clip_duration: Time, clips_per_video: int, augs_per_clip: int = 1) -> None:
        super().__init__(clip_duration)
        self._clips_per_video = positive_integer("clips_per_video", clips_per_video)
        self._augs_per_clip = positive_integer("augs_per_clip", augs_per_clip)

    def __call__(
        self,
        last_clip_end_time: Time | None,
        video_duration: Time,
        annotation: Annotation = None,
    ) -> ClipInfo:
        clip, last = self._current_clip_index, self._clips_per_video - 1
        start = self._latest_start(video_duration) * clip / max(last, 1)
        return self._next_clip(start, clip == last, self._augs_per_clip)


SAMPLERS: dict[str, type[ClipSampler]] = {
    "uniform": UniformClipSampler,
    "random": RandomClipSampler,
    "constant_clips_per_video": ConstantClipsPerVideoSampler,
    "random_multi": RandomMultiClipSampler,
}


def make_clip_sampler(sampling_type: str, *args: Any, **kwargs: Any) -> ClipSampler:
    """Build the "uniform", "random", "constant_clips_per_video" or "random_multi" sampler."""
    if sampling_type not in SAMPLERS:
        # The exception is the one that pytorchvideo's callers catch.
        raise NotImplementedError(
            f"the clip sampler must be one of {', '.join(SAMPLERS)}; not {sampling_type!r}"
        )
    return SAMPLERS[sampling_type](*args, **kwargs)


def _stock_name(sampler: Any) -> str:
    """The class's name if it is ours or pytorchvideo's. A subclass may do anything."""
    is_stock = type(sampler).__module__ in (__name__, "pytorchvideo.data.clip_sampling")
    return type(sampler).__name__ if is_stock else ""


def is_random(sampler: Any) -> bool:
    return _stock_name(sampler) in ("RandomClipSampler", "RandomMultiClipSampler")


def samples_per_video(sampler: Any) -> int | None:
    """None if it may depend on the video."""
    if _stock_name(sampler) == "ConstantClipsPerVideoSampler":
        return sampler._clips_per_video * sampler._augs_per_clip
    return 1 if is_random(sampler) else None


def clips_of(sampler: Any, duration: float, annotation: Annotation) -> Iterator[ClipInfo]:
    """Run a sampler over one video, whichever version of pytorchvideo it was written for."""
    reset = getattr(sampler, "reset", lambda: None)
    arguments: tuple[Any, ...] = (duration, annotation)
    try:
        inspect.signature(sampler).bind(None, *arguments)
    except TypeError:
        arguments = (duration,)
    reset()
    try:
        clip = ClipInfo(*sampler(None, *arguments))
    except TypeError:
        # Up to pytorchvideo 0.1.5, the clip before the first ends at 0.0.
        reset()
        clip = ClipInfo(*sampler(0.0, *arguments))
    while min(as_list(clip.clip_start_sec)) < duration:
        yield clip
        if as_list(clip.is_last_clip)[-1]:
            return
        clip = ClipInfo(*sampler(clip.clip_end_sec, *arguments))


def as_list(field: Any) -> list[Any]:
    return field if isinstance(field, list) else [field]
