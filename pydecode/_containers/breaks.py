"""Leading a demuxer past the places at which it would take an MP4 or an FLV file to end."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Readable
from pydecode._containers import mp4

PIECE_BYTES = 2**18
# No mark, and no patch, is longer than this.
MARK_BYTES = 16
FRAGMENT = re.compile(rb"\0...moof\0\0\0\x10mfhd", re.DOTALL)
BOX_NAME = re.compile(rb"[\w ]{4}")
FLV_MAGIC = b"FLV\1"
FLV_HEADER = re.compile(FLV_MAGIC + rb"[\0-\5]\0\0\0\x09\0\0\0\0")


class Mending(NamedTuple):
    # In file order: a place, and the bytes that the demuxer is shown there.
    patches: list[tuple[int, bytes]]
    # The places before which packets were lost.
    losses: list[int]
    # The starts and stops of the boxes in which the damage may begin.
    doubted: list[int]

    def read(self, storage: Readable, offset: int, count: int) -> bytes:
        data = bytearray(storage.read(offset, count))
        first, last = (bisect_left(self.patches, (offset + x,)) for x in (-MARK_BYTES, len(data)))
        for at, patch in self.patches[first:last]:
            for place, byte in enumerate(patch, at - offset):
                if 0 <= place < len(data):
                    data[place] = byte
        return bytes(data)

    def follows_loss(self, positions: NDArray[Any]) -> NDArray[np.bool_]:
        return np.diff(np.searchsorted(self.losses, positions, "right"), prepend=0) > 0

    def is_in_doubt(self, positions: NDArray[Any]) -> NDArray[np.bool_]:
        is_inside: NDArray[np.bool_] = np.searchsorted(self.doubted, positions, "right") % 2 == 1
        return is_inside


UNBROKEN = Mending([], [], [])


def _search(storage: Readable, mark: re.Pattern[bytes], start: int) -> int:
    """Where the next one is, or 0. The pieces grow, since it is often near."""
    length = 4 * MARK_BYTES
    while start < storage.size:
        if found := mark.search(storage.read(start, length + MARK_BYTES)):
            return start + found.start()
        start, length = start + length, min(4 * length, PIECE_BYTES)
    return 0


def _bases(storage: Readable, fragment: mp4.Box) -> Iterator[int]:
    """Where its tracks state the place in the file from which their samples are counted."""
    for name, track in mp4.boxes(storage, fragment.content, fragment.stop):
        if name != b"traf":
            continue
        for inner, place in mp4.boxes(storage, *track, most=1):
            if inner == b"tfhd" and mp4.words(storage, place, 1)[0] & 1:
                yield place[0] + 8


def _mended_boxes(storage: Readable) -> Iterator[tuple[mp4.Box, int]]:
    """Each box, and where it ends: at the next sound fragment, if no box follows it."""
    box = mp4.read_box(storage, 0, storage.size)
    while box:
        following = mp4.read_box(storage, stop := box.stop, storage.size)
        if not (following and BOX_NAME.fullmatch(following.name)):
            if not (stop := _search(storage, FRAGMENT, box.content)):
                return
            following = mp4.read_box(storage, stop, storage.size)
        yield box, stop
        box = following


def mend_mp4(storage: Readable, last: int) -> Mending:
    """The demuxer goes from box to box by their sizes, and stops at one that is damaged."""
    if not mp4.is_fragmented(storage) or not _search(storage, FRAGMENT, last):
        return UNBROKEN
    patches: list[tuple[int, bytes]] = []
    losses: list[int] = []
    doubted: list[int] = []
    counts_from_itself = False
    for box, stop in _mended_boxes(storage):
        if box.name == b"moof" and not losses:
            bases = {storage.read(at, 8) for at in _bases(storage, box)}
            counts_from_itself |= bases == {box.start.to_bytes(8)}
        elif box.name == b"moof" and counts_from_itself:
            # Bytes that are missing have moved it.
            patches += [(at, box.start.to_bytes(8)) for at in _bases(storage, box)]
        elif box.name == b"sidx":
            patches.append((box.start + 4, b"free"))
        if stop != box.stop:
            at, width = (box.start + 8, 8) if box.content - box.start > 8 else (box.start, 4)
            patches.append((at, min(stop - box.start, 256**width - 1).to_bytes(width)))
            losses.append(stop)
            # Bytes may be missing or foreign anywhere in it. Zeros would show in the packets.
            if stop < box.stop or any(storage.read(box.stop, 8)):
                doubted += box.start, stop
    return Mending(sorted(patches), losses, doubted) if losses else UNBROKEN


def mend_flv(storage: Readable, last: int) -> Mending:
    """The demuxer takes a joined file's header for a tag of 5 MB, and stops if less is left.

    Where the tag's end is wrong but inside the file, it looks for the next tag.
    """
    patches = []
    while last := _search(storage, FLV_HEADER, last + 1):
        patches.append((last + 1, bytes(3)))
    return Mending(patches, [], [])
