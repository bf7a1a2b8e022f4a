"""torchcodec's controls and reports for a GPU."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from pydecode._base.arguments import one_of


@dataclass(frozen=True)
class CpuFallbackStatus:
    """True if a decoder on a GPU has had to decode on the CPU."""

    status_known: bool = False
    has_fallen_back: bool = False

    def __bool__(self) -> bool:
        return self.has_fallen_back

    def __str__(self) -> str:
        status = "Falling back to the CPU" if self else "No fallback required"
        return f"Fallback status: {status if self.status_known else 'Unknown'}"


def set_cuda_backend(backend: str) -> AbstractContextManager[None]:
    """It only checks the name: pydecode has one way to decode on a GPU."""
    one_of("backend", backend.lower(), ("nvdec", "ffmpeg", "beta"))
    return nullcontext()
