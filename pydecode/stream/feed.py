"""A stream's bytes on their way to a demuxer, which can neither seek nor look ahead."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pydecode._ext.bitstream.raw import guess_raw_format
from pydecode._ext.demuxing.demux import probe_format
from pydecode.errors import MediaError
from pydecode.source.pipes import may_wait, read_buffered, read_some

PIECE_BYTES = 2**16
# FFmpeg's scores: for a format's own signature, and for a guess that more bytes may overturn.
SURE, LIKELY = 50, 26
MAX_HEAD_BYTES = 2**20
TS_PACKET_BYTES = 188
# Longer than anything that `skip_to` looks for.
OVERLAP_BYTES = 16


class Feed:
    def __init__(self, file: Any) -> None:
        self.file, self.ahead, self.is_waiting = file, bytearray(), False
        # Of the next byte, in the whole stream.
        self.position = 0
        # Whether the file has given its last byte, and whether the demuxer has had that.
        self.is_exhausted = self.has_ended = False
        self.before_waiting: Callable[[], None] = lambda: None

    def fetch(self) -> bool:
        if self.is_exhausted:
            return False
        if may_wait(self.file):
            self.before_waiting()
        self.is_waiting = True
        try:
            self.ahead += (data := read_some(self.file, PIECE_BYTES))
        finally:
            self.is_waiting = False
        self.is_exhausted = not data
        return bool(data)

    def peek(self, count: int) -> bytes:
        while len(self.ahead) < count and self.fetch():
            pass
        return bytes(self.ahead[:count])

    def read(self, count: int) -> bytes:
        """It waits only if nothing has arrived."""
        self.peek(1)
        data = bytes(self.ahead[:count])
        self._drop(len(data))
        self.has_ended = not data
        return data

    def skip(self, count: int) -> None:
        self._drop(len(self.peek(count)))

    def skip_to(self, pattern: re.Pattern[bytes]) -> bool:
        """Return False if the stream ends first."""
        while not (found := pattern.search(self.ahead)):
            self._drop(len(self.ahead) - OVERLAP_BYTES)
            if not self.fetch():
                self._drop(len(self.ahead))
                return False
        self._drop(found.start())
        return True

    def _drop(self, count: int) -> None:
        del self.ahead[: max(count, 0)]
        self.position += max(count, 0)

    def find_format(self) -> str:
        """From as few bytes as will do, since a camera's next ones may be a frame away."""
        self.ahead += read_buffered(self.file, PIECE_BYTES)
        before = 0
        while len(self.ahead) < MAX_HEAD_BYTES:
            head = self.peek(before + before // 8 + 1) and bytes(self.ahead)
            if len(head) == before:
                break
            before = len(head)
            # FFmpeg would take a camera's first JPEG for a still picture.
            if head.startswith(b"\xff\xd8\xff"):
                return "mjpeg"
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
