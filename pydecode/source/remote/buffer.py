"""Holding chunks of a remote file, and fetching those that will be read next.

Where a plan says which bytes will be read, just those are fetched. Elsewhere the reading ahead
grows with the length of what has been read in a row.
"""

from __future__ import annotations

import math
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from operator import attrgetter

from pydecode._base import forks
from pydecode._base.ranges import GAP_BYTES, Range, merge, merge_widely
from pydecode.errors import MediaError
from pydecode.source.remote.chunk import Chunk
from pydecode.source.remote.origin import Origin
from pydecode.source.remote.spool import Spool
from pydecode.source.remote.throttle import Throttle

MIN_CHUNK_BYTES = 2**16
MAX_CHUNK_BYTES = 2**21
# How many chunks are fetched ahead of a lane, all at once.
AHEAD = 8
MAX_HELD_BYTES = 2**26
# Of which already read: a demuxer steps back, and the next read may want the same GOP.
MAX_SPENT_BYTES = 2**23
MAX_SPENT_CHUNKS = 256
# Where each request counts against a quota: fewer and larger chunks.
METERED_MIN_CHUNK_BYTES, METERED_MAX_CHUNK_BYTES, METERED_AHEAD = 2**18, 2**24, 2
# There, an open that reads more than this in a row does so with one request, by way of the disk.
MAX_UNSPOOLED_BYTES = 3 * METERED_MAX_CHUNK_BYTES

_START = attrgetter("start")


