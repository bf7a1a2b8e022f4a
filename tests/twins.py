"""Pairs of videos that an index's digest cannot tell apart."""

import io
import tarfile

from pydecode import VideoReader
from pydecode.source.opening import open_source
from tests.corpus import encode, packets


def write_twins(folder):
    """Two videos of one size and digest, which differ in frame 5."""
    first, second = folder / "first.y4m", folder / "second.y4m"
    encode(first, "-pix_fmt yuv420p", count=9)
    data, at = bytearray(first.read_bytes()), int(packets(first)[5]["pos"]) + 20000
    data[at] ^= 0x80
    second.write_bytes(data)
    assert open_source(first).digest() == open_source(second).digest()
    return first, second


def fifth_frames(twins):
    frames = [VideoReader(path, index=False)[5] for path in twins]
    assert (frames[0] != frames[1]).any()
    return frames


def write_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for number, member in enumerate(members):
            archive.add(member, str(number))
    return path


class Window(io.RawIOBase):
    """A caller's own view of a part of a file."""

    def __init__(self, shard, start, size):
        self.shard, self.start, self.size, self.at = shard, start, size, 0

    def seekable(self):
        return True

    def fileno(self):
        return self.shard.fileno()

    def seek(self, offset, whence=0):
        self.at = (0, self.at, self.size)[whence] + offset
        return self.at

    def read(self, size=-1):
        self.shard.seek(self.start + self.at)
        left = self.size - self.at
        self.at += len(data := self.shard.read(left if size < 0 else min(size, left)))
        return data
