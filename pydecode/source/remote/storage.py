"""A remote file as a Storage, and the hook by which it learns what will be read."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from pydecode._base.ranges import Range
from pydecode._ext.halt import Halt
from pydecode._ext.storage import CallbackStorage, Storage
from pydecode.source.remote.buffer import Buffer
from pydecode.source.remote.origin import Origin

_NOTHING = nullcontext()


class RemoteStorage(CallbackStorage):
    """`head` is as much of the file's start as has been fetched already."""

    buffer: Buffer

    def __new__(cls, origin: Origin, head: bytes = b"") -> Self:
        # The base class is set up as it is allocated.
        buffer = Buffer(origin, head)
        storage = super().__new__(cls, buffer.read, origin.size)  # type: ignore[call-arg]
        storage.buffer = buffer
        return storage

    def __init__(self, origin: Origin, head: bytes = b"") -> None:
        pass

    def close(self) -> None:
        super().close()
        self.buffer.close()


def expecting(
    storage: Storage, ranges: Iterable[Range], lanes: int = 1, halt: Halt | None = None
) -> AbstractContextManager[None]:
    """Announce the ranges that `lanes` threads are about to read, in about that order.

    A local storage never iterates over them. Reading other bytes is allowed, but slower.
    """
    if isinstance(storage, RemoteStorage):
        return storage.buffer.expecting(ranges, lanes, halt)
    return _NOTHING
