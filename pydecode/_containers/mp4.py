"""The little of an MP4's boxes that libavformat reads but does not tell."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Range, Readable

FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide")
# Other bytes after the last box are some program's trailer, and no sign of a cut.
CONTENT_BOXES = (b"mdat", b"moof", b"moov")
MAX_BOXES, MAX_FRAGMENT_BOXES = 256, 100_000
ENCRYPTED = "it is encrypted, and pydecode does not decrypt"
ENCRYPTED_FORMATS = (b"encv", b"enca", b"drmi", b"drms")
# The way to a track's tables; and those of them that say nothing about places and sizes.
TABLE_PATH = (b"mdia", b"minf", b"stbl")
DESCRIBING_BOXES = (
    *(b"mvhd", b"mvex", b"tkhd", b"edts", b"tapt", b"mdhd", b"hdlr"),
    *(b"stsd", b"stts", b"ctts", b"cslg"),
)
# A movie box up to this size is not worth picking apart.
SMALL_MOVIE_BYTES = 2**14
# A guess at the first GOP: this share of the file, within these bounds.
FIRST_SHARE, MIN_FIRST_BYTES, MAX_FIRST_BYTES = 1 / 1024, 2**16, 2**19
# More than this share after the media is no sample table.
MAX_TAIL_SHARE = 1 / 4


class TrackTable(NamedTuple):
    sample_count: int
    # Rows of a number of samples, and how much later than their decoding they are shown.
    offset_runs: NDArray[np.int32]


class Box(NamedTuple):
    name: bytes
    start: int
    content: int
    # As it says, which may be past the end of what holds it.
    stop: int


def read_box(storage: Readable, start: int, stop: int) -> Box | None:
    if stop - start < 8:
        return None
    header = storage.read(start, 8)
    size, content = int.from_bytes(header[:4]), start + 8
    if size == 1:
        size, content = int.from_bytes(storage.read(content, 8)), content + 8
    end = start + size if size else stop
    return Box(header[4:], start, content, end) if end >= content else None


def _stated_boxes(
    storage: Readable, start: int, stop: int, most: int
) -> Iterator[tuple[bytes, Range]]:
    """Each box's name, and where it says that its content lies."""
    for _ in range(most):
        if not (box := read_box(storage, start, stop)):
            return
        yield box.name, (box.content, start := box.stop)


def boxes(
    storage: Readable, start: int, stop: int, most: int = MAX_BOXES
) -> Iterator[tuple[bytes, Range]]:
    for name, (content, end) in _stated_boxes(storage, start, stop, most):
        yield name, (min(content, stop), min(end, stop))


def _find(storage: Readable, place: Range, path: bytes) -> Range:
    """An empty range if it is not there."""
    for name in path.split(b"/"):
        place = next((found for box, found in boxes(storage, *place) if box == name), (0, 0))
    return place


def words(storage: Readable, place: Range, count: int) -> tuple[int, ...]:
    data = storage.read(place[0], min(4 * count, place[1] - place[0]))
    return struct.unpack(f">{count}I", data.ljust(4 * count, b"\0"))


def may_be_mp4(storage: Readable) -> bool:
    return storage.read(4, 4) in FIRST_BOXES


def stated_size(storage: Readable) -> int:
    found = _stated_boxes(storage, 0, storage.size, MAX_FRAGMENT_BOXES)
    return max((stop for name, (_, stop) in found if name in CONTENT_BOXES), default=0)


def _movie(storage: Readable) -> Range:
    return _find(storage, (0, storage.size), b"moov") if may_be_mp4(storage) else (0, 0)


def _descriptions(storage: Readable, place: Range, depth: int) -> Iterator[Range]:
    for name, (start, stop) in boxes(storage, *place):
        if name in DESCRIBING_BOXES:
            yield start - 8, stop
        elif name in TABLE_PATH[depth : depth + 1]:
            yield from _descriptions(storage, (start, stop), depth + 1)


