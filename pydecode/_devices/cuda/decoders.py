"""What NVDEC can take."""

from __future__ import annotations

import operator
from typing import NamedTuple

from pydecode._ext.cuda.session import OUTPUT_SURFACES


class StreamKind(NamedTuple):
    codec: str
    # 4:4:4 instead of 4:2:0.
    full_chroma: bool
    depth: int

    def __str__(self) -> str:
        return f"{self.depth}-bit {'4:4:4' if self.full_chroma else '4:2:0'} {self.codec}"


class DecoderLimits(NamedTuple):
    """Sizes are coded width and height."""

    smallest: tuple[int, int]
    largest: tuple[int, int]
    macroblocks: int
    engines: int

    def allow(self, width: int, height: int) -> bool:
        return (
            self.smallest[0] <= width <= self.largest[0]
            and self.smallest[1] <= height <= self.largest[1]
            and width * height // 256 <= self.macroblocks
        )

    def __str__(self) -> str:
        return "{}x{} to {}x{}".format(*self.smallest, *self.largest)


class Shape(NamedTuple):
    """What a session is made for. The size is the coded one: NVDEC would scale to any other."""

    kind: StreamKind
    width: int
    height: int
    slots: int

    def serves(self, wanted: Shape) -> bool:
        return self[:3] == wanted[:3] and self.slots >= wanted.slots

    def holds(self, wanted: Shape) -> bool:
        return self.kind == wanted.kind and all(map(operator.ge, self[1:], wanted[1:]))

    @property
    def surface_bytes(self) -> int:
        samples = self.width * self.height * 3 // (1 if self.kind.full_chroma else 2)
        return samples * (2 if self.kind.depth > 8 else 1) * (self.slots + OUTPUT_SURFACES)
