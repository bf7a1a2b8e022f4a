"""Videos in memory: bytes and arrays."""

from __future__ import annotations

from typing import Any

from pydecode._base.arguments import as_array
from pydecode._ext.demuxing.storage import MemoryStorage
from pydecode.source.base import Source


def name_by_size(size: int, file_name: object) -> str:
    return f"{size} bytes" + (f" of {file_name}" if isinstance(file_name, str) else "")


def open_bytes(data: bytes, file_name: object) -> Source:
    return Source(
        name_by_size(len(data), file_name),
        MemoryStorage(data),
        ("bytes", data, file_name if isinstance(file_name, str) else None),
        content=lambda: memoryview(data),
        is_worth_caching=False,
    )


def bytes_of_array(array: Any) -> bytes:
    if not (hasattr(array, "dtype") and hasattr(array, "shape")):
        raise TypeError(f"uri must be a path, a URL, bytes or a file object; not {array!r:.60}")
    if str(array.dtype).removeprefix("torch.") != "uint8" or len(array.shape) != 1:
        raise TypeError(
            "an array as uri must hold a file's bytes, as uint8 along one axis;"
            f" not {array.dtype} of shape {tuple(array.shape)}"
        )
    return as_array(array).tobytes()
