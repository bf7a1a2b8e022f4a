"""How long a container says that its file is; 0 where it does not say."""

from __future__ import annotations

from typing import Protocol

MAX_BOXES = 100_000
EBML_HEADER, EBML_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
# Other bytes after the last box are some program's trailer, and no sign of a cut.
MP4_CONTENT = (b"mdat", b"moof", b"moov")


class Storage(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, offset: int, count: int) -> bytes: ...


def mp4_size(storage: Storage) -> int:
    at = 0
    for _ in range(MAX_BOXES):
        header = storage.read(at, 16)
        size = int.from_bytes(header[:4])
        size = int.from_bytes(header[8:]) if size == 1 else size
        if len(header) < 8 or size < 8:
            break
        at += size
        if at > storage.size:
            return at if header[4:8] in MP4_CONTENT else 0
    return 0


def matroska_size(storage: Storage) -> int:
    at = 0
    for name in (EBML_HEADER, EBML_SEGMENT):
        header = storage.read(at, 12)
        if len(header) < 12 or header[:4] != name or not header[4]:
            return 0
        length = 9 - header[4].bit_length()
        unknown = 2 ** (7 * length) - 1
        size = int.from_bytes(header[4 : 4 + length]) & unknown
        if size == unknown:
            return 0
        at += 4 + length + size
    return at


def avi_size(storage: Storage) -> int:
    at = 0
    while (header := storage.read(at, 8))[:4] == b"RIFF":
        size = int.from_bytes(header[4:], "little")
        if size == 2**32 - 1:
            return 0  # It was written to a pipe.
        at += 8 + size
    return at
