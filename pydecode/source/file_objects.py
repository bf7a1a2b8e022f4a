"""File objects: read whole, or on demand."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydecode._base import system
from pydecode._base.file_versions import file_version, unknown_version
from pydecode._ext.demuxing.storage import CallbackStorage
from pydecode.errors import Kind, MediaError, open_error
from pydecode.source.base import Source, concealed
from pydecode.source.file_locks import files_to_lock, locked
from pydecode.source.memory import name_by_size, open_bytes
from pydecode.source.pipes import check_binary, checked_bytes, is_plain, open_pipe, read_some
from pydecode.source.ranges import narrow
from pydecode.source.remote.background import interruptibly
from pydecode.source.remote.buffered_file import has_ranges, is_buffered_file, open_buffered_file
from pydecode.source.remote.versions import version_in

PIECE_BYTES = 2**20
MAX_PIPE_BYTES = 2**30
ENDLESS = (
    "it cannot seek, so a reader would keep all of it in memory, and it passes the limit of 1 GiB"
    " for that. Read it forwards with VideoStream, or save it to a file"
)


def _can_seek(file: Any) -> bool:
    return hasattr(file, "seek") and getattr(file, "seekable", lambda: True)()


def _read_pieces(file: Any) -> bytes:
    whole = io.BytesIO()
    while whole.write(read_some(file, PIECE_BYTES)):
        if whole.tell() > MAX_PIPE_BYTES and not _can_seek(file):
            whole.close()
            raise open_error(open_pipe(file)[1], MediaError(ENDLESS, Kind.LIMIT))
    return whole.getvalue()


def _read_rest(file: Any) -> bytes:
    # Some objects' `read` needs a size, and some take none.
    ways = [file.read, partial(_read_pieces, file)]
    usual, other = ways if _can_seek(file) else ways[::-1]
    try:
        data = usual()
    except TypeError:
        data = other()
    return checked_bytes(data)


def read_whole(file: Any) -> bytes:
    check_binary(file)
    read = partial(locked, files_to_lock(file), _read_rest, file)
    return interruptibly(read) if is_buffered_file(file) else read()


def open_whole(file: Any) -> Source:
    return open_bytes(read_whole(file), getattr(file, "name", None))


def _move(file: Any, whence: int) -> int | None:
    """Return the new position, if the object tells it."""
    try:
        position = file.seek(0, whence)
    except TypeError:
        return None  # Its `seek` knows only offsets.
    return file.tell() if hasattr(file, "tell") else position


@contextmanager
def keeping_position(source: Any) -> Iterator[None]:
    """Put a file object back where it was. Any other source has no position."""
    if not hasattr(source, "read"):
        yield
        return
    if not _can_seek(source):
        raise ValueError("the file object cannot seek: read its bytes, and pass those")
    files = files_to_lock(source)
    start = source.tell() if hasattr(source, "tell") else locked(files, _move, source, os.SEEK_CUR)
    try:
        yield
    finally:
        if start is not None:
            locked(files, source.seek, start, os.SEEK_SET)


def _span(file: Any, start: int | None) -> tuple[int, int] | None:
    start = _move(file, os.SEEK_CUR) if start is None else start
    return None if start is None else (start, _move(file, os.SEEK_END) or 0)


def open_lazily(file: Any, start: int | None) -> Source:
    """The video is what lies between `start`, or else the object's position, and its end."""
    check_binary(file)
    if not _can_seek(file):
        raise ValueError("lazy=True needs a file object that can seek")
    if (span := locked(files_to_lock(file), _span, file, start)) is None:
        return open_whole(file)
    start, end = span
    holder, offset = _place_in_tar(file) or (file, 0)
    if has_ranges(holder):
        whole = open_buffered_file(holder)
    else:
        whole = _identified(_open_up_to(holder, offset + end), holder, holder is file)
    size = max(end - start, 0)
    name = name_by_size(size, getattr(file, "name", None))
    return narrow(whole, offset + start, size, name, ("file_object", file, start))


def _is_instance(file: Any, module: str, name: str) -> bool:
    """Without importing the module: whoever made such an object has done that."""
    return isinstance(file, getattr(sys.modules.get(module), name, ()))


def _place_in_tar(file: Any) -> tuple[Any, int] | None:
    """For a member of an uncompressed tar file: that file, and the member's offset in it."""
    if not _is_instance(file, "tarfile", "ExFileObject"):
        return None
    member = file.raw
    # A sparse member has several extents.
    if len(getattr(member, "map", ())) != 1 or not member.map[0][0]:
        return None
    is_direct = is_plain(member.fileobj) or type(member.fileobj) is io.BytesIO
    return (member.fileobj, member.offset) if is_direct or has_ranges(member.fileobj) else None


def _open_up_to(file: Any, end: int) -> Source:
    is_direct = is_plain(file)

    def read_part(offset: int, count: int) -> bytes:
        if is_direct:
            # Threads and forked processes share an open file's position.
            return system.read_at(file.fileno(), count, offset)
        file.seek(offset, os.SEEK_SET)
        return checked_bytes(file.read(count))

    def read_range(offset: int, count: int) -> bytes:
        parts = []
        while count > 0 and (part := read_part(offset, count)):
            parts.append(part)
            offset, count = offset + len(part), count - len(part)
        return b"".join(parts)

    read = partial(locked, [] if is_direct else files_to_lock(file), read_range)
    return Source("", CallbackStorage(read, end), ("file_object", file, 0), is_costly=not is_direct)


def _identified(source: Source, file: Any, reaches_end: bool) -> Source:
    """With what tells the object from another of the same size and digest."""

    def shows(size: int) -> bool:
        # A wrapper may pass on the descriptor of a file of which it shows only a part.
        return size == source.storage.size or not reaches_end

    # Any of these may be missing or fail, and then the object is simply not known.
    with suppress(Exception):
        # Unlike `getbuffer`, `getvalue` makes no copy of bytes that the object shares.
        if isinstance(file, io.BytesIO) and shows(len(file.getvalue())):
            return replace(source, content=lambda: memoryview(file.getvalue()))
        if is_buffered_file(file):
            version, is_strong = version_in(file.details)
            if is_strong:
                location = f"fsspec {concealed(file.fs.protocol, file.path)}"
                return replace(source, location=location, version=version)
        status = system.status_of(file.fileno())
        if stat.S_ISREG(status.st_mode) and shows(status.st_size):
            location = f"inode {status.st_dev} {status.st_ino}"
            return replace(source, location=location, version=file_version(status))
    return replace(source, version=unknown_version(), is_worth_caching=False)
