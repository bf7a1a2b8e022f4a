"""Decoding a few frames on a device that is on trial, apart from any read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from pydecode._devices.interface import Device
from pydecode._ext.decoding.lane import Outcome
from pydecode._read import plan
from pydecode._read.destinations import Destinations
from pydecode._read.session import DecodeSession
from pydecode.format import Conversion

# The last frame lies so many rows on, which is past a skipped picture if the stream has any.
ROWS = 8
# An edit list may hide all of a long GOP but its end.
SEARCHED_ROWS = 4096


def check_device(session: DecodeSession, frame: int, again: bool = False) -> bool:
    """Have the device settle its doubts near this frame. Return whether the video has moved."""
    table = session.table
    # The others are for when the frames at the first are blank or damaged.
    rows = [max(int(table.entry[table.row[frame]]), 0)]
    rows += [len(table.entry) * quarters // 4 for quarters in (2, 1, 3)]
    session.device.check(partial(_decode, session), rows, session.index.uses_cache, again)
    return session.regroup()


def _choose_frames(session: DecodeSession, row: int) -> list[int]:
    """The first of the row's GOP, and two from the row on."""
    table, near = session.table, slice(row, row + SEARCHED_ROWS)
    rows = row + np.flatnonzero((table.frame[near] >= 0) & (table.entry[near] >= 0))
    if not len(rows):
        return []
    entry = int(table.entry[rows[0]])
    first = next(
        at for at in range(entry, rows[0] + 1) if table.frame[at] >= 0 and table.entry[at] == entry
    )
    later = [at for at in rows[:ROWS].tolist() if at > first and table.entry[at] == entry]
    after_a_skip = [at for at in later[2:] if not table.lifetime[at - 1]]
    frames = {int(table.frame[at]) for at in (first, *later[:1], *(after_a_skip or later)[-1:])}
    if session.prover:
        session.prover.prove(sorted(frames))
    return sorted(frames.difference(table.echoes))


def _decode(
    session: DecodeSession, device: Device, row: int, conversions: Sequence[Conversion]
) -> bytes | None:
    if not (frames := _choose_frames(session, row)):
        return None
    table, destinations = session.table, Destinations()
    for conversion in conversions:
        batch = device.allocate((len(frames),), conversion, "numpy", None)
        destinations.add(frames, conversion, batch)
    trial = DecodeSession(session.name, session.storage, session.halt, session.index, device)
    [run] = plan.plan_runs(table, frames)
    try:
        with device.working():
            lane = trial.first_lane()
            run = trial.thin(run, False)
            lane.restart(table, run.start, 1, False)
            outcome = lane.run(run, destinations.slots, not session.is_proven)
    finally:
        trial.close_lanes()
    session.halt.raise_if_stopped()
    if outcome != Outcome.COMPLETE:
        return None
    return b"".join(batch.finish(False).tobytes() for batch in destinations.batches)
