"""The index as an object of its own, which can be saved and travel with a dataset."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pydecode.errors import open_error
from pydecode.index.folder import save_in
from pydecode.index.inner import Index


class Completer(Protocol):
    """Knows a quick index's video."""

    def complete(self, quick: Index) -> Index: ...

    def for_pickle(self, quick: Index) -> tuple[Index, Completer | None]:
        """What a pickle is to hold."""


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class FrameIndex:
    """Where each frame of one video stream is, when it is shown, and what it depends on.

    Get one from `VideoReader.frame_index` or `FrameIndex.load`, and pass it as `index=`.
    """

    def __init__(self, inner: Index, completer: Completer | None = None) -> None:
        self._inner, self._completer = inner, completer

    def __len__(self) -> int:
        return len(self._inner)

    def __repr__(self) -> str:
        return f"<FrameIndex of {len(self)} frames, {self._inner.stream.duration:.3f} s>"

    def __reduce__(self) -> tuple[Any, ...]:
        inner, completer = self._inner, self._completer
        if completer:
            inner, completer = completer.for_pickle(inner)
        return FrameIndex._from_bytes, (inner.to_bytes(), inner.name, completer)

    @classmethod
    def _from_bytes(cls, data: bytes, name: str, completer: Completer | None = None) -> FrameIndex:
        return cls(Index.from_bytes(data, name), completer)

    def _full(self) -> Index:
        completer, inner = self._completer, self._inner
        if not inner.is_quick:
            return inner
        if completer is None:
            cause = "it is a quick index, and does not know its video; pass it to a reader first"
            raise open_error(inner.name, cause)
        self._inner, self._completer = completer.complete(inner), None
        return self._inner

    @property
    def times(self) -> NDArray[np.float64]:
        """When each frame appears, in seconds from the first."""
        return _frozen(self._inner.times)

    @property
    def durations(self) -> NDArray[np.float64]:
        """How long each frame is on screen, in seconds: until the next, or the video's end."""
        return _frozen(self._inner.durations)

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The bytes of each frame's packet; of both, if its fields have one each."""
        return _frozen(self._inner.sizes)

    @property
    def keyframes(self) -> NDArray[np.int64]:
        """The frames at which decoding can safely start. It completes a quick index."""
        return _frozen(self._full().table.keyframes)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write to a file; or into an existing folder, named so that `index=folder` finds it."""
        full, target = self._full(), Path(path)
        return save_in(target, full) if target.is_dir() else full.save(target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameIndex:
        return cls(Index.load(path))


def inner_index(index: FrameIndex) -> Index:
    return index._inner
