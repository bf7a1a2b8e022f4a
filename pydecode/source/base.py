"""`Source`: a video's bytes, with what the index cache needs to tell them from any others."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

from pydecode._ext.demuxing.storage import CallbackStorage, Storage

# The digest covers both ends, where containers keep their tables, and evenly spaced ranges.
END_BYTES = 16384
SAMPLE_BYTES = 4096
SAMPLES = 6
QUICK_LOCAL_BYTES, QUICK_REMOTE_BYTES = 2**25, 2**22

# How to open a source again, in this process or another, as plain data. See `open_recipe`.
Recipe = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Source:
    # For messages.
    name: str
    storage: Storage
    recipe: Recipe
    # Names the video in the index cache, and holds no credential. If empty, the digest names it.
    location: str = ""
    # Changes whenever the content does, as far as that can be told without reading it.
    version: str = ""
    # Gives the bytes, where they are in memory. Their checksum is then part of the stamp.
    content: Callable[[], memoryview] | None = None
    # False where a scan costs little more than telling that a cached index fits, or none could fit.
    is_worth_caching: bool = True
    # Whether its bytes may come over a network.
    is_costly: bool = False
    # Whether the recipe is small, and holds no credential.
    is_public: bool = False
    # Whether `version` is more than a date, which an editor may have kept.
    has_strong_version: bool = False
    # Where a server vouches for the bytes: an index that was made with the same needs no digest.
    validator: str = ""
    # Whether each request for its bytes counts against a quota.
    is_metered: bool = False

    @property
    def is_in_memory(self) -> bool:
        """Whether the recipe holds the bytes themselves."""
        return bool(self.recipe[0] == "bytes")

    @property
    def is_borrowed(self) -> bool:
        """Whether it reads a file object, which the caller may use between reads."""
        recipe = self.recipe
        while recipe[0] == "range":
            recipe = recipe[1]
        return bool(recipe[0] == "file_object")

    @property
    def quick_from(self) -> int:
        """From this size on, a full scan costs much more than a quick index."""
        return QUICK_REMOTE_BYTES if self.is_costly else QUICK_LOCAL_BYTES

    def stamp(self) -> str:
        """A cached index fits only if it was stored with the same stamp."""
        return self.version + (str(zlib.crc32(self.content())) if self.content else "")

    def digest(self) -> bytes:
        size = self.storage.size
        ranges = [(0, size)]
        if size > 2 * END_BYTES + SAMPLES * SAMPLE_BYTES:
            middle = [(size * (i + 1) // (SAMPLES + 1), SAMPLE_BYTES) for i in range(SAMPLES)]
            ranges = [(0, END_BYTES), *middle, (size - END_BYTES, END_BYTES)]
        with self.storage.expecting((offset, offset + count) for offset, count in ranges):
            pieces = [self.storage.read(offset, count) for offset, count in ranges]
        # In one piece, since each gives up the GIL, and then waits to get it back.
        return hashlib.sha256(b"".join([size.to_bytes(8, "little"), *pieces])).digest()[:16]

    def scanning(self) -> AbstractContextManager[None]:
        """Around a full scan. Reading ahead in growing steps would take many more requests."""
        whole = [(0, self.storage.size)]
        return (
            self.storage.expecting(whole) if self.is_metered or self.is_borrowed else nullcontext()
        )

    def watched(self, tell: Callable[[int], None]) -> Source:
        """The same bytes. `tell` gets the length of each read."""
        return replace(self, storage=_Watched(self.storage, tell))


class _Watched(CallbackStorage):
    def __new__(cls, storage: Storage, tell: Callable[[int], None]) -> Self:
        def read_range(offset: int, count: int) -> bytes:
            tell(len(data := storage.read(offset, count)))
            return data

        # The base class is set up as it is allocated.
        return super().__new__(cls, read_range, storage.size)  # type: ignore[call-arg]

    def __init__(self, storage: Storage, tell: Callable[[int], None]) -> None:
        for name in ("expecting", "keeping", "prefetch"):
            setattr(self, name, getattr(storage, name))


def concealed(*parts: object) -> str:
    """For the parts of a location that may hold a credential."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
