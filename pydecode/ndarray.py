"""The arrays that readers return, unless a bridge is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from pydecode._base.registry import backend
from pydecode.context import CPU, HOST, DECORDContext, as_context, context, cpu, gpu

__all__ = [
    "DECORDContext",
    "NDArray",
    "array",
    "context",
    "cpu",
    "empty",
    "from_dlpack",
    "gpu",
    "zerocopy_from_numpy",
]


class NDArray:
    """What results on the CPU and on a GPU have in common."""

    __slots__ = ()

    @property
    def ctx(self) -> DECORDContext:
        raise NotImplementedError

    @property
    def context(self) -> DECORDContext:
        return self.ctx

    def asnumpy(self) -> np.ndarray[Any, Any]:
        """A plain NumPy array: a view on the CPU, a copy from a GPU."""
        raise NotImplementedError

    def to_dlpack(self) -> Any:
        return self.__dlpack__()  # type: ignore[attr-defined]

    def same_as(self, other: object) -> bool:
        return self is other

    def _overwrite(self, values: np.ndarray[Any, Any]) -> None:
        """`values` has this array's shape and type."""
        raise NotImplementedError

    def copyfrom(self, source_array: Any) -> Self:
        """Take the values of an array of the same shape, on any device."""
        shape, dtype = self.shape, self.dtype  # type: ignore[attr-defined]
        values = np.asarray(_on_host(source_array), dtype)
        if values.shape != shape:
            raise ValueError(f"cannot copy an array of shape {values.shape} into one of {shape}")
        self._overwrite(values)
        return self

    def copyto(self, target: Any) -> NDArray:
        """Copy into an NDArray, or into a new one on a context. Return the copy."""
        return target.copyfrom(self) if isinstance(target, NDArray) else array(self, target)


class HostArray(np.ndarray[Any, Any], NDArray):
    """A NumPy array with decord's methods."""

    __slots__ = ()

    @property
    def ctx(self) -> DECORDContext:
        return cpu(0)

    def asnumpy(self) -> np.ndarray[Any, Any]:
        return self.view(np.ndarray)

    def _overwrite(self, values: np.ndarray[Any, Any]) -> None:
        self[...] = values

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from frames is plain: `frame.mean()` is a number, not a 0-d frame.
        if array is self:
            return array
        return array[()] if array.ndim == 0 else array.view(np.ndarray)


def _on_host(values: Any) -> Any:
    if isinstance(values, NDArray):
        return values.asnumpy()
    return values.detach().cpu().numpy() if hasattr(values, "detach") else values


def array(arr: Any, ctx: DECORDContext | str | Any = HOST) -> NDArray:
    """Copy anything that NumPy takes as an array to a device."""
    ctx, values = as_context(ctx), np.array(_on_host(arr), order="C")
    if values.dtype.kind not in "biufc":
        raise TypeError(f"an NDArray holds numbers, not {values.dtype}")
    return backend(ctx.device_type).from_host(ctx.device_id, values)


def empty(
    shape: int | Sequence[int], dtype: Any = "float32", ctx: DECORDContext | str | Any = HOST
) -> NDArray:
    values = np.empty(shape, dtype)
    return values.view(HostArray) if as_context(ctx).device_type == CPU else array(values, ctx)


def zerocopy_from_numpy(np_data: np.ndarray[Any, Any]) -> NDArray:
    return np_data.view(HostArray)


def from_dlpack(dltensor: Any) -> NDArray:
    """Take a DLPack capsule or an object with `__dlpack__`, sharing its memory on the CPU.

    A torch tensor on a GPU is copied.
    """
    if isinstance(dltensor, NDArray):
        return dltensor
    if getattr(dltensor, "is_cuda", False):
        return array(dltensor, dltensor.device)
    producer = dltensor
    if type(dltensor).__name__ == "PyCapsule":
        producer = _Capsule(dltensor)
    elif not hasattr(dltensor, "__dlpack__"):
        raise TypeError(f"{type(dltensor).__name__} is neither a DLPack capsule nor an array")
    values = np.from_dlpack(producer)
    if producer is not dltensor and not values.flags.writeable:
        # NumPy makes read-only whatever comes by the older DLPack, which has no such flag.
        interface = values.__array_interface__ | {"data": (values.ctypes.data, False)}
        values = np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
    return values.view(HostArray)


class _Capsule:
    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule
