"""Naming the device that frames are decoded on."""

from __future__ import annotations

import operator
import re
import sys
from dataclasses import dataclass

from pydecode._base.registry import backend
from pydecode.errors import ArgumentError

# DLPack's numbers.
CPU, GPU = 1, 2


@dataclass(frozen=True, repr=False)
class DECORDContext:
    device_type: int
    device_id: int

    def __repr__(self) -> str:
        return f"{'cpu' if self.device_type == CPU else 'gpu'}({self.device_id})"

    @property
    def exist(self) -> bool:
        return backend(self.device_type).exists(self.device_id)


def cpu(dev_id: int = 0) -> DECORDContext:
    return DECORDContext(CPU, operator.index(dev_id))


def gpu(dev_id: int = 0) -> DECORDContext:
    """Name an NVIDIA GPU. The driver is not touched until a reader uses it."""
    return DECORDContext(GPU, operator.index(dev_id))


def context(dev_type: str | int, dev_id: int = 0) -> DECORDContext:
    """`dev_type` is "cpu", "gpu" or "cuda", or DLPack's number for one of them."""
    if dev_type in ("cpu", CPU):
        return cpu(dev_id)
    if dev_type in ("gpu", "cuda", GPU):
        return gpu(dev_id)
    raise ValueError(f'the device type must be "cpu", "gpu" or "cuda"; not {dev_type!r}')


def as_context(ctx: object) -> DECORDContext:
    """Also takes "cpu", "cuda:1" and a torch.device. "cuda" alone is torch's current device."""
    if isinstance(ctx, DECORDContext):
        return ctx
    torch = sys.modules.get("torch")
    is_name = isinstance(ctx, str) or (torch is not None and isinstance(ctx, torch.device))
    match = re.fullmatch(r"(cpu|gpu|cuda)(?::(\d+))?", str(ctx)) if is_name else None
    if not match:
        raise ArgumentError(
            f'ctx must be cpu(), gpu(n), "cpu", "cuda:n" or such a torch.device; not {ctx!r}'
        )
    kind, number = match.groups()
    if kind != "cpu" and number is None and torch is not None and torch.cuda.is_initialized():
        return gpu(torch.cuda.current_device())
    return context(kind, int(number or 0))


HOST = cpu(0)
