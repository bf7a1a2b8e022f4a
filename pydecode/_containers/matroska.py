"""The top-level elements of Matroska and WebM."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from pydecode._base.ranges import Range, Readable

MAGIC, SEGMENT, CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
SEEK_HEAD, SEEK_POSITION = b"\x11\x4d\x9b\x74", b"\x53\xac"
INFO, TRACKS = b"\x15\x49\xa9\x66", b"\x16\x54\xae\x6b"
MAX_ELEMENTS = 64


def _elements(storage: Readable, start: int, stop: int) -> Iterator[tuple[bytes, Range]]:
    """Each element's ID, and where its content lies. One of unknown size ends with `stop`."""
    while start < stop and len(header := storage.read(start, 12)) > 1:
        at = 9 - header[0].bit_length()
        if at >= min(len(header), 5) or not header[at]:
            return
        length = 9 - header[at].bit_length()
        unknown, content = 2 ** (7 * length) - 1, start + at + length
        size = int.from_bytes(header[at : at + length]) & unknown
        start = stop if size == unknown else content + size
        yield header[:at], (content, start)


def _segment(storage: Readable) -> Range:
    top = islice(_elements(storage, 0, storage.size), 2)
    return next((place for name, place in top if name == SEGMENT), (0, 0))


def stated_size(storage: Readable) -> int:
    return _segment(storage)[1]


def header_ranges(storage: Readable) -> list[Range]:
    """Where the clock and the tracks are described. Editors move that behind the media."""
    start, stop = _segment(storage)
    found = set()
    for name, place in islice(_elements(storage, start, stop), MAX_ELEMENTS):
        if name == CLUSTER:
            break
        found.add((name, place))
        for _, seek in islice(_elements(storage, *place), MAX_ELEMENTS * (name == SEEK_HEAD)):
            fields = dict(islice(_elements(storage, *seek), 4))
            parts = (storage.read(a, min(b - a, 8)) for a, b in fields.values())
            values = dict(zip(fields, parts, strict=True))
            if {INFO, TRACKS}.intersection(values.values()):
                at = start + int.from_bytes(values.get(SEEK_POSITION, b""))
                found.update(islice(_elements(storage, at, stop), 1))
    return sorted(place for name, place in found if name in (INFO, TRACKS))
