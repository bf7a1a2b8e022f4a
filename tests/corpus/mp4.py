"""Find and edit the boxes of an MP4 file."""

import struct
from collections.abc import Iterator
from pathlib import Path

STSD = "moov/trak/mdia/minf/stbl/stsd"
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


def replace_box(path: Path, route: str, new: bytes) -> None:
    """Replace a box by one of any size. The media data must lie before it."""
    data = bytearray(path.read_bytes())
    old = find_box(data, route)
    names = route.split("/")
    parents = [find_box(data, "/".join(names[:depth])) for depth in range(1, len(names))]
    for parent in parents:
        size = parent.stop - parent.start + len(new) - (old.stop - old.start)
        struct.pack_into(">I", data, parent.start, size)
    data[old] = new
    path.write_bytes(data)


def set_matrix(path: Path, a: int, b: int, c: int, d: int) -> None:
    """Set the first track's display matrix."""
    matrix = (a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)
    patch_box(path, "moov/trak/tkhd", 48, struct.pack(">9i", *matrix))


def sample_description(path: Path) -> bytes:
    data = path.read_bytes()
    return data[find_box(data, STSD)][16:]
