"""What the engine and the reader need from the place where frames are decoded and kept."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pydecode._devices.schedule import Staffing
    from pydecode._ext.seams import Converter, Decoder


class Batch(Protocol):
    """Contiguous memory for the frames of one read."""

    @property
    def address(self) -> int:
        """Where the first frame goes, as the device's converter understands it."""

    def copy_frame(self, source: int, target: int) -> None:
        """Copy one slot to another. Called only while no lane runs."""

    def fill_frame(self, target: int, frame: Any) -> None:
        """Write a host NumPy array, of a frame's shape and type, to one slot."""

    def finish(self, single: bool) -> Any:
        """Return the caller's result; with `single`, one frame without the batch axis."""


class Device(Protocol):
    """Made for one reader. Used by one read at a time, but from all of that read's lanes."""

    @property
    def decoder_name(self) -> str:
        """What `stats.decoder` reports."""

    def staff(self, costs: Sequence[int]) -> Staffing:
        """Decide how to execute independent runs of these numbers of packets."""

    def open_lane(self) -> tuple[Decoder, Converter]: ...

    def reading(self) -> AbstractContextManager[bool]:
        """Entered around a read. It tells whether the first lane's decoder is where it was left.

        The other lanes must be restarted in any case.
        """

    def working(self) -> AbstractContextManager[object]:
        """Entered by each thread around its use of a lane. On exit, its writes are complete."""

    def allocate(self, count: int, output: str, out: Any) -> Batch:
        """Room for `count` frames, for the named bridge; or the caller's `out`, once checked."""

    def close(self) -> None:
        """Called after the lanes are closed. The device may be used again afterwards."""
