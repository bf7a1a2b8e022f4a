"""Reading again with ever more caution, and telling why a frame is lost."""

from __future__ import annotations

from pydecode._ext.decoding.lane import Outcome
from pydecode._read import plan
from pydecode._read.destinations import Slots
from pydecode._read.plan import Caution
from pydecode._read.session import DecodeSession


def recover(session: DecodeSession, slots: Slots, unwritten: set[int]) -> None:
    """Mark in the session's table what even the most cautious run cannot get."""
    lane, pending = session.first_lane(), [(sorted(unwritten), Caution.NO_SKIPPING)]
    lane.cursor = None
    while pending:
        frames, caution = pending.pop()
        frames = [frame for frame in frames if not session.table.is_lost(frame)]
        for run in plan.plan_runs(session.table, frames, caution):
            session.recoveries += 1
            lane.restart(session.table, run.start, 1, True)
            is_fault = lane.run(run, slots, True) == Outcome.FAULT
            session.halt.raise_if_stopped()
            failed = list(run.frames) if is_fault else lane.missing
            unwritten.difference_update(set(run.frames).difference(failed))
            if not failed:
                continue
            # A complaint may be a false entry point's fault, until an earlier one is tried.
            if is_fault and lane.faulty_row >= 0 and caution >= Caution.EARLIER_ENTRY:
                session.complaints[lane.faulty_row] = lane.decoder.explain()
                session.give_up(session.table.dependents(lane.faulty_row))
                pending.append((failed, caution))
            elif caution < Caution.FROM_THE_START:
                pending.append((failed, Caution(caution + 1)))
            else:
                unwritten.difference_update(set(run.frames).difference(lane.missing))
                session.give_up(session.table.row[lane.missing])


def explain_loss(session: DecodeSession, frame: int) -> str:
    table = session.index.table
    row = int(table.row[frame])
    causes = [at for at in session.complaints if 0 <= table.entry[row] <= at <= row]
    if causes:
        return f"packet {max(causes)} is damaged: {session.complaints[max(causes)]}"
    if table.is_lost(frame):
        return "it depends on a packet that is damaged or missing"
    return "the decoder yields no picture for it"
