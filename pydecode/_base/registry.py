"""The kinds of device, found by name, so that what lies below `_devices` can reach one too."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple


class Backend(NamedTuple):
    """Each function takes a device's number first."""

    exists: Callable[[int], bool]
    # Then a contiguous NumPy array, which it may keep. Gives an NDArray.
    from_host: Callable[[int, Any], Any]
    # Then a Stream, and its video's name. Gives a Device.
    open_device: Callable[[int, Any, str], Any]


# By DLPack's number for the kind. It has none for those that give records in place of frames.
RECORD_DEVICES = {-1: "vectors", -2: "planes"}
MODULES = {1: "cpu", 2: "cuda", **RECORD_DEVICES}


@cache
def backend(device_type: int) -> Backend:
    return import_module(f"pydecode._devices.{MODULES[device_type]}").BACKEND
