"""Reading a video's samples in as few passes as memory allows."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clipping import ClipData
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.skips import UNREADABLE

# One pass holds at most this much, or one sample.
PASS_BYTES, PASS_SAMPLES = 2**28, 64

Item = TypeVar("Item")
Finishers = list[Callable[[], ClipData]]


def _last_frame(plans: Sequence[ClipPlan]) -> int:
    return max((int(plan.frames.max(initial=-1)) for plan in plans), default=-1)


def read_together(
    samples: Sequence[Sequence[ClipPlan]], read: Callable[[list[ClipPlan]], Finishers]
) -> list[Finishers]:
    clips = iter(read([plan for plans in samples for plan in plans]))
    return [[next(clips) for _ in plans] for plans in samples]


class Passes(Generic[Item]):
    """Yields each item with its plans, and with their clips if a shared pass has read them."""

    def __init__(self, video: EncodedVideo, planned: Iterator[tuple[Item, list[ClipPlan]]]) -> None:
        self.video, self.planned = video, planned
        self.waiting: deque[tuple[Item, list[ClipPlan]]] = deque()

    def _peek(self, place: int) -> list[ClipPlan] | None:
        if place == len(self.waiting) and (found := next(self.planned, None)):
            self.waiting.append(found)
        return self.waiting[place][1] if place < len(self.waiting) else None

    def _next_pass(self) -> tuple[list[tuple[Item, list[ClipPlan]]], list[ClipPlan]]:
        """Its samples; and the clips after them, up to the first that it does not reach."""
        group, size, later = list[tuple[Item, list[ClipPlan]]](), 0, list[ClipPlan]()
        while len(group) < PASS_SAMPLES and (plans := self._peek(0)) is not None:
            size += sum(plan.size for plan in plans)
            if group and size > PASS_BYTES:
                break
            group.append(self.waiting.popleft())
        last = _last_frame([plan for _, plans in group for plan in plans])
        for place in range(PASS_SAMPLES):
            later += (plans := self._peek(place) or [])
            if not any(len(plan.frames) and plan.frames[0] <= last for plan in plans):
                break
        return group, later

    def __iter__(self) -> Iterator[tuple[Item, list[ClipPlan], Finishers | None]]:
        video = self.video
        while self._peek(0) is not None:
            group, later = self._next_pass()

            def read(plans: list[ClipPlan], later: list[ClipPlan] = later) -> Finishers:
                return video.read(plans, video.allocate(plans), later)

            results: deque[Finishers | None] = deque([None] * len(group))
            if len(group) > 1 or later:
                # If the pass fails, each sample is read alone, which shows whose fault it was.
                with suppress(*UNREADABLE):
                    results = deque(read_together([plans for _, plans in group], read))
            for item, plans in group:
                yield item, plans, results.popleft()
