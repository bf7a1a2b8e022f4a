"""Checksums of a container's headers, which a file's digest covers only if they are short."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydecode._base.ranges import Range
from pydecode._containers import header_ranges
from pydecode._ext.storage import Storage

PIECE_BYTES = 2**20
# Only the tables of a long video's times are larger.
SMALL_BYTES = 2**16


class Checksum(NamedTuple):
    start: int
    stop: int
    crc: int


def _measure(storage: Storage, ranges: Sequence[Range]) -> tuple[Checksum, ...]:
    found = []
    with storage.expecting(ranges):
        for start, stop in ranges:
            crc = 0
            for at in range(start, stop, PIECE_BYTES):
                crc = zlib.crc32(storage.read(at, min(PIECE_BYTES, stop - at)), crc)
            found.append(Checksum(start, stop, crc))
    return tuple(found)


def measure_headers(storage: Storage) -> tuple[Checksum, ...]:
    ranges = [(start, min(stop, storage.size)) for start, stop in header_ranges(storage)]
    return _measure(storage, [(start, stop) for start, stop in ranges if start < stop])


def headers_match(storage: Storage, checksums: Iterable[Checksum], small_only: bool) -> bool:
    """`small_only` is for a file whose version is known to be the same."""
    wanted = tuple(c for c in checksums if not small_only or c.stop - c.start <= SMALL_BYTES)
    ranges = [(start, stop) for start, stop, _ in wanted]
    is_inside = all(0 <= start < stop <= storage.size for start, stop in ranges)
    return is_inside and _measure(storage, ranges) == wanted
