"""The framing of MP4, FLV and raw AV1, whose demuxers cannot find their way after damage."""

from __future__ import annotations

import re

from pydecode._containers.breaks import FLV_MAGIC, FRAGMENT
from pydecode.errors import MediaError
from pydecode.stream.feed import Feed

MAX_MOVIE_BYTES = 2**26
# Where a movie box lists samples of its own, before the fragments.
SAMPLE_TABLES = (b"stco", b"co64", b"stsc", b"stsz", b"stts", b"ctts", b"stss", b"sdtp")
BOXES = b"ftyp styp moov moof mdat sidx ssix mfra emsg prft free skip wide uuid meta pdin".split()
FRAGMENT_OR_FILE = re.compile(FRAGMENT.pattern + rb"|\0\0\0.ftyp", re.DOTALL)
# The first track's header in a fragment, if it gives the fragment's place in the file.
PLACED_TRACK = re.compile(
    rb"traf....tfhd\0..[\x01\x03\x09\x0b\x11\x13\x19\x1b!#)+139;]....", re.DOTALL
)
TABLE_AT_END = "it is an MP4 with its table at the end, which a stream cannot use: use VideoReader"

FLV_HEADER_BYTES, TAG_HEADER_BYTES = 13, 11
# Sound, video or metadata; its size and time; and the stream's number, which is always 0.
TAG = re.compile(rb"[\x08\x09\x12].{7}\0\0\0", re.DOTALL)
OBU_TYPES = (*range(1, 9), 15)


class Framing:
    """It hands a feed's bytes to a demuxer. This one leaves all the framing to the demuxer."""

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        # Whether bytes were passed over, until the packet after them has been told.
        self.has_gap = False
        # Whether the bytes should end soon, and have ended, for a new demuxer to take over.
        self.should_pause = self.is_paused = False

    def read(self, count: int) -> bytes:
        return self.feed.read(count)

    def resume(self) -> int:
        """After a pause. Return the position that the new demuxer's first byte must have."""
        raise NotImplementedError


class Mp4Framing(Framing):
    """It pauses between fragments, since a demuxer keeps an entry for each sample that it sees."""

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self.movie = self.repeated = b""
        # Of the box under way; and where the file began, or would have without the gaps.
        self.bytes_left = self.origin = 0

    def _begin_box(self) -> None:
        head = self.feed.peek(8)
        size, name = int.from_bytes(head[:4]), head[4:]
        if self.movie and len(head) == 8 and (name not in BOXES or name == b"ftyp"):
            self.has_gap = self.is_paused = self.feed.skip_to(FRAGMENT_OR_FILE)
            return
        size = int.from_bytes(self.feed.peek(16)[8:]) if size == 1 else size
        if name == b"mdat" and not self.movie:
            raise MediaError(TABLE_AT_END)
        if name == b"moov":
            self.movie = self.feed.peek(min(size, MAX_MOVIE_BYTES))
        self.is_paused = name == b"moof" and self.should_pause
        self.bytes_left = 0 if self.is_paused else size if size >= 8 else 2**62

    def read(self, count: int) -> bytes:
        if self.repeated:
            data, self.repeated = self.repeated[:count], self.repeated[count:]
            return data
        if not (self.bytes_left or self.is_paused):
            self._begin_box()
        data = b"" if self.is_paused else self.feed.read(min(count, self.bytes_left or count))
        self.bytes_left -= len(data)
        return data

    def resume(self) -> int:
        self.should_pause = self.is_paused = False
        if self.feed.peek(8)[4:] == b"ftyp":
            self.movie, self.origin = b"", self.feed.position
        elif self.has_gap and (track := PLACED_TRACK.match(head := self.feed.peek(56), 28)):
            self.origin = self.feed.position - int.from_bytes(head[track.end() :])
        self.repeated = self.movie
        for name in SAMPLE_TABLES:
            self.repeated = self.repeated.replace(name, b"free")
        return max(self.feed.position - self.origin - len(self.movie), 0)


class _Units(Framing):
    """It passes on only what begins as a unit should, and else looks for the next `START`."""

    START: re.Pattern[bytes]
    bytes_left = 0

    def unit_bytes(self) -> int:
        """Of the next unit, or 0 if what comes next is none."""
        raise NotImplementedError

    def read(self, count: int) -> bytes:
        while not self.bytes_left and self.feed.peek(1):
            if not (size := self.unit_bytes()):
                self.feed.skip(1)
                self.has_gap = self.feed.skip_to(self.START)
            self.bytes_left = size
        data = self.feed.read(min(count, self.bytes_left or count))
        self.bytes_left -= len(data)
        return data


class FlvFraming(_Units):
    START = re.compile(TAG.pattern + b"|" + FLV_MAGIC, re.DOTALL)

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self.bytes_left = int.from_bytes(feed.peek(9)[5:]) + 4
        # A tag ends with its own length, but some writers put 0 there.
        self.states_lengths = False

    def unit_bytes(self) -> int:
        # The demuxer takes only the first file's header.
        if self.feed.peek(4) == FLV_MAGIC:
            self.feed.skip(FLV_HEADER_BYTES)
        if not TAG.match(head := self.feed.peek(TAG_HEADER_BYTES)):
            return 0
        size = TAG_HEADER_BYTES + int.from_bytes(head[1:4])
        stated = int.from_bytes(end := self.feed.peek(size + 4)[size:])
        is_right = stated in (size, size - 1, size - TAG_HEADER_BYTES) and stated > 0
        self.states_lengths |= is_right
        return (size + 4) * (len(end) == 4 and (is_right or not (stated or self.states_lengths)))


class ObuFraming(_Units):
    # A temporal delimiter, and then a sequence header.
    START = re.compile(rb"\x12\0\x0a")

    def unit_bytes(self) -> int:
        [header] = self.feed.peek(1)
        # The forbidden bit and the reserved one are clear, and a size follows.
        if header & 0x83 != 2 or header >> 3 not in OBU_TYPES:
            return 0
        at, size = 1 + bool(header & 4), 0
        for shift in range(0, 28, 7):
            at += 1
            size |= ((byte := self.feed.peek(at)[-1]) & 127) << shift
            if byte < 128:
                return at + size
        return 0


def framing_for(feed: Feed, format_name: str) -> Framing:
    return {"mov": Mp4Framing, "flv": FlvFraming, "obu": ObuFraming}.get(format_name, Framing)(feed)
