"""A remote file as a Storage."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Self

from pydecode._base.ranges import Range
from pydecode._ext.demuxing.storage import CallbackStorage
from pydecode.source.remote.buffer import Buffer
from pydecode.source.remote.origin import Origin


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

    def expecting(self, ranges: Iterable[Range], lanes: int = 1) -> AbstractContextManager[None]:
        return self.buffer.expecting(ranges, lanes)

    def keeping(self) -> AbstractContextManager[None]:
        return self.buffer.keeping()

    @property
    def window(self) -> int:
        return self.buffer.window

    def prefetch(self, ranges: Iterable[Range]) -> None:
        self.buffer.prefetch(ranges)

    @property
    def spare_bytes(self) -> int:
        return self.buffer.held_bytes

    def drop_spare_bytes(self) -> None:
        self.buffer.empty()

    def close(self) -> None:
        super().close()
        self.buffer.close()
        self.buffer.origin.close()
