"""A video: a source with its index. Every face opens and reads through this."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from pydecode._base.limits import MAX_PIXELS
from pydecode._base.registry import backend
from pydecode._base.resting import Holding, Resting
from pydecode._devices.interface import Batch
from pydecode._read import pool
from pydecode._read.filling import Filling, Settings
from pydecode._read.guard import Guarded
from pydecode._read.playback import Playback
from pydecode.context import DECORDContext
from pydecode.errors import Kind, OpenError, PydecodeError, changed_error, open_error
from pydecode.format import FrameFormat, plan_conversion
from pydecode.index import cache
from pydecode.index.inner import Index
from pydecode.index.store import IndexChoice, obtain_index
from pydecode.metadata import Metadata, Stats, describe
from pydecode.source.opening import Source, Uri, open_source


class Video(Guarded):
    """Safe to share between threads, to pickle, and to use after a fork."""

    def __init__(self, source: Source, index: Index) -> None:
        self.index = index
        self.playbacks: dict[DECORDContext, Playback] = {}
        self.substituted: set[int] = set()
        super().__init__(source)

    @classmethod
    def open(
        cls,
        uri: Uri | Source,
        index: IndexChoice = "auto",
        stream_index: int | None = None,
        lazy: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Self:
        """`progress` is told the length of each read of a scan."""
        source = open_source(uri, lazy, storage_options)
        try:
            scanned = source.watched(progress) if progress else source
            video = cls(source, obtain_index(scanned, index, stream_index))
        except BaseException:
            # The traceback would keep the file open for as long as the caller keeps the error.
            source.storage.close()
            raise
        video.rest()
        return video

    def __reduce__(self) -> tuple[Any, ...]:
        return reopen, (self.open_source(), self.index)

    def __len__(self) -> int:
        return len(self.index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def metadata(self) -> Metadata:
        return describe(self.index.stream)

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
        stream = self.index.stream
        conversion = plan_conversion(
            frame_format or FrameFormat(), stream.orientation, stream.upright_size, size
        )
        if conversion.resized_height * conversion.resized_width > MAX_PIXELS:
            raise ValueError(f"the size asked for passes the limit of {MAX_PIXELS:,} pixels")
        self.playback(ctx)
        return Settings(ctx, conversion, num_threads, on_error, max_substitutes)

    def playback(self, ctx: DECORDContext) -> Playback:
        if (found := self.playbacks.get(ctx)) is None:
            with self.lock:
                device = backend(ctx.device_type).open_device(
                    ctx.device_id, self.index.stream, self.name
                )
                made = Playback(self.storage, self.index, self.halt, device)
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
        return self._in_turn(self._fill, frames, settings, output, out).finish(single)

    def _fill(self, frames: Sequence[int], settings: Settings, output: str, out: Any) -> Batch:
        filling = Filling(
            self.playback(settings.ctx), self.name, settings, len(frames), output, out
        )
        try:
            filling.fill(frames, self.substituted)
        except PydecodeError as error:
            # Otherwise every later open would find the same index, and fail in the same way.
            if self.index.cache_key and (
                error.kind is Kind.CHANGED or isinstance(error, OpenError)
            ):
                cache.discard(self.index.cache_key)
            raise
        return filling.batch

    def stats(self, ctx: DECORDContext) -> Stats:
        with self.lock:
            playback, substituted = self.playback(ctx), tuple(sorted(self.substituted))
            decoder = playback.device.decoder_name
            return Stats(*playback.counts(), substituted, decoder, playback.recoveries)

    def _release(self) -> None:
        for playback in self.playbacks.values():
            playback.close_lanes()

    def _forget_decoders(self) -> None:
        for playback in self.playbacks.values():
            playback.forget_lanes()

    def _holdings(self) -> Iterator[tuple[Resting, Holding]]:
        for playback in self.playbacks.values():
            yield from playback.device.holdings(bool(playback.lanes))
        size, threads = self.storage.spare_bytes, 0
        for playback in self.playbacks.values():
            holding = playback.holding()
            size, threads = size + holding.size, threads + holding.threads
        yield pool.host, Holding(size, threads)


def reopen(source: Source, index: IndexChoice) -> Video:
    try:
        return Video.open(source, index)
    except OpenError as error:
        if error.kind is not Kind.CHANGED:
            raise
        raise open_error(source.name, changed_error("it is not the one that was pickled")) from None
