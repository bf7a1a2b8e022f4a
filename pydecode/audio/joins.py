"""Finding where Ogg files, or MP3 files, were joined end to end.

FFmpeg reads across such a join, but keeps the delay and padding on either side of it, takes an
MP3's tags for sound, and cannot seek. So each file is demuxed on its own.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Range
from pydecode._ext.demuxing.storage import Storage

PIECE_BYTES = 2**16
# The header of the first page of an Ogg stream, as far as its granule position of 0.
FIRST_PAGE = b"OggS\0\2" + bytes(8)
PAGE_HEADER_BYTES = 27
ID3V2 = rb"ID3[\2-\4]\0.[\0-\x7f]{4}"
# These are unlikely enough in sound to be searched for. ID3v1's "TAG" is not.
DISTINCT_TAG = re.compile(ID3V2 + rb"|APETAGEX|LYRICSBEGIN", re.DOTALL)
LYRICS_END = re.compile(rb"LYRICS(200|END)")
ID3V1_BYTES, ID3V1_EXTENSION_BYTES, APE_HEADER_BYTES = 128, 227, 32


class OggLinks:
    """Searches the bytes that a scan reads through `read`, so that none is fetched twice."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.searched, self.overlap = storage, 0, b""
        self.first_pages: list[int] = []

    def read(self, offset: int, count: int) -> bytes:
        data = self.storage.read(offset, count)
        if offset <= self.searched < offset + len(data):
            fresh = self.overlap + data[self.searched - offset :]
            start = self.searched - len(self.overlap)
            self.first_pages += [start + found.start() for found in re.finditer(FIRST_PAGE, fresh)]
            self.searched, self.overlap = offset + len(data), fresh[1 - len(FIRST_PAGE) :]
        return data

    def _page_end(self, start: int) -> int:
        header = self.storage.read(start, PAGE_HEADER_BYTES + 255)
        count = header[PAGE_HEADER_BYTES - 1]
        return start + PAGE_HEADER_BYTES + count + sum(header[PAGE_HEADER_BYTES:][:count])

    def spans(self) -> list[Range]:
        """The bytes of each link of the chain."""
        while self.searched < self.storage.size:
            self.read(self.searched, PIECE_BYTES)
        # A link begins with the first pages of all its streams, side by side.
        joins = [b for a, b in pairwise(self.first_pages) if b != self._page_end(a)]
        return list(pairwise([0, *joins, self.storage.size]))


def _tag_size(storage: Storage, start: int) -> int:
    """0 if no tag starts here."""
    data = storage.read(start, ID3V1_EXTENSION_BYTES + 3)
    if re.match(ID3V2, data, re.DOTALL):
        size = sum(byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=True))
        return size + (20 if data[5] & 0x10 else 10)
    if data.startswith(b"APETAGEX"):
        is_header = int.from_bytes(data[20:24], "little") >> 29 & 1
        return APE_HEADER_BYTES + is_header * int.from_bytes(data[12:16], "little")
    if data.startswith(b"LYRICSBEGIN"):
        end = LYRICS_END.search(storage.read(start, PIECE_BYTES))
        return end.end() if end else 0
    if data.startswith(b"TAG+") and data[ID3V1_EXTENSION_BYTES:] == b"TAG":
        return ID3V1_EXTENSION_BYTES
    return ID3V1_BYTES if data.startswith(b"TAG") else 0


def _after_zeros(storage: Storage, at: int) -> int:
    while (data := storage.read(at, 4096)).startswith(b"\0"):
        at += len(data) - len(data.lstrip(b"\0"))
    return at


def _after_tags(storage: Storage, at: int) -> int:
    """Step over tags, with the zeros that pad them. Zeros alone may be lost sound."""
    following = _after_zeros(storage, at)
    while size := _tag_size(storage, following):
        at = following = _after_zeros(storage, following + size)
    return at


def _tags_at(storage: Storage, previous: int, start: int, stop: int) -> Range | None:
    """The tags that make the packet from `start` to `stop` begin with no frame."""
    if (end := _after_tags(storage, start)) > start:
        return start, end
    # The last frame of a file may be cut short, and an APE tag may have only a footer.
    if found := DISTINCT_TAG.search(storage.read(previous, min(stop - previous, PIECE_BYTES))):
        tag = previous + found.start()
        if (end := _after_tags(storage, tag)) > tag:
            return min(start, tag), end
    return None


def mp3_spans(storage: Storage, rows: NDArray[Any]) -> list[Range]:
    """The bytes between tags and Xing frames. `rows` are from a scan of the whole."""
    spans, start, position = [], _after_tags(storage, 0), rows["position"]
    for row in np.flatnonzero((rows["rate_code"][1:] == 0) | rows["is_xing"][1:]) + 1:
        at = int(position[row])
        if at <= start:
            continue
        previous, stop = max(int(position[row - 1]), start), at + int(rows["size"][row])
        if gap := (at, at) if rows["is_xing"][row] else _tags_at(storage, previous, at, stop):
            spans.append((start, gap[0]))
            start = gap[1]
    # The parser gives no packet for some tags at the very end.
    spans.append((start, min(int((position + rows["size"]).max(initial=0)), storage.size)))
    return [(start, stop) for start, stop in spans if start < stop] or [(0, storage.size)]
