"""Motion vectors as a device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pydecode._base.resources import usable_cpus
from pydecode._devices import cpu
from pydecode._devices.records import RecordDevice
from pydecode._devices.schedule import Staffing, staff_cpu
from pydecode._ext.converting.vectors import VECTOR_FIELDS, VectorConverter
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.interfaces import Converter, Decoder
from pydecode.context import DECORDContext
from pydecode.errors import DecodeError
from pydecode.format import Conversion, FrameFormat
from pydecode.index.index import Index
from pydecode.index.stream import Stream

# DLPack has no such kind of device.
VECTORS = DECORDContext(-1, 0)
# The upright picture at a byte a pixel, which is what the pool counts for a kept frame. Vectors
# take at most three quarters of that: eight of 24 bytes for 256 pixels.
WHOLE_PICTURE = FrameFormat(channels="gray")

CODECS = ("h264", "mpeg1video", "mpeg2video", "mpeg4")
VECTOR_TYPE = np.dtype(VECTOR_FIELDS)


def ends_without_vectors(index: Index) -> bool:
    """Tell whether the last frame must be made to have none, as in a sequential decode.

    Where an MPEG-4 header denies the stream's B pictures, only a decoder that has met one holds
    the last picture back, and so loses its vectors.
    """
    setup = index.stream.setup
    is_odd = setup.codec.name == "mpeg4" and not setup.entries_proven
    return is_odd and bool((np.diff(index.table.row) < 0).any())


class VectorDevice(RecordDevice):
    def __init__(self, number: int, stream: Stream, name: str) -> None:
        super().__init__(number, stream, name)
        self.codec = stream.setup.codec.name
        if self.codec not in CODECS:
            raise DecodeError(
                f"Error reading the motion vectors of {name}: its codec is {self.codec}, and they"
                " can be read only from H.264, MPEG-1, MPEG-2 and MPEG-4 part 2"
            )

    def staff(self, costs: Sequence[int], num_threads: int) -> Staffing:
        # With threads inside it, a decoder exports a picture's vectors before they are all there.
        return staff_cpu(costs, num_threads if num_threads > 0 else usable_cpus(), False)

    def open_lane(self) -> tuple[Decoder, Callable[[Conversion], Converter]]:
        decoder = SoftwareDecoder(self.stream.setup, exports_vectors=True)
        # FFmpeg never stores the vectors of MPEG-4's B pictures. It exports zeros for them, or
        # whatever an earlier picture left in the buffer.
        return decoder, partial(VectorConverter, self.space.found, self.codec == "mpeg4")


BACKEND = cpu.BACKEND._replace(open_device=VectorDevice)
