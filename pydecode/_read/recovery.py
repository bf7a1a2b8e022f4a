"""Reading again with ever more caution, and telling why a frame is lost."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pydecode._ext.lane import Outcome
from pydecode._read import plan
from pydecode._read.plan import Caution
from pydecode._read.playback import Playback
from pydecode._read.tasks import Request, Task, go_on


def recover(request: Request, frames: Sequence[int]) -> None:
    """Mark in the video's table what even the most cautious run cannot get."""
    video = request.video
    lane, video.cursor = video.first_lane(), None
    pending = [(frames, Caution.NO_SKIPPING)]
    while pending:
        frames, caution = pending.pop()
        frames = [frame for frame in frames if not video.table.is_lost(frame)]
        for run in plan.plan_runs(video.table, frames, caution):
            video.recoveries += 1
            lane.restart(video.table, run.start, 1, True)
            outcome = go_on(lane, Task(request, run), True)
            if outcome == Outcome.COMPLETE:
                continue
            # A complaint may be a false entry point's fault, until an earlier one is tried.
            is_fault = outcome == Outcome.FAULT
            if is_fault and lane.faulty_row >= 0 and caution >= Caution.EARLIER_ENTRY:
                video.complaints[lane.faulty_row] = lane.decoder.explain()
                video.reduced_table = video.table.with_damage(lane.faulty_row)
                pending.append((run.frames, caution))
            elif caution < Caution.FROM_THE_START:
                pending.append((run.frames if is_fault else lane.missing, Caution(caution + 1)))
            else:
                request.slots.credit(run.frames, lane.missing)
                lost = np.zeros(len(video.table.entry), bool)
                lost[video.table.row[lane.missing]] = True
                video.reduced_table = video.table.without(lost)


def explain_loss(video: Playback, frame: int) -> str:
    table = video.index.table
    row = int(table.row[frame])
    causes = [at for at in video.complaints if 0 <= table.entry[row] <= at <= row]
    if causes:
        return f"packet {max(causes)} is damaged: {video.complaints[max(causes)]}"
    if table.is_lost(frame):
        return "it depends on a packet that is damaged or missing"
    return "the decoder yields no picture for it"
