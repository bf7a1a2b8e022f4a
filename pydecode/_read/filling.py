"""From frame numbers to a finished batch: its memory, repeats, and substitutes for lost frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._read import engine
from pydecode._read.playback import Playback
from pydecode._read.recovery import explain_loss
from pydecode._read.tasks import Request, Slots
from pydecode.context import DECORDContext
from pydecode.errors import (
    DECORDLimitReachedError,
    LostFrameError,
    MediaError,
    PydecodeError,
    read_error,
)
from pydecode.format import Conversion
from pydecode.index.build.proofs import Prover
from pydecode.index.table import LOST

ON_ERROR = ("raise", "repeat", "black")


@dataclass(frozen=True)
class Settings:
    """How to read. Each read of a video may have its own."""

    ctx: DECORDContext
    conversion: Conversion
    num_threads: int
    on_error: str
    # The most distinct frames of the video that may be substituted.
    max_substitutes: float


class Filling:
    """One batch on its way. `name` is the video's, for messages."""

    def __init__(
        self, video: Playback, name: str, settings: Settings, count: int, output: str, out: Any
    ) -> None:
        self.video, self.name, self.settings = video, name, settings
        try:
            self.batch = video.device.allocate(count, settings.conversion, output, out)
        except MemoryError as error:
            if isinstance(error, PydecodeError):
                raise
            size = count * settings.conversion.frame_bytes
            raise MemoryError(
                f"{count:,} frames of {name} need {size / 2**30:,.1f} GiB, which is more than"
                " there is. Use iter_batches() or a loop, or read fewer or smaller frames"
                " (sample(), width= and height=)."
            ) from None

    def fill(self, frames: Sequence[int], substituted: set[int], prover: Prover | None) -> None:
        """`substituted` has the video's frames that something stood in for, and gains more."""
        frames = self._originals(frames)
        slots: dict[int, int] = {}
        for slot, frame in enumerate(frames):
            slots.setdefault(frame, slot)
        if prover:
            self._prove_and_read(slots, prover)
        elif lost := self._read(slots):
            self._substitute(slots, lost, len(substituted.union(lost)))
            substituted.update(lost)
        if len(slots) < len(frames):
            for slot, frame in enumerate(frames):
                if slots[frame] != slot:
                    self.batch.copy_frame(slots[frame], slot)

    def _prove_and_read(self, slots: dict[int, int], prover: Prover) -> None:
        """No frame of a quick index is lost: damage contradicts it."""
        for frames in prover.waves(sorted(slots)):
            with self.video.storage.keeping():
                try:
                    prover.prove(frames)
                except MemoryError as error:
                    raise read_error(self.name, error) from None
                self._read({frame: slots[frame] for frame in frames})

    def _originals(self, frames: Sequence[int]) -> Sequence[int]:
        index = self.video.index
        if index.stream.setup.entries_proven:
            return frames
        return [index.table.echoes.get(frame, frame) for frame in frames]

    def _read(self, slots: dict[int, int]) -> list[int]:
        conversion = self.settings.conversion
        origin, size = self.batch.address, conversion.frame_bytes
        addresses = Slots({frame: origin + slot * size for frame, slot in slots.items()})
        try:
            return engine.read(
                Request(self.video, conversion, addresses), self.settings.num_threads
            )
        except (MediaError, MemoryError) as error:
            raise read_error(self.name, error) from None

    def _loss(self, frame: int) -> LostFrameError:
        cause = explain_loss(self.video, frame)
        return LostFrameError(f"Error reading frame {frame} of {self.name}: {cause}")

    def _substitute(self, slots: dict[int, int], lost: list[int], total: int) -> None:
        settings = self.settings
        if settings.on_error == "raise":
            raise self._loss(lost[0])
        if total > settings.max_substitutes:
            most = int(settings.max_substitutes)
            raise DECORDLimitReachedError(
                f"{self.name}: {total} frames are lost; the limit is {most}"
            )
        if settings.on_error == "black":
            black = settings.conversion.black_frame()
            for frame in lost:
                self.batch.fill_frame(slots[frame], black)
        else:
            self._repeat(slots, lost)

    def _repeat(self, slots: dict[int, int], lost: list[int]) -> None:
        """Fill in the nearest earlier intact frame, or the next. It may turn out lost as well."""
        while True:
            table = self.video.table
            intact = np.flatnonzero(table.entry[table.row] != LOST)
            if not len(intact):
                raise self._loss(lost[0])
            nearest = intact[np.maximum(np.searchsorted(intact, lost) - 1, 0)].tolist()
            pairs = list(zip(self._originals(nearest), map(slots.__getitem__, lost), strict=True))
            first_slots = dict(reversed(pairs))
            if not self._read(first_slots):
                break
        for stand_in, slot in pairs:
            if first_slots[stand_in] != slot:
                self.batch.copy_frame(first_slots[stand_in], slot)
