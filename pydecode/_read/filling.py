"""From frame numbers to a finished batch: repeats, kept frames, and substitutes for lost ones."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pydecode._devices.interface import Batch
from pydecode._read import engine
from pydecode._read.playback import Playback
from pydecode._read.recall import recall_or_read
from pydecode._read.recovery import explain_loss
from pydecode._read.tasks import Output, Request, Slots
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
    # The height and width that hold for any format without a size of its own; below 1 for none.
    size: tuple[int, int] = (-1, -1)
    # The read's share of a GPU's decode engines; 0 for all.
    engines: int = 0


class Order(NamedTuple):
    """Frames that are to lie one after another, from an address in a batch on."""

    frames: Sequence[int]
    conversion: Conversion
    address: int


def allocate(
    video: Playback,
    name: str,
    counts: tuple[int, ...],
    conversion: Conversion,
    output: str,
    out: Any,
) -> Batch:
    """`name` is for the message."""
    try:
        return video.device.allocate(counts, conversion, output, out)
    except MemoryError as error:
        if isinstance(error, PydecodeError):
            raise
        count = math.prod(counts)
        size = count * conversion.frame_bytes
        raise MemoryError(
            f"{count:,} frames of {name} need {size / 2**30:,.1f} GiB, which is more than"
            " there is. Use iter_batches() or a loop, or read fewer or smaller frames"
            " (sample(), width= and height=)."
        ) from None


def fill_next(video: Playback, name: str, prover: Prover | None, order: Order) -> bool:
    """A loop's way past all that `Filling` does. False if the order needs that after all."""
    [frame], conversion, address = order
    is_echo = not video.index.stream.setup.entries_proven and frame in video.index.table.echoes
    if video.kept.size or is_echo or (prover and not prover.has_proven(frame)):
        return False
    try:
        is_done = engine.read_next(video, frame, Output(conversion, {frame: address}))
    except (MediaError, MemoryError) as error:
        raise read_error(name, error) from None
    if is_done:
        video.kept.shelf_for(conversion).habits.note_next(frame)
    return is_done


def _part(outputs: Sequence[Output], frames: Sequence[int]) -> list[Output]:
    return [Output(c, {frame: to[frame] for frame in frames if frame in to}) for c, to in outputs]


class Filling:
    """One read on its way. `name` is the video's, for messages."""

    def __init__(
        self, video: Playback, name: str, settings: Settings, prover: Prover | None
    ) -> None:
        self.video, self.name, self.settings, self.prover = video, name, settings, prover
        # Of frames that are wanted more than once in one conversion: target, source and size.
        self.copies: list[tuple[int, int, int]] = []

    def fill(self, orders: Sequence[Order], substituted: set[int], later: Sequence[int]) -> None:
        """`substituted` has the video's frames that something stood in for, and gains more.

        `later` are frames that the next read is known to want.
        """
        outputs: list[Output] = []
        for frames, conversion, origin in orders:
            size = conversion.frame_bytes
            addresses = range(origin, origin + len(frames) * size, size)
            self._place(
                outputs, conversion, zip(self.video.originals(frames), addresses, strict=True)
            )
        try:
            if len(outputs) == 1 and outputs[0].addresses:
                lost = recall_or_read(self.video, outputs[0], later, self._read)
            else:
                lost = self._read(outputs)
        except BaseException:
            self.video.kept.clear()
            raise
        if lost:
            self._substitute(_part(outputs, lost), lost, len(substituted.union(lost)))
            substituted.update(lost)
        # In reverse, since a substitute may be what an earlier copy takes.
        for copy in reversed(self.copies):
            self.video.device.copy(*copy)

    def _place(
        self, outputs: list[Output], conversion: Conversion, places: Iterable[tuple[int, int]]
    ) -> None:
        for output in outputs:
            if output.conversion == conversion:
                break
        else:
            outputs.append(output := Output(conversion, {}))
        for frame, address in places:
            if (first := output.addresses.setdefault(frame, address)) != address:
                self.copies.append((address, first, conversion.frame_bytes))

    def _read(self, outputs: Sequence[Output], goes_on: bool = False) -> list[int]:
        """Return the frames that are lost. None of a quick index is: damage contradicts it."""
        video, slots, threads = self.video, Slots(outputs), self.settings.num_threads
        request = Request(video, slots, self.settings.engines)
        try:
            if self.prover is None:
                table, lost = video.table, engine.read(request, threads, goes_on)
                if video.table is not table:
                    video.kept.clear()  # The damage may reach frames that had seemed sound.
                return lost
            for frames in self.prover.waves(sorted(slots.unwritten)):
                wave = (
                    slots if len(frames) == len(slots.unwritten) else Slots(_part(outputs, frames))
                )
                with video.storage.keeping():
                    self.prover.prove(frames)
                    engine.read(request._replace(slots=wave), threads, goes_on)
            return []
        except (MediaError, MemoryError) as error:
            raise read_error(self.name, error) from None

    def _loss(self, frame: int) -> LostFrameError:
        cause = explain_loss(self.video, frame)
        error = LostFrameError(f"Error reading frame {frame} of {self.name}: {cause}")
        error.frame = frame
        return error

    def _substitute(self, outputs: Sequence[Output], lost: list[int], total: int) -> None:
        settings = self.settings
        if settings.on_error == "raise":
            raise self._loss(lost[0])
        if total > settings.max_substitutes:
            most = int(settings.max_substitutes)
            raise DECORDLimitReachedError(
                f"{self.name}: {total} frames are lost; the limit is {most}"
            )
        if settings.on_error == "repeat":
            return self._repeat(outputs, lost)
        for conversion, addresses in outputs:
            black = conversion.black_frame()
            for address in addresses.values():
                self.video.device.write(address, black)

    def _repeat(self, outputs: Sequence[Output], lost: list[int]) -> None:
        """Fill in the nearest earlier intact frame, or the next. It may turn out lost as well."""
        copies = len(self.copies)
        while True:
            table = self.video.table
            intact = np.flatnonzero(table.entry[table.row] != LOST)
            if not len(intact):
                raise self._loss(lost[0])
            stand_ins: list[Output] = []
            for conversion, addresses in outputs:
                places = np.maximum(np.searchsorted(intact, list(addresses)) - 1, 0)
                nearest = self.video.originals(intact[places].tolist())
                self._place(stand_ins, conversion, zip(nearest, addresses.values(), strict=True))
            if not self._read(stand_ins):
                return
            del self.copies[copies:]
