"""The stored form of an index. docs/frame-index.md describes it."""

from __future__ import annotations

import json
import operator
import struct
import typing
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode.limits import MAX_PACKETS

MAGIC = b"\x89PDX\r\n\x1a\n"
FORMAT_VERSION = 1
SUFFIX = ".pdx"
# Magic, format version, bytes of the header, the video's size, the video's digest.
PREAMBLE = struct.Struct("<8sIIQ16s")
CHECKSUM = struct.Struct("<I")
MAX_HEADER_BYTES = 2**30

# For each earlier format version: what turns its header into one of the next version.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}


class FormatError(Exception):
    """The bytes are no index that this release can read. The text is the cause alone."""


class Identity(typing.NamedTuple):
    """What tells one video from another."""

    size: int
    digest: bytes


class Checksum(typing.NamedTuple):
    """Of a range of the container's headers."""

    start: int
    stop: int
    crc: int


def _pack_column(values: NDArray[Any], is_hasty: bool) -> bytes:
    """Differences, split into byte planes, are mostly zeros."""
    words = values.view(f"u{values.itemsize}")
    steps = words.astype(f"<u{values.itemsize}")
    steps[1:] -= words[:-1]
    planes = steps.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE if is_hasty else zlib.Z_DEFAULT_STRATEGY)
    return packer.compress(planes) + packer.flush()


def _inflate(data: bytes | memoryview, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        result = inflater.decompress(data, limit + 1)
    except zlib.error as error:
        raise FormatError(f"it is damaged ({error})") from None
    if not inflater.eof or len(result) > limit:
        raise FormatError("a part of it has the wrong length")
    return result


def pack(
    identity: Identity,
    header: dict[str, Any],
    columns: dict[str, NDArray[Any]],
    is_hasty: bool = False,
) -> bytes:
    """With `is_hasty`, time counts for more than size."""
    blobs = {name: _pack_column(values, is_hasty) for name, values in columns.items()}
    listing = [[name, len(columns[name]), len(blob)] for name, blob in blobs.items()]
    text = zlib.compress(json.dumps({**header, "columns": listing}).encode(), 1)
    preamble = PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text), *identity)
    body = b"".join([preamble, text, *blobs.values()])
    return body + CHECKSUM.pack(zlib.crc32(body))


def peek_identity(start: bytes) -> Identity | None:
    """Read the video's identity from an index's first PREAMBLE.size bytes."""
    if len(start) < PREAMBLE.size or not start.startswith(MAGIC):
        return None
    return Identity(*PREAMBLE.unpack_from(start)[3:])


class Unpacked:
    """A checked index. Columns are inflated only when asked for, so that opening is quick."""

    def __init__(self, data: bytes) -> None:
        identity = peek_identity(data)
        if identity is None:
            raise FormatError("it is not a pydecode index")
        _, version, header_bytes, _, _ = PREAMBLE.unpack_from(data)
        if version > FORMAT_VERSION:
            raise FormatError(f"it has format version {version}, from a newer release of pydecode")
        if version < FORMAT_VERSION and version not in MIGRATIONS:
            raise FormatError(f"it is damaged: no release wrote format version {version}")
        body = memoryview(data)[: -CHECKSUM.size]
        if CHECKSUM.pack(zlib.crc32(body)) != data[-CHECKSUM.size :]:
            raise FormatError("it is damaged or cut short: its checksum is wrong")
        self.data, self.identity = data, identity
        self._blobs: dict[str, tuple[int, memoryview]] = {}
        at = PREAMBLE.size + header_bytes
        try:
            self.header = json.loads(_inflate(body[PREAMBLE.size : at], MAX_HEADER_BYTES))
            for step in range(version, FORMAT_VERSION):
                self.header = MIGRATIONS[step](self.header)
            for name, count, size in self.header["columns"]:
                self._blobs[name] = operator.index(count), body[at : at + size]
                at += size
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise FormatError(f"its header is malformed ({error!r:.80})") from None

    def column(self, name: str, kind: str) -> NDArray[Any]:
        dtype = np.dtype(kind)
        count, blob = self._blobs.get(name, (-1, memoryview(b"")))
        data = _inflate(blob, count * dtype.itemsize) if 0 <= count <= 2 * MAX_PACKETS else b""
        if len(data) != count * dtype.itemsize:
            raise FormatError(f"its column {name!r} is missing or has the wrong length")
        steps = np.empty((count, dtype.itemsize), np.uint8)
        planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, count)
        for place, plane in enumerate(planes):
            steps[:, place] = plane
        words = steps.view(f"<u{dtype.itemsize}").cumsum(dtype=f"u{dtype.itemsize}")
        return words != 0 if dtype.kind == "b" else words.view(dtype)
