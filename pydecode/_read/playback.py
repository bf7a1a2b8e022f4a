"""One video on one device: its lanes, its kept frames, and what its reads have found out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from pydecode._base.limits import MAX_PIXELS
from pydecode._base.resting import Holding
from pydecode._devices.interface import Device
from pydecode._ext.halt import Halt
from pydecode._ext.lane import Lane
from pydecode._ext.packets import PacketReader
from pydecode._ext.storage import Storage
from pydecode._read import pool
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.kept import KeptFrames
from pydecode._read.plan import Cursor, Pace, Run
from pydecode.format import Conversion
from pydecode.index.inner import Index
from pydecode.index.table import Table


class Playback:
    """For one read at a time, whose threads may all borrow lanes."""

    def __init__(self, storage: Storage, index: Index, halt: Halt, device: Device) -> None:
        self.storage, self.index, self.halt, self.device = storage, index, halt, device
        self.lanes: list[Lane] = []
        self.idle: list[Lane] = []
        # Of the first lane.
        self.cursor: Cursor | None = None
        self.pace: Pace | None = None
        # A loop's decoder gets no more threads than this, once it has proved too large to keep.
        self.loop_threads: int | None = None
        # The index's table, less the frames that reads have found to be lost.
        self.reduced_table: Table | None = None
        # What the decoder said of the damaged rows.
        self.complaints: dict[int, str] = {}
        self.recoveries = 0
        self.kept = KeptFrames(
            len(index) * index.stream.picture.width * index.stream.picture.height
        )
        # The counts of lanes that are gone.
        self.retired = 0, 0, 0

    @property
    def table(self) -> Table:
        return self.reduced_table or self.index.table

    def originals(self, frames: Sequence[int]) -> Sequence[int]:
        """A frame that shows another's picture out of turn is read as that one."""
        if self.index.stream.setup.entries_proven:
            return frames
        return [self.index.table.echoes.get(frame, frame) for frame in frames]

    def counts(self, first: int = 0) -> tuple[int, int, int]:
        """Packets decoded, seeks and bytes read: by retired lanes, and those from `first` on."""
        live = [(one.packets_sent, one.seeks, one.packets.bytes_read) for one in self.lanes[first:]]
        packets, seeks, bytes_read = map(sum, zip(self.retired, *live, strict=True))
        return packets, seeks, bytes_read

    def open_lanes(self, count: int) -> None:
        """It costs little, since a decoder is set up only for its first run."""
        stream, places = self.index.stream, self.index.places
        while len(self.lanes) < count:
            packets = PacketReader(
                self.storage, self.halt, places, stream.number, MAX_PIXELS, self.index.is_quick
            )
            self.lanes.append(Lane(packets, *self.device.open_lane(), stream.states))
        self.idle = self.lanes[::-1]

    def first_lane(self) -> Lane:
        """The one that goes on from read to read. Only while no lane is lent."""
        if not self.lanes:
            self.open_lanes(1)
        return self.lanes[0]

    @contextmanager
    def lending(self) -> Iterator[Lane]:
        """To no more threads at once than there are lanes."""
        self.cursor = None
        lane = self.idle.pop()
        yield lane
        self.idle.append(lane)

    def expecting(self, runs: Sequence[Run], lanes: int) -> AbstractContextManager[None]:
        """Let a remote storage fetch the runs' packets in few requests, ahead of the lanes."""
        places, reads_unneeded = self.index.places, self.first_lane().decoder.parses_unneeded
        ranges = (found for run in runs for found in run_ranges(places, run, reads_unneeded))
        return self.storage.expecting(ranges, lanes, self.halt)

    def forget_lanes(self, first: int = 0) -> None:
        self.retired = self.counts(first)
        self.lanes = self.lanes[:first]
        self.idle = self.lanes[::-1]
        if not first:
            self.cursor = None

    def close_lanes(self, first: int = 0) -> None:
        lanes = self.lanes[first:]
        self.forget_lanes(first)
        for lane in lanes:
            lane.close()

    def regroup(self, conversions: Iterable[Conversion] = ()) -> bool:
        """Follow the device if it moves the video to another decoder. Return whether it did."""
        if has_moved := self.device.regroup(conversions):
            self.close_lanes()
        return has_moved

    def trim(self) -> None:
        """After a read that planned: keep what is worth keeping, and can be kept."""
        if not self.lanes:
            return
        room, first = pool.room_for_one(), self.lanes[0]
        size, threads = first.held_bytes, first.decoder.threads
        if threads > 1 and size > room > size // threads:
            self.loop_threads = threads // 2
        if len(self.lanes) > 1:
            kept, room = 1, min(room - size, pool.SPARE_LANE_BYTES)
            for lane in self.lanes[1:]:
                if self.device.shares_decoders:
                    lane.close()
                room -= lane.held_bytes
                kept += room >= 0
            self.close_lanes(kept)

    def room_for_frames(self) -> int:
        lanes = self.holding().size - self.kept.size
        return min(pool.room_for_one() - lanes, pool.MAX_FRAME_BYTES)

    def holding(self) -> Holding:
        size, threads = self.kept.size, 0
        for lane in self.lanes:
            size += lane.held_bytes
            threads += lane.decoder.threads if lane.decoder.threads > 1 else 0
        return Holding(size, threads)