def header_ranges(storage: Readable, track_id: int | None) -> list[Range]:
    """What describes a track and its times. Packets' fingerprints check the other tables."""
    start, stop = movie = _movie(storage)
    if stop - start <= SMALL_MOVIE_BYTES:
        return [movie]
    found = list(_descriptions(storage, movie, len(TABLE_PATH)))
    for track in _tracks(storage, movie, track_id):
        found += _descriptions(storage, track, 0)
    return sorted(found)


def foresee(storage: Readable) -> list[Range]:
    """Where the sample table and the first samples probably are, from the file's first bytes."""
    first = int(min(max(storage.size * FIRST_SHARE, MIN_FIRST_BYTES), MAX_FIRST_BYTES))
    for name, (start, stop) in boxes(storage, 0, storage.size, 8 * may_be_mp4(storage)):
        if name == b"moov":
            return [(0, stop), (stop, stop + first)]
        if name == b"mdat":
            is_table = storage.size - stop <= MAX_TAIL_SHARE * storage.size
            return [(stop, storage.size)] * is_table + [(0, start + first)]
    return []


def is_fragmented(storage: Readable) -> bool:
    return _find(storage, _movie(storage), b"mvex")[1] > 0


def find_movie(storage: Readable) -> Range | None:
    """The box that holds the tables; None unless they list the whole file."""
    movie = _movie(storage)
    return movie if movie[1] and not _find(storage, movie, b"mvex")[1] else None


def first_fragment_end(storage: Readable) -> int | None:
    """None unless the file has fragments, all of which libavformat may visit as it opens."""
    if not is_fragmented(storage):
        return None
    return _find(storage, (_movie(storage)[1], storage.size), b"mdat")[1] or None


def _has_one_edit(storage: Readable, track: Range) -> bool:
    """Or none. A pause before it does not count."""
    flags, count, _, early_start, late_start, *_ = words(
        storage, _find(storage, track, b"edts/elst"), 5
    )
    return count < 2 or (count == 2 and (late_start if flags >> 24 else early_start) == 2**32 - 1)


def _tracks(storage: Readable, movie: Range, track_id: int | None) -> Iterator[Range]:
    for name, track in boxes(storage, *movie):
        header = words(storage, _find(storage, track, b"tkhd"), 6) if name == b"trak" else None
        if header and track_id in (None, header[5 if header[0] >> 24 else 3]):
            yield track


def _entries(storage: Readable, track: Range, path: bytes) -> Iterator[tuple[bytes, Range]]:
    start, stop = _find(storage, track, b"mdia/minf/" + path)
    return boxes(storage, start + 8, stop)


def is_encrypted(storage: Readable, track_id: int) -> bool:
    return any(
        name in ENCRYPTED_FORMATS
        for track in _tracks(storage, _movie(storage), track_id)
        for name, _ in _entries(storage, track, b"stbl/stsd")
    )


def has_outside_data(storage: Readable, track_id: int) -> bool:
    """Whether the track says that its samples lie in another file. Some muxers say so wrongly."""
    return any(
        not words(storage, place, 1)[0] & 1
        for track in _tracks(storage, _movie(storage), track_id)
        for _, place in _entries(storage, track, b"dinf/dref")
    )


def read_track(storage: Readable, movie: Range, track_id: int) -> TrackTable | None:
    """None for a track with several sample descriptions or edits."""
    matches = list(_tracks(storage, movie, track_id))
    if len(matches) != 1 or not _has_one_edit(storage, matches[0]):
        return None
    tables = dict(boxes(storage, *_find(storage, matches[0], b"mdia/minf/stbl")))
    if words(storage, tables.get(b"stsd", (0, 0)), 2)[1] != 1:
        return None
    start, stop = tables.get(b"ctts", (0, 0))
    data = storage.read(start + 8, max(stop - start - 8, 0) // 8 * 8)
    runs = np.frombuffer(data, ">i4").astype(np.int32).reshape(-1, 2)
    return TrackTable(words(storage, tables.get(b"stsz", (0, 0)), 3)[2], runs)
