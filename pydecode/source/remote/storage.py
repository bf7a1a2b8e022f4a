"""A remote file as a Storage."""

from __future__ import annotations

from typing import Self

from pydecode._ext.demuxing.storage import CallbackStorage
from pydecode.source.remote.buffer import Buffer
from pydecode.source.remote.origin import Origin


class RemoteStorage(CallbackStorage):
    buffer: Buffer

    def __new__(cls, origin: Origin) -> Self:
        # The base class is set up as it is allocated.
        buffer = Buffer(origin)
        storage = super().__new__(cls, buffer.read, origin.size)  # type: ignore[call-arg]
        storage.buffer = buffer
        return storage

    def __init__(self, origin: Origin) -> None:
        for name in ("expecting", "keeping", "prefetch", "drop_spare_bytes"):
            setattr(self, name, getattr(self.buffer, name))

    @property
    def window(self) -> int:
        return self.buffer.window

    @property
    def spare_bytes(self) -> int:
        return self.buffer.held_bytes

    def close(self) -> None:
        super().close()
        self.buffer.close()
        self.buffer.origin.close()
