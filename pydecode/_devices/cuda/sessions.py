"""A GPU's pool of decoder sessions. Making one costs 50 ms or more, and resizing one about 5.

New sessions get room for every size seen so far. Once a read has ended, the pool is stocked with as
many of those as the reads could use at once. So whatever the timing of threads, a second pass over
any videos creates none.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydecode._devices.cuda.decoders import DecoderLimits, Shape, StreamKind
from pydecode._devices.cuda.idle import Idle
from pydecode._ext.cuda.driver import Context, CudaError
from pydecode._ext.cuda.session import Session, query_limits

# Idle sessions for each engine, and their bytes. A GPU with fewer engines counts as having four.
IDLE_SESSIONS, IDLE_BYTES, FEWEST_ENGINES = 4, 2**28, 4
# Room grows in these steps, so that it seldom has to.
SIDES = 640, 1280, 1920, 2560, 4096, 8192
SLOT_COUNTS = 12, 24, 32
# Larger pictures have sessions of their own, so that one of them does not swell all.
LARGE_SIDE = 1920

Family = tuple[StreamKind, bool]


def _family(shape: Shape) -> Family:
    return shape.kind, max(shape.width, shape.height) > LARGE_SIDE


def _grown(old: int, wanted: int, steps: tuple[int, ...]) -> int:
    return old if wanted <= old else next((step for step in steps if step >= wanted), wanted)


class SessionPool:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.idle: Idle[Session] = Idle()
        self.known_limits: dict[StreamKind, DecoderLimits | None] = {}
        # Never taken by a destructor.
        self.lock = threading.RLock()
        self.live: weakref.WeakSet[Session] = weakref.WeakSet()
        self.rooms: dict[Family, Shape] = {}
        self.demands: dict[StreamKind, int] = {}
        # The families whose room or demand has grown since they were stocked.
        self.short: set[Family] = set()
        self.reads = 0

    def limits(self, kind: StreamKind) -> DecoderLimits | None:
        """Return None for a kind that this GPU cannot decode."""
        if kind not in self.known_limits:
            fields = query_limits(self.context, kind)
            self.known_limits[kind] = DecoderLimits(*fields) if fields else None
        return self.known_limits[kind]

    def expect(self, kind: StreamKind, count: int) -> None:
        """Note that a read could use this many sessions at once."""
        with self.lock:
            if count > self.demands.get(kind, 1):
                self.demands[kind] = count
                self.short.update(family for family in self.rooms if family[0] == kind)

    def take(self, shape: Shape) -> Session:
        """Only from a parser's sequence callback, as resizing requires."""
        room = self._make_room(shape)
        if session := self.idle.take(lambda each: each.shape.serves(shape)):
            return session
        if session := self._take_to_resize(shape):
            with suppress(CudaError):
                session.resize(shape.width, shape.height)
                return session
            del session
        return self._create(shape, room)

    def _take_to_resize(self, shape: Shape) -> Session | None:
        family = _family(shape)
        return self.idle.take(lambda each: _family(each.room) == family and each.room.holds(shape))

    def give_back(self, session: Session) -> None:
        self.idle.put(session, lambda each: each.room.surface_bytes, *self._bounds(session.room))

    def clear(self) -> None:
        """After this, a new session is no larger than it has to be."""
        self.idle.clear()
        with self.lock:
            self.rooms, self.demands, self.short = {}, {}, set()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.lock:
            self.reads += 1
        try:
            yield
        finally:
            with self.lock:
                self.reads -= 1
        if self.short and not self.reads:
            # What is missing is made when a read needs it, and then says what is wrong.
            with suppress(CudaError):
                self._stock()

    def _bounds(self, room: Shape) -> tuple[int, int]:
        limits = self.known_limits.get(room.kind)
        engines = max(limits.engines if limits else 1, FEWEST_ENGINES)
        return engines * IDLE_SESSIONS, engines * IDLE_BYTES

    def _make_room(self, shape: Shape) -> Shape:
        family, limits = _family(shape), self.limits(shape.kind)
        with self.lock:
            room = self.rooms.get(family)
            if room is None or not room.holds(shape):
                old = room or shape._replace(slots=0)
                room = Shape(
                    shape.kind, *map(_grown, old[1:], shape[1:], (SIDES, SIDES, SLOT_COUNTS))
                )
                if not (limits and limits.allow(room.width, room.height)):
                    room = shape._replace(slots=room.slots)
                self.rooms[family] = room
                self.short.add(family)
        return room

    def _create(self, shape: Shape, room: Shape) -> Session:
        session = Session(self.context, shape, room)
        with self.lock:
            self.live.add(session)
        return session

    def _stock(self) -> None:
        with self.lock:
            rooms, self.short = [self.rooms[family] for family in self.short], set()
        for room in rooms:
            for session in self.idle[:]:
                if _family(session.room) == _family(room) and session.room != room:
                    self.idle.claim(session)
            wanted = min(
                self.demands.get(room.kind, 1), self._bounds(room)[1] // room.surface_bytes
            )
            with self.lock:
                shapes = [each.shape for each in self.live if each.room == room]
            for _ in range(wanted - len(shapes)):
                self.give_back(self._create(shapes[0] if shapes else room, room))
