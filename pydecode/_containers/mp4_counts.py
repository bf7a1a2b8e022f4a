"""How many packets an MP4 lists. libavformat makes an entry for each before it can be asked."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pydecode._base.ranges import Range, Readable
from pydecode._containers.mp4 import MAX_FRAGMENT_BOXES, boxes, words

# libavformat looks inside these wherever they stand.
PARENTS = {b"moov", b"trak", b"mdia", b"minf", b"stbl", b"edts", b"moof", b"traf", b"cmov", b"udta"}
MAX_DEPTH = 11
# Each fragment of a larger file might cost a request.
SMALL_FILE_BYTES, FIRST_BOXES = 2**24, 8
# Of sound that is listed sample by sample, a packet holds up to 1,024; GSM's hold 160.
SAMPLES_IN_PACKET = 128
MAX_INFLATED_BYTES = 2**26


class _Inflated(NamedTuple):
    """QuickTime may compress its tables."""

    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, offset: int, count: int) -> bytes:
        return self.data[offset : offset + count]


def _inflate(storage: Readable, start: int, stop: int) -> _Inflated:
    with suppress(zlib.error):
        data = storage.read(start + 4, min(max(stop - start - 4, 0), MAX_INFLATED_BYTES))
        return _Inflated(zlib.decompressobj().decompress(data, MAX_INFLATED_BYTES))
    return _Inflated(b"")


def _numbers(storage: Readable, place: Range, depth: int) -> Iterator[tuple[str, int]]:
    """What the boxes in this place say. A track's numbers come to one count of packets."""
    most = FIRST_BOXES if not depth and storage.size > SMALL_FILE_BYTES else MAX_FRAGMENT_BOXES
    for name, inside in boxes(storage, *place, most if depth < MAX_DEPTH else 0):
        if name == b"trak":
            yield "packets", _count(storage, inside, depth + 1)
        elif name in PARENTS:
            yield from _numbers(storage, inside, depth + 1)
        elif name == b"cmvd" and not isinstance(storage, _Inflated):
            yield "packets", count_packets(_inflate(storage, *inside))
        elif name == b"trun":
            yield "packets", words(storage, inside, 2)[1]
        elif name in (b"stsz", b"stz2"):
            yield "samples", words(storage, inside, 3)[2]
        elif name == b"elst":
            yield "edits", min(words(storage, inside, 2)[1], (inside[1] - inside[0]) // 12)
        elif name == b"stts":
            _, runs, count, duration = words(storage, inside, 4)
            yield "ticks", count * (runs == duration == 1)
        elif name == b"hdlr":
            yield "sound", words(storage, inside, 3)[2] == int.from_bytes(b"soun")


def _count(storage: Readable, place: Range, depth: int) -> int:
    found = Counter[str]()
    for name, number in _numbers(storage, place, depth):
        found[name] += number
    if found["sound"] and found["ticks"]:
        found["samples"] = max(found["samples"], found["ticks"]) // SAMPLES_IN_PACKET
    # Each edit may show all the samples again.
    return found["packets"] + found["samples"] * max(found["edits"], 1)


def count_packets(storage: Readable) -> int:
    """At most, in all tracks and fragments."""
    return _count(storage, (0, storage.size), 0)
