"""An audio stream's packets, and decoding runs of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pydecode._base.limits import MAX_PIXELS
from pydecode._base.ranges import Range
from pydecode._ext.audio_decoder import AudioDecoder
from pydecode._ext.audio_packets import AudioPackets
from pydecode._ext.halt import Halt
from pydecode._ext.storage import Storage
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.plan import Run
from pydecode.index.table import Places

Samples = NDArray[np.float32]

# In place of a packet's number of samples.
REJECTED = -1


class Packets:
    def __init__(
        self, storage: Storage, halt: Halt, places: Places, number: int, is_listed: bool
    ) -> None:
        self.storage, self.halt, self.places = storage, halt, places
        self.reader = AudioPackets(storage, halt, places, number, MAX_PIXELS, is_listed)

    def byte_ranges(self, rows: range) -> Iterator[Range]:
        yield from run_ranges(self.places, Run(rows.start, b"\1" * len(rows), ()), True)

    def decode(
        self,
        decoder: AudioDecoder,
        rows: range,
        offsets: NDArray[np.int64] | None = None,
        out: Samples | None = None,
    ) -> NDArray[np.int32]:
        """Return each row's number of samples, or REJECTED. They go to `out`, at the `offsets`."""
        counts = np.zeros(len(rows), np.int32)
        with self.storage.expecting(self.byte_ranges(rows), 1):
            decoder.decode(self.reader, rows.start, counts, offsets, out)
        return counts


def entry_for(places: Places, row: int) -> int:
    """The last packet up to `row` that the container marks as one to start from."""
    return row if places.key[row] else int(np.flatnonzero(places.key[:row]).max(initial=0))
