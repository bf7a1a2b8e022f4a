"""Executing plans on lanes, and stepping down the recovery ladder where a run fails."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from pydecode._base.limits import MAX_PIXELS
from pydecode._devices.interface import Device
from pydecode._ext.halt import Halt
from pydecode._ext.lane import Lane, Outcome
from pydecode._ext.packets import PacketReader
from pydecode._ext.report import MediaError
from pydecode._ext.storage import Storage
from pydecode._read import plan
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.plan import Caution, Cursor, Pace, Run
from pydecode._read.workers import run_together
from pydecode.index.frame_index import FrameIndex
from pydecode.index.table import Table
from pydecode.source.remote.storage import expecting

# A stream of reads stays on one decoder, unless a read has more runs than this for each lane.
STREAMING_RUNS = 2

# Where each wanted frame goes.
Targets = Mapping[int, int]


class Engine:
    """Not thread-safe, except that any thread may call `halt.stop`."""

    def __init__(self, storage: Storage, index: FrameIndex, device: Device) -> None:
        self.storage, self.index, self.device = storage, index, device
        self.halt = Halt()
        self.lanes: list[Lane] = []
        # Of the first lane.
        self.cursor: Cursor | None = None
        self.pace: Pace | None = None
        # The index's table, less the frames that reads have found to be lost.
        self.reduced_table: Table | None = None
        # What the decoder said of the damaged rows.
        self.complaints: dict[int, str] = {}
        # The current read's frames whose slots do not hold them yet.
        self.unwritten: set[int] = set()
        self.recoveries = 0
        # The counts of lanes that are gone.
        self.retired = 0, 0, 0

    @property
    def table(self) -> Table:
        return self.reduced_table or self.index._table

    def counts(self) -> tuple[int, int, int]:
        """Packets decoded, seeks and bytes read."""
        live = [(lane.packets_sent, lane.seeks, lane.packets.bytes_read) for lane in self.lanes]
        packets, seeks, bytes_read = map(sum, zip(self.retired, *live, strict=True))
        return packets, seeks, bytes_read

    def forget_lanes(self) -> None:
        self.retired = self.counts()
        self.lanes, self.cursor = [], None

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()
        self.forget_lanes()
        self.device.close()

    def read(self, targets: Targets) -> list[int]:
        """Write frames to their addresses. Return those that are lost, whose memory is junk."""
        table = self.table
        row_of, entry_of = table.row.data, table.entry.data
        frames = [frame for frame in sorted(targets) if entry_of[row_of[frame]] >= 0]
        self.unwritten = set(targets)
        try:
            with self.device.reading() as in_place:
                if not in_place:
                    self.cursor = None
                if frames:
                    self._read_fast(frames, targets)
                if self.unwritten and (failed := sorted(self.unwritten.intersection(frames))):
                    self.cursor = None
                    with self.device.working(), self._announce((), 1):
                        self._recover(failed, targets)
            self.halt.raise_if_stopped()
        except BaseException:
            # A demuxer or decoder that was cut short is in no state to be trusted.
            self.close()
            raise
        if not self.unwritten and self.table is table:
            return []
        lost = [frame for frame in sorted(targets) if self.table.is_lost(frame)]
        if forgotten := self.unwritten.difference(lost):
            raise MediaError(f"frame {min(forgotten)} was not written, which is a bug in pydecode")
        return lost

    def _lane(self, number: int) -> Lane:
        while len(self.lanes) <= number:
            stream, places = self.index._stream, self.index._places
            packets = PacketReader(self.storage, self.halt, places, stream.number, MAX_PIXELS)
            self.lanes.append(Lane(packets, *self.device.open_lane(), stream.states))
        return self.lanes[number]

    def _announce(self, runs: Sequence[Run], lanes: int) -> AbstractContextManager[None]:
        """Let a remote storage fetch the runs' packets in few requests, ahead of the lanes."""
        places, reads_unneeded = self.index._places, self._lane(0).decoder.parses_unneeded
        ranges = (found for run in runs for found in run_ranges(places, run, reads_unneeded))
        return expecting(self.storage, ranges, lanes, self.halt)

    def _read_fast(self, frames: list[int], targets: Targets) -> None:
        table, cursor, pace = self.table, self.cursor, self.pace
        # Whatever interrupts this read leaves the decoder in no known place.
        self.cursor = None
        self.pace = Pace(frames[-1], pace is not None and frames[0] > pace.last_frame)
        if cursor and pace and plan.is_next(table, cursor, pace, frames):
            return self._read_next(frames, cursor, targets)
        runs = plan.plan_runs(table, frames)
        more = plan.expects_more(table, pace, frames)
        if len(runs) > 1:
            apart = [self._thin(run, False) for run in runs]
            costs = [run.cost for run in apart]
            lanes, threads = self.device.staff(costs)
            saves = cursor and cursor.next_row > runs[0].start
            streaming = more or (saves and plan.can_resume(table, cursor, runs[0]))
            # A decoder without threads of its own, such as NVDEC, is worth leaving sooner.
            if streaming and lanes > 1 and sum(costs) > STREAMING_RUNS * max(costs):
                streaming = self.device.staff([sum(costs)]).threads > 1
            if lanes > 1 and (not streaming or len(runs) > STREAMING_RUNS * lanes * threads):
                return self._read_in_parallel(apart, lanes, threads, targets)
        return self._read_in_turn(runs, cursor, more, targets)

    def _thin(self, run: Run, keeps_going: bool) -> Run:
        if len(self.table.reads):
            with self.device.working():
                if self._lane(0).decoder.takes_parts:
                    return plan.thin(self.table, run, keeps_going)
        return run

    def _read_next(self, frames: list[int], cursor: Cursor, targets: Targets) -> None:
        """Planning would take as long as decoding a small picture."""
        lane, run = self.lanes[0], Run(cursor.next_row, b"", frames, True)
        with self.device.working(), self._announce((), 1):
            self._execute(lane, run, 0, targets, True)
        self.cursor = Cursor(lane.first_row, lane.next_row, frames[0], lane.drained)

    def _read_in_turn(
        self, runs: Sequence[Run], cursor: Cursor | None, more: bool, targets: Targets
    ) -> None:
        threads = self.device.staff([sum(run.cost for run in runs)]).threads
        *earlier, last = plan.join_runs(self.table, runs, cursor)
        earlier, last = [self._thin(run, False) for run in earlier], self._thin(last, more)
        with self.device.working(), self._announce([*earlier, last], 1):
            lane = self._lane(0)
            for run in earlier:
                self._execute(lane, run, threads, targets, False)
            self._execute(lane, last, threads, targets, more)
        floor = plan.floor_after(self.table, last)
        is_spent = lane.drained or bool(last.omitted and not more)
        if last.resumes and cursor:
            floor, is_spent = max(floor, cursor.floor), is_spent or cursor.is_spent
        self.cursor = Cursor(lane.first_row, lane.next_row, floor, is_spent)

    def _read_in_parallel(
        self, runs: Sequence[Run], lanes: int, threads: int, targets: Targets
    ) -> None:
        # Longest first, so that no lane is left with a long run at the end.
        queue = deque(sorted(runs, key=lambda run: -run.cost))

        def work(lane: Lane) -> None:
            with self.device.working():
                while run := _take(queue):
                    self._execute(lane, run, threads, targets, False)

        with self.device.working():
            self._lane(lanes - 1)
        with self._announce(list(queue), lanes):
            run_together([partial(work, lane) for lane in self.lanes[:lanes]], self.halt)

    def _execute(
        self, lane: Lane, run: Run, threads: int, targets: Targets, feeds_on: bool
    ) -> None:
        if not run.resumes:
            lane.restart(self.table, run.start, threads, False)
        # A learned index describes a decode that was never drained.
        feeds_on |= not self.index._stream.setup.entries_proven
        self._run(lane, run, targets, feeds_on)

    def _run(self, lane: Lane, run: Run, targets: Targets, feeds_on: bool) -> int:
        outcome = lane.run(run, targets, feeds_on)
        self.halt.raise_if_stopped()
        # A complaint may come after the pictures that it concerns.
        if outcome in (Outcome.COMPLETE, Outcome.INCOMPLETE):
            self._credit(run, lane)
        return outcome

    def _credit(self, run: Run, lane: Lane) -> None:
        self.unwritten.difference_update(set(run.frames).difference(lane.missing))

    def _recover(self, frames: Sequence[int], targets: Targets) -> None:
        """Read the frames with ever more caution; mark in the table what even that cannot get."""
        lane = self._lane(0)
        pending = [(frames, Caution.NO_SKIPPING)]
        while pending:
            frames, caution = pending.pop()
            frames = [frame for frame in frames if not self.table.is_lost(frame)]
            for run in plan.plan_runs(self.table, frames, caution):
                self.recoveries += 1
                lane.restart(self.table, run.start, 1, True)
                outcome = self._run(lane, run, targets, True)
                if outcome == Outcome.COMPLETE:
                    continue
                # A complaint may be a false entry point's fault, until an earlier one is tried.
                is_fault = outcome == Outcome.FAULT
                if is_fault and lane.faulty_row >= 0 and caution >= Caution.EARLIER_ENTRY:
                    self.complaints[lane.faulty_row] = lane.decoder.explain()
                    self.reduced_table = self.table.with_damage(lane.faulty_row)
                    pending.append((run.frames, caution))
                elif caution < Caution.FROM_THE_START:
                    pending.append((run.frames if is_fault else lane.missing, Caution(caution + 1)))
                else:
                    self._credit(run, lane)
                    lost = np.zeros(len(self.table.entry), bool)
                    lost[self.table.row[lane.missing]] = True
                    self.reduced_table = self.table.without(lost)

    def explain_loss(self, frame: int) -> str:
        table = self.index._table
        row = int(table.row[frame])
        causes = [at for at in self.complaints if 0 <= table.entry[row] <= at <= row]
        if causes:
            return f"packet {max(causes)} is damaged: {self.complaints[max(causes)]}"
        if table.is_lost(frame):
            return "it depends on a packet that is damaged or missing"
        return "the decoder yields no picture for it"


def _take(queue: deque[Run]) -> Run | None:
    try:
        return queue.popleft()
    except IndexError:
        return None
