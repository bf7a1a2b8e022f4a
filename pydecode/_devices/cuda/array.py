"""The array that GPU readers return, unless a bridge is chosen."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import EllipsisType, NoneType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pydecode import context
from pydecode._base.layout import contiguous_strides
from pydecode._devices.cuda.errors import reporting
from pydecode._devices.cuda.gpu import Gpu, get_gpu
from pydecode._devices.cuda.memory import Memory
from pydecode._ext.cuda.dlpack import make_capsule
from pydecode.context import CPU, GPU, DECORDContext
from pydecode.ndarray import NDArray

Shape = tuple[int, ...]


def from_host(device_id: int, array: np.ndarray[Any, Any]) -> GpuArray:
    with reporting(f"Error copying frames to gpu({device_id})"):
        gpu = get_gpu(device_id)
        strides = contiguous_strides(array.shape, array.dtype)
        return GpuArray(gpu, gpu.upload(array), 0, array.shape, strides, array.dtype)


class GpuArray(NDArray):
    """Frames in GPU memory. They are complete, so a consumer on any stream may use them at once."""

    __slots__ = ("__weakref__", "_gpu", "_memory", "_offset", "dtype", "shape", "strides")

    def __init__(
        self,
        gpu: Gpu,
        memory: Memory,
        offset: int,
        shape: Shape,
        strides: Shape,
        dtype: np.dtype[Any],
    ) -> None:
        self._gpu, self._memory, self._offset = gpu, memory, offset
        self.shape, self.strides, self.dtype = shape, strides, dtype

    @property
    def ctx(self) -> DECORDContext:
        return context.gpu(self._gpu.context.ordinal)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _address(self) -> int:
        return self._memory.address + self._offset if self.size else 0

    @property
    def _span(self) -> int:
        """Bytes from the first element to the end of the last."""
        steps = zip(self.shape, self.strides, strict=True)
        return self.dtype.itemsize + sum((n - 1) * step for n, step in steps) if self.size else 0

    @property
    def _interface(self) -> dict[str, Any]:
        is_contiguous = self.strides == contiguous_strides(self.shape, self.dtype)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._address, False),
            "strides": None if is_contiguous else self.strides,
            "stream": None,
        }

    def _settle(self) -> None:
        """Wait for whatever a consumer has queued on this memory."""
        if self._memory.allocation.shared:
            self._gpu.context.finish()

    def __repr__(self) -> str:
        return f"<NDArray of shape {self.shape} and dtype {self.dtype} on {self.ctx}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[GpuArray]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> GpuArray:
        """A view, by integers and forward slices."""
        parts = key if isinstance(key, tuple) else (key,)
        for part in parts:
            is_basic = isinstance(part, int | np.integer | slice | EllipsisType | NoneType)
            if not is_basic or isinstance(part, bool) or (getattr(part, "step", 1) or 1) < 0:
                raise TypeError(
                    "frames on a GPU take integers and forward slices as indices;"
                    " for others, use torch.from_dlpack() or asnumpy()"
                )
        # NumPy works out the view, on a model whose memory is never touched.
        model = as_strided(np.empty(1, self.dtype), self.shape, self.strides)
        view = model[parts if Ellipsis in parts else (*parts, ...)]
        offset = self._offset + view.ctypes.data - model.ctypes.data
        return GpuArray(self._gpu, self._memory, offset, view.shape, view.strides, self.dtype)

    def __setitem__(self, key: Any, values: Any) -> None:
        self[key].copyfrom(values)

    def _download(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """Return a copy of the span's bytes, and this array as a view of them."""
        span = np.empty(self._span, np.uint8)
        with reporting(f"Error copying frames from {self.ctx}"):
            self._settle()
            self._gpu.queue.download(span, self._address)
        if not self.size:
            return span, np.empty(self.shape, self.dtype)
        return span, np.ndarray(self.shape, self.dtype, span, 0, self.strides)

    def asnumpy(self) -> np.ndarray[Any, Any]:
        return np.asarray(self._download()[1], order="C")

    def _overwrite(self, values: np.ndarray[Any, Any]) -> None:
        # A view's gaps belong to other elements, and go back as they came.
        span, view = self._download()
        view[...] = values
        with reporting(f"Error copying frames to {self.ctx}"):
            self._gpu.queue.upload(self._address, span)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError("frames on a GPU cannot reach NumPy without a copy")
        return np.asarray(self.asnumpy(), dtype)

    def __eq__(self, other: object) -> Any:
        return self.asnumpy() == other

    def __ne__(self, other: object) -> Any:
        return self.asnumpy() != other

    def __reduce__(self) -> tuple[Any, ...]:
        return from_host, (self.ctx.device_id, self.asnumpy())

    def _copy(self) -> GpuArray:
        with reporting(f"Error copying frames on {self.ctx}"):
            self._settle()
            memory = self._gpu.allocate(self._span)
            self._gpu.queue.copy(memory.address, self._address, self._span)
        return GpuArray(self._gpu, memory, 0, self.shape, self.strides, self.dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._memory.allocation.shared = True
        return self._interface

    def __dlpack_device__(self) -> tuple[int, int]:
        return GPU, self.ctx.device_id

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        place = self.__dlpack_device__() if dl_device is None else tuple(dl_device)
        if place == (CPU, 0) and copy is not False:
            return self.asnumpy().__dlpack__()
        if place != self.__dlpack_device__():
            raise BufferError(f"frames on {self.ctx} cannot be handed to DLPack device {place}")
        if not self.dtype.isnative:
            raise BufferError(f"DLPack cannot describe the byte order of {self.dtype}")
        if stream is not None and (stream == 0 or stream < -1):
            raise ValueError(f"{stream} is no CUDA stream in DLPack; the default stream is 1")
        array = self._copy() if copy else self
        array._memory.allocation.shared = True
        versioned = max_version is not None and max_version[0] >= 1
        layout = array.dtype, array.shape, array.strides
        return make_capsule(array._memory, array._address, place[1], *layout, versioned, bool(copy))


def empty_array(gpu: Gpu, shape: Shape, dtype: np.dtype[Any]) -> tuple[GpuArray, int]:
    """Return it with its address."""
    memory = gpu.allocate(math.prod(shape) * dtype.itemsize)
    array = GpuArray(gpu, memory, 0, shape, contiguous_strides(shape, dtype), dtype)
    return array, array._address


def own_interface(array: GpuArray) -> dict[str, Any]:
    """For writing to it ourselves: other libraries' work is waited for, and none gets to see it."""
    array._settle()
    return array._interface
