"""The kinds of device. `_devices` fills this in, so that what lies below it can reach one too."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class Backend(NamedTuple):
    """Each function takes a device's number first."""

    exists: Callable[[int], bool]
    # Then a contiguous NumPy array, which it may keep. Gives an NDArray.
    from_host: Callable[[int, Any], Any]
    # Then a Stream, and its video's name. Gives a Device.
    open_device: Callable[[int, Any, str], Any]


# By DLPack's number for the kind. A backend is loaded when it is first used.
LOADERS: dict[int, Callable[[], Backend]] = {}


@cache
def backend(device_type: int) -> Backend:
    return LOADERS[device_type]()
