"""How the driver's failures and the fallback to the CPU reach the caller."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from pydecode._ext.cuda.driver import CudaError, CudaMemoryError
from pydecode.errors import GpuError, GpuMemoryError

_OURS = ("pydecode", "contextlib")


@contextmanager
def reporting(subject: str) -> Iterator[None]:
    try:
        yield
    except CudaMemoryError as error:
        raise GpuMemoryError(f"{subject}: {error}") from None
    except CudaError as error:
        raise GpuError(f"{subject}: {error}") from None


def warn(message: str) -> None:
    """Point at the caller's own line, however deep in pydecode this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
