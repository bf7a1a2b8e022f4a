"""Decoding the pictures that indexing needs to look at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._base.lazy import lazy
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.decoding.trial_decode import TrialDecoder
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.errors import Kind, MediaError
from pydecode.index.build.facts import Mask, Scan
from pydecode.index.stream import DecoderSetup, DecoderState
from pydecode.index.table import LOST, Places, Table
from pydecode.limits import PICTURE_PIXELS

# Entry points that are tried for a first picture, before the stream is given up.
MAX_PROBES = 16
# Trying entry points decodes most pictures again, and some several times.
MAX_PASSES = 4
# Put after a packet, it changes the picture only if the decoder reads past the end.
FILLER = b"\xa5" * 64
NO_FRAMES = "it holds no frame that can be decoded"

# What `TrialDecoder.first_picture` gives.
Description = dict[str, Any]
# For each picture: its tag, its hash, and whether it is intact.
Digests = list[tuple[int, bytes, bool]]


@dataclass
class Pictures:
    """Decodes stretches of a scanned stream, on one thread."""

    storage: Storage
    halt: Halt
    number: int
    places: Places
    scan: Scan
    states: tuple[DecoderState, ...]
    setup: DecoderSetup
    # Those of the largest picture so far, and of all.
    pixels: int = 0
    decoded_pixels: int = 0

    def _new_decoder(self, expects_stumps: bool = False) -> TrialDecoder:
        packets = PacketReader(self.storage, self.halt, self.places, self.number)
        decoder = SoftwareDecoder(
            self.setup, PICTURE_PIXELS.most(self.storage.size), expects_stumps
        )
        decoder.limit_pixels(self.halt.limits)
        return TrialDecoder(packets, decoder)

    @lazy
    def trial_decoder(self) -> TrialDecoder:
        return self._new_decoder()

    def _check_cost(self, rows: int) -> None:
        """Before each of so many rows, since a header need not tell the pictures' true size."""
        stated = self.setup.codec.width * self.setup.codec.height
        self.pixels = max(self.pixels, self.trial_decoder.decoder.picture_pixels or stated)
        self.decoded_pixels += self.pixels
        cost = max(rows * self.pixels, self.decoded_pixels // MAX_PASSES)
        self.halt.limits.check_decoding(cost, self.storage.size)

    def decode(
        self, start: int, stop: int, hashes: bool, needed: Mask | None = None, suffix: bytes = b""
    ) -> Iterator[tuple[int, Digests]]:
        """Yield each row with the pictures that came out; then `stop` with the drained ones.

        `suffix` is added to the last packet.
        """
        state, facts = self.scan.rows["state"], self.scan.rows["facts"]
        self.trial_decoder.restart(self.states[state[start]])
        for row in range(start, stop):
            self._check_cost(stop - start)
            if facts[row] & Fact.SIDE_DATA and row != start:
                self.trial_decoder.decoder.change_state(self.states[state[row]])
            if needed is None or needed[row] or row == start:
                tag = row + int(self.scan.first_field[row])
                added = suffix if row == stop - 1 else b""
                yield row, self.trial_decoder.feed(row, tag, hashes, added)
        yield stop, self.trial_decoder.finish(hashes)

    def describe(self, start: int, stop: int) -> Description | None:
        """The first picture that these rows give."""
        for _ in self.decode(start, stop, False):
            pass
        return self.trial_decoder.first_picture

    def is_faultless(self, row: int) -> bool:
        """Whether an entry point decodes alone, without a word from the decoder."""
        described = self.describe(row, row + 1)
        return bool(described) and not (
            self.trial_decoder.rejected or self.trial_decoder.decoder.has_spoken
        )

    def last_packet(self, entry: int, needed: Mask, suffix: bytes = b"") -> list[bytes] | None:
        """Return the hashes of the last packet's pictures, or None if the decoder complains."""
        last, digests = len(self.scan) - 1, []
        for row, pictures in self.decode(entry, last + 1, True, needed, suffix):
            if row == last and self.trial_decoder.rejected:
                return None
            for tag, digest, intact in pictures:
                if tag == last and not intact:
                    return None
                if tag == last:
                    digests.append(digest)
        return digests

    def glance(self, start: int) -> Description | None:
        """H.264's decoder describes a picture before it reads the pixels, so leave those out."""
        if self.setup.codec.name != "h264" or not self.setup.entries_proven or start == LOST:
            return None
        trial_decoder = self._new_decoder(expects_stumps=True)
        state = self.states[self.scan.rows["state"][start]]
        trial_decoder.restart(state)
        trial_decoder.glance(start, state.extradata)
        return trial_decoder.first_picture

    def at(self, start: int) -> Description | None:
        """The picture of an entry point that holds a whole frame."""
        return self.glance(start) or self.describe(start, start + 1)

    def first(self, table: Table) -> Description:
        frames = np.flatnonzero(table.entry[table.row] != LOST)
        _, firsts = np.unique(table.entry[table.row[frames]], return_index=True)
        for frame in frames[np.sort(firsts)[:MAX_PROBES]]:
            row = int(table.row[frame])
            start = int(table.entry[row])
            stop = start + 1 + int(table.first_field[start])
            # The entry point's own picture is the cheapest, but it may be one that is not shown.
            picture = self.describe(start, stop) if self.setup.entries_proven else None
            if picture := picture or self.describe(start, row + 1):
                return picture
        cause = self.trial_decoder.decoder.explain() if self.trial_decoder.rejected else ""
        raise MediaError(f"{NO_FRAMES}: {cause}" if cause else NO_FRAMES, Kind.NO_FRAMES)
