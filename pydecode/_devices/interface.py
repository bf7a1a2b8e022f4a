"""What the core needs from the place where frames are decoded and kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pydecode._base.budget import Budget, Usage
    from pydecode._devices.schedule import Staffing
    from pydecode._ext.interfaces import Converter, Decoder
    from pydecode.format import Conversion


class Batch(Protocol):
    """Contiguous memory for the frames of one read."""

    @property
    def address(self) -> int:
        """Where the first frame goes, as the device's converter understands it."""

    def finish(self, single: bool) -> Any:
        """Return the caller's result; with `single`, one frame without the batch axis."""


class Trial(Protocol):
    def __call__(self, device: Device, row: int, conversions: Sequence[Conversion]) -> bytes | None:
        """A few frames from about this row on; or None if they could not be decoded."""


class Device(Protocol):
    """Made for one video. Used by one read at a time, but from all of that read's lanes."""

    @property
    def decoder_name(self) -> str:
        """What `stats.decoder` reports."""

    @property
    def shares_decoders(self) -> bool:
        """Whether a closed decoder goes back to a pool, so that keeping it gains nothing."""

    def staff(self, costs: Sequence[int], num_threads: int) -> Staffing:
        """Decide how to execute independent runs of these numbers of packets."""

    def open_lane(self) -> tuple[Decoder, Callable[[Conversion], Converter]]:
        """A decoder, and what makes converters for its pictures."""

    def reading(self) -> AbstractContextManager[object]:
        """Entered around a read, by the caller's thread. It includes `working`."""

    def working(self) -> AbstractContextManager[object]:
        """Entered by each thread around its use of a lane. On exit, its writes are complete."""

    def allocate(
        self, counts: tuple[int, ...], conversion: Conversion, output: str, out: Any
    ) -> Batch:
        """Room for frames along these axes, for the named bridge; or `out`, once checked."""

    def join(self, batch: Any) -> None:
        """Get ready to write to a batch that another video's device has allocated."""

    def copy(self, target: int, source: int, size: int) -> None:
        """Between addresses in batches. Called only while no lane of this video runs."""

    def write(self, target: int, frame: Any) -> None:
        """Put a host NumPy array at an address in a batch."""

    def enlist(self, videos: int) -> int:
        """Join a read of this many videos. Return the engines that they share; 0 for threads."""

    @property
    def has_doubts(self) -> bool:
        """Whether `check` must come before any more of its frames are returned."""

    def check(self, trial: Trial, rows: Sequence[int], uses_cache: bool, again: bool) -> None:
        """While no lane runs: compare its frames with the CPU's, and `regroup` if they differ."""

    def regroup(self, conversions: Iterable[Conversion] = ()) -> bool:
        """While no lane runs: whether failed runs, or these needs, move it to another decoder."""

    def usages(self, has_lanes: bool, frame_bytes: int) -> Iterable[tuple[Budget, Usage]]:
        """What the video keeps between reads in the device's own memory, and the pool for that."""
