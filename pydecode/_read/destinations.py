"""Where the frames of one video are to go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pydecode._devices.interface import Batch, Device
from pydecode.format import Conversion

# By frame: its address in each conversion. Lanes take this too.
Slots = dict[int, dict[Conversion, int]]


class Destinations:
    def __init__(self) -> None:
        self.slots: Slots = {}
        self.conversions: set[Conversion] = set()
        # A frame that is wanted twice is converted once: a target, a source and a size.
        self.copies: list[tuple[int, int, int]] = []
        # They own the memory. Any video may have allocated them.
        self.batches: list[Batch] = []

    def add(
        self, frames: Iterable[int], conversion: Conversion, batch: Batch, first: int = 0
    ) -> None:
        """These frames are to lie one after another, from the batch's frame `first` on."""
        self.conversions.add(conversion)
        if not self.batches or self.batches[-1] is not batch:
            self.batches.append(batch)
        for at, frame in enumerate(frames, first):
            self._place(frame, conversion, batch.address + at * conversion.parts[1])

    def _place(self, frame: int, conversion: Conversion, address: int) -> None:
        if (first := self.slots.setdefault(frame, {}).setdefault(conversion, address)) != address:
            offsets, size = conversion.parts
            self.copies += [(address + offset, first + offset, size) for offset in offsets]

    def redirected(self, sources: Mapping[int, int]) -> Destinations:
        """The slots of these frames, each to be filled with the frame that it maps to."""
        other = Destinations()
        other.conversions, other.batches = self.conversions, self.batches
        for frame, source in sources.items():
            for conversion, address in self.slots[frame].items():
                other._place(source, conversion, address)
        return other

    def copy_repeats(self, device: Device) -> None:
        for copy in self.copies:
            device.copy(*copy)
