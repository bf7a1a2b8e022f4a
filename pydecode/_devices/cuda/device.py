"""A GPU as one reader's device."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydecode._base.limits import MAX_PIXELS
from pydecode._devices.cpu import staff_software
from pydecode._devices.cuda.batch import GpuBatch, find_target
from pydecode._devices.cuda.errors import reporting, warn
from pydecode._devices.cuda.gpu import Gpu, get_gpu
from pydecode._devices.cuda.recipe import Source
from pydecode._devices.cuda.supplier import Supplier
from pydecode._devices.schedule import Staffing
from pydecode._ext.cuda.convert import KernelConverter
from pydecode._ext.cuda.driver import Event, Queue, load_nvdec
from pydecode._ext.cuda.nvdec import NvdecDecoder
from pydecode._ext.cuda.slots import Slots
from pydecode._ext.cuda.switch import SwitchingDecoder
from pydecode._ext.cuda.upload import Uploader
from pydecode._ext.seams import Converter, Decoder
from pydecode._ext.software import SoftwareDecoder
from pydecode.format import Conversion
from pydecode.index.stream import Stream

# "0" has NVDEC decode even the pictures that no wanted frame needs.
SKIP_VARIABLE = "PYDECODE_NVDEC_SKIP"


class GpuDevice:
    def __init__(
        self, gpu: Gpu, stream: Stream, conversion: Conversion, num_threads: int, name: str
    ) -> None:
        self.gpu, self.stream, self.conversion = gpu, stream, conversion
        self.num_threads, self.name = num_threads, name
        self.subject = f"Error reading {name} on gpu({gpu.context.ordinal})"
        self.supplier = Supplier(gpu, stream)
        self.skips = os.environ.get(SKIP_VARIABLE) != "0"
        self.fence, self.queue = Event(gpu.context), Queue(gpu.context)
        # One for each lane. Only the first keeps its session between reads.
        self.decoders: list[NvdecDecoder] = []
        # Held during a read, and while another reader takes the session away.
        self.busy = threading.Lock()
        self.in_place = True
        self.has_warned = False

    @property
    def decoder_name(self) -> str:
        if not (self.supplier.obstacle or self.supplier.used_cpu):
            return "nvdec"
        return "nvdec+cpu" if self.supplier.used_nvdec else "cpu"

    def warn_of_fallback(self) -> None:
        supplier = self.supplier
        if self.has_warned or self.decoder_name == "nvdec":
            return
        self.has_warned = True
        if supplier.obstacle:
            # Without the file's name, Python shows this once for a whole dataset.
            warn(f"pydecode decodes on the CPU, and converts on the GPU: {supplier.obstacle}")
        else:
            cause = supplier.failure or "a frame did not come out of NVDEC"
            warn(f"pydecode decoded part of {self.name} again on the CPU: {cause}")

    def staff(self, costs: Sequence[int]) -> Staffing:
        supplier, picture = self.supplier, self.stream.picture
        limits = None if supplier.on_cpu else self.gpu.sessions.limits(supplier.kind)
        if limits is None:
            return staff_software(costs, self.stream, self.num_threads)
        if len(costs) == 1:
            return Staffing(1, 1)
        paid = self.gpu.affordable_lanes(supplier.kind, picture.width, picture.height, sum(costs))
        return Staffing(min(len(costs), limits.engines, paid), 1)

    def open_lane(self) -> tuple[Decoder, Converter]:
        gpu, supplier, conversion = self.gpu, self.supplier, self.conversion
        queue = Queue(gpu.context)
        slots = Slots(queue, gpu.allocate)
        converter = KernelConverter(
            gpu.kernel,
            queue,
            self.fence,
            slots,
            Uploader(queue, gpu.allocate),
            conversion,
            lambda source: gpu.find_recipe(conversion, Source(**source)),
        )
        software = SoftwareDecoder(self.stream.setup, MAX_PIXELS)
        if supplier.on_cpu:
            return software, converter
        codec = supplier.kind.codec
        self.decoders.append(
            NvdecDecoder(gpu.context, slots, supplier, codec, self.skips, gpu.trace)
        )
        return SwitchingDecoder(self.decoders[-1], software, supplier.choose_cpu), converter

    @contextmanager
    def reading(self) -> Iterator[bool]:
        supplier = self.supplier
        # The context comes first: in a forked child it raises, where a lock might hang.
        with self.working():
            with self.busy:
                in_place, self.in_place = self.in_place, True
                self.gpu.resting.remove(self)
                try:
                    yield in_place
                finally:
                    supplier.on_cpu = bool(supplier.obstacle)
                    for decoder in self.decoders[0 if supplier.on_cpu else 1 :]:
                        decoder.close()
                    if self.held_bytes:
                        self.gpu.resting.add(self)
            self.warn_of_fallback()

    @property
    def held_bytes(self) -> int:
        return self.supplier.session_bytes if self.decoders and not self.supplier.on_cpu else 0

    def surrender(self) -> None:
        if self.busy.acquire(blocking=False):
            try:
                self.in_place = False
                for decoder in self.decoders:
                    decoder.close()
            finally:
                self.busy.release()

    @contextmanager
    def working(self) -> Iterator[None]:
        with reporting(self.subject), self.gpu.context:
            yield

    def allocate(self, count: int, output: str, out: Any) -> GpuBatch:
        shape, dtype = (count, *self.conversion.shape), self.conversion.dtype
        with reporting(self.subject):
            target = find_target(self.gpu, shape, dtype, output, out)
            if target.stream is not None:
                # Decoding starts at once; only the writes wait for the memory's earlier users.
                self.fence.record(target.stream)
                self.queue.wait_for(self.fence)
        output = output if out is None else "native"
        return GpuBatch(target, self.conversion.frame_bytes, output, self.queue, self.subject)

    def close(self) -> None:
        self.decoders = []


def open_device(
    device_id: int, stream: Stream, conversion: Conversion, num_threads: int, name: str
) -> GpuDevice:
    # These words are decord's, which callers match before they retry on the CPU.
    postscript = f". (CUDA not enabled. Requested context GPU({device_id}).)"
    with reporting(f"Error reading {name} on gpu({device_id})", postscript):
        gpu = get_gpu(device_id)
        load_nvdec()
        device = GpuDevice(gpu, stream, conversion, num_threads, name)
    device.warn_of_fallback()
    return device
