"""Turning what the user passes as `uri` into bytes that can be read at any offset."""

from __future__ import annotations

import copyreg
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydecode._ext.demuxing.storage import PartStorage
from pydecode.errors import open_error
from pydecode.source.base import QUICK_LOCAL_BYTES, Recipe, Source
from pydecode.source.file_objects import open_lazily, open_whole, read_whole
from pydecode.source.files import is_remote, local_path, open_path
from pydecode.source.kinds import ByteRange, Uri
from pydecode.source.memory import bytes_of_array, open_bytes
from pydecode.source.ranges import cut
from pydecode.source.remote.opening import open_url

__all__ = [
    "QUICK_LOCAL_BYTES",
    "Source",
    "Uri",
    "is_remote",
    "local_path",
    "open_from_start",
    "open_recipe",
    "open_source",
    "reusable",
]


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
        source = open_url(text, options) if is_remote(text) else open_path(local_path(text))
    elif isinstance(uri, bytes | bytearray | memoryview):
        source = open_bytes(bytes(uri), None)
    elif isinstance(uri, ByteRange):
        source = cut(open_from_start(uri.source, storage_options), uri.offset, uri.size)
    elif not hasattr(uri, "read"):
        source = open_bytes(bytes_of_array(uri), None)
    else:
        source = open_lazily(uri, None) if lazy else open_whole(uri)
    if not source.storage.size:
        source.storage.close()
        raise open_error(source.name, "it is empty")
    return source


def open_from_start(uri: Uri, storage_options: Mapping[str, Any] | None) -> Source:
    """Offsets in a file object count from its start, wherever an archive's reader has left it."""
    if hasattr(uri, "read"):
        return open_lazily(uri, 0)
    return open_source(uri, False, storage_options)


def open_recipe(recipe: Recipe) -> Source:
    """Pickles hold recipes, so their forms must stay as they are."""
    match recipe:
        case "path", path:
            return open_path(path)
        case "bytes", data, name:
            return open_bytes(data, name)
        case "file_object", file, start:
            return open_lazily(file, start)
        case "url", url, options, version:
            return open_url(url, options, version)
        case "range", whole, offset, size:
            return cut(open_recipe(whole), offset, size)
    raise ValueError(f"there is no such kind of source: {recipe[0]!r}")


copyreg.pickle(Source, lambda source: (open_recipe, (source.recipe,)))


class _Shared:
    """A lazy file object for several readers. All start where it stood when it was passed."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def open(self) -> Source:
        whole = self.source.storage
        return replace(self.source, storage=PartStorage(whole, 0, whole.size, False))


def reusable(uri: Uri, lazy: bool = False) -> Any:
    """For a video that is opened more than once: a file object can be read only once."""
    if not hasattr(uri.source if isinstance(uri, ByteRange) else uri, "read"):
        return uri
    is_lazy = lazy or isinstance(uri, ByteRange)
    return _Shared(open_source(uri, True)) if is_lazy else read_whole(uri)
