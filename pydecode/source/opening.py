"""Turning what the user passes as `uri` into bytes that can be read at any offset."""

from __future__ import annotations

import hashlib
import io
import os
import stat
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydecode._base.arguments import as_array
from pydecode._base.forks import lock_for
from pydecode._ext.storage import CallbackStorage, FileStorage, MemoryStorage, PartStorage, Storage
from pydecode.errors import MediaError, open_error
from pydecode.source.kinds import ByteRange, part_name
from pydecode.source.kinds import Uri as Uri
from pydecode.source.remote import urls

# The digest covers both ends, where containers keep their tables, and evenly spaced ranges.
END_BYTES = 16384
SAMPLE_BYTES = 4096
SAMPLES = 6
PIECE_BYTES = 2**20
QUICK_LOCAL_BYTES, QUICK_REMOTE_BYTES = 2**25, 2**22


@dataclass(frozen=True, eq=False)
class Source:
    # For messages.
    name: str
    storage: Storage
    # Names the video in the index cache. If empty, the digest does.
    location: str
    # Gives what changes whenever the content does, as far as that can be told.
    stamp: Callable[[], str]
    # False where a scan costs little more than telling that a cached index fits.
    is_worth_caching: bool
    # A function and its arguments, that open the same content in another process.
    recipe: tuple[Callable[..., Source], tuple[Any, ...]]
    # From this size on, a full scan costs much more than a quick index.
    quick_from: int = QUICK_LOCAL_BYTES
    # Whether the recipe is small, and holds no credential.
    is_public: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def digest(self) -> bytes:
        size = self.storage.size
        ranges = [(0, size)]
        if size > 2 * END_BYTES + SAMPLES * SAMPLE_BYTES:
            middle = [(size * (i + 1) // (SAMPLES + 1), SAMPLE_BYTES) for i in range(SAMPLES)]
            ranges = [(0, END_BYTES), *middle, (size - END_BYTES, END_BYTES)]
        digest = hashlib.sha256(size.to_bytes(8, "little"))
        with self.storage.expecting((offset, offset + count) for offset, count in ranges):
            for offset, count in ranges:
                digest.update(self.storage.read(offset, count))
        return digest.digest()[:16]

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


def open_source(
    uri: Uri | Source, lazy: bool = False, storage_options: Mapping[str, Any] | None = None
) -> Source:
    if isinstance(uri, Source):
        return uri
    if isinstance(uri, _Shared):
        return uri.open()
    if not isinstance(storage_options, Mapping | None):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    if isinstance(uri, str | os.PathLike):
        text, options = os.fsdecode(uri), dict(storage_options or {})
        source = _open_url(text, options) if is_remote(text) else _open_path(local_path(text))
    elif isinstance(uri, bytes | bytearray | memoryview):
        source = _open_bytes(bytes(uri), None)
    elif isinstance(uri, ByteRange):
        source = _cut(open_from_start(uri.source, storage_options), uri.offset, uri.size)
    elif not hasattr(uri, "read"):
        source = _open_bytes(_bytes_of_array(uri), None)
    elif lazy:
        source = _open_lazily(_binary(uri), None)
    else:
        source = _open_bytes(_read_whole(uri), getattr(uri, "name", None))
    if not source.storage.size:
        raise open_error(source.name, "it is empty")
    return source


class _Shared:
    """A lazy file object for several readers, which then share its place and its lock."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def open(self) -> Source:
        whole = self.source.storage
        return replace(self.source, storage=PartStorage(whole, 0, whole.size, False))


def reusable(uri: Uri, lazy: bool = False) -> Any:
    """For a video that is opened more than once: a file object can be read only once."""
    if not hasattr(uri.source if isinstance(uri, ByteRange) else uri, "read"):
        return uri
    return (
        _Shared(open_source(uri, True)) if lazy or isinstance(uri, ByteRange) else _read_whole(uri)
    )


def _bytes_of_array(array: Any) -> bytes:
    if not (hasattr(array, "dtype") and hasattr(array, "shape")):
        raise TypeError(f"uri must be a path, a URL, bytes or a file object; not {array!r:.60}")
    if str(array.dtype).removeprefix("torch.") != "uint8" or len(array.shape) != 1:
        raise TypeError(
            "an array as uri must hold a file's bytes, as uint8 along one axis;"
            f" not {array.dtype} of shape {tuple(array.shape)}"
        )
    return as_array(array).tobytes()


def open_from_start(uri: Uri, storage_options: Mapping[str, Any] | None) -> Source:
    """Offsets in a file object count from its start, wherever an archive's reader has left it."""
    if hasattr(uri, "read"):
        return _open_lazily(_binary(uri), 0)
    return open_source(uri, False, storage_options)


def _cut(whole: Source, offset: int, size: int) -> Source:
    name, total = part_name(whole.name, offset, size), whole.storage.size
    if offset + size > total:
        whole.storage.close()
        raise open_error(name, f"the range ends beyond the file, which has {total:,} bytes")
    if not whole.is_worth_caching:
        return _open_bytes(whole.storage.read(offset, size), None)
    return replace(
        whole,
        name=name,
        storage=PartStorage(whole.storage, offset, size, True),
        location=whole.location and part_name(whole.location, offset, size),
        recipe=(_reopen_part, (*whole.recipe, offset, size)),
    )


def _reopen_part(
    open_whole: Callable[..., Source], arguments: tuple[Any, ...], offset: int, size: int
) -> Source:
    return _cut(open_whole(*arguments), offset, size)


def is_remote(text: str) -> bool:
    """A file's name wins over any reading of it as a URL."""
    return urls.is_url(text) and not text.startswith("file:") and not os.path.lexists(text)


def _open_url(url: str, options: dict[str, Any]) -> Source:
    name = urls.shown(url)
    try:
        storage, stamp = _connect(url, options)
    except (OSError, MediaError, MemoryError) as error:
        raise open_error(name, error) from None
    # A signed URL's query changes while its file stays; another's query names the file.
    location, recipe = f"{name} {storage.size} {stamp}", (_reopen_url, (url, options, stamp))
    is_public = name == url and not options
    return Source(
        name, storage, location, lambda: stamp, True, recipe, QUICK_REMOTE_BYTES, is_public
    )


def _connect(url: str, options: dict[str, Any]) -> tuple[Storage, str]:
    if urls.is_http(url):
        from pydecode.source.remote.http import HttpOrigin

        server = HttpOrigin(url, options)
        return server.open(END_BYTES), server.stamp
    from pydecode.source.remote.hub import hub_origin

    if on_hub := hub_origin(url, options):
        return on_hub.open(END_BYTES), on_hub.stamp
    from pydecode.source.remote.filesystem import FilesystemOrigin

    file = FilesystemOrigin(url, options)
    return file.open(), file.stamp


def _reopen_url(url: str, options: dict[str, Any], stamp: str) -> Source:
    source = _open_url(url, options)
    if source.stamp() != stamp:
        raise open_error(source.name, "it has changed since its reader was pickled")
    return source


def local_path(text: str) -> str:
    """The path that a file: URL names. Anything else stays as it is."""
    if not text.startswith("file:") or os.path.lexists(text):
        return text
    path = text.removeprefix("file://" if text.startswith("file://") else "file:")
    # Programs often put "file://" before a path without escaping it.
    return path if os.path.lexists(path) else unquote(urlsplit(text).path)


def _open_path(path: str) -> Source:
    try:
        # Without O_NONBLOCK, opening a named pipe waits for a writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
    except (OSError, ValueError) as error:
        raise open_error(path, error) from None
    status = os.fstat(descriptor)
    storage = FileStorage(descriptor, status.st_size)
    if not stat.S_ISREG(status.st_mode):
        storage.close()
        is_folder = stat.S_ISDIR(status.st_mode)
        raise open_error(path, "it is a folder" if is_folder else "it is a pipe or a device")
    location = os.path.realpath(path)
    recipe = _open_path, (location,)
    return Source(
        path, storage, location, lambda: str(status.st_mtime_ns), True, recipe, is_public=True
    )


def _checked_bytes(data: object) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"the file object's read() gave {type(data).__name__}, not bytes")
    return bytes(data)


def _binary(file: Any) -> Any:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file object is in text mode: open it with 'rb'")
    return file


def _read_whole(file: Any) -> bytes:
    read = _binary(file).read
    try:
        data = read()
    except TypeError:
        # Its `read` needs a size.
        return b"".join(iter(lambda: _checked_bytes(read(PIECE_BYTES)), b""))
    return _checked_bytes(data)


def _describe(size: int, name: object) -> str:
    return f"{size} bytes" + (f" of {name}" if isinstance(name, str) else "")


def _open_bytes(data: bytes, name: object) -> Source:
    storage, recipe = MemoryStorage(data), (_open_bytes, (data, name))
    name = _describe(len(data), name)
    return Source(name, storage, "", lambda: str(zlib.crc32(data)), False, recipe)


def _move(file: Any, whence: int) -> int | None:
    """Return the new position, if the object tells it."""
    try:
        position = file.seek(0, whence)
    except TypeError:
        return None  # Its `seek` knows only offsets.
    return file.tell() if hasattr(file, "tell") else position


def _open_lazily(file: Any, start: int | None) -> Source:
    """The video is what lies between `start`, or else the object's position, and its end."""
    if not hasattr(file, "seek") or not getattr(file, "seekable", lambda: True)():
        raise ValueError("lazy=True needs a file object that can seek")
    origin = _move(file, os.SEEK_CUR) if start is None else start
    if origin is None:
        return _open_bytes(_read_whole(file), getattr(file, "name", None))
    size = max((_move(file, os.SEEK_END) or 0) - origin, 0)
    # A forked process shares an open file's position with its parent.
    is_plain_file = type(file.raw if type(file) is io.BufferedReader else file) is io.FileIO

    def read_part(offset: int, count: int) -> bytes:
        if is_plain_file:
            return os.pread(file.fileno(), count, offset)
        file.seek(offset, os.SEEK_SET)
        return _checked_bytes(file.read(count))

    def read_range(offset: int, count: int) -> bytes:
        parts = []
        with lock_for(id(file)):
            while count > 0 and (part := read_part(origin + offset, count)):
                parts.append(part)
                offset, count = offset + len(part), count - len(part)
        return b"".join(parts)

    name = _describe(size, getattr(file, "name", None))
    recipe = _open_lazily, (file, origin)
    quick_from = QUICK_LOCAL_BYTES if is_plain_file else QUICK_REMOTE_BYTES
    return Source(
        name, CallbackStorage(read_range, size), "", partial(_stamp, file), True, recipe, quick_from
    )


def _stamp(file: Any) -> str:
    """What tells a file object from one of the same size and digest; empty if nothing does."""
    if isinstance(file, io.BytesIO):
        return str(zlib.crc32(file.getvalue()))
    with suppress(AttributeError, OSError, ValueError):
        status = os.fstat(file.fileno())
        return f"{status.st_ino} {status.st_mtime_ns}"
    return ""
