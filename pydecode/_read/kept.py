"""The converted frames that one video keeps on one device, for reads that come back to them."""

from __future__ import annotations

from collections.abc import Sequence

from pydecode._devices.interface import Batch
from pydecode._read.habits import Habits
from pydecode.format import Conversion

MAX_SHELVES = 4
# What each frame's bookkeeping takes.
ENTRY_BYTES = 256


class Block:
    """The frames that one read has added, in memory that no result shares."""

    def __init__(self, shelf: Shelf, batch: Batch, frames: Sequence[int]) -> None:
        size = shelf.conversion.frame_bytes
        self.batch, self.size = batch, len(frames) * (size + ENTRY_BYTES)
        self.addresses = {frame: batch.address + at * size for at, frame in enumerate(frames)}


class Shelf:
    """For one conversion."""

    def __init__(self, conversion: Conversion, video_pixels: int) -> None:
        self.conversion, self.habits = conversion, Habits(video_pixels)
        self.blocks: dict[int, Block] = {}


class KeptFrames:
    def __init__(self, video_pixels: int) -> None:
        self.video_pixels, self.size, self.hits = video_pixels, 0, 0
        # Both have the least recently used first.
        self.shelves: list[Shelf] = []
        self.blocks: dict[Block, Shelf] = {}

    def shelf_for(self, conversion: Conversion) -> Shelf:
        shelves = self.shelves
        if shelves and shelves[-1].conversion is conversion:
            return shelves[-1]
        shelf = next((each for each in shelves if each.conversion == conversion), None)
        shelf = shelf or Shelf(conversion, self.video_pixels)
        self.shelves = [*(each for each in shelves if each is not shelf), shelf][-MAX_SHELVES:]
        for block in [block for block, its in self.blocks.items() if its not in self.shelves]:
            self._drop(block)
        return shelf

    def take(self, shelf: Shelf, frame: int) -> int:
        """The address of a frame that is on the shelf."""
        block = shelf.blocks[frame]
        self.blocks[block] = self.blocks.pop(block)
        self.hits += 1
        return block.addresses[frame]

    def add(self, shelf: Shelf, block: Block) -> None:
        self.blocks[block] = shelf
        self.size += block.size
        shelf.blocks.update(dict.fromkeys(block.addresses, block))

    def trim(self, size: int) -> None:
        while self.blocks and self.size > size:
            self._drop(next(iter(self.blocks)))

    def _drop(self, block: Block) -> None:
        shelf = self.blocks.pop(block)
        self.size -= block.size
        for frame in block.addresses:
            del shelf.blocks[frame]

    def clear(self) -> None:
        """It also mends what an interrupt has left half done."""
        for shelf in self.shelves:
            shelf.blocks = {}
        self.blocks, self.size = {}, 0
