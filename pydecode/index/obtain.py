"""Getting a video's index: the one that the user passed, the cache's, or a new one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from pydecode._base.lazy import lazy
from pydecode._containers import mp4
from pydecode._ext.av_log import ffmpeg_version
from pydecode._ext.halt import Halt
from pydecode.errors import Kind, MediaError, OpenError, kind_of, open_error
from pydecode.index import cache, recent
from pydecode.index.build.builder import RULES_VERSION, build_index
from pydecode.index.file_format import Identity
from pydecode.index.fit import NO_DIGEST, Described, fits, has_headers, identity_of, is_validated
from pydecode.index.folder import find_in
from pydecode.index.index import Index
from pydecode.index.quick.build import list_index
from pydecode.source.opening import Source

Choice = Index | str | os.PathLike[str] | bool | None

SCANS = ("auto", "full", "quick")
MISLISTED = (
    "its sample table does not list its frames as they decode, so this reader numbers them wrongly."
    ' Open it again: the cache now has the full index. Without a cache, pass scan="full"'
)


def cache_key(source: Source, identity: Identity | None, what: object) -> str:
    """Installations that share a cache must not replace each other's entries."""
    return repr((source.location or identity, what, RULES_VERSION, ffmpeg_version()))


class Cacheable(Described, Protocol):
    """An index of video or of audio."""

    is_quick: bool
    # For an entry of the cache: its key, and the version of the file that it was made for.
    cache_key: str
    stamp: object

    def to_bytes(self, stamp: str) -> bytes: ...


AnyIndex = TypeVar("AnyIndex", bound=Cacheable)


def _sign(source: Source, index: Cacheable) -> None:
    """A full index can be saved, and so needs a digest. The scan has just fetched its samples."""
    index.validator = source.validator
    if index.identity.digest == NO_DIGEST and not index.is_quick:
        index.identity = identity_of(source)


def store(source: Source, index: AnyIndex, key: str) -> AnyIndex:
    """For a new index. An empty key stores nothing."""
    _sign(source, index)
    if key:
        cache.put(key, index.to_bytes(source.stamp()))
    index.cache_key = key
    return index


def discard_if_unfit(index: Cacheable, error: Exception) -> None:
    """Otherwise every later open would find the same index, and fail in the same way."""
    if index.cache_key and (kind_of(error) is Kind.CHANGED or isinstance(error, OpenError)):
        cache.discard(index.cache_key)
        recent.forget_all()


class Lookup:
    """Finding one stream's entry in the cache. `what` names the stream."""

    def __init__(self, source: Source, what: object, uses_cache: bool, scan: str) -> None:
        self.source, self.key, self.file = source, "", recent.File()
        is_large = source.storage.size >= source.quick_from
        self.may_be_quick = scan == "quick" or (scan == "auto" and is_large)
        if uses_cache:
            self.key = cache_key(source, None if source.location else self.identity, what)
            self.file = recent.file_at(cache.path_of(self.key))
        if self.may_be_quick and not self.file.version:
            # Now, so that these requests and the digest's are under way together.
            source.storage.prefetch(mp4.foresee(source.storage))

    @lazy
    def identity(self) -> Identity:
        """For a new index."""
        if self.source.is_metered and self.source.validator:
            return Identity(self.source.storage.size, NO_DIGEST)
        return identity_of(self.source)

    def find(self, load: Callable[[bytes], AnyIndex | None]) -> AnyIndex | None:
        """The entry, if there is one that loads, and fits the file."""
        data = cache.get(self.key) if self.file.version else None
        return self.check(load(data) if data else None)

    def check(self, index: AnyIndex | None) -> AnyIndex | None:
        if not (
            index is not None
            and (self.may_be_quick or not index.is_quick)
            and index.stamp == self.source.stamp()
            and (is_validated(self.source, index) or self._has_same_bytes(index))
        ):
            return None
        index.cache_key = self.key
        return index

    def _has_same_bytes(self, index: Cacheable) -> bool:
        source = self.source
        # Under the same stamp, another validator means another head.
        if index.validator and source.validator:
            return False
        return index.identity == (identity_of(source) if source.validator else self.identity) and (
            source.has_strong_version or has_headers(source, index.headers)
        )


@contextmanager
def indexing(source: Source) -> Iterator[None]:
    """Around an open, and its halt: turns its failures into OpenErrors."""
    try:
        with source.storage.keeping():
            yield
    except (MediaError, MemoryError) as error:
        raise open_error(source.name, error) from None


