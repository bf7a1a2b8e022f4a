"""The index files that were read last, unpacked. Each is checked against its video all the same."""

from __future__ import annotations

import os
import weakref
from contextlib import suppress
from typing import Any, NamedTuple

from pydecode._base.file_versions import file_version
from pydecode._base.system import status_of
from pydecode.index.index import Index

MAX_FILES = 128
# About what an unpacked index takes for each frame.
FRAME_BYTES = 128


class File(NamedTuple):
    path: str = ""
    # Empty if there is no such file.
    version: str = ""
    modified: float = 0


class _Entry:
    def __init__(self, version: str, index: Index) -> None:
        self.version, self.index = version, index.for_another_reader()
        # The copy of a quick index that was given out last, and its attributes.
        self.loans: list[tuple[weakref.ref[Index], dict[str, Any]]] = []

    def lend(self, index: Index) -> Index:
        """A quick index takes over the proofs of one that is no longer in use."""
        if index.is_quick:
            with suppress(IndexError, KeyError):
                earlier, attributes = self.loans.pop()
                if earlier() is None:
                    vars(index)["claims"] = attributes["claims"]
            self.loans.append((weakref.ref(index), vars(index)))
        return index


# By path, the least recently used first.
_entries: dict[str, _Entry] = {}
# The memory budget sets it, at the first read.
max_bytes = 2**24


def file_at(path: str | os.PathLike[str]) -> File:
    try:
        status = status_of(path)
        return File(os.fspath(path), file_version(status), status.st_mtime)
    except (OSError, ValueError):
        return File(os.fspath(path))


def recall(file: File) -> Index | None:
    entry = _entries.pop(file.path, None)
    if entry is None or entry.version != file.version:
        return None
    _entries[file.path] = entry
    return entry.lend(entry.index.for_another_reader())


def remember(file: File, index: Index) -> Index:
    entry = _entries[file.path] = _Entry(file.version, index)
    room = max_bytes
    for count, (path, other) in enumerate(reversed(_entries.copy().items())):
        size = len(other.index) * FRAME_BYTES
        if size > room or count >= MAX_FILES:
            _entries.pop(path, None)
        else:
            room -= size
    return entry.lend(index)


def load(path: str | os.PathLike[str]) -> Index:
    """A saved index, which is never a quick one."""
    file = file_at(path)
    return (file.version and recall(file)) or remember(file, Index.load(path))


forget_all = _entries.clear
