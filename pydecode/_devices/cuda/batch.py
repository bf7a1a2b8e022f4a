"""The GPU memory that one read fills: ours, torch's, or the caller's `out`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pydecode._base.layout import check_out
from pydecode._devices.cuda.array import GpuArray, empty_array, own_interface
from pydecode._devices.cuda.gpu import Gpu
from pydecode._ext.cuda.driver import CudaError, CudaMemoryError, Event
from pydecode.bridge import hand_over

Shape = tuple[int, ...]


class Target(NamedTuple):
    frames: Any
    address: int
    # The stream on which its owner may still have work queued on the memory.
    stream: int | None
    # For a new tensor: notes that the present stream of its taker will use it.
    claim: Callable[[], None] | None = None


@cache
def _side_stream(torch: Any, device: str) -> Any:
    return torch.cuda.Stream(device)


def _new_tensor(gpu: Gpu, shape: Shape, dtype: str) -> Target:
    """Torch's allocator knows which of torch's streams use a block, so freeing need not wait.

    A block of the caller's stream could be written only after the training step queued there.
    """
    import torch

    if not torch.cuda.is_available():
        raise CudaError('this torch cannot use CUDA; install a CUDA build, or pass output="numpy"')
    device = f"cuda:{gpu.context.ordinal}"
    side = _side_stream(torch, device)

    def allocate() -> Any:
        with torch.cuda.stream(side):
            return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

    try:
        tensor = gpu.with_room(allocate, torch.cuda.OutOfMemoryError)
    except torch.cuda.OutOfMemoryError as error:
        raise CudaMemoryError(f"torch cannot allocate {shape[0]:,} frames: {error}") from None

    def claim() -> None:
        # Otherwise the next read could get the block while the caller's kernels still read it.
        tensor.record_stream(torch.cuda.current_stream(device))

    claim()
    return Target(tensor, tensor.data_ptr(), side.cuda_stream, claim)


def _adopt(gpu: Gpu, shape: Shape, dtype: str, out: Any) -> Target:
    torch = sys.modules.get("torch")
    misplaced = f"out must be on gpu({gpu.context.ordinal}), as this reader is"
    if torch is not None and isinstance(out, torch.Tensor):
        if (out.device.type, out.device.index) != ("cuda", gpu.context.ordinal):
            raise ValueError(f"{misplaced}, not on {out.device}")
        check_out(out, shape, dtype)
        return Target(out, out.data_ptr(), torch.cuda.current_stream(out.device).cuda_stream)
    interface = own_interface(out) if isinstance(out, GpuArray) else None
    interface = interface or getattr(out, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(
            f"{misplaced}: a torch tensor, or an array with __cuda_array_interface__;"
            f" not {type(out).__name__}"
        )
    check_out(interface, shape, dtype)
    address = interface["data"][0]
    if math.prod(shape) and not gpu.context.holds(address):
        raise ValueError(misplaced)
    if not isinstance(out, GpuArray) and interface.get("stream") is None:
        # Older versions of the interface name no stream even when work is queued.
        gpu.context.finish()
    return Target(out, address, interface.get("stream"))


def find_target(gpu: Gpu, shape: Shape, dtype: str, output: str, out: Any) -> Target:
    if out is not None:
        return _adopt(gpu, shape, dtype, out)
    if output == "torch":
        return _new_tensor(gpu, shape, dtype)
    return Target(*empty_array(gpu, shape, np.dtype(dtype)), None)


class GpuBatch:
    """Writes must wait for `fence`, if there is one."""

    def __init__(self, target: Target, output: str, fence: Event | None) -> None:
        self.frames, self.address, self.claim = target.frames, target.address, target.claim
        self.output, self.fence = output, fence

    def finish(self, single: bool) -> Any:
        # The caller may have changed streams since a batch was decoded ahead.
        if self.claim:
            self.claim()
        frames = self.frames[0] if single else self.frames
        return hand_over(frames, self.output) if isinstance(frames, GpuArray) else frames
