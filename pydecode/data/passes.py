"""Reading a video's samples in as few passes as memory allows."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pydecode.data.batch_rows import BatchRows
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clip_sampling import ClipInfo
from pydecode.data.encoded_video import EncodedVideo, Finisher
from pydecode.data.skips import UNREADABLE

# One pass holds at most this much, or one sample.
PASS_BYTES, PASS_SAMPLES = 2**28, 64


class PlannedSample(NamedTuple):
    # Among its video's samples.
    number: int
    clip: ClipInfo
    plans: list[ClipPlan]


class Passes:
    """Yields each sample, with a function that gives its clips."""

    def __init__(
        self, video: EncodedVideo, planned: Iterator[PlannedSample], rows: BatchRows | None
    ) -> None:
        self.video, self.planned, self.rows = video, planned, rows
        self.waiting: deque[PlannedSample] = deque()

    def _peek(self, place: int) -> list[ClipPlan] | None:
        if place == len(self.waiting) and (found := next(self.planned, None)):
            self.waiting.append(found)
        return self.waiting[place].plans if place < len(self.waiting) else None

    def _next_pass(self) -> tuple[list[PlannedSample], list[ClipPlan]]:
        """Its samples; and the clips after them, up to the first that it does not reach."""
        group, size, later = list[PlannedSample](), 0, list[ClipPlan]()
        while len(group) < PASS_SAMPLES and (plans := self._peek(0)) is not None:
            size += sum(plan.size for plan in plans)
            if group and size > PASS_BYTES:
                break
            group.append(self.waiting.popleft())
        ends = (plan.frames.max(initial=-1) for sample in group for plan in sample.plans)
        last = max(ends, default=-1)
        for place in range(PASS_SAMPLES):
            later += (plans := self._peek(place) or [])
            if not any(len(plan.frames) and plan.frames[0] <= last for plan in plans):
                break
        return group, later

    def __iter__(self) -> Iterator[tuple[PlannedSample, Finisher]]:
        while self._peek(0) is not None:
            group, later = self._next_pass()
            reads = deque[Finisher](partial(self.video.read_alone, each.plans) for each in group)
            # Frames that are kept for later are not laid out as a batch's are.
            self.rows = None if later else self.rows
            if len(group) > 1 or later or self.rows:
                samples = [each.plans for each in group]
                # If the pass fails, each sample is read alone, which shows whose fault it was.
                with suppress(*UNREADABLE):
                    plans = [plan for sample in samples for plan in sample]
                    reads = deque(
                        self.video.read(samples, later, self.video.allocate(plans, self.rows))
                    )
            for sample in group:
                yield sample, reads.popleft()
