"""Pictures of noise that are the same everywhere, and need no program to make them."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pydecode import cpu
from pydecode._read.video import Video
from pydecode.format import Orientation

# By Y4M's name: the pixels that a chroma sample covers, down and across.
SUBSAMPLING = {"420": (2, 2), "422": (1, 2), "444": (1, 1), "411": (1, 4), "mono": None}


class Noise(NamedTuple):
    height: int
    width: int
    chroma: str = "420"
    depth: int = 8
    full_range: bool = False
    # "t" or "b" for the first field of an interlaced picture.
    scan: str = "p"
    orientation: Orientation = Orientation()
    transfer: str = "unknown"

    def planes(self):
        shapes = [(self.height, self.width)]
        if steps := SUBSAMPLING[self.chroma]:
            shapes += [(-(-self.height // steps[0]), -(-self.width // steps[1]))] * 2
        for number, shape in enumerate(shapes):
            data = hashlib.shake_128(bytes([number])).digest(2 * shape[0] * shape[1])
            words = np.frombuffer(data, "<u2").reshape(shape).astype(np.int32)
            # A quarter of the samples are the lowest or the highest.
            words = (words * 4 // 3 - 2**16 // 6).clip(0, 2**16 - 1) >> (16 - self.depth)
            yield words.astype("<u2" if self.depth > 8 else "u1")

    def y4m(self):
        depth = f"{'' if self.chroma == 'mono' else 'p'}{self.depth}" if self.depth > 8 else ""
        header = f"YUV4MPEG2 W{self.width} H{self.height} F25:1 I{self.scan} C{self.chroma}{depth}"
        header += f" XCOLORRANGE={'FULL' if self.full_range else 'LIMITED'}\nFRAME\n"
        return header.encode() + b"".join(plane.tobytes() for plane in self.planes())

    def read(self, frame_format, ctx=None):
        """Y4M has no word for a turn or a transfer, so the index is told of those."""
        with Video.open(self.y4m(), index=False) as video:
            stream = video.index.stream
            picture = replace(stream.picture, color_transfer=self.transfer)
            video.index.stream = replace(stream, orientation=self.orientation, picture=picture)
            settings = video.prepare(ctx or cpu(), frame_format, num_threads=1)
            return video.read([0], settings, "numpy", single=True)
