"""What to read for one clip."""

from typing import NamedTuple

from pydecode.format import FrameFormat
from pydecode.sampling import Numbers


class ClipPlan(NamedTuple):
    """One clip, before anything is decoded."""

    # The span of its sound; and the end of its video or segment, which may come sooner.
    start: float
    seconds: float
    limit: float
    frames: Numbers
    format: FrameFormat | None = None
    # Of the frames, in bytes.
    size: int = 0

    @property
    def heard(self) -> float:
        """The seconds before the limit."""
        return min(self.seconds, self.limit - self.start)
