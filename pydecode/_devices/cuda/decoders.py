"""What NVDEC can take, and a GPU's pool of decoder sessions: making one costs 50 ms or more."""

from __future__ import annotations

from typing import NamedTuple

from pydecode._devices.cuda.idle import Idle
from pydecode._ext.cuda.driver import Context
from pydecode._ext.cuda.session import Session, query_limits

IDLE_SESSIONS = 16
IDLE_BYTES = 2**30


class Kind(NamedTuple):
    codec: str
    # 4:4:4 instead of 4:2:0.
    full_chroma: bool
    depth: int

    def __str__(self) -> str:
        return f"{self.depth}-bit {'4:4:4' if self.full_chroma else '4:2:0'} {self.codec}"


class Limits(NamedTuple):
    """Sizes are coded width and height."""

    smallest: tuple[int, int]
    largest: tuple[int, int]
    macroblocks: int
    engines: int

    def allow(self, width: int, height: int) -> bool:
        return (
            self.smallest[0] <= width <= self.largest[0]
            and self.smallest[1] <= height <= self.largest[1]
            and width * height // 256 <= self.macroblocks
        )

    def __str__(self) -> str:
        return "{}x{} to {}x{}".format(*self.smallest, *self.largest)


class Shape(NamedTuple):
    """What a session is made for. The size is the coded one."""

    kind: Kind
    width: int
    height: int
    slots: int

    def serves(self, wanted: Shape) -> bool:
        return self[:3] == wanted[:3] and self.slots >= wanted.slots

    @property
    def surface_bytes(self) -> int:
        samples = self.width * self.height * 3 // (1 if self.kind.full_chroma else 2)
        return samples * (2 if self.kind.depth > 8 else 1) * (self.slots + 1)


class SessionPool:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.idle: Idle[Session] = Idle()
        self.known_limits: dict[Kind, Limits | None] = {}

    def limits(self, kind: Kind) -> Limits | None:
        """Return None for a kind that this GPU cannot decode."""
        if kind not in self.known_limits:
            fields = query_limits(self.context, kind)
            self.known_limits[kind] = Limits(*fields) if fields else None
        return self.known_limits[kind]

    def take(self, shape: Shape) -> Session:
        return self.idle.take(lambda each: each.shape.serves(shape)) or Session(self.context, shape)

    def give_back(self, session: Session) -> None:
        self.idle.put(session, lambda each: each.shape.surface_bytes, IDLE_SESSIONS, IDLE_BYTES)
