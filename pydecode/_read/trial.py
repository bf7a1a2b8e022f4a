"""Decoding a few frames on a device that is on trial, apart from any read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pydecode._devices.interface import Device
from pydecode._ext.decoding.lane import Outcome
from pydecode._read import plan
from pydecode._read.destinations import Destinations
from pydecode._read.session import DecodeSession
from pydecode.format import Conversion

# The last frame lies so many rows on, which is past a skipped picture if the stream has any.
ROWS = 8


def check_device(session: DecodeSession, frame: int, again: bool = False) -> bool:
    """Have the device settle its doubts near this frame. Return whether the video has moved."""
    row = max(int(session.table.entry[session.table.row[frame]]), 0)
    session.device.check(partial(_decode, session), row, session.index.uses_cache, again)
    return session.regroup()


def _choose_frames(session: DecodeSession, row: int) -> list[int]:
    """The first that needs no more than the row's entry point, and two after the row."""
    table = session.table
    if session.prover:
        session.prover.prove([f for f in table.frame[row : row + ROWS].tolist() if f >= 0])
    entry = int(table.entry[row])
    shown = [
        int(table.frame[at])
        for at in (entry, *range(row + 1, min(row + ROWS, len(table.entry))))
        if entry >= 0 and table.entry[at] == entry and table.frame[at] >= 0
    ]
    return sorted({*shown[:2], *shown[-1:]}.difference(table.echoes))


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