class Buffer:
    """Any number of threads may read, under one plan at a time."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.is_closed = origin, False
        self.smallest, self.largest, self.ahead = (
            (METERED_MIN_CHUNK_BYTES, METERED_MAX_CHUNK_BYTES, METERED_AHEAD)
            if origin.is_metered
            else (MIN_CHUNK_BYTES, MAX_CHUNK_BYTES, AHEAD)
        )
        self.reset()
        if head := origin.head:
            chunk = Chunk(0, len(head))
            chunk.data = head
            chunk.done.set()
            self.chunks.append(chunk)
            self.held[chunk] = self.spent[chunk] = None
        forks.watch(self)

    def after_fork(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock, self.throttle = threading.Lock(), Throttle()
        # Those that are held or planned: sorted, and apart.
        self.chunks: list[Chunk] = []
        # Ordered sets, the least recently used first. A chunk is held once its fetch has begun.
        self.held: dict[Chunk, None] = {}
        self.spent: dict[Chunk, None] = {}
        # The planned chunks' starts, in the order of reading; and each unread one's place in that.
        self.plan: list[int] = []
        self.unread: dict[Chunk, int] = {}
        self.is_keeping = False
        self.spool: Spool | None = None
        self.chunk_bytes = MAX_CHUNK_BYTES
        # Where the last read ended.
        self.frontier = -MAX_HELD_BYTES
        # The planned chunk that each thread is in.
        self.current: dict[int, Chunk] = {}

    @property
    def held_bytes(self) -> int:
        return _bytes(list(self.held))

    def drop_spare_bytes(self) -> None:
        with self.lock:
            for chunk in list(self.held):
                self._drop(chunk)

    def close(self) -> None:
        self.is_closed = True
        with self.lock:
            for chunk in self.held:
                chunk.cancelled.set()
        self.reset()

    @contextmanager
    def expecting(self, ranges: Iterable[Range], lanes: int = 1) -> Iterator[None]:
        """Fetch these ranges as they come due."""
        fits = False
        if self.origin.is_metered:
            joined = merge_widely(ranges := list(ranges))
            # If all of it can be kept, the order of reading does not matter.
            if fits := sum(stop - start for start, stop in joined) <= self.window:
                ranges, lanes = joined, 1
            elif self.is_keeping and len(joined) == 1:
                self._begin_spool(*joined[0])
        share = min(max(MAX_HELD_BYTES // (2 * self.ahead * lanes), MIN_CHUNK_BYTES), self.largest)
        # A chunk with one run's end and another's start would be spent before both were read.
        merged = merge(ranges, share if lanes > 1 else math.inf)
        with self.keeping() if fits else nullcontext():
            try:
                with self.lock:
                    self.chunk_bytes = share
                    # Frame-by-frame reading would otherwise make a request for each packet.
                    if len(merged) == 1 and self._is_next_step(*merged[0]):
                        merged = []
                    for start, stop in merged:
                        self._plan(max(start, 0), min(stop, self.origin.size))
                yield
            except BaseException:
                self._end_plan(True)
                raise
            self._end_plan(False)

    def _begin_spool(self, start: int, stop: int) -> None:
        if self.spool is None and stop - start > MAX_UNSPOOLED_BYTES:
            with suppress(OSError):
                self.spool = Spool(self.origin, start, min(stop, self.origin.size))

    @property
    def window(self) -> int:
        return MAX_HELD_BYTES // 3

    @contextmanager
    def keeping(self) -> Iterator[None]:
        was_keeping, self.is_keeping = self.is_keeping, True
        try:
            yield
        finally:
            with self.lock:
                self.is_keeping = was_keeping
                self.spool = self.spool if was_keeping else None
                self._trim()

    def prefetch(self, ranges: Iterable[Range]) -> None:
        with self.lock:
            for start, stop in merge_widely(ranges) if self.origin.is_metered else ranges:
                stop = min(stop, start + self.window, self.origin.size)
                while start < stop:
                    if (chunk := self._find(start)) is None:
                        self._hold(chunk := self._add(start, min(start + self.largest, stop)))
                        self._spend(chunk)
                    start = chunk.stop

    def _is_next_step(self, start: int, stop: int) -> bool:
        most = self.smallest if self.origin.is_metered else MAX_CHUNK_BYTES
        return 0 <= start - self.frontier <= GAP_BYTES and stop - start <= most

    def _plan(self, start: int, stop: int) -> None:
        while start < stop:
            chunk = self._find(start)
            if chunk is None:
                chunk = self._add(start, min(start + self.chunk_bytes, stop))
            if chunk not in self.unread:
                self.spent.pop(chunk, None)
                self.unread[chunk] = len(self.plan)
                self.plan.append(chunk.start)
            start = chunk.stop

    def _end_plan(self, has_failed: bool) -> None:
        with self.lock:
            self.chunks = sorted(self.held, key=_START)
            self.spent.update((chunk, None) for chunk in self.unread if chunk in self.held)
            self.plan, self.unread, self.current = [], {}, {}
            self.chunk_bytes = MAX_CHUNK_BYTES
            if has_failed:
                for chunk in [chunk for chunk in self.held if chunk.data is None]:
                    chunk.cancelled.set()
                    self._drop(chunk)
            self._trim()

    def read(self, offset: int, count: int) -> bytes:
        parts, stop = [], min(offset + count, self.origin.size)
        while offset < stop:
            with self.lock:
                chunk = self._take(offset, stop)
            # Another reader of the same file object may have cancelled it.
            if (data := self._wait(chunk)) is not None:
                parts.append(data[offset - chunk.start : stop - chunk.start])
                offset = chunk.stop
            elif self.is_closed:
                raise MediaError("the read was cancelled")
        self.frontier = stop
        return b"".join(parts)

    def _wait(self, chunk: Chunk) -> bytes | None:
        try:
            return chunk.wait()
        except BaseException:
            # The next read must not wait for a request that has stalled.
            if not (chunk.done.is_set or self.plan):
                self._end_plan(True)
            raise

    def _take(self, offset: int, stop: int) -> Chunk:
        """Return the chunk at `offset`, with its fetch and those of the next ones under way."""
        chunk = self._find(offset)
        if chunk is not None and chunk.error is not None:
            # An earlier read's failure says nothing about the server now.
            self._drop(chunk)
            chunk = None
        thread = threading.get_ident()
        if chunk is None:
            chunk = self._guess(offset, stop - offset)
        elif chunk is self.current.get(thread):
            return chunk
        left = self.current.pop(thread, None)
        if left is not None and left in self.held and left not in self.current.values():
            self._spend(left)
        self._hold(chunk)
        place = self.unread.get(chunk)
        if place is None:
            self._spend(chunk)
            self._read_ahead(chunk)
        else:
            self.current[thread] = chunk
            room = self.ahead * self.chunk_bytes - chunk.size
            for later in filter(None, map(self._find, self.plan[place + 1 : place + AHEAD])):
                if (room := room - later.size) < 0 and self.origin.is_metered:
                    break
                if later not in self.held:
                    self._hold(later)
        self._trim()
        return chunk

    @property
    def _guess_bytes(self) -> int:
        """A guess counts as spent at once, so a large one would be dropped before it is read."""
        return min(self.chunk_bytes, MAX_CHUNK_BYTES)

    def _read_ahead(self, chunk: Chunk) -> None:
        at = chunk.stop
        limit = min(at + min(chunk.streak // 2, (AHEAD - 1) * self._guess_bytes), self.origin.size)
        while at < limit and chunk.streak >= 4 * MIN_CHUNK_BYTES:
            if (later := self._find(at)) is None:
                self._hold(later := self._guess(at, 0))
            at = later.stop

    def _find(self, offset: int) -> Chunk | None:
        place = bisect_right(self.chunks, offset, key=_START)
        return self.chunks[place - 1] if place and offset < self.chunks[place - 1].stop else None

    def _guess(self, offset: int, count: int) -> Chunk:
        """Add a chunk that no plan foresaw."""
        streak = 0
        if place := bisect_right(self.chunks, offset, key=_START):
            before = self.chunks[place - 1]
            # A demuxer steps over other streams' packets, which may be large.
            if offset - before.stop <= max(GAP_BYTES, before.size):
                # A scan passes over the samples that the digest took.
                if not before.is_guess and place > 1 and self._find(before.start - 1):
                    before = self.chunks[place - 2]
                streak = before.streak + before.size if before.is_guess else 0
        size = min(max(count, streak, self.smallest), self._guess_bytes)
        chunk = self._add(offset, min(offset + size, self.origin.size))
        chunk.is_guess, chunk.streak = True, streak
        return chunk

    def _add(self, start: int, stop: int) -> Chunk:
        """The chunk ends early where another begins."""
        place = bisect_right(self.chunks, start, key=_START)
        if place < len(self.chunks):
            stop = min(stop, self.chunks[place].start)
        self.chunks.insert(place, chunk := Chunk(start, stop))
        return chunk

    def _hold(self, chunk: Chunk) -> None:
        if chunk in self.held:
            del self.held[chunk]
        else:
            chunk.fetch(self.spool or self.origin, self.throttle)
        self.held[chunk] = None

    def _spend(self, chunk: Chunk) -> None:
        self.unread.pop(chunk, None)
        self.spent.pop(chunk, None)
        self.spent[chunk] = None

    def _drop(self, chunk: Chunk) -> None:
        # In this order, `_end_plan` mends whatever a KeyboardInterrupt leaves.
        self.spent.pop(chunk, None)
        self.unread.pop(chunk, None)
        del self.held[chunk]
        del self.chunks[bisect_right(self.chunks, chunk.start, key=_START) - 1]

    def _trim(self) -> None:
        most = MAX_HELD_BYTES if self.is_keeping else MAX_SPENT_BYTES
        while len(self.spent) > MAX_SPENT_CHUNKS or _bytes(self.spent) > most:
            self._drop(next(iter(self.spent)))
        while _bytes(self.held) > MAX_HELD_BYTES:
            self._drop(next(iter(self.spent or self.held)))


def _bytes(chunks: Iterable[Chunk]) -> int:
    return sum(chunk.size for chunk in chunks)
