"""What this machine's driver and GPUs can do, and the cure for what they cannot."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from pydecode._devices.cuda.decoders import DecoderLimits, StreamKind
from pydecode._devices.cuda.eligibility import CODECS_VARIABLE, enabled_codecs
from pydecode._devices.cuda.gpu import get_gpu
from pydecode._ext.cuda.driver import CudaError, start_cuda
from pydecode._ext.cuda.session import CODECS


@dataclass(frozen=True)
class GpuAbilities:
    number: int
    name: str
    decodes: dict[StreamKind, DecoderLimits]
    # Causes with their cures, or "": why it cannot be used; why the CPU has to do part of its work.
    problem: str
    shortfall: str = ""

    @property
    def engines(self) -> int:
        return max((limits.engines for limits in self.decodes.values()), default=0)


@dataclass(frozen=True)
class Capabilities:
    """`str()` gives a report for a person."""

    # The newest CUDA that the driver supports, as in "12.4"; or "" if there is no driver.
    cuda_version: str
    gpus: tuple[GpuAbilities, ...]
    # The cause and its cure, or "".
    problem: str

    @property
    def usable(self) -> bool:
        return any(not gpu.problem for gpu in self.gpus)

    def __str__(self) -> str:
        lines = [f"NVIDIA driver: for CUDA {self.cuda_version}"] if self.cuda_version else []
        lines += [f"No GPU can be used: {self.problem}"] if self.problem else []
        enabled = enabled_codecs()
        for gpu in self.gpus:
            state = gpu.problem or f"decode engines: {gpu.engines}"
            lines.append(f"gpu({gpu.number}): {gpu.name}; {state}")
            lines += [f"  The CPU takes over: {gpu.shortfall}"] if gpu.shortfall else []
            for kind, limits in gpu.decodes.items():
                off = "" if kind.codec in enabled else f" (off; name it in {CODECS_VARIABLE})"
                lines.append(f"  {kind}: {limits}{off}")
        return "\n".join(lines)


def device_count() -> int:
    try:
        return start_cuda()[1]
    except CudaError:
        return 0


def _probe_gpu(number: int) -> GpuAbilities:
    name = "unknown"
    try:
        gpu = get_gpu(number)
        name = gpu.context.name
        kinds = [StreamKind(*fields) for fields in product(CODECS, (False, True), (8, 10, 12))]
        decodes = {kind: limits for kind in kinds if (limits := gpu.sessions.limits(kind))}
    except CudaError as error:
        return GpuAbilities(number, name, {}, str(error))
    return GpuAbilities(number, name, decodes, "", gpu.kernel_problem or gpu.sessions.problem)


def probe() -> Capabilities:
    """Never raises for what is missing. It opens each GPU, and loads the kernel there."""
    version = ""
    try:
        number, count = start_cuda()
        version = f"{number // 1000}.{number % 1000 // 10}"
    except CudaError as error:
        return Capabilities(version, (), str(error))
    return Capabilities(version, tuple(map(_probe_gpu, range(count))), "")
