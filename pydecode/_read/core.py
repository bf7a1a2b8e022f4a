"""From frame numbers to a finished batch: its memory, repeats, and substitutes for lost frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._devices.cpu import CpuDevice
from pydecode._devices.interface import Batch, Device
from pydecode._ext.report import MediaError
from pydecode._read.engine import Engine
from pydecode._read.guard import Guarded
from pydecode.context import CPU, DECORDContext
from pydecode.errors import (
    DecodeError,
    DECORDLimitReachedError,
    LostFrameError,
    PydecodeError,
    open_error,
)
from pydecode.format import Conversion
from pydecode.index.frame_index import FrameIndex
from pydecode.index.store import obtain_index
from pydecode.index.table import LOST
from pydecode.source.opening import Source

ON_ERROR = ("raise", "repeat", "black")


@dataclass(frozen=True)
class Stats:
    """What a reader has done since it was opened, the scan aside."""

    # Packets decoded.
    packets: int
    # Times that a decoder went anywhere but to the next packet.
    seeks: int
    bytes_read: int
    # The lost frames that something else stood in for, sorted.
    substituted: tuple[int, ...]
    decoder: str
    # Runs that were done again, with more caution, because a frame did not come out.
    recoveries: int


@dataclass(frozen=True)
class Settings:
    ctx: DECORDContext
    conversion: Conversion
    num_threads: int
    on_error: str
    # The most distinct frames that may be substituted.
    max_substitutes: float


def _open_device(name: str, index: FrameIndex, settings: Settings) -> Device:
    arguments = index._stream, settings.conversion, settings.num_threads
    if settings.ctx.device_type == CPU:
        return CpuDevice(*arguments)
    from pydecode._devices.cuda import open_device

    return open_device(settings.ctx.device_id, *arguments, name)


def _reopen(source: Source, index: FrameIndex, settings: Settings) -> Fetcher:
    if (source.storage.size, source.digest()) != index._identity:
        raise open_error(source.name, "it has changed since its reader was pickled")
    return Fetcher(source, obtain_index(source, index, None), settings)


class Fetcher(Guarded):
    """Safe to share between threads, to pickle, and to use after a fork."""

    def __init__(self, source: Source, index: FrameIndex, settings: Settings) -> None:
        self.index, self.settings = index, settings
        self.engine = Engine(source.storage, index, _open_device(source.name, index, settings))
        self.substituted: set[int] = set()
        super().__init__(source, self.engine.halt)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._open_source(), self.index, self.settings)

    def _release(self) -> None:
        self.engine.close()

    def _forget_decoders(self) -> None:
        self.engine.forget_lanes()

    def stats(self) -> Stats:
        engine = self.engine
        with self.lock:
            substituted = tuple(sorted(self.substituted))
            name = engine.device.decoder_name
            return Stats(*engine.counts(), substituted, name, engine.recoveries)

    def fetch(self, frames: Sequence[int], output: str, out: Any, single: bool) -> Any:
        return self._in_turn(self._make_batch, frames, output, out).finish(single)

    def _make_batch(self, frames: Sequence[int], output: str, out: Any) -> Batch:
        batch = self._allocate(len(frames), output, out)
        self._fill(batch, frames)
        return batch

    def _allocate(self, count: int, output: str, out: Any) -> Batch:
        try:
            return self.engine.device.allocate(count, output, out)
        except MemoryError as error:
            if isinstance(error, PydecodeError):
                raise
            size = count * self.settings.conversion.frame_bytes
            raise MemoryError(
                f"{count:,} frames of {self.name} need {size / 2**30:,.1f} GiB, which is more than"
                " there is. Use iter_batches() or a loop, or read fewer or smaller frames"
                " (sample(), width= and height=)."
            ) from None

    def _originals(self, frames: Sequence[int]) -> Sequence[int]:
        if self.index._stream.setup.entries_proven:
            return frames
        return [self.index._table.echoes.get(frame, frame) for frame in frames]

    def _fill(self, batch: Batch, frames: Sequence[int]) -> None:
        frames = self._originals(frames)
        slots: dict[int, int] = {}
        for slot, frame in enumerate(frames):
            slots.setdefault(frame, slot)
        if lost := self._read(batch, slots):
            self._substitute(batch, slots, lost)
        if len(slots) < len(frames):
            for slot, frame in enumerate(frames):
                if slots[frame] != slot:
                    batch.copy_frame(slots[frame], slot)

    def _read(self, batch: Batch, slots: dict[int, int]) -> list[int]:
        origin, size = batch.address, self.settings.conversion.frame_bytes
        try:
            return self.engine.read({frame: origin + slot * size for frame, slot in slots.items()})
        except MediaError as error:
            raise DecodeError(f"Error reading {self.name}: {error}") from None
        except MemoryError as error:
            if isinstance(error, PydecodeError):
                raise
            raise open_error(self.name, error) from None

    def _loss(self, frame: int) -> LostFrameError:
        return LostFrameError(
            f"Error reading frame {frame} of {self.name}: {self.engine.explain_loss(frame)}."
            ' (Error sending packet; on_error="repeat" or "black" gives a substitute.)'
        )

    def _substitute(self, batch: Batch, slots: dict[int, int], lost: list[int]) -> None:
        settings = self.settings
        if settings.on_error == "raise":
            raise self._loss(lost[0])
        count = len(self.substituted.union(lost))
        if count > settings.max_substitutes:
            raise DECORDLimitReachedError(
                f"{self.name}: {count} frames are lost, and would have to be recovered from"
                f" nearest frames or left black; fault_tol allows {int(settings.max_substitutes)}"
            )
        if settings.on_error == "black":
            black = settings.conversion.black_frame()
            for frame in lost:
                batch.fill_frame(slots[frame], black)
        else:
            self._repeat(batch, slots, lost)
        self.substituted.update(lost)

    def _repeat(self, batch: Batch, slots: dict[int, int], lost: list[int]) -> None:
        """Fill in the nearest earlier intact frame, or the next. It may turn out lost as well."""
        while True:
            table = self.engine.table
            intact = np.flatnonzero(table.entry[table.row] != LOST)
            if not len(intact):
                raise self._loss(lost[0])
            stand_ins = intact[np.maximum(np.searchsorted(intact, lost) - 1, 0)].tolist()
            stand_ins = self._originals(stand_ins)
            pairs = [(other, slots[frame]) for other, frame in zip(stand_ins, lost, strict=True)]
            first_slots = dict(reversed(pairs))
            if not self._read(batch, first_slots):
                break
        for stand_in, slot in pairs:
            if first_slots[stand_in] != slot:
                batch.copy_frame(first_slots[stand_in], slot)
