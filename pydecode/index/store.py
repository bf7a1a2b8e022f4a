"""Getting a video's index: the one that the user passed, the cache's, or a new one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydecode._ext.report import ffmpeg_version
from pydecode.errors import Kind, MediaError, OpenError, open_error
from pydecode.index import cache, stored
from pydecode.index.build.builder import RULES_VERSION, build_index
from pydecode.index.frame_index import FrameIndex, inner_index
from pydecode.index.inner import Index, name_in_folder
from pydecode.index.stored import Identity
from pydecode.source.opening import Source

IndexChoice = FrameIndex | Index | str | os.PathLike[str] | bool | None


def obtain_index(source: Source, choice: IndexChoice, stream_index: int | None) -> Index:
    try:
        identity = Identity(source.storage.size, source.digest())
        if choice is False or choice is None:
            return build_index(source.storage, identity, stream_index)
        if choice is True or (isinstance(choice, str) and choice == "auto"):
            return _cached(source, identity, stream_index)
        index = _passed(source, identity, choice, stream_index)
        if index.rules != RULES_VERSION:
            return _cached(source, identity, index.stream.number)
        return index
    except (MediaError, MemoryError) as error:
        raise open_error(source.name, error) from None


def _cached(source: Source, identity: Identity, stream_index: int | None) -> Index:
    # Installations that share a cache must not replace each other's entries.
    key = repr((source.location or identity, stream_index, RULES_VERSION, ffmpeg_version()))
    if data := cache.get(key):
        with suppress(OpenError):
            index = Index.from_bytes(data, f"the cached index of {source.name}")
            fits = index.identity == identity and index.rules == RULES_VERSION
            if fits and index.stamp == source.stamp():
                index.cache_key = key
                return index
    index = build_index(source.storage, identity, stream_index)
    if source.is_worth_caching or not index.stream.setup.entries_proven:
        cache.put(key, index.to_bytes(source.stamp()))
        index.cache_key = key
    return index


def _passed(
    source: Source, identity: Identity, choice: IndexChoice, stream_index: int | None
) -> Index:
    if isinstance(choice, FrameIndex | Index):
        index = inner_index(choice) if isinstance(choice, FrameIndex) else choice
    elif not isinstance(choice, str | os.PathLike):
        raise TypeError(f'index must be "auto", False, a FrameIndex or a path; not {choice!r}')
    elif os.path.isdir(choice):
        index = _from_folder(source, identity, Path(choice), stream_index)
    else:
        index = Index.load(choice)
    if index.identity != identity:
        cause = f"{index.name} does not fit: it is another file's"
        raise open_error(source.name, MediaError(cause, Kind.CHANGED))
    if stream_index not in (None, index.stream.number):
        cause = f"{index.name} does not fit: it is of stream {index.stream.number}"
        raise open_error(source.name, cause)
    return index


def _from_folder(
    source: Source, identity: Identity, folder: Path, stream_index: int | None
) -> Index:
    for path in _files_of(identity, folder, stream_index):
        index = Index.load(path)
        stream = index.stream
        if stream.is_default if stream_index is None else stream.number == stream_index:
            return index
    cause = FileNotFoundError(f"the folder {folder} holds no index that fits it")
    raise open_error(source.name, cause)


def _files_of(identity: Identity, folder: Path, stream_index: int | None) -> Iterator[Path]:
    """The names that `save` gives come first; an index under any other takes a search."""
    for number in (stream_index, None):
        if (path := folder / name_in_folder(identity, number)).is_file():
            yield path
    for path in folder.iterdir():
        start = b""
        with suppress(OSError):
            if path.is_file():
                with open(path, "rb", buffering=0) as file:
                    start = file.read(stored.PREAMBLE.size)
        if stored.peek_identity(start) == identity:
            yield path
