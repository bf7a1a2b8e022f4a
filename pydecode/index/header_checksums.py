"""Checksums of a container's headers, which a file's digest covers only if they are short."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence

from pydecode._base.ranges import Range
from pydecode._containers import header_ranges
from pydecode._ext.demuxing.storage import Storage
from pydecode.index.file_format import Checksum
from pydecode.source.opening import Source

PIECE_BYTES = 2**20
# Only the tables of a long video's times are larger.
SMALL_BYTES = 2**16


def _measure(storage: Storage, ranges: Sequence[Range]) -> tuple[Checksum, ...]:
    found = []
    with storage.expecting(ranges):
        for start, stop in ranges:
            crc = 0
            for at in range(start, stop, PIECE_BYTES):
                crc = zlib.crc32(storage.read(at, min(PIECE_BYTES, stop - at)), crc)
            found.append(Checksum(start, stop, crc))
    return tuple(found)


def measure_headers(storage: Storage, track_id: int | None = None) -> tuple[Checksum, ...]:
    """For one of an MP4's tracks, or for all."""
    ranges = [(start, min(stop, storage.size)) for start, stop in header_ranges(storage, track_id)]
    return _measure(storage, [(start, stop) for start, stop in ranges if start < stop])


def headers_match(source: Source, checksums: Iterable[Checksum]) -> bool:
    """A large table is not fetched over a network, since sparing that is what an index is for."""
    most = SMALL_BYTES if source.is_costly else source.storage.size
    wanted = tuple(each for each in checksums if each.stop - each.start <= most)
    ranges = [(start, stop) for start, stop, _ in wanted]
    is_inside = all(0 <= start < stop <= source.storage.size for start, stop in ranges)
    return is_inside and _measure(source.storage, ranges) == wanted
