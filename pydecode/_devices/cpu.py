"""The CPU as a device: libavcodec, two converters, and NumPy's memory."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, singledispatch
from typing import Any

import numpy as np

from pydecode._base.layout import check_out
from pydecode._base.registry import Backend
from pydecode._base.resources import usable_cpus
from pydecode._base.system import memory_limit
from pydecode._devices.interface import Trial
from pydecode._devices.kernel_params import KernelParams, PictureFormat, make_kernel_params
from pydecode._devices.layers import find_layers, has_layers
from pydecode._devices.schedule import Staffing, staff_cpu
from pydecode._ext.converting.framing import Background, FramingConverter, PlacedConverter
from pydecode._ext.converting.kernel import VERSIONS, KernelConverter
from pydecode._ext.converting.swscale import SwscaleConverter
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.heap import address_of, copy_bytes
from pydecode._ext.interfaces import Converter, Decoder
from pydecode._ext.results import Block
from pydecode._ext.waiting import NOTHING
from pydecode.bridge import hand_over
from pydecode.format import Conversion
from pydecode.index.stream import Stream
from pydecode.ndarray import HostArray

KERNEL_VERSION = VERSIONS[0]
CACHED_KERNEL_PARAMS = 16


class HostBatch:
    def __init__(self, frames: Any, output: str, out: Any) -> None:
        self.frames, self.output, self.out = frames, output, out
        self.address: int = address_of(frames)

    def finish(self, single: bool) -> Any:
        if self.out is not None:
            return self.out
        frames = self.frames[0] if single else self.frames
        return frames if self.output == "native" else hand_over(frames, self.output)


def _writable_view(out: Any, shape: tuple[int, ...], dtype: str) -> np.ndarray[Any, Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(out, torch.Tensor):
        if out.device.type != "cpu":
            raise ValueError(f"out must be on the CPU, as this reader is, not on {out.device}")
        check_out(out, shape, dtype)
        return np.asarray(out.numpy())
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array or a torch tensor, not {type(out).__name__}")
    check_out(out.__array_interface__, shape, dtype)
    return out


def allocate_batch(
    counts: tuple[int, ...], conversion: Conversion, output: str, out: Any
) -> HostBatch:
    shape, dtype = (*counts, *conversion.shape), conversion.dtype
    if out is not None:
        return HostBatch(_writable_view(out, shape, dtype), output, out)
    # The system would promise the memory, and kill the process once it was used.
    if (size := math.prod(counts) * conversion.frame_bytes) > memory_limit():
        raise MemoryError
    block: Any = Block(size)
    return HostBatch(HostArray(shape, dtype, block), output, None)


def staff_software(costs: Sequence[int], stream: Stream, num_threads: int) -> Staffing:
    """Share threads out for libavcodec, wherever the frames then go."""
    # Asked each time, because a reader may be carried into a DataLoader worker.
    threads = num_threads if num_threads > 0 else usable_cpus()
    return staff_cpu(costs, threads, stream.takes_decoder_threads)


@lru_cache(CACHED_KERNEL_PARAMS)
def _kernel_params(conversion: Conversion, source: PictureFormat) -> KernelParams:
    return make_kernel_params(conversion, source, lambda tables: (tables, address_of(tables)))


@singledispatch
def make_converter(conversion: Conversion) -> Converter:
    """A face may register a kind of conversion of its own."""
    if has_layers(conversion):
        colours, alpha = (
            layer and PlacedConverter(make_converter(layer.conversion), layer)
            for layer in find_layers(conversion)
        )
        return FramingConverter(Background(conversion), colours, alpha)

    def find_kernel_params(source: dict[str, Any]) -> KernelParams:
        return _kernel_params(conversion, PictureFormat(**source))

    plain = SwscaleConverter(conversion) if conversion.converter == "swscale" else None
    if plain and not conversion.tone_map:
        return plain
    return KernelConverter(conversion, find_kernel_params, KERNEL_VERSION, plain)


class CpuDevice:
    decoder_name = "cpu"
    shares_decoders = has_doubts = False

    def __init__(self, number: int, stream: Stream, name: str) -> None:
        self.stream = stream

    def staff(self, costs: Sequence[int], num_threads: int) -> Staffing:
        return staff_software(costs, self.stream, num_threads)

    def open_lane(self) -> tuple[Decoder, Callable[[Conversion], Converter]]:
        return SoftwareDecoder(self.stream.setup), make_converter

    def reading(self) -> AbstractContextManager[object]:
        return NOTHING

    working = reading

    def allocate(
        self, counts: tuple[int, ...], conversion: Conversion, output: str, out: Any
    ) -> HostBatch:
        return allocate_batch(counts, conversion, output, out)

    def join(self, batch: HostBatch) -> None:
        pass

    def copy(self, target: int, source: int, size: int) -> None:
        copy_bytes(target, source, size)

    def write(self, target: int, frame: Any) -> None:
        copy_bytes(target, address_of(frame), frame.nbytes)

    def enlist(self, videos: int) -> int:
        return 0

    def check(self, trial: Trial, rows: Sequence[int], uses_cache: bool, again: bool) -> None:
        pass

    def regroup(self, conversions: Iterable[Conversion] = ()) -> bool:
        return False

    def usages(self, has_lanes: bool, frame_bytes: int) -> tuple[()]:
        return ()


BACKEND = Backend(lambda number: True, lambda number, values: values.view(HostArray), CpuDevice)
