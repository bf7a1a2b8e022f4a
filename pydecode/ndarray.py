"""The arrays that readers return, unless a bridge is chosen."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydecode.context import DECORDContext, cpu, gpu

__all__ = ["DECORDContext", "NDArray", "cpu", "gpu"]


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


class HostArray(np.ndarray[Any, Any], NDArray):
    """A NumPy array with decord's methods."""

    __slots__ = ()

    @property
    def ctx(self) -> DECORDContext:
        return cpu(0)

    def asnumpy(self) -> np.ndarray[Any, Any]:
        return self.view(np.ndarray)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from frames is plain: `frame.mean()` is a number, not a 0-d frame.
        if array is self:
            return array
        return array[()] if array.ndim == 0 else array.view(np.ndarray)
