"""From wanted frames to runs, and from runs to tasks: on one lane in turn, or on several."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from pydecode._ext.decoding.lane import Lane, Outcome
from pydecode._read import plan
from pydecode._read.destinations import Slots
from pydecode._read.plan import Cursor, Pace, Run
from pydecode._read.recovery import recover
from pydecode._read.scheduler import Read
from pydecode._read.session import DecodeSession
from pydecode._read.trial import check_device
from pydecode.errors import MediaError
from pydecode.format import Conversion
from pydecode.index.quick.proofs import Contradiction

# A stream of reads stays on one decoder, unless a read has more runs than this for each lane.
STREAMING_RUNS = 2


def is_next(session: DecodeSession, frame: int) -> bool:
    """Whether `decode_next` may try it. A plan would take as long as a small picture."""
    prover = session.prover
    return bool(
        session.lanes
        and not (session.cache.size or (session.wanted_threads and session.regain_threads()))
        and (session.is_proven or frame not in session.index.table.echoes)
        and (not prover or prover.has_proven(frame))
        and session.lanes[0].is_next(session.table, frame)
    )


def decode_next(session: DecodeSession, frame: int, conversion: Conversion, address: int) -> bool:
    lane = session.lanes[0]
    lane.cursor = None
    with session.device.reading():
        if is_done := lane.step(frame, conversion, address) and not session.device.has_doubts:
            lane.cursor = Cursor(lane.first_row, lane.next_row, frame, lane.drained)
            lane.pace, session.cache.stepped_to = Pace(frame, True), frame
    session.halt.raise_if_stopped()
    return is_done


def decode(read: Read, session: DecodeSession, slots: Slots, goes_on: bool = False) -> list[int]:
    """Write frames to their slots. Return those that are lost, whose memory is junk.

    `goes_on` says that the next read is likely to want frames just after these.
    """
    wanted, damage = sorted(slots), session.damage_found
    row_of, entry_of = session.table.row.data, session.table.entry.data
    sound = [frame for frame in wanted if entry_of[row_of[frame]] >= 0]
    decoding = _Decoding(read, session, slots, set(sound))
    with session.device.reading():
        if sound and session.device.has_doubts:
            check_device(session, sound[0])
        if prover := session.prover:
            for frames in prover.waves(sound):
                with session.storage.keeping():
                    prover.prove(frames)
                    decoding.decode(frames, goes_on)
        elif sound:
            decoding.decode(sound, goes_on)
        # NVDEC may have met something new on the way.
        if sound and session.device.has_doubts and check_device(session, sound[0]):
            decoding.unwritten.update(sound)
            decoding.decode(sound, goes_on)
        elif decoding.unwritten and session.regroup():
            decoding.decode(sorted(decoding.unwritten), goes_on)
        if decoding.unwritten:
            if prover:
                raise Contradiction  # Only a full scan can tell what damage costs.
            recover(session, slots, decoding.unwritten)
    session.halt.raise_if_stopped()
    if len(sound) == len(wanted) and not decoding.unwritten and session.damage_found == damage:
        return []
    lost = [frame for frame in wanted if session.table.is_lost(frame)]
    if forgotten := decoding.unwritten.difference(lost):
        raise MediaError(f"frame {min(forgotten)} was not written, which is a bug in pydecode")
    return lost


def _are_apart(runs: Sequence[Run]) -> bool:
    """Whether there are several, and none needs another's packets, as in an open GOP."""
    return len(runs) > 1 and all(one.stop <= other.start for one, other in pairwise(runs))


class _Decoding:
    def __init__(self, read: Read, session: DecodeSession, slots: Slots, wanted: set[int]) -> None:
        self.read, self.session, self.slots, self.unwritten = read, session, slots, wanted
        self.engines = session.device.enlist(read.videos)
        # A GPU's session goes back to its pool with the permit, for whichever video is next.
        self.lends = read.videos > 1 and session.device.shares_decoders

    def decode(self, frames: Sequence[int], goes_on: bool) -> None:
        session, table = self.session, self.session.table
        runs = plan.plan_runs(table, frames)
        lane = session.lane_for(runs[0], self.slots[frames[0]])
        cursor, pace = lane.cursor, lane.pace
        # Whatever interrupts this read leaves the decoder in no known place.
        lane.cursor = None
        lane.pace = Pace(frames[-1], pace is not None and frames[0] > pace.last_frame)
        more = goes_on or plan.expects_more(table, pace, frames)
        saves = (
            cursor and cursor.next_row > runs[0].start and plan.can_resume(table, cursor, runs[0])
        )
        is_alone = len(runs) == 1 or (self.read.threads == 1 and not self.engines)
        if self.engines > 1 and (more or saves) and _are_apart(runs) and not self.lends:
            self._in_relay(runs, cursor, more)
        elif is_alone or not self._side_by_side(runs, more or bool(saves)):
            cost = sum(run.cost for run in runs)
            threads = session.device.staff([cost], self.read.threads_for_one).threads
            threads = session.threads_for_loop(threads) if more else threads
            *earlier, last = plan.join_runs(table, runs, cursor)
            runs = [*(session.thin(run, False) for run in earlier), session.thin(last, more)]
            with self.read.permit(self.engines), session.expecting(runs, 1):
                for run in runs:
                    self._run(lane, run, threads, more and run is runs[-1])
                if self.lends and not session.is_read_again:
                    lane.close()
                else:
                    lane.cursor = plan.cursor_after(table, runs[-1], cursor, lane, more)
        session.trim()

    def _side_by_side(self, runs: Sequence[Run], streaming: bool) -> bool:
        """Return False, having read nothing, if one lane would do better."""
        read, device = self.read, self.session.device
        # Longest first, so that no lane is left with a long run at the end.
        runs = sorted((self.session.thin(run, False) for run in runs), key=lambda run: -run.cost)
        costs = [run.cost for run in runs]
        lanes, threads = device.staff(costs, read.threads_for_one)
        # Other videos' workers help as they come free.
        workers = lanes if read.videos == 1 else self.engines or read.threads // threads
        lanes = min(workers, len(runs))
        # A decoder without threads of its own, such as NVDEC, is worth leaving sooner.
        if streaming and lanes > 1 and sum(costs) > STREAMING_RUNS * costs[0]:
            streaming = device.staff([sum(costs)], read.threads_for_one).threads > 1
        if lanes < 2 or (streaming and len(runs) <= STREAMING_RUNS * lanes * threads):
            return False
        works = [partial(self._borrow_and_run, run, threads) for run in runs]
        self.session.idle = self.session.lanes[::-1]
        with self.session.expecting(runs, lanes):
            read.run(works, workers, self.session.halt, partial(read.permit, self.engines))
        return True

    def _in_relay(self, runs: Sequence[Run], cursor: Cursor | None, more: bool) -> None:
        """On engines, for a loop: the first run goes on from the last read, and the next read from
        the last run."""
        session, table, first = self.session, self.session.table, self.session.lanes[0]
        [head], tail = plan.join_runs(table, runs[:1], cursor), session.thin(runs[-1], more)
        session.device.staff([run.cost for run in runs], 0)
        session.idle, pace = session.lanes[:0:-1], first.pace
        last = session.borrow_lane()

        def run_on(lane: Lane, run: Run, feeds_on: bool) -> None:
            with session.device.working():
                self._run(lane, run, 1, feeds_on)
            if lane is first:
                session.idle.append(lane)

        middle = [partial(self._borrow_and_run, session.thin(run, False), 1) for run in runs[1:-1]]
        ends = (
            partial(run_on, first, session.thin(head, False), False),
            partial(run_on, last, tail, more),
        )
        with session.expecting([head, *runs[1:]], min(len(runs), self.engines)):
            permit = partial(self.read.permit, self.engines)
            self.read.run([*ends, *middle], self.engines, session.halt, permit)
        session.lanes.sort(key=lambda lane: lane is not last)
        first.pace, last.pace = None, pace
        last.cursor = plan.cursor_after(table, tail, None, last, more)

    def _borrow_and_run(self, run: Run, threads: int) -> None:
        with self.session.device.working():
            lane = self.session.borrow_lane()
            self._run(lane, run, threads, False)
            if self.lends:
                lane.close()
            self.session.idle.append(lane)

    def _run(self, lane: Lane, run: Run, threads: int, feeds_on: bool) -> None:
        session = self.session
        if not run.resumes:
            lane.restart(session.table, run.start, threads, False)
        # A learned index describes a decode that was never drained.
        outcome = lane.run(run, self.slots, feeds_on or not session.is_proven)
        session.halt.raise_if_stopped()
        # A complaint may come after the pictures that it concerns.
        if outcome in (Outcome.COMPLETE, Outcome.INCOMPLETE):
            self.unwritten.difference_update(set(run.frames).difference(lane.missing))
