"""Telling from a reader's past reads which frames it will want again, or next. Pure."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence, Set
from typing import NamedTuple

import numpy as np

from pydecode.index.table import LOST, Table

# A frame that one of so many reads had, each of at most so many frames, counts as wanted again.
RECENT_READS, MAX_RECENT_FRAMES = 8, 1024
# A step back of up to this is a walk at once; a longer one when it is repeated.
SHORT_STEP = 2
# So many frames are kept ahead of a walk backwards, and then so many times more each time.
FIRST_DEPTH, DEPTH_GROWTH = 64, 4
# A GOP is kept whole once its rows have been decoded again so many times over. That is about what
# keeping it costs. A small video risks little, and gets there sooner, down to the least share.
PATIENCE, LEAST_PATIENCE = 3, 0.5
SMALL_VIDEO_PIXELS = 2**26
# Neither happens for the first few returns, or for a few rows.
MIN_RETURNS, MIN_REDONE_ROWS = 6, 16
MAX_GOPS = 256


class Forecast(NamedTuple):
    """What is worth keeping: other frames than the read wants, and as a rule those too."""

    others: Collection[int]
    # Whether the next read will probably want frames just after this one's.
    goes_on: bool
    keeps_wanted: bool = True


class AccessHistory:
    def __init__(self, video_pixels: int) -> None:
        self.patience = min(max(video_pixels / SMALL_VIDEO_PIXELS, LEAST_PATIENCE), PATIENCE)
        self.recent: deque[Set[int]] = deque(maxlen=RECENT_READS)
        # Of the last read: its lowest and highest frames, and how far it had stepped back.
        self.low = self.high = self.step = -1
        self.top, self.depth = -1, FIRST_DEPTH
        # Whether the last read kept frames for a short step; and whether that was ever in vain.
        self.has_guessed = self.is_wary = False
        # By entry point: the rows decoded again, and `clock` at the last visit.
        self.gops: dict[int, tuple[int, int]] = {}
        # The rows that all reads have spanned.
        self.clock = self.returns = 0

    def note_next(self, frame: int) -> None:
        """For a loop's next frame, which says nothing new."""
        self.low = self.high = frame

    def note(
        self,
        table: Table,
        frames: Set[int],
        missing: Sequence[int],
        room: Callable[[], int],
    ) -> Forecast | None:
        """`missing` are the `frames` that are not kept, ascending. `room` counts in frames."""
        low, high, has_hits = min(frames), max(frames), len(missing) < len(frames)
        step, last_high = self.low - low, self.high
        self.is_wary |= self.has_guessed and not has_hits
        is_walk = step > 0 and (step == self.step or (step <= SHORT_STEP and not self.is_wary))
        self.has_guessed = is_walk and step != self.step and bool(missing)
        # A decoder still has the last frame that it gave.
        is_return = has_hits
        for earlier in self.recent if low <= self.top and not has_hits else ():
            is_return |= not frames & earlier <= {last_high}
        self.top = max(self.top, high)
        self.low, self.high, self.step = low, high, step
        if len(frames) <= MAX_RECENT_FRAMES:
            self.recent.append(frozenset(frames))
        if not missing:
            return None
        if is_walk:
            return Forecast(self._behind(table, missing, step, room() - len(missing)), False)
        self.depth = FIRST_DEPTH
        others = self._repeated_gops(table, missing, last_high, room)
        if is_return or others:
            return Forecast(others, is_return and step < 0 and low <= last_high < high)
        return None

    def _behind(self, table: Table, frames: Sequence[int], step: int, room: int) -> set[int]:
        """The frames that a walk comes to next, as far as the same GOPs hold them."""
        row_of, entry_of, found = table.row.data, table.entry.data, set[int]()
        most, self.depth = min(self.depth, room), min(self.depth * DEPTH_GROWTH, len(row_of))
        while frames and len(found) + len(frames) <= most:
            earlier = (frame for frame in frames if frame >= step)
            frames = [
                frame - step
                for frame in earlier
                if LOST != entry_of[row_of[frame - step]] == entry_of[row_of[frame]]
                and frame - step not in found
            ]
            found.update(frames)
        return found

    def _repeated_gops(
        self, table: Table, frames: Sequence[int], last_high: int, room: Callable[[], int]
    ) -> list[int]:
        """All frames of those GOPs that have been decoded often enough."""
        row_of, entry_of, found = table.row.data, table.entry.data, list[int]()
        reach = {entry_of[row_of[frame]]: row_of[frame] for frame in frames}
        reach.pop(LOST, None)
        if frames[0] >= last_high >= 0:
            reach.pop(entry_of[row_of[last_high]], None)  # A decoder goes on there.
        for entry, row in reach.items():
            redone, visited = self.gops.pop(entry, (-1, 0))
            # Reads get about half way through a GOP. What would have been dropped does not count.
            if redone >= 0 and 2 * (self.clock - visited) <= room():
                redone, self.returns = redone + row + 1 - entry, self.returns + 1
            else:
                redone = 0
            self.clock += row + 1 - entry
            if redone >= MIN_REDONE_ROWS and self.returns >= MIN_RETURNS:
                most = room() - len(frames) - len(found)
                rows = slice(entry, entry + max(most, 0) + 1)
                gop = table.frame[rows][np.equal(table.entry[rows], entry)]
                if redone >= self.patience * len(gop) and len(gop) <= most:
                    found, redone = found + gop[gop >= 0].tolist(), 0
            self.gops[entry] = redone, self.clock
            if len(self.gops) > MAX_GOPS:
                del self.gops[next(iter(self.gops))]
        return found
