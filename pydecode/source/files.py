"""Local files."""

from __future__ import annotations

import os
import stat
import time
from urllib.parse import unquote, urlsplit

from pydecode._ext.demuxing.storage import FileStorage
from pydecode.errors import open_error
from pydecode.source.base import Source, unknown_version
from pydecode.source.remote import urls

# The longest step of a file system's clock: FAT's.
COARSE_TICK_SECONDS = 2


def is_remote(text: str) -> bool:
    """A file's name wins over any reading of it as a URL."""
    return urls.is_url(text) and not text.startswith("file:") and not os.path.lexists(text)


def local_path(text: str) -> str:
    """The path that a file: URL names. Anything else stays as it is."""
    if not text.startswith("file:") or os.path.lexists(text):
        return text
    path = text.removeprefix("file://" if text.startswith("file://") else "file:")
    # Programs often put "file://" before a path without escaping it.
    return path if os.path.lexists(path) else unquote(urlsplit(text).path)


def file_version(status: os.stat_result) -> str:
    """Programs can put back the modification time, but not the inode's change time.

    The device is left out, since machines number one network mount differently.
    """
    is_coarse = status.st_ctime_ns % 10**9 == 0
    if is_coarse and abs(time.time() - status.st_ctime) < COARSE_TICK_SECONDS:
        return unknown_version()  # Another write within this tick would leave no trace.
    return f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"


def open_path(path: str) -> Source:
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
    real = os.path.realpath(path)
    return Source(
        path,
        storage,
        ("path", real),
        real,
        file_version(status),
        is_public=True,
        has_strong_version=True,
    )
