"""A folder of saved indexes: naming them, and finding a video's among them."""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydecode._base.atomic_write import atomic_write
from pydecode._base.forks import lock_for
from pydecode.errors import OpenError
from pydecode.index import file_format, recent
from pydecode.index.file_format import Identity
from pydecode.index.fit import fits, has_headers, identity_of
from pydecode.index.index import Index
from pydecode.source.opening import Source

# Some file systems keep times no finer than this.
SETTLED_SECONDS = 2
MAX_FOLDERS = 8
# Holds a small file for each index of a URL, which gives the digest for the server's validator.
VALIDATORS = ".validators"


def _path(folder: Path, identity: Identity, stream: int | None, suffix: str = "") -> Path:
    number = "" if stream is None else f"-{stream}"
    return folder / f"{identity.digest.hex()}{number}{suffix}{file_format.SUFFIX}"


def _note_of(folder: Path, validator: str) -> Path:
    return folder / VALIDATORS / hashlib.sha256(validator.encode()).hexdigest()[:32]


def save_in(folder: Path, index: Index) -> Path:
    """Videos that differ only in their headers share a digest, so the later gets a suffix."""
    stream = None if index.stream.is_default else index.stream.number
    with lock_for(path := _path(folder, index.identity, stream)):
        with suppress(OpenError):
            if Index.load(path).headers not in (index.headers, ()):
                suffix = f"-{zlib.crc32(repr(index.headers).encode()):08x}"
                path = _path(folder, index.identity, stream, suffix)
        index.save(path)
    if index.validator:
        (note := _note_of(folder, index.validator)).parent.mkdir(exist_ok=True)
        with atomic_write(note) as draft:
            draft.write_bytes(index.identity.digest)
    return path


def _peek(path: str) -> Identity | None:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file_format.peek_identity(file.read(file_format.PREAMBLE.size))
    return None


class _Snapshot(NamedTuple):
    # The folder's modification time; None if it may change again within that moment.
    version: int | None
    # By name and inode.
    identities: dict[tuple[str, int], Identity | None]
    names: dict[Identity | None, list[str]]


class _Catalogue:
    """Whose index each file in a folder is. Each file is opened once, however many videos ask."""

    def __init__(self, folder: str) -> None:
        self.folder, self.snapshot = folder, _Snapshot(None, {}, {})

    def names_for(self, identity: Identity) -> list[str]:
        snapshot, status = self.snapshot, os.stat(self.folder)
        if snapshot.version != status.st_mtime_ns:
            is_settled = time.time() - status.st_mtime > SETTLED_SECONDS
            known, snapshot = snapshot.identities, _Snapshot(None, {}, {})
            with os.scandir(self.folder) as files:
                for file in filter(os.DirEntry.is_file, files):
                    key = file.name, file.inode()
                    its = snapshot.identities[key] = known.get(key) or _peek(file.path)
                    snapshot.names.setdefault(its, []).append(file.name)
            self.snapshot = snapshot._replace(version=status.st_mtime_ns if is_settled else None)
        return snapshot.names.get(identity, [])


_catalogue_of = lru_cache(MAX_FOLDERS)(_Catalogue)


def _files_of(identity: Identity, folder: Path, stream: int | None) -> Iterator[Path]:
    """The names that `save_in` gives come first; an index under any other takes a search."""
    for number in (stream, None):
        if (path := _path(folder, identity, number)).is_file():
            yield path
    yield from map(folder.joinpath, _catalogue_of(os.path.abspath(folder)).names_for(identity))


def _identities(folder: Path, source: Source) -> Iterator[Identity]:
    """A note is only a hint: the index that it leads to is checked like any other."""
    noted = b""
    if source.validator:
        with suppress(OSError), open(_note_of(folder, source.validator), "rb") as note:
            noted = note.read(16)
    if noted:
        yield Identity(source.storage.size, noted)
    yield identity_of(source)


def find_in(folder: Path, source: Source, stream: int | None) -> Index | None:
    for identity in _identities(folder, source):
        for path in _files_of(identity, folder, stream):
            index = recent.load(path)
            is_wanted = index.stream.is_default if stream is None else index.stream.number == stream
            if is_wanted and index.identity == identity and _fits(source, index):
                return index
    return None


def _fits(source: Source, index: Index) -> bool:
    """Without a validator, the identity has just been measured."""
    return fits(source, index) if source.validator else has_headers(source, index.headers)
