"""From a request to tasks: on the lane that may go on from the last read, or on several."""

from __future__ import annotations

from collections.abc import Sequence

from pydecode._devices.schedule import Staffing
from pydecode._ext.lane import Outcome
from pydecode._read import plan
from pydecode._read.plan import Cursor, Pace, Run
from pydecode._read.playback import Playback
from pydecode._read.recovery import recover
from pydecode._read.tasks import Output, Request, Task, execute, execute_side_by_side
from pydecode.errors import MediaError
from pydecode.index.build.proofs import Contradiction

# A stream of reads stays on one decoder, unless a read has more runs than this for each lane.
STREAMING_RUNS = 2


def read(request: Request, num_threads: int, goes_on: bool = False) -> list[int]:
    """Write frames to their slots. Return those that are lost, whose memory is junk.

    `goes_on` says that the next read is likely to want frames just after these.
    """
    video, slots = request.video, request.slots
    table, wanted = video.table, sorted(slots.unwritten)
    row_of, entry_of = table.row.data, table.entry.data
    frames = [frame for frame in wanted if entry_of[row_of[frame]] >= 0]
    try:
        with video.device.reading():
            if frames:
                _read_fast(request, frames, num_threads, goes_on)
            has_moved = slots.unwritten and video.regroup()
            if has_moved and (failed := sorted(slots.unwritten.intersection(frames))):
                _read_fast(request, failed, num_threads, goes_on)
            if slots.unwritten and (failed := sorted(slots.unwritten.intersection(frames))):
                if video.index.is_quick:
                    raise Contradiction
                with video.expecting((), 1):
                    recover(request, failed)
        video.halt.raise_if_stopped()
    except BaseException:
        # A demuxer or decoder that was cut short is in no state to be trusted.
        video.close_lanes()
        raise
    if not slots.unwritten and video.table is table:
        return []
    lost = [frame for frame in wanted if video.table.is_lost(frame)]
    if forgotten := slots.unwritten.difference(lost):
        raise MediaError(f"frame {min(forgotten)} was not written, which is a bug in pydecode")
    return lost


def read_next(video: Playback, frame: int, output: Output) -> bool:
    """Serve a loop's next frame, or return False. A plan would take as long as a small picture."""
    cursor, pace = video.cursor, video.pace
    if not (cursor and pace and plan.is_next(video.table, cursor, pace, frame)):
        return False
    lane, video.cursor = video.lanes[0], None
    try:
        with video.device.reading(), video.storage.expecting((), 1, video.halt):
            outcome = lane.run(Run(cursor.next_row, b"", (frame,), True), (output,), True)
        video.halt.raise_if_stopped()
    except BaseException:
        video.close_lanes()
        raise
    if outcome == Outcome.COMPLETE:
        video.cursor = Cursor(lane.first_row, lane.next_row, frame, lane.drained)
        video.pace = Pace(frame, True)
    return video.cursor is not None


def _read_fast(request: Request, frames: list[int], num_threads: int, goes_on: bool) -> None:
    video = request.video
    table, cursor, pace = video.table, video.cursor, video.pace
    # Whatever interrupts this read leaves the decoder in no known place.
    video.cursor = None
    video.pace = Pace(frames[-1], pace is not None and frames[0] > pace.last_frame)
    runs = plan.plan_runs(table, frames)
    more = goes_on or plan.expects_more(table, pace, frames)
    saves = cursor and cursor.next_row > runs[0].start and plan.can_resume(table, cursor, runs[0])
    if not (len(runs) > 1 and _read_side_by_side(request, runs, more or bool(saves), num_threads)):
        threads = video.device.staff([sum(run.cost for run in runs)], num_threads).threads
        if more and video.loop_threads:
            threads = min(threads, video.loop_threads)
        _read_in_turn(request, plan.join_runs(table, runs, cursor), cursor, more, threads)
    video.trim()


def _thin(video: Playback, run: Run, keeps_going: bool) -> Run:
    if len(video.table.reads) and video.first_lane().decoder.takes_parts:
        return plan.thin(video.table, run, keeps_going)
    return run


def _read_side_by_side(
    request: Request, runs: Sequence[Run], streaming: bool, num_threads: int
) -> bool:
    """Return False, having read nothing, if one lane would do better."""
    video = request.video
    runs = [_thin(video, run, False) for run in runs]
    costs = [run.cost for run in runs]
    lanes, threads = video.device.staff(costs, num_threads)
    lanes = min(lanes, request.most_lanes or lanes)
    # A decoder without threads of its own, such as NVDEC, is worth leaving sooner.
    if streaming and lanes > 1 and sum(costs) > STREAMING_RUNS * max(costs):
        streaming = video.device.staff([sum(costs)], num_threads).threads > 1
    if lanes < 2 or (streaming and len(runs) <= STREAMING_RUNS * lanes * threads):
        return False
    execute_side_by_side([Task(request, run) for run in runs], Staffing(lanes, threads))
    return True


def _read_in_turn(
    request: Request, joined: Sequence[Run], cursor: Cursor | None, more: bool, threads: int
) -> None:
    video = request.video
    earlier, last = (
        [_thin(video, run, False) for run in joined[:-1]],
        _thin(video, joined[-1], more),
    )
    lane = video.first_lane()
    with video.expecting([*earlier, last], 1):
        for run in earlier:
            execute(lane, Task(request, run), threads, False)
        execute(lane, Task(request, last), threads, more)
    floor = plan.floor_after(video.table, last)
    is_spent = lane.drained or bool(last.omitted and not more)
    if last.resumes and cursor:
        floor, is_spent = max(floor, cursor.floor), is_spent or cursor.is_spent
    video.cursor = Cursor(lane.first_row, lane.next_row, floor, is_spent)
