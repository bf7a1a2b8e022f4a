"""Whether a byte stream of HEVC ends inside a packet. Its decoder reads on without complaint."""

from __future__ import annotations

import numpy as np

from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.decoding.trial_decode import TrialDecoder
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.storage import MemoryStorage
from pydecode._ext.halt import Halt
from pydecode.index.build.pictures import FILLER
from pydecode.index.stream import DecoderSetup, DecoderState
from pydecode.index.table import Places

# A longer GOP is not kept, and its last packet is then taken to be whole.
MAX_BYTES, MAX_PACKETS = 2**25, 1024


class LastGop:
    """The packets from the latest entry point on."""

    def __init__(self, setup: DecoderSetup, state: DecoderState) -> None:
        self.setup, self.state = setup, state
        self.data, self.sizes, self.is_kept = bytearray(), list[int](), True

    def add(self, packet: bytes) -> None:
        self.is_kept &= len(self.data) < MAX_BYTES and len(self.sizes) < MAX_PACKETS
        if self.is_kept:
            self.data += packet
            self.sizes.append(len(packet))

    def _last_picture(self, halt: Halt, suffix: bytes) -> list[tuple[int, bytes, bool]]:
        sizes, last = np.array(self.sizes, np.int32), len(self.sizes) - 1
        starts, zeros = np.cumsum(sizes, dtype=np.int64) - sizes, np.zeros(len(sizes), np.uint32)
        places = Places(starts, starts, zeros.astype(np.int16), sizes, zeros, zeros.astype(bool))
        packets = PacketReader(MemoryStorage(bytes(self.data)), halt, places, 0, True)
        trial = TrialDecoder(packets, SoftwareDecoder(self.setup))
        trial.restart(self.state)
        for row in range(last):
            trial.feed(row, row, False, b"")
        return [*trial.feed(last, last, True, suffix), *trial.finish(True)]

    def is_cut(self, halt: Halt) -> bool:
        """Other bytes after a whole packet change nothing."""
        return self.is_kept and self._last_picture(halt, b"") != self._last_picture(halt, FILLER)
