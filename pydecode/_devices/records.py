"""Devices whose results have no fixed size. They are planned, kept and recovered as frames are."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pydecode._devices.cpu import CpuDevice
from pydecode.format import Conversion
from pydecode.index.stream import Stream


@dataclass
class _Space:
    """Addresses that name no memory, and are never given out twice."""

    found: dict[int, Any] = field(default_factory=dict)
    # A lane takes address 0 for a frame that it has delivered.
    end: int = 1


class RecordBatch:
    def __init__(self, space: _Space, count: int, step: int) -> None:
        self.space, self.address = space, space.end
        self.slots = range(space.end, space.end + count * step, step)
        space.end = self.slots.stop

    def __del__(self) -> None:
        for slot in self.slots:
            self.space.found.pop(slot, None)

    def finish(self, single: bool) -> list[Any]:
        """Repeats and kept frames share their records, so a caller must copy them."""
        return [self.space.found.pop(slot) for slot in self.slots]


class RecordDevice(CpuDevice):
    """Its converters put a record into `space.found` for each frame. A black frame's is None."""

    def __init__(self, number: int, stream: Stream, name: str) -> None:
        super().__init__(number, stream, name)
        self.space = _Space()

    def allocate(
        self, counts: tuple[int, ...], conversion: Conversion, output: str, out: Any
    ) -> Any:
        [count] = counts
        return RecordBatch(self.space, count, conversion.frame_bytes)

    def join(self, batch: Any) -> None:
        # A full scan replaces the device in the middle of a read.
        self.space = batch.space

    def copy(self, target: int, source: int, size: int) -> None:
        self.space.found[target] = self.space.found[source]

    def write(self, target: int, frame: Any) -> None:
        self.space.found[target] = None
