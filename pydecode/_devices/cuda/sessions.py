"""A GPU's pool of decoder sessions. Making one costs 50 ms or more, and resizing one about 5.

New sessions get room for every size seen so far. Once a read has ended, another thread stocks the
pool with as many of those as the reads could use at once. So whatever the timing of threads, a
second pass over any videos creates none.
"""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from pydecode._base.forks import PerProcess
from pydecode._devices.cuda.decoders import DecoderLimits, Shape, StreamKind
from pydecode._devices.cuda.idle import Idle
from pydecode._ext.cuda.driver import Context, CudaError, CudaMemoryError, load_nvdec
from pydecode._ext.cuda.session import NO_ENGINE, Session, query_limits
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Task
from pydecode._threads import start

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
        self.stocking: PerProcess[list[Task]] = PerProcess(list)
        # Held while a session is made for the stock.
        self.making = threading.Lock()
        # Why NVDEC cannot be used at all, with the cure, if that is known.
        self.problem = ""
        atexit.register(self.clear_demands)

    def limits(self, kind: StreamKind) -> DecoderLimits | None:
        """Return None for a kind that this GPU cannot decode."""
        if kind not in self.known_limits:
            fields = None
            try:
                load_nvdec()
                fields = query_limits(self.context, kind)
                # Every engine decodes this one.
                if not (fields or query_limits(self.context, StreamKind("h264", False, 8))):
                    self.problem = f"{self.context.name} decodes nothing: {NO_ENGINE}"
            except CudaMemoryError:
                raise
            except CudaError as error:
                self.problem = str(error)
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
        if session := self._take_idle(shape):
            return session
        # One that is being made is as soon ready as another would be.
        with self.making:
            session = self._take_idle(shape)
        return session or self._create(shape, room)

    def _take_idle(self, shape: Shape) -> Session | None:
        if session := self.idle.take(lambda each: each.shape.serves(shape)):
            return session
        if session := self._take_to_resize(shape):
            with suppress(CudaError):
                session.resize(shape.width, shape.height)
                return session
        return None

    def other_size(self, session: Session) -> tuple[int, int]:
        """One to which it can be resized, for a check."""
        limits, shape, room = self.limits(session.shape.kind), session.shape, session.room
        is_whole = (shape.width, shape.height) == (room.width, room.height)
        smallest = limits.smallest if limits else (0, 0)
        return (
            (max(smallest[0], 16), max(smallest[1], 16)) if is_whole else (room.width, room.height)
        )

    def _take_to_resize(self, shape: Shape) -> Session | None:
        family = _family(shape)
        return self.idle.take(lambda each: _family(each.room) == family and each.room.holds(shape))

    def give_back(self, session: Session) -> None:
        family = _family(session.room)
        if self.rooms.get(family, session.room) != session.room and self.demands.get(family[0]):
            # Its family has outgrown it, and the stock has one in its place.
            return
        self.idle.put(session, lambda each: each.room.surface_bytes, *self._bounds(session.room))

    def clear(self) -> None:
        """After this, a new session is no larger than it has to be."""
        self.clear_demands()
        self.idle.clear()

    def clear_demands(self) -> None:
        with self.lock:
            self.rooms, self.demands, self.short = {}, {}, set()
        self.wait_for_stock()

    def wait_for_stock(self) -> None:
        for task in list(self.stocking.get()):
            task.done.wait()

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
            self._restock()

    def _restock(self) -> None:
        with self.lock:
            rooms, self.short = [self.rooms[family] for family in self.short], set()
        for room in rooms:
            for session in self.idle[:]:
                if _family(session.room) == _family(room) and session.room != room:
                    self.idle.claim(session)
        if any(map(self._lacks, rooms)) and start(
            task := Task(partial(self._stock, rooms), Halt())
        ):
            stocking = self.stocking.get()
            stocking[:] = [*(each for each in stocking if not each.done.is_set), task]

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

    def _lacks(self, room: Shape) -> Shape | None:
        """The shape for one more session, if the stock lacks one."""
        most = min(self.demands.get(room.kind, 1), self._bounds(room)[1] // room.surface_bytes)
        with self.lock:
            shapes = [each.shape for each in self.live if each.room == room]
            is_short = self.rooms.get(_family(room)) == room and len(shapes) < most
        return (shapes[0] if shapes else room) if is_short else None

    def _stock(self, rooms: list[Shape]) -> None:
        # What is missing is made when a read needs it, and then says what is wrong.
        with suppress(CudaError):
            for room in rooms:
                while True:
                    with self.making:
                        if not (shape := self._lacks(room)):
                            break
                        self.give_back(self._create(shape, room))
