"""A video: a source with its index. Every face opens and reads through this."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pydecode._base.arguments import one_of
from pydecode._base.limits import MAX_PIXELS
from pydecode._base.ranges import Range, first_bytes
from pydecode._base.registry import backend
from pydecode._base.resting import Holding, Resting
from pydecode._devices.interface import Batch, Device
from pydecode._devices.vectors import VECTORS, WHOLE_PICTURE, ends_without_vectors
from pydecode._read import pool
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.filling import Filling, Order, Settings, allocate, fill_next
from pydecode._read.guard import Guarded
from pydecode._read.plan import plan_runs
from pydecode._read.playback import Playback
from pydecode.context import DECORDContext
from pydecode.errors import (
    DecodeError,
    Kind,
    MediaError,
    OpenError,
    changed_error,
    kind_of,
    open_error,
    read_error,
)
from pydecode.format import Conversion, FrameFormat, check_format
from pydecode.index import cache
from pydecode.index.build.proofs import Contradiction, Prover
from pydecode.index.frame_index import FrameIndex, inner_index
from pydecode.index.inner import Index
from pydecode.index.store import SCANS, IndexChoice, complete_index, obtain_index
from pydecode.metadata import Metadata, Stats, describe
from pydecode.source.opening import Source, Uri, open_recipe, open_source

MISLISTED = (
    "its sample table does not list its frames as they decode, so this reader numbers them wrongly."
    ' Open it again: the cache now has the full index. Without a cache, pass scan="full"'
)

PREFETCH_BYTES = 2**22

Result = TypeVar("Result")


class Video(Guarded):
    """Safe to share between threads, to pickle, and to use after a fork."""

    def __init__(self, source: Source, index: Index) -> None:
        self.index = index
        self.playbacks: dict[DECORDContext, Playback] = {}
        self.substituted: set[int] = set()
        super().__init__(source)
        self.prover = Prover(self.storage, self.halt, index) if index.is_quick else None
        # Whether a full scan has shown that the quick index numbers the frames wrongly.
        self.is_mislisted = False
        self.face: weakref.ref[FrameIndex] | None = None
        # It outlives the source, because a quick index may be completed after `close`.
        self.completer = _Completer(self, source) if index.is_quick else None

    @classmethod
    def open(
        cls,
        uri: Uri | Source,
        index: IndexChoice = "auto",
        stream_index: int | None = None,
        lazy: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        scan: str = "auto",
        progress: Callable[[int], None] | None = None,
    ) -> Self:
        """`progress` is told the length of each read of a scan."""
        one_of("scan", scan, SCANS)
        source = open_source(uri, lazy, storage_options)
        try:
            scanned = source.watched(progress) if progress else source
            video = cls(source, obtain_index(scanned, index, stream_index, scan))
        except BaseException:
            # The traceback would keep the file open for as long as the caller keeps the error.
            source.storage.close()
            raise
        video.rest()
        return video

    def __reduce__(self) -> tuple[Any, ...]:
        return reopen, (self.open_source(), self.index), {"is_mislisted": self.is_mislisted}

    def __len__(self) -> int:
        return len(self.index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def metadata(self) -> Metadata:
        return describe(self.index.stream)

    @property
    def frame_index(self) -> FrameIndex:
        face = self.face() if self.face else None
        if face is None or inner_index(face) is not self.index:
            self.face = weakref.ref(face := FrameIndex(self.index, self.completer))
        return face

    def prepare(
        self,
        ctx: DECORDContext,
        frame_format: FrameFormat | None = None,
        size: tuple[int, int] = (-1, -1),
        num_threads: int = 0,
        on_error: str = "raise",
        max_substitutes: float = math.inf,
    ) -> Settings:
        """Check that the video can be read in this way. `size` is a height and a width."""
        try:
            conversion = self._convert(frame_format or FrameFormat(), size)
        except MediaError as error:
            raise open_error(self.name, error) from None
        self.playback(ctx)
        return Settings(ctx, conversion, num_threads, on_error, max_substitutes, size)

    def reformat(self, settings: Settings, frame_format: FrameFormat | None) -> Settings:
        """The same settings with another format, if there is one."""
        check_format(frame_format)
        if frame_format is None:
            return settings
        size = (-1, -1) if frame_format.resizers else settings.size
        try:
            return replace(settings, conversion=self._convert(frame_format, size))
        except MediaError as error:
            raise read_error(self.name, error) from None

    def _convert(self, frame_format: FrameFormat, size: tuple[int, int]) -> Conversion:
        conversion = self.index.stream.plan_conversion(frame_format, size)
        if conversion.resized_height * conversion.resized_width > MAX_PIXELS:
            raise ValueError(f"the size asked for passes the limit of {MAX_PIXELS:,} pixels")
        return conversion

    def playback(self, ctx: DECORDContext) -> Playback:
        if (found := self.playbacks.get(ctx)) is None:
            with self.lock:
                made = Playback(self.storage, self.index, self.halt, self._open_device(ctx))
                found = self.playbacks.setdefault(ctx, made)
        return found

    def read(
        self,
        frames: Sequence[int],
        settings: Settings,
        output: str,
        out: Any = None,
        single: bool = False,
    ) -> Any:
        """A batch for the named bridge, or `out`; with `single`, a frame without the batch axis."""
        return self._in_turn(self._read, frames, settings, output, out).finish(single)

    def _read(self, frames: Sequence[int], settings: Settings, output: str, out: Any) -> Batch:
        batch = self.allocate((len(frames),), settings, output, out)
        self._fill([Order(frames, settings.conversion, batch.address)], [batch], settings)
        return batch

    def read_vectors(self, frames: Sequence[int], settings: Settings) -> list[NDArray[np.void]]:
        """Each frame's motion vectors. The device and the format of `settings` have no say."""
        conversion = self._convert(WHOLE_PICTURE, (-1, -1))
        found = self.read(frames, replace(settings, ctx=VECTORS, conversion=conversion), "numpy")
        blank = len(self) - 1 if ends_without_vectors(self.index) else -1
        return [
            its[:0] if frame == blank else its for frame, its in zip(frames, found, strict=True)
        ]

    def allocate(
        self, counts: tuple[int, ...], settings: Settings, output: str, out: Any = None
    ) -> Batch:
        with self.lock:
            playback = self.playback(settings.ctx)
            request = playback, self.name, counts, settings.conversion, output, out
            if playback.kept.size:
                with suppress(MemoryError):
                    return allocate(*request)
                playback.kept.clear()
            return allocate(*request)

    def fill(
        self,
        orders: Sequence[Order],
        batches: Sequence[Batch],
        settings: Settings,
        later: Sequence[int] = (),
    ) -> None:
        """Serve all the orders in one pass. Any video may have allocated their `batches`.

        If the next read is known to want the frames `later`, the pass keeps those that it meets.
        """
        self._in_turn(self._fill, orders, batches, settings, later)

    def prefetch(self, frames: Iterable[int]) -> None:
        """Have a server begin to send what a read of these frames will need first."""

        def ranges() -> Iterator[Range]:
            table, places = self.index.table, self.index.places
            sound = [frame for frame in sorted(set(frames)) if not table.is_lost(frame)]
            if self.prover:
                yield from self.prover.byte_ranges(sound)
            else:
                yield from (
                    part
                    for run in plan_runs(table, sound)
                    for part in run_ranges(places, run, False)
                )

        with self.lock:
            self.storage.prefetch(first_bytes(ranges(), PREFETCH_BYTES))

    def _fill(
        self,
        orders: Sequence[Order],
        batches: Sequence[Batch],
        settings: Settings,
        later: Sequence[int] = (),
    ) -> None:
        def fill() -> None:
            playback = self.playback(settings.ctx)
            for batch in batches:
                playback.device.join(batch)
            playback.regroup(order.conversion for order in orders)
            is_single = len(orders) == 1 == len(orders[0].frames) and not later
            if not (is_single and fill_next(playback, self.name, self.prover, orders[0])):
                filling = Filling(playback, self.name, settings, self.prover)
                filling.fill(orders, self.substituted, later)

        self._surely(fill)

    def prove(self, frames: Sequence[int]) -> bool:
        """Make the index exact about these frames. Return whether it may have changed."""
        if not self.index.is_quick:
            return False

        def prove() -> bool:
            return self.prover is None or self.prover.prove(frames)

        return self._in_turn(self._surely, prove)

    def complete(self) -> Index:
        """Return the full index, scanning if need be."""

        def insist() -> None:
            if self.index.is_quick:
                raise Contradiction

        if self.index.is_quick:
            self._in_turn(self._surely, insist)
        return self.index

    def _surely(self, work: Callable[[], Result]) -> Result:
        """Do work that relies on the index; again after a full scan, if a quick one fails it."""
        try:
            if self.is_mislisted:
                raise MediaError(MISLISTED, Kind.MISLISTED)
            with suppress(Contradiction):
                return work()
            try:
                with self.storage.expecting((), 1, self.halt):
                    self._adopt(complete_index(self.open_source(), self.halt, self.index))
            except MemoryError as error:
                raise read_error(self.name, error) from None
            return work()
        except (MediaError, OpenError, DecodeError) as error:
            # Otherwise every later open would find the same index, and fail in the same way.
            is_unfit = kind_of(error) is Kind.CHANGED or isinstance(error, OpenError)
            if is_unfit and self.index.cache_key:
                cache.discard(self.index.cache_key)
            if isinstance(error, MediaError):
                raise read_error(self.name, error) from None
            raise

    def _adopt(self, full: Index) -> None:
        quick = self.index
        self._release()
        if not np.array_equal(full.table.row, quick.table.row):
            self.is_mislisted = True
            raise MediaError(MISLISTED, Kind.MISLISTED)
        self.index, self.prover, self.completer = full, None, None
        for ctx, playback in self.playbacks.items():
            playback.index = full
            if full.stream != quick.stream:
                playback.device = self._open_device(ctx)

    def _open_device(self, ctx: DECORDContext) -> Device:
        return backend(ctx.device_type).open_device(ctx.device_id, self.index.stream, self.name)

    def stats(self, ctx: DECORDContext) -> Stats:
        with self.lock:
            playback, substituted = self.playback(ctx), tuple(sorted(self.substituted))
            both = [playback, *filter(None, [self.playbacks.get(VECTORS)])]
            counts = [(*each.counts(), each.recoveries, each.kept.hits) for each in both]
            packets, seeks, bytes_read, recoveries, hits = map(sum, zip(*counts, strict=True))
            decoder = playback.device.decoder_name
            return Stats(packets, seeks, bytes_read, substituted, decoder, recoveries, hits)

    def lend_decoders(self, ctx: DECORDContext) -> None:
        """Hand back the decoders that the device's pool can give to another video at once."""
        with self.lock:
            if (playback := self.playback(ctx)).device.shares_decoders and not self.is_reading:
                playback.close_lanes()
                self.rest()

    def _release(self) -> None:
        for playback in self.playbacks.values():
            playback.close_lanes()
            playback.kept.clear()

    def _forget_decoders(self) -> None:
        for playback in self.playbacks.values():
            playback.forget_lanes()
            playback.kept.clear()

    def _holdings(self) -> Iterator[tuple[Resting, Holding]]:
        for playback in self.playbacks.values():
            yield from playback.device.holdings(bool(playback.lanes), playback.kept.size)
        size, threads = self.storage.spare_bytes, 0
        for playback in self.playbacks.values():
            holding = playback.holding()
            size, threads = size + holding.size, threads + holding.threads
        yield pool.host, Holding(size, threads)


class _Completer:
    """Lets a `FrameIndex` finish its scan: through its reader, or without once that is gone."""

    def __init__(self, video: Video, source: Source) -> None:
        self.video: Callable[[], Video | None] | None = weakref.ref(video)
        self.recipe, self.is_public = source.recipe, source.is_public
        self.is_in_memory = source.is_in_memory

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "video": None}

    def complete(self, quick: Index) -> Index:
        if (video := self.video() if self.video else None) is not None and video.source:
            return video.complete()
        # Pickles of 0.1.0 hold a function and its arguments.
        kind, arguments = self.recipe[:2]
        source = kind(*arguments) if callable(kind) else open_recipe(self.recipe)
        with reopen(source, quick) as video:
            return video.complete()

    def for_pickle(self, quick: Index) -> tuple[Index, Self | None]:
        if self.is_in_memory:
            return self.complete(quick), None
        return quick, self if self.is_public else None


def reopen(source: Source, index: IndexChoice) -> Video:
    try:
        return Video.open(source, index)
    except OpenError as error:
        if error.kind is not Kind.CHANGED:
            raise
        raise open_error(source.name, changed_error("it is not the one that was pickled")) from None
