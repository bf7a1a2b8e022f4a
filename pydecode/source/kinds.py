"""What a caller may pass as a video."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Protocol

from pydecode._base.arguments import natural_number
from pydecode.source.base import Source
from pydecode.source.remote import urls


class FileObject(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Array(Protocol):
    """A NumPy array or a torch tensor of uint8, with one axis."""

    @property
    def ndim(self) -> int: ...


@dataclass(frozen=True)
class ByteRange:
    """A video that lies inside a larger file, such as a member of a tar shard.

    Args:
        source: That file: a path, a URL, bytes, or a file object that can seek.
        offset: The video's first byte in it.
        size: The video's length in bytes.
    """

    source: Uri
    offset: int
    size: int

    def __post_init__(self) -> None:
        for name in ("offset", "size"):
            object.__setattr__(self, name, natural_number(name, getattr(self, name)))

    def __repr__(self) -> str:
        return shown_name(self)


def shown_name(uri: object) -> str:
    """Without a URL's credentials, or the bytes themselves."""
    if isinstance(uri, ByteRange):
        return part_name(shown_name(uri.source), uri.offset, uri.size)
    if isinstance(uri, Source):
        return uri.name
    name = os.fsdecode(uri) if isinstance(uri, str | os.PathLike) else type(uri).__name__
    return urls.shown(name) if urls.is_url(name) else name


def part_name(whole: str, offset: int, size: int) -> str:
    return f"{whole}[{offset}:{offset + size}]"


Uri = str | os.PathLike[str] | bytes | bytearray | memoryview | FileObject | Array | ByteRange
