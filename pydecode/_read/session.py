"""One video on one device: its lanes, its frame cache, and what its reads have found out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import NDArray

from pydecode._base.budget import Usage
from pydecode._base.lazy import lazy
from pydecode._devices.interface import Device
from pydecode._ext.decoding.lane import Lane
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode._read import memory_budget, plan
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.frame_cache.store import FrameCache
from pydecode._read.plan import Pace, Run
from pydecode.format import Conversion
from pydecode.index.index import Index
from pydecode.index.quick.proofs import Prover
from pydecode.index.table import Table

# For a loop that takes each clip in several formats.
MAX_LOOP_LANES = 4


class DecodeSession:
    """For one read at a time, whose threads may all borrow lanes. `name` is the video's."""

    def __init__(self, name: str, storage: Storage, halt: Halt, index: Index, device: Device):
        self.name, self.storage, self.halt, self.device = name, storage, halt, device
        self.index, self.is_proven = index, index.stream.setup.entries_proven
        self.prover: Prover | None = None
        # The first goes on from the last read.
        self.lanes: list[Lane] = []
        self.idle: list[Lane] = []
        # The last read's first frame, and what that was converted to.
        self.last_first, self.last_conversions = -1, frozenset[Conversion]()
        self.is_read_again = True
        # It outlives the lanes, so that a loop whose decoder was evicted is still seen as one.
        self.pace: Pace | None = None
        # What each thread of a loop's decoder takes; and how many it wanted, if it got fewer.
        self.thread_bytes = self.wanted_threads = 0
        # What the decoder said of the damaged rows.
        self.complaints: dict[int, str] = {}
        self.recoveries = self.damage_found = 0
        picture = index.stream.picture
        self.cache = FrameCache(len(index) * picture.width * picture.height)
        # The counts of lanes that are gone.
        self.retired = 0, 0, 0
        # As `usage` last found it. Lanes may be asked only between reads.
        self.kept_bytes = 0
        # Of the frames that were decoded ahead, as of the last read.
        self.ahead_bytes = 0

    @lazy
    def table(self) -> Table:
        """The index's, less the frames that reads have found to be lost."""
        return self.index.table

    def adopt(self, full: Index) -> None:
        """In place of a quick index."""
        is_proven = full.stream.setup.entries_proven
        vars(self).update(table=full.table, index=full, is_proven=is_proven, prover=None)

    def give_up(self, rows: NDArray[Any]) -> None:
        if self.table is self.index.table:
            vars(self)["table"] = self.table.copy()
        self.table.give_up(rows)
        self.damage_found += 1
        # The damage may reach frames that had seemed sound.
        self.cache.clear()

    def originals(self, frames: Sequence[int]) -> Sequence[int]:
        """A frame that shows another's picture out of turn is read as that one."""
        if self.is_proven:
            return frames
        return [self.index.table.echoes.get(frame, frame) for frame in frames]

    def counts(self, first: int = 0) -> tuple[int, int, int]:
        """Packets decoded, seeks and bytes read: by retired lanes, and those from `first` on."""
        live = [(one.packets_sent, one.seeks, one.packets.bytes_read) for one in self.lanes[first:]]
        packets, seeks, bytes_read = map(sum, zip(self.retired, *live, strict=True))
        return packets, seeks, bytes_read

    def _open_lane(self) -> Lane:
        """It costs little, since a decoder is set up only for its first run."""
        index, stream = self.index, self.index.stream
        source = self.storage, self.halt, index.places, stream.number
        packets = PacketReader(*source, index.is_quick)
        decoder, make_converter = self.device.open_lane()
        decoder.limit_pixels(self.halt.limits)
        self.lanes.append(lane := Lane(packets, decoder, make_converter, stream.states))
        return lane

    def first_lane(self) -> Lane:
        if not self.lanes:
            self._open_lane().pace = self.pace
        return self.lanes[0]

    def borrow_lane(self) -> Lane:
        """From any thread, which puts it back in `idle`."""
        try:
            lane = self.idle.pop()
        except IndexError:
            lane = self._open_lane()
        lane.cursor = None
        return lane

    def lane_for(self, run: Run, conversions: Collection[Conversion]) -> Lane:
        """The first lane, unless the read repeats the last in another format.

        Such a loop has a lane for each format, or each would take the other's back to a keyframe.
        """
        self.regain_threads()
        lane, frame = self.first_lane(), run.frames[0]
        is_repeat = lane.pace and self.last_first <= frame <= lane.pace.last_frame
        is_other = is_repeat and self.last_conversions.isdisjoint(conversions)
        self.last_first, self.last_conversions = frame, frozenset(conversions)
        if is_other and not plan.can_resume(self.table, lane.cursor, run):
            behind = [each for each in self.lanes if each.pace and each.pace.last_frame < frame]
            if behind or len(self.lanes) < MAX_LOOP_LANES:
                lane = behind[0] if behind else self._open_lane()
                self.lanes.sort(key=lambda each: each is not lane)
        return lane

    def threads_for_loop(self, threads: int) -> int:
        """As many of these as let its decoder stay within the budget between reads."""
        fitting = memory_budget.room_for_one() // self.thread_bytes if self.thread_bytes else 0
        self.wanted_threads = threads if 0 < fitting < threads else 0
        return fitting if self.wanted_threads else threads

    def regain_threads(self) -> bool:
        """Have a loop start afresh if it had to make do with fewer, and there is room again."""
        if not (self.wanted_threads and self.lanes and self.thread_bytes):
            return False
        worthwhile = min(2 * self.lanes[0].decoder.threads, self.wanted_threads)
        if has_room := memory_budget.room_for_one() >= 2 * worthwhile * self.thread_bytes:
            self.lanes[0].cursor, self.wanted_threads = None, 0
        return has_room

    def expecting(self, runs: Sequence[Run], lanes: int) -> AbstractContextManager[None]:
        """Let a remote storage fetch the runs' packets in few requests, ahead of the lanes."""
        places, reads_unneeded = self.index.places, self.first_lane().decoder.parses_unneeded
        ranges = (found for run in runs for found in run_ranges(places, run, reads_unneeded))
        return self.storage.expecting(ranges, lanes)

    def forget_lanes(self, first: int = 0) -> None:
        self.pace = self.lanes[0].pace if self.lanes else self.pace
        self.retired, self.lanes, self.idle = self.counts(first), self.lanes[:first], []

    def close_lanes(self, first: int = 0) -> None:
        lanes = self.lanes[first:]
        self.forget_lanes(first)
        for lane in lanes:
            lane.close()

    def thin(self, run: Run, keeps_going: bool) -> Run:
        """As `plan.thin`, if the stream and the first lane's decoder allow it."""
        if len(self.table.reads) and self.lanes[0].decoder.takes_parts:
            return plan.thin(self.table, run, keeps_going)
        return run

    def regroup(self, conversions: Iterable[Conversion] = ()) -> bool:
        """Follow the device if it moves the video to another decoder. Return whether it did."""
        if has_moved := self.device.regroup(conversions):
            self.close_lanes()
        return has_moved

    def trim(self) -> None:
        """After a read that planned: keep the lanes that are worth keeping, and can be kept."""
        size, threads = self.lanes[0].held_bytes, self.lanes[0].decoder.threads
        if threads > 1:
            self.thread_bytes = -(-size // threads)
        if len(self.lanes) > 1:
            room = memory_budget.room_for_one() - size
            kept, spare = 1, memory_budget.SPARE_LANE_BYTES
            for lane in self.lanes[1:]:
                if not lane.cursor:
                    if self.device.shares_decoders:
                        lane.close()
                    spare -= lane.held_bytes
                room -= lane.held_bytes
                kept += min(room, spare) >= 0
            self.close_lanes(kept)

    def room_for_frames(self) -> int:
        lanes = self.usage().size - self.cache.size
        room = memory_budget.room_for_one() - lanes - self.ahead_bytes
        return min(room, memory_budget.MAX_FRAME_BYTES)

    def room_ahead(self) -> int:
        return min(memory_budget.room_for_one() - self.kept_bytes, memory_budget.MAX_FRAME_BYTES)

    def usage(self) -> Usage:
        size, threads = self.cache.size, 0
        for lane in self.lanes:
            size += lane.held_bytes
            threads += lane.decoder.threads if lane.decoder.threads > 1 else 0
        self.kept_bytes = size
        return Usage(size, threads)
