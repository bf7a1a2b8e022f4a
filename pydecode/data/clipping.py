"""Which frames a clip has, and the form in which a sample holds them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pydecode._base.arguments import one_of, positive_integer
from pydecode.data.formats import ClipFormat, ClipView
from pydecode.format import FrameFormat

AXES = ("CTHW", "TCHW", "THWC")

# "video" and "audio", each a tensor or None; and with `frame_info`, the frames' numbers and times.
Clip = dict[str, Any]


class Plan(NamedTuple):
    """One clip, before anything is decoded."""

    start: float
    end: float
    frames: NDArray[np.int64]
    format: FrameFormat | None
    # Of the frames.
    size: int


@dataclass(frozen=True)
class Clipping:
    """The options that the datasets and `EncodedVideo` have beyond the reader's."""

    frame_stride: int | None = None
    axes: str = "CTHW"
    frame_info: bool = False
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        one_of("axes", self.axes, AXES)
        for name in ("frame_stride", "sample_rate"):
            if getattr(self, name) is not None:
                positive_integer(name, getattr(self, name))

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Clipping:
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def strided(self, span: NDArray[np.int64], count: int | None, length: int) -> NDArray[np.int64]:
        """Near the video's end they begin earlier, and a short video's last frame repeats."""
        if count is None or not len(span):
            return span[:: self.frame_stride]
        steps = np.arange(count) * (self.frame_stride or 1)
        return np.minimum(max(min(span[0], length - 1 - steps[-1]), 0) + steps, length - 1)

    def finish(self, plan: Plan, frames: Any, times: NDArray[np.float64], audio: Any) -> Clip:
        """`frames` is a reader's batch, or None. Without a format, it becomes floats up to 255."""
        if frames is not None:
            own = "T" + (plan.format.layout if plan.format else "HWC")
            frames = frames.permute(*map(own.index, self.axes))
            frames = frames if plan.format else frames.to(torch.float32)
        clip = {"video": frames, "audio": audio}
        if self.frame_info and frames is not None:
            clip |= {"frame_indices": torch.tensor(plan.frames), "frame_times": torch.tensor(times)}
        return clip


def choose_format(choice: ClipFormat, view: ClipView) -> FrameFormat | None:
    if not callable(choice):
        return choice
    if not isinstance(chosen := choice(view), FrameFormat):
        raise TypeError(f"the callable format must return a FrameFormat, not {chosen!r}")
    return chosen
