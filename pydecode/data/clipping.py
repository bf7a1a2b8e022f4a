"""Which frames a clip has, and the form in which a sample holds them."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pydecode._base.arguments import one_of, positive_integer, positive_number
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.frame_folder import FrameFolder
from pydecode.data.video_frames import VideoFrames
from pydecode.sampling import ROUNDING

AXES = ("CTHW", "TCHW", "THWC")

# "video" and "audio", each a tensor or None; and with `frame_info`, the frames' numbers and times.
ClipData = dict[str, Any]
# A start and an end, in seconds.
Span = tuple[float, float]


@dataclass(frozen=True)
class Clipping:
    """The options that the datasets and `EncodedVideo` have beyond the reader's."""

    frame_stride: int | None = None
    fps: float | None = None
    axes: str = "CTHW"
    frame_info: bool = False
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        one_of("axes", self.axes, AXES)
        for name in ("frame_stride", "sample_rate"):
            if getattr(self, name) is not None:
                positive_integer(name, getattr(self, name))
        if self.fps is not None:
            object.__setattr__(self, "fps", positive_number("fps", self.fps))
            if self.frame_stride is not None:
                raise ValueError("give one of fps and frame_stride, not both")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Clipping:
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def choose(
        self, video: VideoFrames | FrameFolder, plan: ClipPlan, count: int | None, bounds: Span
    ) -> ClipPlan:
        """Add the frames, all within `bounds`. Where they set the span, the sound follows them.

        Such frames begin earlier where the bounds would end, and repeat the last if too few.
        """
        start, end = plan.start, plan.start + plan.heard
        last = max(video.before(bounds[1]) - 1, 0)
        first, times = min(video.before(bounds[0]), last), video.times
        if self.fps:
            if count:
                start = max(min(start, bounds[1] - count / self.fps), bounds[0])
                plan = plan._replace(start=start, seconds=count / self.fps)
            steps = np.arange(count or math.ceil((end - start - ROUNDING) * self.fps))
            wanted = (start + steps / self.fps).clip(times[first], times[last])
            return plan._replace(frames=video.at(wanted))
        if not (self.frame_stride and count):
            return plan._replace(frames=video.between(start, end, count)[:: self.frame_stride])
        steps = np.arange(count, dtype=np.int64) * self.frame_stride
        first = max(min(int(video.between(start, end, 1)[0]), last - int(steps[-1])), first)
        after = first + int(steps[-1]) + 1
        # Frames that a short video lacks count at its mean rate.
        end = times[after] if after < len(times) else video.duration * after / len(times)
        frames, start = (first + steps).clip(max=last), float(times[first])
        return plan._replace(start=start, seconds=float(end) - start, frames=frames)

    def finish(
        self, plan: ClipPlan, frames: Any, times: NDArray[np.float64], audio: Any
    ) -> ClipData:
        """`frames` is a reader's batch, or None. Without a format, it becomes floats up to 255."""
        if frames is not None:
            own = "T" + (plan.format.layout if plan.format else "HWC")
            frames = frames.permute(*map(own.index, self.axes))
            frames = frames if plan.format else frames.to(torch.float32)
        clip = {"video": frames, "audio": audio}
        if self.frame_info and frames is not None:
            clip |= {"frame_indices": torch.tensor(plan.frames), "frame_times": torch.tensor(times)}
        return clip


def count_samples(seconds: float, rate: int) -> int:
    """The same for all clips of one duration, whatever rounding their starts have brought."""
    return round(round(seconds, 9) * rate)
