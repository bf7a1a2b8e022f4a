"""Bytes as they arrive: from a pipe, a socket, or anything else that has `read`."""

from __future__ import annotations

import io
import os
import socket
import time
from contextlib import suppress
from typing import Any

from pydecode._base import system
from pydecode._ext.waiting import give_way
from pydecode.errors import open_error
from pydecode.source.files import is_remote, local_path
from pydecode.source.kinds import shown_name

POLL_SECONDS = 0.02


def checked_bytes(data: object) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"the file object's read() gave {type(data).__name__}, not bytes")
    return bytes(data)


def check_binary(file: Any) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file object is in text mode: open it with 'rb'")


def is_plain(file: Any) -> bool:
    """Whether it reads a descriptor, and does nothing else."""
    return type(file.raw if type(file) is io.BufferedReader else file) is io.FileIO


def read_some(file: Any, count: int) -> bytes:
    """What has arrived, or nothing at the end. A wait for a descriptor ends with the halt."""
    # `read` would wait for the whole count. BufferedIOBase's own `read1` only raises.
    has_own = getattr(type(file), "read1", None) not in (None, io.BufferedIOBase.read1)
    read = file.read1 if has_own else file.read
    while True:
        give_way()
        # A thread that waits inside `read` would hold the lock that closing the file needs.
        if not is_plain(file) or system.wait_for_input(file.fileno(), POLL_SECONDS):
            if (data := read(count)) is not None:
                return checked_bytes(data)
            # It does not block, and nothing has arrived.
            time.sleep(POLL_SECONDS)


def may_wait(file: Any) -> bool:
    """Whether `read_some` might not return at once."""
    if is_plain(file):
        return not system.wait_for_input(file.fileno(), 0)
    return type(file) is not io.BytesIO


def read_buffered(file: Any, count: int) -> bytes:
    """What the caller's own reads have left in a pipe's buffer, where no wait would see it."""
    if type(file) is not io.BufferedReader or not is_plain(file):
        return b""
    # Before Python 3.12, Windows has no pipes that do not block.
    with suppress(AttributeError, OSError):
        was_blocking = os.get_blocking(file.fileno())
        os.set_blocking(file.fileno(), False)
        try:
            return file.read1(count) or b""
        finally:
            os.set_blocking(file.fileno(), was_blocking)
    return b""


def end_reading(file: Any) -> None:
    """If it reads a socket, wake the thread that waits there, which holds the file's lock."""
    with suppress(AttributeError, OSError, ValueError):
        borrowed = socket.socket(fileno=file.fileno())
        try:
            borrowed.shutdown(socket.SHUT_RD)
        finally:
            borrowed.detach()


def open_pipe(file: Any) -> tuple[Any, str]:
    """A file object for a path, or the object itself; and its name."""
    if isinstance(file, socket.socket):
        return file.makefile("rb", 0), "the socket"
    if hasattr(file, "read"):
        check_binary(file)
        name = getattr(file, "name", None)
        return file, name if isinstance(name, str) else f"the {type(file).__name__}"
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"file must be a path or a socket, or have a read method; not {file!r:.60}")
    if is_remote(text := os.fsdecode(file)):
        cause = "VideoStream opens no URL. Pass a response that has read(), or a pipe from ffmpeg"
        raise open_error(shown_name(text), cause)
    try:
        # The opener keeps a named pipe from waiting for its writer.
        return io.FileIO(local_path(text), opener=lambda at, _: system.open_for_reading(at)), text
    except (OSError, ValueError) as error:
        raise open_error(text, error) from None
