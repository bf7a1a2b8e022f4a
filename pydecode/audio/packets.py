"""An audio stream's packets, and decoding runs of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Range
from pydecode._ext.audio.decoder import AudioDecoder
from pydecode._ext.audio.packets import AudioPackets
from pydecode._ext.demuxing.storage import PartStorage, Storage
from pydecode._ext.halt import Halt
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.plan import Run
from pydecode.index.table import Places

Samples = NDArray[np.float32]


class Decoded(NamedTuple):
    """Per packet: its number of samples, or `damage.REJECTED`; and their rate, or 0."""

    counts: NDArray[np.int32]
    rates: NDArray[np.int32]


def part_of(storage: Storage, span: Range) -> Storage:
    start, stop = span
    is_all = span == (0, storage.size)
    return storage if is_all else PartStorage(storage, start, stop - start, False)


class Packets:
    def __init__(
        self, storage: Storage, halt: Halt, places: Places, number: int, is_listed: bool
    ) -> None:
        self.storage, self.halt, self.places = storage, halt, places
        self.reader = AudioPackets(storage, halt, places, number, is_listed)

    def byte_ranges(self, rows: range) -> Iterator[Range]:
        yield from run_ranges(self.places, Run(rows.start, b"\1" * len(rows), ()), True)

    def decode(
        self,
        decoder: AudioDecoder,
        rows: range,
        last: int,
        offsets: NDArray[np.int64] | None = None,
        out: Samples | None = None,
    ) -> Decoded:
        """The samples go to `out`, at the `offsets`. The decoder is drained after row `last`."""
        decoded = Decoded(np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int32))
        with self.storage.expecting(self.byte_ranges(rows), 1):
            decoder.decode(self.reader, rows.start, last, *decoded, offsets, out)
        return decoded

    def entry_for(self, row: int, first: int) -> int:
        """The last packet from `first` up to `row` that the container marks as one to start at."""
        key = self.places.key
        return row if key[row] else first + int(np.flatnonzero(key[first:row]).max(initial=0))
