"""Telling that a file is shorter than its container says. To the reader it is just short."""

from __future__ import annotations

from pydecode._ext.storage import Storage

MAX_BOXES = 100_000
EBML_HEADER, EBML_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
# Other bytes after the last box are some program's trailer, and no sign of a cut.
MP4_CONTENT = (b"mdat", b"moof", b"moov")


def _mp4_size(storage: Storage) -> int:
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


def _matroska_size(storage: Storage) -> int:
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


def _avi_size(storage: Storage) -> int:
    at = 0
    while (header := storage.read(at, 8))[:4] == b"RIFF":
        size = int.from_bytes(header[4:], "little")
        if size == 2**32 - 1:
            return 0  # It was written to a pipe.
        at += 8 + size
    return at


def missing_bytes(storage: Storage, container: str) -> int:
    """0 also where the container does not state its length."""
    sizes = {"mov": _mp4_size, "matroska": _matroska_size, "avi": _avi_size}
    stated_size = sizes.get(container.partition(",")[0])
    return max(stated_size(storage) - storage.size, 0) if stated_size else 0
