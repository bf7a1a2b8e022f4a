"""Choosing the kind of array that reads return. The choice is per thread, and starts as native."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from pydecode.errors import ArgumentError
from pydecode.ndarray import HostArray, NDArray

__all__ = ["bridge_out", "reset_bridge", "set_bridge", "use_torch"]

BRIDGES = ("native", "numpy", "torch")


class _Choice(threading.local):
    name = "native"


_choice = _Choice()


def current_bridge() -> str:
    return _choice.name


def set_bridge(new_bridge: str) -> None:
    if new_bridge not in BRIDGES:
        raise ArgumentError(f"the bridge must be one of {', '.join(BRIDGES)}; not {new_bridge!r}")
    _choice.name = new_bridge


def reset_bridge() -> None:
    set_bridge("native")


@contextmanager
def _using(name: str) -> Iterator[None]:
    previous = _choice.name
    set_bridge(name)
    try:
        yield
    finally:
        _choice.name = previous


def use_torch() -> AbstractContextManager[None]:
    """Return torch tensors inside a `with` block."""
    return _using("torch")


def hand_over(array: NDArray, name: str) -> Any:
    """Convert for the named bridge. Only a GPU array's way to "numpy" is a copy."""
    if name == "torch":
        import torch

        if isinstance(array, np.ndarray):
            return torch.from_numpy(array)
        return torch.from_dlpack(array)
    if name == "numpy" and not isinstance(array, HostArray):
        return array.asnumpy().view(HostArray)
    return array


def bridge_out(native_arr: NDArray) -> Any:
    """Convert for this thread's bridge."""
    return hand_over(native_arr, _choice.name)
