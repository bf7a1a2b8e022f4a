"""Local files."""

from __future__ import annotations

import os
import stat
from urllib.parse import urlsplit

from pydecode._base import system
from pydecode._base.file_versions import file_version
from pydecode._ext.demuxing.storage import FileStorage
from pydecode.errors import open_error
from pydecode.source.base import Source
from pydecode.source.remote import urls

NOT_A_FILE = "it is a pipe or a device, which only VideoStream reads"


def is_remote(text: str) -> bool:
    """A file's name wins over any reading of it as a URL."""
    return urls.is_url(text) and not text.startswith("file:") and not os.path.lexists(text)


def local_path(text: str) -> str:
    """The path that a file: URL names. Anything else stays as it is."""
    if not text.startswith("file:") or os.path.lexists(text):
        return text
    path = text.removeprefix("file://" if text.startswith("file://") else "file:")
    # Programs often put "file://" before a path without escaping it.
    return path if os.path.lexists(path) else system.url_path(*urlsplit(text)[1:3])


def open_path(path: str) -> Source:
    try:
        descriptor = system.open_for_reading(path)
    except (OSError, ValueError) as error:
        raise open_error(path, "it is a folder" if os.path.isdir(path) else error) from None
    status = system.status_of(descriptor)
    storage = FileStorage(descriptor, status.st_size)
    if not stat.S_ISREG(status.st_mode):
        storage.close()
        is_folder = stat.S_ISDIR(status.st_mode)
        raise open_error(path, "it is a folder" if is_folder else NOT_A_FILE)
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
