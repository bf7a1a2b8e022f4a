"""Where a loop's reads go next: as the caller has announced, or as its earlier reads suggest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.resources import usable_cpus

# So many equal steps make a loop.
PATIENCE = 3
# Reads with more frames than this between them are sparse: a wrong guess would cost too much.
MAX_GAP = 64
# A loop has paid for its wrong guess if it was so many times as long.
PAYBACK = 4

Steps = Iterator[Sequence[int]]


class Loop:
    """This one goes nowhere."""

    def note(self, frames: Sequence[int], form: object) -> None:
        """A read begins. The reads of one loop have the same `form`."""

    def note_miss(self, frame: int, furthest: int, rewind: int) -> None:
        """The caller goes to `frame`, while the steps ahead reach to `furthest`.

        To come back between the two, a decoder would need `rewind` packets again.
        """

    def note_failure(self) -> None:
        """The present read's step could not be decoded ahead."""

    def upcoming(self, num_threads: int) -> Steps | None:
        """The reads after the present one, if they are worth decoding ahead."""
        return None


class GuessedLoop(Loop):
    """Equal steps forwards, through a video of `count` frames."""

    def __init__(self, count: int) -> None:
        self.count, self.patience = count, PATIENCE
        self.frames: Sequence[int] = ()
        self.form: object = None
        # The number of equal steps that led to those frames, and their length.
        self.steps = self.stride = 0

    def note(self, frames: Sequence[int], form: object) -> None:
        earlier, stride, most = self.frames, 0, MAX_GAP * len(frames)
        if earlier and form == self.form:
            stride = frames[0] - earlier[0]
        is_step = 0 < stride <= most
        if is_step and len(frames) + len(earlier) > 2:
            is_step = max(frames) - min(frames) <= most
            is_step = is_step and list(frames) == _shifted(earlier, self.count, stride)
        self.steps = (self.steps + 1 if stride == self.stride else 1) if is_step else 0
        self.frames, self.form, self.stride = frames, form, stride

    def note_miss(self, frame: int, furthest: int, rewind: int) -> None:
        last = max(self.frames, default=0)
        waste = furthest - last + rewind * (last <= frame <= furthest)
        has_paid = self.steps * self.stride >= PAYBACK * waste
        self.note_failure()
        self.patience = PATIENCE if has_paid else self.patience

    def note_failure(self) -> None:
        self.patience, self.steps = 2 * max(self.patience, self.steps), 0

    def upcoming(self, num_threads: int) -> Steps | None:
        frames, stride = self.frames, self.stride
        if self.steps < self.patience or stride < 1 or (num_threads < 1 and usable_cpus() < 2):
            return None
        shifts = range(stride, self.count - min(frames), stride)
        return map(partial(_shifted, frames, self.count), shifts)


def _shifted(frames: Sequence[int], count: int, shift: int) -> list[int]:
    """A loop's last batch is cut short."""
    if len(frames) == 1:
        return [frames[0] + shift]
    return [frame + shift for frame in frames if frame + shift < count]


class AnnouncedLoop(Loop):
    def __init__(self, batches: Sequence[Sequence[int]]) -> None:
        self.batches, self.begun = batches, 0

    def note(self, frames: Sequence[int], form: object) -> None:
        self.begun += 1

    def upcoming(self, num_threads: int) -> Steps:
        return map(self.batches.__getitem__, range(self.begun, len(self.batches)))


class Batches(Sequence[list[int]]):
    """Frame numbers, `size` at a time."""

    def __init__(self, frames: NDArray[np.int64], size: int) -> None:
        self.frames, self.starts = frames, range(0, len(frames), size)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, number: Any) -> Any:
        return self.frames[self.starts[number] :][: self.starts.step].tolist()
