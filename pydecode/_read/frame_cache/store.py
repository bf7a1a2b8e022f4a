"""The frames that one video keeps on one device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from pydecode._devices.interface import Batch, Device
from pydecode._read.destinations import Slots
from pydecode._read.frame_cache.policy import AccessHistory, Forecast
from pydecode.format import Conversion
from pydecode.index.table import Table

MAX_CONVERSIONS = 4
# What each frame's bookkeeping takes.
ENTRY_BYTES = 256


class Partition:
    """For one conversion."""

    def __init__(self, conversion: Conversion, video_pixels: int) -> None:
        self.conversion, self.history = conversion, AccessHistory(video_pixels)
        self.blocks: dict[int, Block] = {}


class Block:
    """The frames that one read adds, in memory that no result shares."""

    def __init__(self, partition: Partition, batch: Batch, frames: Sequence[int]) -> None:
        size = partition.conversion.frame_bytes
        self.partition, self.batch, self.size = partition, batch, len(frames) * (size + ENTRY_BYTES)
        self.addresses = {frame: batch.address + at * size for at, frame in enumerate(frames)}


class FrameCache:
    def __init__(self, video_pixels: int) -> None:
        self.video_pixels, self.size, self.hits = video_pixels, 0, 0
        # Both have the least recently used first.
        self.partitions: dict[Conversion, Partition] = {}
        self.blocks: dict[Block, None] = {}
        # What the read under way is to add.
        self.pending: Block | None = None
        # Where a loop has gone, frame by frame, since the last read that came here; or -1.
        self.stepped_to = -1

    def partition(self, conversion: Conversion) -> Partition:
        if self.stepped_to >= 0 and self.partitions:
            next(reversed(self.partitions.values())).history.note_next(self.stepped_to)
        self.stepped_to = -1
        found = self.partitions.pop(conversion, None) or Partition(conversion, self.video_pixels)
        self.partitions[conversion] = found
        if len(self.partitions) > MAX_CONVERSIONS:
            oldest = self.partitions.pop(next(iter(self.partitions)))
            for block in set(oldest.blocks.values()):
                self._drop(block)
        return found

    def serve(
        self,
        slots: Slots,
        conversion: Conversion,
        later: Sequence[int],
        table: Table,
        device: Device,
        room_bytes: Callable[[], int],
    ) -> tuple[Slots, bool]:
        """Fill the slots of the frames that are here. `later` are those that the next read wants.

        Return what is left to decode, with any frames that are worth keeping; and whether the
        next read is likely to go on from there. `keep` ends the matter.
        """
        partition, size = self.partition(conversion), conversion.frame_bytes
        missing, self.pending = slots, None
        if partition.blocks:
            missing = {frame: its for frame, its in slots.items() if frame not in partition.blocks}
            for frame in slots.keys() - missing.keys():
                block = partition.blocks[frame]
                self.blocks[block], self.hits = self.blocks.pop(block), self.hits + 1
                device.copy(slots[frame][conversion], block.addresses[frame], size)

        def room() -> int:
            return room_bytes() // (size + ENTRY_BYTES)

        forecast = partition.history.note(table, slots.keys(), sorted(missing), room)
        if later and missing:
            last = max(missing)
            forecast = Forecast([f for f in later if f <= last], goes_on=True, keeps_wanted=False)
        if not forecast:
            return missing, False
        worth = {*forecast.others, *(missing if forecast.keeps_wanted else ())}
        frames = [f for f in worth if f not in partition.blocks and f not in table.echoes]
        if 0 < len(frames) <= (most := room()):
            self.trim((most - len(frames)) * (size + ENTRY_BYTES))
            with suppress(MemoryError):
                batch = device.allocate((len(frames),), conversion, "native", None)
                self.pending = block = Block(partition, batch, frames)
                missing = {f: {conversion: to} for f, to in block.addresses.items()} | missing
        return missing, forecast.goes_on

    def keep(self, slots: Slots, lost: Sequence[int], device: Device) -> None:
        """After the decode of what `serve` has returned."""
        block, self.pending = self.pending, None
        if block is not None:
            conversion = block.partition.conversion
            for frame in lost:
                block.addresses.pop(frame, None)
            for frame, address in block.addresses.items():
                if (written := slots[frame][conversion]) != address:
                    device.copy(address, written, conversion.frame_bytes)
            self.blocks[block] = None
            self.size += block.size
            block.partition.blocks.update(dict.fromkeys(block.addresses, block))

    def trim(self, size: int) -> None:
        while self.blocks and self.size > size:
            self._drop(next(iter(self.blocks)))

    def _drop(self, block: Block) -> None:
        del self.blocks[block]
        self.size -= block.size
        for frame in block.addresses:
            del block.partition.blocks[frame]

    def clear(self) -> None:
        """It also mends what an interrupt has left half done. A read under way keeps nothing."""
        for partition in self.partitions.values():
            partition.blocks = {}
        self.blocks, self.size = {}, 0
        if self.pending:
            self.pending.addresses = {}
