"""A stream's bytes on their way to a demuxer, which can neither seek nor look ahead."""

from __future__ import annotations

from typing import Any

from pydecode._ext.bitstream.raw import guess_raw_format
from pydecode._ext.demuxing.demux import probe_format
from pydecode.errors import MediaError
from pydecode.source.pipes import read_some

PIECE_BYTES = 2**16
# FFmpeg's scores: for a format's own signature, and for a guess that more bytes may overturn.
SURE, LIKELY = 50, 26
MAX_HEAD_BYTES = 2**20
TS_PACKET_BYTES = 188
MAX_MOVIE_BYTES = 2**26
# Where a movie box lists samples of its own, before the fragments.
SAMPLE_TABLES = (b"stco", b"co64", b"stsc", b"stsz", b"stts", b"ctts", b"stss", b"sdtp")
TABLE_AT_END = "it is an MP4 with its table at the end, which a stream cannot use: use VideoReader"


class Feed:
    def __init__(self, file: Any) -> None:
        self.file, self.ahead, self.is_waiting = file, bytearray(), False
        # Of the next byte, in the whole stream.
        self.position = 0
        self.has_ended = False

    def fetch(self) -> bool:
        self.is_waiting = True
        try:
            self.ahead += (data := read_some(self.file, PIECE_BYTES))
        finally:
            self.is_waiting = False
        return bool(data)

    def peek(self, count: int) -> bytes:
        while len(self.ahead) < count and self.fetch():
            pass
        return bytes(self.ahead[:count])

    def read(self, count: int) -> bytes:
        """It waits only if nothing has arrived."""
        self.peek(1)
        data = bytes(self.ahead[:count])
        del self.ahead[:count]
        self.position, self.has_ended = self.position + len(data), not data
        return data

    def find_format(self) -> str:
        """From as few bytes as will do, since a camera's next ones may be a frame away."""
        name = ""
        while len(self.ahead) < MAX_HEAD_BYTES:
            before = len(self.ahead)
            head = self.peek(before + before // 8 + 1) and bytes(self.ahead)
            if len(head) == before:
                break
            if head[::TS_PACKET_BYTES][:3] == b"GGG":
                return "mpegts"
            name, score = probe_format(head)
            if score >= SURE or (score >= LIKELY and len(head) >= PIECE_BYTES):
                return name
            if len(head) >= PIECE_BYTES and (raw := guess_raw_format(head)):
                return raw
        if not self.ahead:
            raise MediaError("it is empty")
        name, score = probe_format(bytes(self.ahead))
        if name := name if score >= LIKELY else guess_raw_format(bytes(self.ahead)) or name:
            return name
        raise MediaError("it is not in any video format that FFmpeg knows")


class Fragments:
    """An MP4 in parts, since its demuxer keeps an entry for every sample that it has seen.

    Once `should_end` is set, the bytes end before the next fragment. `resume` then begins them
    again, with the movie box, for a new demuxer.
    """

    def __init__(self, feed: Feed) -> None:
        self.feed, self.should_end, self.has_ended = feed, False, False
        self.movie = self.repeated = b""
        # Of the box under way.
        self.bytes_left = 0

    def _begin_box(self) -> None:
        head = self.feed.peek(8)
        size, name = int.from_bytes(head[:4]), head[4:]
        size = int.from_bytes(self.feed.peek(16)[8:]) if size == 1 else size
        if name == b"mdat" and not self.movie:
            raise MediaError(TABLE_AT_END)
        if name == b"moov":
            self.movie = self.feed.peek(min(size, MAX_MOVIE_BYTES))
        self.has_ended = name == b"moof" and self.should_end
        self.bytes_left = size if size >= 8 else 2**62

    def read(self, count: int) -> bytes:
        if self.repeated:
            data, self.repeated = self.repeated[:count], self.repeated[count:]
            return data
        if not self.bytes_left:
            self._begin_box()
        data = b"" if self.has_ended else self.feed.read(min(count, self.bytes_left))
        self.bytes_left -= len(data)
        return data

    def resume(self) -> int:
        """Return the position that the first byte must have, for the fragments to keep theirs."""
        self.should_end = self.has_ended = False
        self.repeated = self.movie
        for name in SAMPLE_TABLES:
            self.repeated = self.repeated.replace(name, b"free")
        return self.feed.position - len(self.movie)
