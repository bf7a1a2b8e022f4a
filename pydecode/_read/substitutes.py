"""What takes the place of frames that are lost to damage."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pydecode._read import execute
from pydecode._read.destinations import Destinations
from pydecode._read.recovery import explain_loss
from pydecode._read.scheduler import Read
from pydecode._read.session import DecodeSession
from pydecode._read.settings import Settings
from pydecode.errors import LostFrameError, SubstituteLimitError
from pydecode.index.table import LOST, Table

# Intact frames are looked for so far off, and then ever further.
FIRST_REACH = 256


def _loss(session: DecodeSession, frame: int) -> LostFrameError:
    cause = explain_loss(session, frame)
    error = LostFrameError(f"Error reading frame {frame} of {session.name}: {cause}")
    error.frame = frame
    return error


def _nearest_intact(table: Table, frames: Sequence[int]) -> dict[int, int] | None:
    """For each of the ascending frames, the nearest earlier intact one, or else the next."""
    reach = FIRST_REACH
    while True:
        start, stop = max(frames[0] - reach, 0), frames[-1] + reach
        intact = start + np.flatnonzero(table.entry[table.row[start:stop]] != LOST)
        if len(intact) and (intact[0] < frames[0] or not start):
            places = np.maximum(np.searchsorted(intact, frames) - 1, 0)
            return dict(zip(frames, intact[places].tolist(), strict=True))
        if not start and stop >= len(table.row):
            return None
        reach *= 8


def substitute(
    read: Read,
    session: DecodeSession,
    destinations: Destinations,
    lost: list[int],
    settings: Settings,
    total: int,
) -> None:
    """`total` is how many of the video's frames will then have been substituted."""
    if settings.on_error == "raise":
        raise _loss(session, lost[0])
    if total > settings.max_substitutes:
        most = int(settings.max_substitutes)
        raise SubstituteLimitError(f"{session.name}: {total} frames are lost; the limit is {most}")
    if settings.on_error == "black":
        blacks = lru_cache(1)(lambda each: each.black_frame().reshape(len(each.parts[0]), -1))
        for each, address in (slot for frame in lost for slot in destinations.slots[frame].items()):
            for offset, part in zip(each.parts[0], blacks(each), strict=True):
                session.device.write(address + offset, part)
        return
    # A frame that seems intact may turn out to be lost as well.
    while nearest := _nearest_intact(session.table, lost):
        originals = session.originals(list(nearest.values()))
        stand_ins = destinations.redirected(dict(zip(nearest, originals, strict=True)))
        if not execute.decode(read, session, stand_ins.slots):
            return stand_ins.copy_repeats(session.device)
    raise _loss(session, lost[0])
