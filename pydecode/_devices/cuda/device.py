"""A GPU as one video's device."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from pydecode._base.budget import Budget, Usage
from pydecode._devices import cpu
from pydecode._devices.cuda.batch import GpuBatch, find_target
from pydecode._devices.cuda.errors import reporting, warn
from pydecode._devices.cuda.fallback import Fallback
from pydecode._devices.cuda.gpu import Gpu, get_gpu
from pydecode._devices.cuda.self_check import Request, SelfCheck
from pydecode._devices.interface import Trial
from pydecode._devices.kernel_params import KernelParams, PictureFormat
from pydecode._devices.layers import Layer, find_layers, has_layers
from pydecode._devices.schedule import Staffing
from pydecode._ext.converting.framing import FramingConverter
from pydecode._ext.cuda.convert import GpuBackground, GpuConverter, HostConverter
from pydecode._ext.cuda.driver import Event, Queue
from pydecode._ext.cuda.fallback_decoder import FallbackDecoder
from pydecode._ext.cuda.nvdec import NvdecDecoder
from pydecode._ext.cuda.surfaces import Surfaces
from pydecode._ext.cuda.upload import Uploader
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.interfaces import Converter, Decoder
from pydecode.format import Conversion
from pydecode.index.stream import Stream

# "0" has NVDEC decode even the pictures that no wanted frame needs.
SKIP_VARIABLE = "PYDECODE_NVDEC_SKIP"


class GpuDevice:
    def __init__(
        self, gpu: Gpu, stream: Stream, name: str, fallback: Fallback | None = None
    ) -> None:
        self.gpu, self.stream, self.name = gpu, stream, name
        self.subject = f"Error reading {name} on gpu({gpu.context.ordinal})"
        self.fallback = fallback or Fallback(gpu, stream)
        self.self_check = SelfCheck(self.fallback, partial(GpuDevice, gpu, stream, name))
        self.skips = os.environ.get(SKIP_VARIABLE) != "0"
        self.fence, self.queue = Event(gpu.context), Queue(gpu.context)
        self.has_warned = False
        self.uses_kernel = self.fallback.is_on_trial or not self.fallback.kernel_problem

    @property
    def shares_decoders(self) -> bool:
        return not self.fallback.on_cpu

    @property
    def decoder_name(self) -> str:
        if not (self.fallback.obstacle or self.fallback.used_cpu):
            return "nvdec"
        return "nvdec+cpu" if self.fallback.used_nvdec else "cpu"

    @property
    def has_doubts(self) -> bool:
        return self.self_check.is_due

    def check(self, trial: Trial, rows: Sequence[int], uses_cache: bool, again: bool) -> None:
        with reporting(self.subject):
            self.self_check.run(Request(trial, rows, uses_cache, again))

    def warn_of_fallback(self) -> None:
        fallback = self.fallback
        if self.has_warned or self.decoder_name == "nvdec":
            return
        # Without the file's name, Python shows these once for a whole dataset.
        if fallback.kernel_problem:
            warn(
                f"pydecode decodes and converts on the CPU, and uploads: {fallback.kernel_problem}"
            )
        elif fallback.obstacle:
            warn(f"pydecode decodes on the CPU, and converts on the GPU: {fallback.obstacle}")
        else:
            cause = fallback.failure or "a frame did not come out of NVDEC"
            warn(f"pydecode decoded part of {self.name} again on the CPU: {cause}")
        # Only now: a warning that is an error goes unheard in a task that decodes ahead.
        self.has_warned = True

    @property
    def engines(self) -> int:
        """0 if the stream is decoded on the CPU."""
        limits = None if self.fallback.on_cpu else self.gpu.sessions.limits(self.fallback.kind)
        return limits.engines if limits else 0

    def staff(self, costs: Sequence[int], num_threads: int) -> Staffing:
        if not (lanes := min(len(costs), self.engines)):
            return cpu.staff_software(costs, self.stream, num_threads)
        if lanes > 1:
            self.gpu.sessions.expect(self.fallback.kind, lanes)
        return Staffing(lanes, 1)

    def regroup(self, conversions: Iterable[Conversion] = ()) -> bool:
        if any(conversion.deinterlace for conversion in conversions):
            self.fallback.expect_deinterlacing()
        fallback = self.fallback
        fallback.heed_others()
        before = fallback.on_cpu, self.uses_kernel
        fallback.on_cpu, self.uses_kernel = bool(fallback.obstacle), not fallback.kernel_problem
        return (fallback.on_cpu, self.uses_kernel) != before

    def open_lane(self) -> tuple[Decoder, Callable[[Conversion], Converter]]:
        gpu, fallback, fence = self.gpu, self.fallback, self.fence
        queue = Queue(gpu.context)
        slots, uploader = Surfaces(queue, gpu.allocate), Uploader(queue, gpu.allocate)

        def launching(conversion: Conversion, layer: Layer | None = None) -> Converter:
            def find_kernel_params(source: dict[str, Any]) -> KernelParams:
                return gpu.find_kernel_params(conversion, PictureFormat(**source))

            return GpuConverter(
                gpu.kernel, queue, fence, slots, uploader, conversion, find_kernel_params, layer
            )

        def make_converter(conversion: Conversion) -> Converter:
            if not has_layers(conversion):
                return launching(conversion)
            colours, alpha = (
                its and launching(its.conversion, its) for its in find_layers(conversion)
            )
            black = gpu.upload(conversion.black_frame())
            background = GpuBackground(black, conversion, queue, fence, colours is None)
            return FramingConverter(background, colours, alpha)

        def make_host_converter(conversion: Conversion) -> Converter:
            ours = cpu.make_converter(replace(conversion, converter="pydecode"))
            return HostConverter(ours, conversion.frame_bytes, queue, fence)

        software = SoftwareDecoder(self.stream.setup)
        if not self.uses_kernel:
            return software, make_host_converter
        if fallback.on_cpu:
            return software, make_converter
        nvdec = NvdecDecoder(
            gpu.context, slots, fallback, self.stream.setup.codec, self.skips, gpu.trace
        )
        return FallbackDecoder(nvdec, software, fallback.choose_cpu), make_converter

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.working(), self.gpu.sessions.reading():
            yield
            self.warn_of_fallback()

    def usages(self, has_lanes: bool, frame_bytes: int) -> list[tuple[Budget, Usage]]:
        has_session = has_lanes and not self.fallback.on_cpu
        size = self.fallback.session_bytes * has_session + frame_bytes
        return [(self.gpu.budget, Usage(size))]

    @contextmanager
    def working(self) -> Iterator[None]:
        with reporting(self.subject), self.gpu.context:
            yield

    def allocate(
        self, counts: tuple[int, ...], conversion: Conversion, output: str, out: Any
    ) -> GpuBatch:
        shape, dtype = (*counts, *conversion.shape), conversion.dtype
        # In the context, torch's allocation too cannot spoil a graph that is being captured.
        with self.working():
            target = find_target(self.gpu, shape, dtype, output, out)
            if target.stream is not None:
                # Decoding starts at once; only the writes wait for the memory's earlier users.
                self.fence.record(target.stream)
                self.queue.wait_for(self.fence)
        output = output if out is None else "native"
        return GpuBatch(target, output, None if target.stream is None else self.fence)

    def join(self, batch: GpuBatch) -> None:
        if batch.fence is not None and batch.fence is not self.fence:
            with reporting(self.subject):
                self.queue.wait_for(batch.fence)
                self.fence.record(self.queue.stream)

    def copy(self, target: int, source: int, size: int) -> None:
        with reporting(self.subject):
            self.queue.copy(target, source, size)

    def write(self, target: int, frame: Any) -> None:
        with reporting(self.subject):
            self.queue.upload(target, frame.ravel().view("u1"))

    def enlist(self, videos: int) -> int:
        with reporting(self.subject):
            engines = self.engines
        if engines and videos > 1:
            self.gpu.sessions.expect(self.fallback.kind, engines)
        return engines


def open_device(device_id: int, stream: Stream, name: str) -> GpuDevice:
    with reporting(f"Error reading {name} on gpu({device_id})"):
        gpu = get_gpu(device_id)
        device = GpuDevice(gpu, stream, name)
    device.warn_of_fallback()
    return device
