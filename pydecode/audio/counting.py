"""Dividing a file's packets into parts, and finding how many samples each packet holds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.audio.decoder import AudioDecoder
from pydecode.audio.codecs import CHECKSUMMED_CODECS, PARSED_CODECS, SIZED_CODECS, STEADY_CODECS
from pydecode.audio.damage import REJECTED, Counts
from pydecode.audio.listing import EDGE_PACKETS, PacketList
from pydecode.audio.packets import Decoded, Packets
from pydecode.index.stamps import NO_TIME

# Fewer packets at another sample rate are damaged, and no change of rate.
LASTING_PACKETS = 4


def lasting_changes(values: NDArray[Any]) -> list[int]:
    """The rows from which another value holds for a while. 0 stands for an unknown value."""
    known = np.flatnonzero(values)
    firsts = np.flatnonzero(np.diff(values[known].astype(np.int64), prepend=-1))
    lasting = known[firsts[np.diff(firsts, append=len(known)) >= LASTING_PACKETS]]
    return [int(row) for row in lasting[1:][np.diff(values[lasting]) != 0]]


def _cut(rows: range, at: list[int]) -> list[range]:
    return [rows[start:stop] for start, stop in pairwise([0, *at, len(rows)])]


class Counter:
    """Counts consecutive packets that have one configuration, with as little decoding as it can."""

    # Once they are counted: each packet's samples or REJECTED, and the sample rate.
    counts: Counts
    rate: int

    def __init__(
        self, listing: PacketList, packets: Packets, rows: range, codec: dict[str, Any]
    ) -> None:
        self.name, self.packets, self.rows, self.codec = listing.header.codec, packets, rows, codec
        self.listed = listing.rows[rows.start : rows.stop]
        self.verifies_checksums = self.name in CHECKSUMMED_CODECS
        # It learns the channels and the codec's delay.
        self.decoder = AudioDecoder(codec, self.verifies_checksums)

    def _decode(self, rows: range, decoder: AudioDecoder | None = None) -> Decoded:
        return self.packets.decode(decoder or self.decoder, rows, self.rows.stop - 1)

    def _last_rows(self) -> range:
        first = self.packets.entry_for(self.rows[-2 * EDGE_PACKETS :].start, self.rows.start)
        return range(first, self.rows.stop)

    def _has_false_checksums(self, head: Decoded) -> bool:
        """Some encoders get them wrong. Then packets fail at both ends, yet decode without them."""

        def mostly_fail(decoded: Decoded) -> bool:
            return int(np.count_nonzero(decoded.counts == REJECTED)) > EDGE_PACKETS

        if not self.verifies_checksums or not mostly_fail(head):
            return False
        ends, trusting = (self.rows[: len(head.counts)], self._last_rows()), self._trusting()
        return mostly_fail(self._decode(ends[1])) and all(
            (self._decode(end, trusting).counts[1:-1] > 0).all() for end in ends
        )

    def _trusting(self) -> AudioDecoder:
        return AudioDecoder(self.codec, False)

    def _decode_first(self, count: int) -> Decoded:
        decoded = self._decode(self.rows[:count])
        if self._has_false_checksums(Decoded(*(its[: 2 * EDGE_PACKETS] for its in decoded))):
            self.verifies_checksums, self.decoder = False, self._trusting()
            return self._decode(self.rows[:count])
        return decoded

    def predict(self) -> bool:
        """Decode only the ends. False where the packets between cannot be told from them."""
        name, total = self.name, len(self.rows)
        is_known = name in STEADY_CODECS or name.startswith(PARSED_CODECS + SIZED_CODECS)
        # FLAC's parser gives no time to a packet into which it has gathered several frames.
        is_gathered = name == "flac" and (self.listed["pts"] == NO_TIME).any()
        if not is_known or is_gathered or total <= 4 * EDGE_PACKETS:
            return False
        self.packets.storage.prefetch(self.packets.byte_ranges(self._last_rows()))
        head, head_rates = self._decode_first(2 * EDGE_PACKETS)
        counts = np.full(total, head[-1]) if name in STEADY_CODECS else self.listed["samples"]
        counts = counts.astype(np.int64)
        if (counts[EDGE_PACKETS : len(head)] != head[EDGE_PACKETS:]).any():
            return False
        tail, tail_rates = (its[-EDGE_PACKETS:] for its in self._decode(self._last_rows()))
        if counts[EDGE_PACKETS:-EDGE_PACKETS].min() <= 0 or tail[0] != counts[-EDGE_PACKETS]:
            return False
        if not np.isin([*head_rates, *tail_rates], (0, head_rates[-1])).all():
            return False
        counts[: len(head)], counts[-EDGE_PACKETS:] = head, tail
        self.counts, self.rate = counts, int(head_rates[-1])
        return True

    def decode_all(self) -> list[int]:
        """Return the rows at which the sample rate turns out to change."""
        counts, rates = self._decode_first(len(self.rows))
        found, packets = np.unique(rates[rates > 0], return_counts=True)
        rate = int(found[np.argmax(packets)]) if len(found) else 0
        counts[(rates > 0) & (rates != rate)] = REJECTED
        self.counts, self.rate = counts.astype(np.int64), rate
        return lasting_changes(rates)


def _configurations(listing: PacketList) -> Iterator[tuple[range, dict[str, Any]]]:
    start, codec = 0, listing.codec
    for row, extradata in listing.new_extradata.items():
        if extradata.hex() != codec["extradata"]:
            if row > start:
                yield range(start, row), codec
            start, codec = row, {**codec, "extradata": extradata.hex()}
    yield range(start, len(listing.rows)), codec


def count_parts(listing: PacketList, packets: Packets) -> Iterator[Counter]:
    """A part ends where the container gives a new configuration, or the sample rate changes."""
    for configured, codec in _configurations(listing):
        codes = listing.rows["rate_code"][configured.start : configured.stop]
        for rows in _cut(configured, lasting_changes(codes)):
            counter = Counter(listing, packets, rows, codec)
            if counter.predict() or not (changes := counter.decode_all()):
                yield counter
                continue
            # No header shows the change, as when AAC turns to HE-AAC.
            for steady in _cut(rows, changes):
                counter = Counter(listing, packets, steady, codec)
                counter.decode_all()
                yield counter
