"""The index as an object of its own, which can be saved and travel with a dataset."""

from __future__ import annotations

import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode.index.inner import Index

_faces: weakref.WeakValueDictionary[int, FrameIndex] = weakref.WeakValueDictionary()


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class FrameIndex:
    """Where each frame of one video stream is, when it is shown, and what it depends on.

    Get one from `VideoReader.frame_index` or `FrameIndex.load`, and pass it as `index=`.
    """

    def __init__(self, inner: Index) -> None:
        self._inner = inner
        _faces.setdefault(id(inner), self)

    def __len__(self) -> int:
        return len(self._inner)

    def __repr__(self) -> str:
        return f"<FrameIndex of {len(self)} frames, {self._inner.stream.duration:.3f} s>"

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameIndex._from_bytes, (self._inner.to_bytes(), self._inner.name)

    @classmethod
    def _from_bytes(cls, data: bytes, name: str) -> FrameIndex:
        return cls(Index.from_bytes(data, name))

    @property
    def times(self) -> NDArray[np.float64]:
        """When each frame appears, in seconds from the first."""
        return _frozen(self._inner.times)

    @property
    def keyframes(self) -> NDArray[np.int64]:
        """The frames at which decoding can safely start."""
        return _frozen(self._inner.table.keyframes)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write to a file; or into an existing folder, named so that `index=folder` finds it."""
        return self._inner.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameIndex:
        return cls(Index.load(path))


def inner_index(index: FrameIndex) -> Index:
    return index._inner


def public_index(index: Index) -> FrameIndex:
    """The same one, for as long as anyone holds it."""
    return _faces.get(id(index)) or FrameIndex(index)
