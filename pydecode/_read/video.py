"""A video: a source with its index. Every face opens and reads through this."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from pydecode._base.arguments import one_of
from pydecode._base.budget import Budget, Usage
from pydecode._base.ranges import Range, first_bytes
from pydecode._base.registry import RECORD_DEVICES, backend
from pydecode._devices.interface import Batch, Device
from pydecode._ext.waiting import Holding, Turn
from pydecode._read import bounds, execute, memory_budget
from pydecode._read.ahead import ReadAhead
from pydecode._read.byte_ranges import run_ranges
from pydecode._read.destinations import Destinations
from pydecode._read.locked import Locked, limited
from pydecode._read.loops import AnnouncedLoop, GuessedLoop, Loop
from pydecode._read.plan import plan_runs
from pydecode._read.scheduler import Read
from pydecode._read.session import DecodeSession
from pydecode._read.settings import Settings
from pydecode._read.substitutes import substitute
from pydecode._read.tags import TagReader
from pydecode._read.trial import check_device
from pydecode.context import DECORDContext
from pydecode.errors import (
    Kind,
    LostFrameError,
    MediaError,
    OpenError,
    PydecodeError,
    SubstituteLimitError,
    open_error,
    read_error,
)
from pydecode.format import Conversion, FrameFormat, check_format
from pydecode.index.frame_index import FrameIndex, IndexChoice, unwrap
from pydecode.index.index import Index
from pydecode.index.obtain import MISLISTED, SCANS, complete_index, discard_if_unfit, obtain_index
from pydecode.index.quick.proofs import Contradiction, Prover
from pydecode.limits import DEFAULT_LIMITS, MAX_PIXELS, Limits
from pydecode.metadata import Metadata, Stats, describe
from pydecode.source.opening import Source, Uri, open_source

PLAIN = FrameFormat()
PREFETCH_BYTES = 2**22
# A loop tells the memory budget what it keeps once in so many frames.
REPORT_FRAMES = 16


class Video(Locked):
    """Safe to share between threads, and to use after a fork."""

    def __init__(self, source: Source, index: Index, limits: Limits = DEFAULT_LIMITS) -> None:
        self.index = index
        self.sessions: dict[DECORDContext, DecodeSession] = {}
        self.substituted: set[int] = set()
        # The first is for any loop that the reads show, unless the caller may be using the file
        # meanwhile. Each `iterate` under way has one of its own.
        self.loops = [ReadAhead(Loop() if source.is_borrowed else GuessedLoop(len(index)))]
        # The frame after the last that was read alone, with that one's conversion and device.
        self.expected: object = None
        super().__init__(source, limits)
        self.prover = Prover(self.storage, self.halt, index) if index.is_quick else None
        # Whether a full scan has shown that the quick index numbers the frames wrongly.
        self.is_mislisted = False
        self.face: weakref.ref[FrameIndex] | None = None
        # A quick index may be completed after `close`, unless that would keep the bytes alive.
        self.reopenable = source if source.is_public or source.recipe[0] == "url" else None
        self.tags = TagReader(self, self.reopenable, index.stream.number)

    @classmethod
    def open(
        cls,
        uri: Uri | Source,
        index: IndexChoice | Index = "auto",
        stream_index: int | None = None,
        lazy: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        scan: str = "auto",
        progress: Callable[[int], None] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Self:
        """`progress` is told the length of each read of a scan."""
        one_of("scan", scan, SCANS)
        source = None
        try:
            with limited(uri, limits):
                source = open_source(uri, lazy, storage_options)
                scanned = source.watched(progress) if progress else source
                found = obtain_index(scanned, unwrap(index), stream_index, scan)
            return cls.adopt(source, found, limits)
        except BaseException:
            # The traceback would keep the file open for as long as the caller keeps the error.
            if source:
                source.storage.close()
            raise

    @classmethod
    def adopt(cls, source: Source, index: Index, limits: Limits) -> Self:
        """With an index that is known to fit."""
        bounds.check_stream(source.name, limits, index.stream)
        video = cls(source, index, limits)
        if source.storage.spare_bytes:
            video.report_usage()
        return video

    def __len__(self) -> int:
        return len(self.index)

    @property
    def metadata(self) -> Metadata:
        metadata = describe(self.index.stream, self.tags)
        # The result may outlive the bytes, or a temporary file. A URL's tags wait to be asked for.
        if (source := self.source) and not (source.is_costly and self.reopenable):
            # A failure comes again for a caller who wants the tags.
            with suppress(Exception):
                _ = metadata.tags
        return metadata

    @property
    def frame_index(self) -> FrameIndex:
        face = self.face() if self.face else None
        if face is None or unwrap(face) is not self.index:
            face = FrameIndex(self.index, self.source or self.reopenable, self.complete)
            self.face = weakref.ref(face)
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
        frame_format = frame_format or PLAIN
        try:
            conversion = self._convert(frame_format, size)
        except MediaError as error:
            raise open_error(self.name, error) from None
        self.session(ctx)
        return Settings(ctx, frame_format, size, conversion, num_threads, on_error, max_substitutes)

    def reformat(self, settings: Settings, frame_format: FrameFormat | None) -> Settings:
        """The same settings with another format, if there is one."""
        if frame_format is None:
            return settings
        check_format(frame_format)
        try:
            size = (-1, -1) if frame_format.resizers else settings.size
            conversion = self._convert(frame_format, size)
        except MediaError as error:
            raise read_error(self.name, error) from None
        return replace(settings, format=frame_format, conversion=conversion)

    def _convert(self, frame_format: FrameFormat, size: tuple[int, int]) -> Conversion:
        conversion = self.index.stream.plan_conversion(frame_format, size)
        if math.prod(conversion.largest) > MAX_PIXELS:
            raise ValueError(f"the size asked for passes the limit of {MAX_PIXELS:,} pixels")
        return conversion

    def session(self, ctx: DECORDContext) -> DecodeSession:
        if (found := self.sessions.get(ctx)) is None:
            with Holding(self.lock):
                device = self._open_device(ctx)
                made = DecodeSession(self.name, self.storage, self.halt, self.index, device)
                made.prover = self.prover
                found = self.sessions.setdefault(ctx, made)
        return found

    def _open_device(self, ctx: DECORDContext) -> Device:
        return backend(ctx.device_type).open_device(ctx.device_id, self.index.stream, self.name)

    def allocate(
        self, counts: tuple[int, ...], settings: Settings, output: str, out: Any = None
    ) -> Batch:
        """Room for frames along these axes, for the named bridge; or `out`, once checked."""
        bounds.check_result(self.name, self.limits, counts, settings.conversion)
        with Holding(self.lock):
            session, request = self.session(settings.ctx), (settings.conversion, output, out)
            if session.cache.size:
                with suppress(MemoryError):
                    return session.device.allocate(counts, *request)
                session.cache.clear()
            try:
                return session.device.allocate(counts, *request)
            except MemoryError as error:
                if isinstance(error, PydecodeError):
                    raise
        raise bounds.too_large(self.name, math.prod(counts), settings.conversion)

    def read(
        self,
        frames: Sequence[int],
        settings: Settings,
        output: str,
        out: Any = None,
        single: bool = False,
        ahead: ReadAhead | None = None,
    ) -> Any:
        """A batch for the named bridge, or `out`; with `single`, a frame without the batch axis."""
        is_announced, batch = ahead is not None, None
        if (
            settings.num_threads == 1
            or not len(frames)
            or settings.ctx.device_type in RECORD_DEVICES
        ):
            ahead = None
        elif batch := (ahead := ahead or self.loops[0]).serve(self, frames, settings, output, out):
            return batch.finish(single)
        # Announced loops wait for each other, or two that take turns would never get a step done.
        for loop in self.loops[: 1 if is_announced else None]:
            if loop.session:
                loop.interrupt()
        if len(frames) == 1 and self.expected == (frames[0], settings.conversion, settings.ctx):
            batch = self._read_next(frames[0], settings, output, out)
        if not batch:
            with Holding(self.lock):
                batch = self.allocate((len(frames),), settings, output, out)
                destinations = Destinations()
                destinations.add(frames, settings.conversion, batch)
                self.fill(destinations, settings)
        if len(frames) == 1:
            self.expected = frames[0] + 1, settings.conversion, settings.ctx
        if ahead:
            ahead.extend(self, len(frames), settings, output)
        return batch.finish(single)

    def _read_next(self, frame: int, settings: Settings, output: str, out: Any) -> Batch | None:
        """The short way, for a loop's next frame."""
        with Turn(self):
            session, conversion = self.sessions[settings.ctx], settings.conversion
            if not execute.is_next(session, frame):
                return None
            try:
                batch = session.device.allocate((1,), conversion, output, out)
            except MemoryError:
                return None
            try:
                is_done = execute.decode_next(session, frame, conversion, batch.address)
            except BaseException as error:
                self._mend_or_raise(error)
                return None
            # What it keeps hardly changes, and it still is the last to have read.
            is_latest = memory_budget.host.latest[0] == id(self)
            self.is_reported = is_latest and bool(frame % REPORT_FRAMES)
            return batch if is_done else None

    def iterate(
        self, batches: Sequence[Sequence[int]], settings: Callable[[], Settings], output: str
    ) -> Generator[Any, None, None]:
        """Read each in turn, and the next ones while the caller works."""
        ahead = ReadAhead(AnnouncedLoop(batches))
        try:
            self.loops.append(ahead)
            for frames in batches:
                with self.timed():
                    results = [self.read(frames, settings(), output, ahead=ahead)]
                # Popped, so that this generator does not keep it.
                yield results.pop()
        finally:
            ahead.clear()
            with suppress(ValueError):
                self.loops.remove(ahead)

    def fill(
        self,
        destinations: Destinations,
        settings: Settings,
        read: Read | None = None,
        later: Sequence[int] = (),
    ) -> None:
        """Serve all the destinations in one pass, as a part of `read` or as a read of its own.

        If the next read is known to want the frames `later`, the pass keeps those that it meets.
        """
        self.loops[0].interrupt()
        with Turn(self):
            while True:
                try:
                    return self._fill(destinations, settings, read, later)
                except BaseException as error:
                    self._mend_or_raise(error)

    def fill_ahead(self, destinations: Destinations, settings: Settings) -> bool:
        """Return whether it worked. If not, the frames' own read will find out why."""
        if settings.on_error != "raise":
            settings = replace(settings, on_error="raise")
        with suppress(Exception), Turn(self):
            try:
                self._fill(destinations, settings, None, ())
            except Exception as error:
                if not isinstance(error, LostFrameError):
                    self.session(settings.ctx).close_lanes()
                raise
            return True
        return False

    def _fill(
        self, wanted: Destinations, settings: Settings, read: Read | None, later: Sequence[int]
    ) -> None:
        if self.is_mislisted:
            raise MediaError(MISLISTED, Kind.MISLISTED)
        session = self.session(settings.ctx)
        for batch in wanted.batches:
            session.device.join(batch)
        session.regroup(wanted.conversions)
        destinations = wanted
        if not session.is_proven and not self.index.table.echoes.keys().isdisjoint(wanted.slots):
            frames = list(wanted.slots)
            destinations = wanted.redirected(
                dict(zip(frames, session.originals(frames), strict=True))
            )
            destinations.copies += wanted.copies
        slots, goes_on = destinations.slots, False
        read = read or Read(settings.num_threads)
        if (
            slots
            and len(wanted.conversions) == 1
            and not next(iter(wanted.conversions)).plane_bytes
        ):
            [conversion], place = wanted.conversions, (session.table, session.device)
            slots, goes_on = session.cache.serve(
                slots, conversion, later, *place, session.room_for_frames
            )
        lost = execute.decode(read, session, slots, goes_on) if slots else []
        session.cache.keep(slots, lost, session.device)
        if lost := [frame for frame in lost if frame in destinations.slots]:
            total = len(self.substituted) + sum(frame not in self.substituted for frame in lost)
            substitute(read, session, destinations, lost, settings, total)
            self.substituted.update(lost)
        destinations.copy_repeats(session.device)
        read.videos_left -= 1

    def _mend_or_raise(self, error: BaseException) -> None:
        """If the failure was a quick index's fault, scan, so that another try can follow."""
        try:
            if isinstance(error, Contradiction):
                return self._adopt_full_index()
            if not isinstance(error, LostFrameError | SubstituteLimitError):
                # A demuxer or decoder that was cut short is in no state to be trusted.
                self._release()
            raise error
        except (MediaError, MemoryError, OpenError) as failure:
            discard_if_unfit(self.index, failure)
            error = read_error(self.name, failure)
            # The halt raises its reason as the turn ends, and that must be this one.
            self.halt.restate(error)
            raise error from None
        finally:
            del error  # Its traceback would hold the result in a cycle.

    def _adopt_full_index(self) -> None:
        self._release()
        quick = self.index
        try:
            full = complete_index(self.open_source(), self.halt, quick)
        except MediaError as error:
            self.is_mislisted = error.kind is Kind.MISLISTED
            raise
        for session in self.sessions.values():
            session.adopt(full)
        self.index, self.prover = full, None
        if full.stream != quick.stream:
            for ctx, session in self.sessions.items():
                session.device = self._open_device(ctx)

    def prove(self, frames: Sequence[int] | None) -> bool:
        """Make the index exact about these frames, or all. Return whether it may have changed."""
        if not self.index.is_quick:
            return False
        with Turn(self):
            try:
                if self.is_mislisted:
                    raise MediaError(MISLISTED, Kind.MISLISTED)
                if self.prover and frames is None:
                    raise Contradiction
                return not self.prover or self.prover.prove(frames or ())
            except BaseException as error:
                self._mend_or_raise(error)
                return True

    def check_device(self, ctx: DECORDContext) -> Device:
        """Have it compare its first intact frames with the CPU's, whatever it has found before."""
        self.prove(None)
        with Turn(self):
            session = self.session(ctx)
            check_device(session, int(np.argmin(session.table.costs)), again=True)
            return session.device

    def complete(self) -> Index | None:
        """Return the full index, scanning if need be; or None if that is too late."""
        if self.index.is_quick and self.source is None:
            return None
        self.prove(None)
        return self.index

    def prefetch(self, frames: Iterable[int]) -> None:
        """Have a server begin to send what a read of these frames will need first."""

        def ranges() -> Iterator[Range]:
            table, places = self.index.table, self.index.places
            sound = [frame for frame in sorted(set(frames)) if not table.is_lost(frame)]
            if self.prover:
                yield from self.prover.byte_ranges(sound)
            else:
                for run in plan_runs(table, sound):
                    yield from run_ranges(places, run, False)

        with Holding(self.lock):
            self.storage.prefetch(first_bytes(ranges(), PREFETCH_BYTES))

    def stats(self, ctx: DECORDContext) -> Stats:
        with Holding(self.lock):
            session, substituted = self.session(ctx), tuple(sorted(self.substituted))
            used = [
                session,
                *(its for at, its in self.sessions.items() if at.device_type in RECORD_DEVICES),
            ]
            counts = [(*each.counts(), each.recoveries, each.cache.hits) for each in used]
            packets, seeks, bytes_read, recoveries, hits = map(sum, zip(*counts, strict=True))
            decoder = session.device.decoder_name
            return Stats(packets, seeks, bytes_read, substituted, decoder, recoveries, hits)

    def close(self) -> None:
        for loop in self.loops:
            loop.clear()
        super().close()

    def _release(self) -> None:
        for loop in self.loops:
            loop.clear()
        for session in self.sessions.values():
            session.close_lanes()
            session.cache.clear()

    def _forget_decoders(self) -> None:
        for loop in self.loops:
            loop.after_fork()
        for session in self.sessions.values():
            session.forget_lanes()
            session.cache.clear()

    def _usages(self) -> Iterator[tuple[Budget, Usage]]:
        size, threads = self.storage.spare_bytes, 0
        for session in self.sessions.values():
            session.ahead_bytes = sum(loop.size for loop in self.loops if loop.session is session)
            frame_bytes = session.cache.size + session.ahead_bytes
            yield from session.device.usages(bool(session.lanes), frame_bytes)
        for session in self.sessions.values():
            usage = session.usage()
            size, threads = size + usage.size + session.ahead_bytes, threads + usage.threads
        yield memory_budget.host, Usage(size, threads)
