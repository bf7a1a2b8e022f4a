"""An open file of fsspec's, read past its cache, which fetches megabytes for every seek."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydecode._base.file_versions import unknown_version
from pydecode._base.forks import lock_for
from pydecode._ext.demuxing.storage import MemoryStorage, Storage
from pydecode.errors import open_error
from pydecode.source.base import Source, concealed
from pydecode.source.remote import urls
from pydecode.source.remote.background import interruptibly
from pydecode.source.remote.filesystem_errors import plain_errors
from pydecode.source.remote.opening import open_origin
from pydecode.source.remote.origin import CHANGED, Origin, persist
from pydecode.source.remote.storage import RemoteStorage
from pydecode.source.remote.versions import version_in

# The caches that only read ahead. Any other holds what its owner has asked it to keep.
PASSED_CACHES = {
    *("none", "readahead", "readahead_chunked", "adaptive", "bytes"),
    *("first", "blockcache", "background"),
}
# Those that give the fetcher's bytes as they are.
ORDINARY_READS = ("AbstractBufferedFile.read", "HTTPFile.read", "HfFileSystemFile.read")
# fsspec's default block.
WHOLE_BYTES = 5 * 2**20


def is_buffered_file(file: Any) -> bool:
    """Without importing fsspec: whoever made such an object has done that."""
    return isinstance(file, getattr(sys.modules.get("fsspec.spec"), "AbstractBufferedFile", ()))


def has_ranges(file: Any) -> bool:
    """A stream, or a file with a `read` of its own, may have no working fetcher."""
    if not is_buffered_file(file) or file.closed:
        return False
    is_ordinary = type(file).read.__qualname__ in ORDINARY_READS
    cache = getattr(getattr(file, "cache", None), "name", None)
    return is_ordinary and cache in PASSED_CACHES and isinstance(file.size, int)


def _url_of(file: Any) -> str:
    return path if urls.is_url(path := str(file.path)) else f"fsspec://{path}"


class BufferedFileOrigin(Origin):
    def __init__(self, file: Any) -> None:
        self.file, self.size = file, file.size
        # Only the asynchronous file systems are thread-safe.
        self.is_borrowed = not getattr(type(file.fs), "async_impl", False)

    def _fetch(self, start: int, stop: int) -> bytes:
        turn = lock_for(id(self.file.fs)) if self.is_borrowed else nullcontext()
        with turn, plain_errors(_url_of(self.file)):
            data = bytes(self.file.cache.fetcher(start, stop))
        if not data:
            raise OSError(CHANGED)
        # Some file systems take the end of a range to be inclusive.
        return data[: stop - start]

    def _note_version(self) -> None:
        # Without a version, the file is simply not known.
        with suppress(Exception):
            details = self.file.details
            # A file on the web keeps nothing but its size.
            if urls.is_http(str(self.file.path)):
                details = self.file.fs.info(self.file.path)
            if details["size"] == self.size:
                self.stamp, self.has_strong_stamp = version_in(details)

    def open(self) -> Storage:
        self._note_version()
        # One block costs no more than fsspec would, and needs no server with ranges.
        if 0 < self.size <= min(self.file.blocksize, WHOLE_BYTES):
            data = persist(partial(self._fetch, 0, self.size))
            if len(data) == self.size:
                return MemoryStorage(data)
        return RemoteStorage(self)

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        yield self._fetch(start, stop)

    def close(self) -> None:
        """The file belongs to the caller."""


def _origin_of(file: Any) -> Origin:
    if type(file).__name__ == "HfFileSystemFile":
        from pydecode.source.remote.hub import origin_at

        # Its own version may be from an old listing, and each of its requests counts as ours do.
        if origin := origin_at(file.fs, file.resolved_path):
            return origin
    return BufferedFileOrigin(file)


def open_buffered_file(file: Any) -> Source:
    name = urls.shown(_url_of(file)).removeprefix("fsspec://")
    origin, storage = interruptibly(partial(open_origin, name, partial(_origin_of, file)))
    source = Source(name, storage, ("file_object", file, 0), is_costly=True)
    if storage.size != file.size:
        storage.close()
        raise open_error(name, CHANGED)
    if not origin.has_strong_stamp:
        return replace(source, version=unknown_version(), is_worth_caching=False)
    location = f"fsspec {concealed(file.fs.protocol, file.path)}"
    validator = origin.validator(location)
    source = replace(source, location=location, version=origin.stamp, validator=validator)
    return replace(source, is_metered=origin.is_metered)
