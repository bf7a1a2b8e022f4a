"""The planner: from the index and the wanted frames to runs of packets.

It is pure, and knows no codec and no device.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from pydecode.index import av1_references
from pydecode.index.table import LOST, UNBOUNDED, Table

# Translations of `Table.lifetime` into flags.
_IS_UNBOUNDED = bytes(lifetime == UNBOUNDED for lifetime in range(256))
_IS_BOUNDED = bytes(0 < lifetime < UNBOUNDED for lifetime in range(256))
# In entry points. Without a bound, each of many damaged GOPs would decode all those before it.
MAX_LOOK_BACK = 4


class Caution(IntEnum):
    """The steps of the recovery ladder."""

    NONE = 0
    NO_SKIPPING = 1
    EARLIER_ENTRY = 2
    FROM_THE_START = 3


class Run(NamedTuple):
    """Consecutive rows for one decoder, and the frames to take from them."""

    start: int
    # For each row from `start` on, whether a wanted frame needs it.
    needed: bytes
    # Ascending.
    frames: Sequence[int]
    # Whether it goes on from the cursor, instead of starting at an entry point.
    resumes: bool = False
    # Empty, or for each row the bits of the pictures inside it that are not needed.
    omitted: bytes = b""

    @property
    def stop(self) -> int:
        return self.start + len(self.needed)

    @property
    def cost(self) -> int:
        return self.needed.count(1)


class Cursor(NamedTuple):
    """Where a decoder stands after a run."""

    first_row: int
    next_row: int
    # Frames before this one have come out or been skipped.
    floor: int
    # Such a decoder gives up what it holds, but takes no more packets.
    is_spent: bool


def _needed(table: Table, start: int, rows: list[int]) -> bytes:
    """Flag the rows from `start` on that the ascending `rows` need."""
    lifetimes = table.lifetime[start : rows[-1] + 1].tobytes()
    needed = bytearray(lifetimes.translate(_IS_UNBOUNDED))
    for row in rows:
        needed[row - start] = True
    bounded = lifetimes.translate(_IS_BOUNDED)
    at = -1
    while (at := bounded.find(True, at + 1)) >= 0:
        needed[at] |= rows[bisect_left(rows, start + at)] <= start + at + lifetimes[at]
    return bytes(needed)


def _earlier_start(table: Table, entry: int, caution: Caution) -> int:
    starts = table.starts[: np.searchsorted(table.starts, np.int32(entry))]
    if caution == Caution.EARLIER_ENTRY:
        starts = starts[::-1][:MAX_LOOK_BACK]
    starts = starts[table.entry[starts] != LOST] if caution > Caution.NO_SKIPPING else starts[:0]
    return int(starts[0]) if len(starts) else entry


def plan_runs(table: Table, frames: Iterable[int], caution: Caution = Caution.NONE) -> list[Run]:
    """Return one run for each entry point in use. `frames` ascend, and none of them is lost."""
    row_of, entry_of = table.row.data, table.entry.data
    groups: dict[int, list[int]] = {}
    for frame in frames:
        groups.setdefault(entry_of[row_of[frame]], []).append(frame)
    runs = []
    for entry, group in sorted(groups.items()):
        rows = sorted([row_of[frame] for frame in group])
        if caution:
            start = _earlier_start(table, entry, caution)
            runs.append(Run(start, b"\1" * (rows[-1] + 1 - start), group))
        else:
            runs.append(Run(entry, _needed(table, entry, rows), group))
    return runs


def can_resume(table: Table, cursor: Cursor | None, run: Run) -> bool:
    """Tell whether going on serves the run, for no more packets than its entry point."""
    return (
        cursor is not None
        and run.start <= cursor.next_row
        and run.frames[0] >= cursor.floor
        and (not cursor.is_spent or run.stop <= cursor.next_row)
        and table.is_open(cursor.first_row, run.start)
    )


def join_runs(table: Table, runs: Sequence[Run], cursor: Cursor | None) -> list[Run]:
    """Rewrite runs for a single decoder, which goes on wherever it need not seek."""
    joined = []
    at = 0
    while at < len(runs):
        resumes = at == 0 and can_resume(table, cursor, runs[0])
        origin = start = runs[at].start
        if resumes and cursor:
            origin, start = cursor.first_row, cursor.next_row
        is_spent = resumes and cursor is not None and cursor.is_spent
        needed = bytearray(runs[at].needed[start - runs[at].start :])
        frames = list(runs[at].frames)
        at += 1
        while at < len(runs) and not is_spent:
            run = runs[at]
            if run.start > start + len(needed) or not table.is_open(origin, run.start):
                break
            if resumes and cursor and run.frames[0] < cursor.floor:
                break
            flags = run.needed[max(start - run.start, 0) :]
            offset = max(run.start - start, 0)
            shared = min(len(needed) - offset, len(flags))
            for place in range(shared):
                needed[offset + place] |= flags[place]
            needed += flags[shared:]
            frames += run.frames
            at += 1
        joined.append(Run(start, bytes(needed), sorted(frames), resumes))
    return joined


def thin(table: Table, run: Run, keeps_going: bool) -> Run:
    """Leave out each picture that no wanted frame depends on. Needs the table's slots.

    With `keeps_going`, the decoder's slots end up as in a sequential decode. Otherwise a run that
    has `omitted` leaves it unfit for more.
    """
    wanted = {table.row.data[frame] - run.start for frame in run.frames}
    reads, writes = table.reads[run.start : run.stop].data, table.writes[run.start : run.stop].data
    needed, omitted = bytearray(len(reads)), bytearray(len(reads))
    live = av1_references.ALL_SLOTS if keeps_going else 0
    for at in reversed(range(len(reads))):
        if run.needed[at]:
            pictures = av1_references.uses(reads[at], writes[at])
            kept, live = av1_references.needed_pictures(pictures, at in wanted, live)
            if kept:
                needed[at], omitted[at] = True, kept ^ (2 ** len(pictures) - 1)
    if needed == run.needed and not any(omitted):
        return run
    return run._replace(needed=bytes(needed), omitted=bytes(omitted))


class Place(Protocol):
    """Where a lane stands."""

    @property
    def first_row(self) -> int: ...
    @property
    def next_row(self) -> int: ...
    @property
    def drained(self) -> bool: ...


def cursor_after(table: Table, run: Run, before: Cursor | None, lane: Place, more: bool) -> Cursor:
    """`more` is what `thin` was told. The last frame is kept, so it can be had again."""
    floor, is_spent = run.frames[-1], lane.drained or bool(run.omitted and not more)
    if 0 in run.needed:
        skipped = table.frame[run.start : run.stop][np.frombuffer(run.needed, np.uint8) == 0]
        floor = max(floor, int(skipped.max()) + 1)
    if run.resumes and before:
        floor, is_spent = max(floor, before.floor), is_spent or before.is_spent
    return Cursor(lane.first_row, lane.next_row, floor, is_spent)


class Pace(NamedTuple):
    """What the earlier reads say about the next."""

    last_frame: int
    # Whether the last read lay beyond the one before.
    ascending: bool


def expects_more(table: Table, pace: Pace | None, frames: Sequence[int]) -> bool:
    """Tell whether to keep the decoder alive after these frames, at the price of a few packets.

    Draining it is cheaper, but sends the next read back to the entry point. That happens at most
    once in a GOP, since a second read there always counts as a sign of more.
    """
    if pace is None or frames[0] <= pace.last_frame:
        return False
    row_of, entry_of = table.row.data, table.entry.data
    if entry_of[row_of[frames[0]]] <= row_of[pace.last_frame]:
        return True
    step = frames[0] - pace.last_frame
    guess = frames[-1] + step
    if guess >= len(row_of) or not (pace.ascending or step == 1):
        return False
    return LOST != entry_of[row_of[guess]] <= row_of[frames[-1]]
