"""Choosing the kind of array that reads return. The choice is per thread, and starts as native."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from pydecode import ndarray
from pydecode.errors import ArgumentError, PydecodeError
from pydecode.ndarray import HostArray, NDArray

__all__ = [
    "bridge_in",
    "bridge_out",
    "reset_bridge",
    "set_bridge",
    "use_mxnet",
    "use_tensorflow",
    "use_torch",
    "use_tvm",
]

# TensorFlow takes memory that is less aligned than this, and then aborts when it computes on it.
TENSORFLOW_ALIGNMENT = 64


class _Choice(threading.local):
    name = "native"


_choice = _Choice()


def current_bridge() -> str:
    return _choice.name


def set_bridge(new_bridge: str) -> None:
    if not isinstance(new_bridge, str) or new_bridge not in BRIDGES:
        raise ArgumentError(f"the bridge must be one of {', '.join(BRIDGES)}; not {new_bridge!r}")
    _choice.name = new_bridge


def reset_bridge() -> None:
    set_bridge("native")


@contextmanager
def using(name: str) -> Iterator[None]:
    previous = _choice.name
    set_bridge(name)
    try:
        yield
    finally:
        _choice.name = previous


def use_torch() -> AbstractContextManager[None]:
    """Return torch tensors inside a `with` block."""
    return using("torch")


def use_tensorflow() -> AbstractContextManager[None]:
    return using("tensorflow")


def use_mxnet() -> AbstractContextManager[None]:
    return using("mxnet")


def use_tvm() -> AbstractContextManager[None]:
    return using("tvm")


def _to_torch(decord_arr: NDArray) -> Any:
    import torch

    if isinstance(decord_arr, np.ndarray):
        return torch.from_numpy(decord_arr)
    return torch.from_dlpack(decord_arr)


def _from_torch(tensor: Any) -> NDArray:
    return ndarray.from_dlpack(tensor.detach())


def _to_tensorflow(decord_arr: NDArray) -> Any:
    import tensorflow

    if isinstance(decord_arr, np.ndarray):
        flags, is_aligned = decord_arr.flags, decord_arr.ctypes.data % TENSORFLOW_ALIGNMENT == 0
        if not (is_aligned and flags.c_contiguous and flags.writeable and decord_arr.size):
            return tensorflow.constant(np.array(decord_arr))
    return tensorflow.experimental.dlpack.from_dlpack(decord_arr.to_dlpack())


def _from_tensorflow(tf_tensor: Any) -> NDArray:
    import tensorflow

    return ndarray.from_dlpack(tensorflow.experimental.dlpack.to_dlpack(tf_tensor))


class _NoBridgeError(PydecodeError, ImportError):
    pass


def _refuse(framework: str, array: Any) -> NoReturn:
    raise _NoBridgeError(
        f"pydecode has no bridge to {framework}: use the native bridge, and pass {framework} the"
        " result's to_dlpack() or asnumpy()"
    )


_no_mxnet, _no_tvm = partial(_refuse, "MXNet"), partial(_refuse, "TVM")

# decord has a module for each of these.
torchdl = SimpleNamespace(to_torch=_to_torch, from_torch=_from_torch)
tf = SimpleNamespace(to_tensorflow=_to_tensorflow, from_tensorflow=_from_tensorflow)
mxnet = SimpleNamespace(to_mxnet=_no_mxnet, from_mxnet=_no_mxnet)
tvm = SimpleNamespace(to_tvm=_no_tvm, from_tvm=_no_tvm)


def _unchanged(array: Any) -> Any:
    return array


def _to_host(array: NDArray) -> NDArray:
    return array if isinstance(array, HostArray) else array.asnumpy().view(HostArray)


def _from_numpy(array: Any) -> NDArray:
    return np.asarray(array).view(HostArray)


# Each bridge's way out and way in.
BRIDGES: dict[str, tuple[Callable[[NDArray], Any], Callable[[Any], NDArray]]] = {
    "native": (_unchanged, _unchanged),
    "numpy": (_to_host, _from_numpy),
    "torch": (_to_torch, _from_torch),
    "tensorflow": (_to_tensorflow, _from_tensorflow),
    "mxnet": (_no_mxnet, _no_mxnet),
    "tvm": (_no_tvm, _no_tvm),
}


def hand_over(array: NDArray, name: str) -> Any:
    """Convert for the named bridge. Only a GPU array's way to "numpy" is always a copy."""
    return BRIDGES[name][0](array)


def bridge_out(native_arr: NDArray) -> Any:
    """Convert for this thread's bridge."""
    return hand_over(native_arr, _choice.name)


def bridge_in(arr: Any) -> NDArray:
    """Convert from this thread's bridge."""
    return BRIDGES[_choice.name][1](arr)
