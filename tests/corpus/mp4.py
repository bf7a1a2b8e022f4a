"""Find and edit the boxes of an MP4 file."""

import struct
from collections.abc import Iterator
from pathlib import Path

STSS = "moov/trak/mdia/minf/stbl/stss"


def boxes(data: bytes, parent: slice) -> Iterator[tuple[str, slice]]:
    start = parent.start
    while start < parent.stop:
        size, kind = struct.unpack_from(">I4s", data, start)
        yield kind.decode("latin-1"), slice(start, start + size)
        start += size


def find_box(data: bytes, route: str) -> slice:
    """Return the extent of the MP4 box at a route such as "moov/trak"."""
    box = slice(-8, len(data))
    for name in route.split("/"):
        box = next(b for kind, b in boxes(data, slice(box.start + 8, box.stop)) if kind == name)
    return box


def patch_box(path: Path, route: str, offset: int, value: bytes) -> None:
    data = path.read_bytes()
    at = find_box(data, route).start + offset
    path.write_bytes(data[:at] + value + data[at + len(value) :])
