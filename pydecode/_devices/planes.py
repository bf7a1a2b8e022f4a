"""The decoder's own samples, as a device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from pydecode._devices import cpu
from pydecode._devices.records import RecordDevice
from pydecode._ext.converting.components import PlanesConverter, black_planes, planes_bytes
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.interfaces import Converter, Decoder
from pydecode.context import DECORDContext
from pydecode.format import Conversion, FrameFormat
from pydecode.index.stream import Stream

# DLPack has no such kind of device.
PLANES = DECORDContext(-2, 0)

Planes = tuple[NDArray[Any], ...]


class _PlanesConversion(Conversion):
    """It only stands for their bytes, which limits and the frame cache count, as one row."""

    @property
    def largest(self) -> tuple[int, int]:
        return self.resized_height, self.resized_width


def planes_conversion(stream: Stream) -> Conversion:
    gray = stream.plan_conversion(FrameFormat(channels="gray"), (-1, -1))
    width = max(planes_bytes(stream.picture), 1)
    return replace(_PlanesConversion.like(gray), height=1, width=width)


def upright_planes(record: Planes | None, stream: Stream) -> Planes:
    turn = stream.orientation
    down, across = (-1 if mirrors else 1 for mirrors in (turn.mirror_y, turn.mirror_x))
    return tuple(
        (plane.T if turn.transpose else plane)[::down, ::across].copy()
        for plane in record or black_planes(stream.picture)
    )


class PlanesDevice(RecordDevice):
    def open_lane(self) -> tuple[Decoder, Callable[[Conversion], Converter]]:
        decoder = SoftwareDecoder(self.stream.setup)
        return decoder, partial(PlanesConverter, self.space.found)


BACKEND = cpu.BACKEND._replace(open_device=PlanesDevice)