def uses_cache(choice: object) -> bool:
    """An index of a reader that kept off the disk does so too."""
    return choice.uses_cache if isinstance(choice, Index) else choice not in (False, None)


def obtain_index(
    source: Source, choice: Choice, stream_index: int | None, scan: str = "auto"
) -> Index:
    with indexing(source), Halt() as halt:
        if choice not in (False, None, True, "auto"):
            index = _passed(source, choice, stream_index)
            is_known = index.identity.digest != NO_DIGEST or is_validated(source, index)
            if (
                is_known
                and index.rules == RULES_VERSION
                and not (index.is_quick and scan == "full")
            ):
                return _adopted(source, index, stream_index)
            # The caller had a full index, or asks for one.
            stream_index = None if index.stream.is_default else index.stream.number
            scan = "quick" if index.is_quick and scan != "full" else "full"
        return _find_or_build(
            Lookup(source, stream_index, uses_cache(choice), scan), halt, stream_index
        )


def _adopted(source: Source, passed: Index, stream_index: int | None) -> Index:
    index = passed.for_another_reader()
    if index.is_quick and index.uses_cache:
        # Where the full index is to go, should it be needed.
        what = None if index.stream.is_default and stream_index is None else index.stream.number
        index.cache_key = cache_key(source, index.identity, what)
    return index


def _load_cached(name: str, data: bytes) -> Index | None:
    with suppress(OpenError):
        index = Index.from_bytes(data, f"the cached index of {name}")
        return index if index.rules == RULES_VERSION else None
    return None


def _find_or_build(lookup: Lookup, halt: Halt, stream_index: int | None) -> Index:
    source = lookup.source
    if index := lookup.check(recent.recall(lookup.file)):
        cache.renew(lookup.file.path, lookup.file.modified)
        return index
    if index := lookup.find(partial(_load_cached, source.name)):
        return recent.remember(lookup.file, index)
    arguments = source.storage, halt, lookup.identity, stream_index
    if not (index := list_index(*arguments) if lookup.may_be_quick else None):
        with source.scanning():
            index = build_index(*arguments)
    halt.raise_if_stopped()
    _sign(source, index)
    index.cache_key, index.uses_cache = lookup.key, bool(lookup.key)
    if lookup.key and (source.is_worth_caching or not index.stream.setup.entries_proven):
        store(source, index, lookup.key)
        # A cache that cannot be written must not cost a scan for each clip.
        if recent.file_at(lookup.file.path) == lookup.file:
            index.stamp = source.stamp()
            recent.remember(lookup.file, index)
    return index


def complete_index(source: Source, halt: Halt, quick: Index) -> Index:
    """The full index for a quick one. It takes that one's place in the cache."""
    with source.scanning():
        index = build_index(source.storage, halt, quick.identity, quick.stream.number)
    halt.raise_if_stopped()
    store(source, index, quick.cache_key).uses_cache = quick.uses_cache
    if not np.array_equal(index.table.row, quick.table.row):
        raise MediaError(MISLISTED, Kind.MISLISTED)
    return index


def _may_fit(source: Source, index: Index) -> bool:
    """One without a digest is not used for another source, but is no mistake if it is a copy's."""
    if index.identity.digest == NO_DIGEST and not is_validated(source, index):
        return index.identity.size == source.storage.size and has_headers(source, index.headers)
    return fits(source, index)


def _passed(source: Source, choice: Choice, stream_index: int | None) -> Index:
    if not isinstance(choice, Index | str | os.PathLike):
        raise TypeError(f'index must be "auto", False, a FrameIndex or a path; not {choice!r}')
    if isinstance(choice, Index):
        index = choice
    elif not os.path.isdir(choice):
        index = recent.load(choice)
    elif found := find_in(Path(choice), source, stream_index):
        return found
    else:
        missing = MediaError(f"the folder {choice} holds no index that fits it", Kind.NO_INDEX)
        raise open_error(source.name, missing)
    if not _may_fit(source, index):
        cause = f"{index.name} does not fit: it is another file's"
        raise open_error(source.name, MediaError(cause, Kind.CHANGED))
    if stream_index not in (None, index.stream.number):
        cause = f"{index.name} does not fit: it is of stream {index.stream.number}"
        raise open_error(source.name, cause)
    return index
