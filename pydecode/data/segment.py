"""A span of a video, which the datasets treat as a video of its own."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pydecode._base.arguments import number
from pydecode.data.skips import logger
from pydecode.errors import open_error
from pydecode.sampling import ROUNDING
from pydecode.source.kinds import Uri
from pydecode.source.listing import shown

# Annotations are often rounded up to a whole second.
OVERRUN_SECONDS = 1


@dataclass(frozen=True)
class Segment:
    """The part of a video from `start` to `end`, in seconds. An `end` of None is the video's."""

    path: Uri
    start: float = 0
    end: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.path, Segment):
            raise TypeError(f"the path of a segment cannot be a segment, as {self.path!r} is")
        object.__setattr__(self, "start", number("start", self.start))
        if self.end is not None:
            object.__setattr__(self, "end", number("end", self.end))
        if not 0 <= self.start < (math.inf if self.end is None else self.end):
            raise ValueError(f"{self} must start at 0 or later, and end after it starts")

    def __repr__(self) -> str:
        """Without a URL's credentials."""
        return f"Segment({shown(self.path)!r}, {self.start}, {self.end})"

    def within(self, duration: float) -> tuple[float, float]:
        """Its start and end in a video of this duration."""
        if self.start and self.start >= duration - ROUNDING:
            raise open_error(str(self), f"it lies outside the video, which lasts {duration:g} s")
        end = duration if self.end is None else self.end
        if duration + OVERRUN_SECONDS < end < math.inf:
            logger.warning("%s lies partly outside the video, which lasts %g s", self, duration)
        return self.start, min(end, duration)


def path_of(source: Uri | Segment) -> Uri:
    return source.path if isinstance(source, Segment) else source
