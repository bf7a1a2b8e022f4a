"""The index as an object of its own, which can be saved and travel with a dataset."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.halt import Halt
from pydecode.errors import MediaError, open_error, read_error
from pydecode.index.folder import save_in
from pydecode.index.index import Index
from pydecode.index.obtain import complete_index, obtain_index
from pydecode.source.base import Recipe
from pydecode.source.opening import Source, open_recipe


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class FrameIndex:
    """Where each frame of one video stream is, when it is shown, and what it depends on.

    Get one from `VideoReader.frame_index` or `FrameIndex.load`, and pass it as `index=`.
    """

    def __init__(
        self,
        inner: Index,
        source: Source | None = None,
        complete: Callable[[], Index | None] | None = None,
    ) -> None:
        """A quick index completes itself: through its reader, or else from the source."""
        self._inner, self._complete = inner, complete and weakref.WeakMethod(complete)
        source = source if inner.is_quick else None
        self._recipe: Recipe | None = source.recipe if source else None
        self._is_public = bool(source and source.is_public)

    def __len__(self) -> int:
        return len(self._inner)

    def __repr__(self) -> str:
        return f"<FrameIndex of {len(self)} frames, {self._inner.stream.duration:.3f} s>"

    def __getstate__(self) -> dict[str, Any]:
        """It holds neither a credential nor a video's bytes."""
        inner = self._full() if self._recipe and self._recipe[0] == "bytes" else self._inner
        state = {"version": 1, "index": inner.to_bytes(), "name": inner.name}
        return state | {"uses_cache": inner.uses_cache, "source": self._is_public and self._recipe}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._inner, self._complete = Index.from_bytes(state["index"], state["name"]), None
        self._inner.uses_cache, self._recipe = state["uses_cache"], state["source"] or None
        self._is_public = True

    def _full(self) -> Index:
        if self._inner.is_quick:
            complete = self._complete and self._complete()
            self._inner, self._recipe = (complete and complete()) or self._scan(), None
        return self._inner

    def _scan(self) -> Index:
        if self._recipe is None:
            cause = "it is a quick index, and does not know its video; pass it to a reader first"
            raise open_error(self._inner.name, cause)
        source = open_recipe(self._recipe)
        with closing(source.storage):
            quick = obtain_index(source, self._inner, None)
            try:
                with Halt() as halt:
                    return complete_index(source, halt, quick) if quick.is_quick else quick
            except (MediaError, MemoryError) as error:
                raise read_error(source.name, error) from None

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
        """Write to a file; or into a folder, named so that `index=folder` finds it."""
        full, target = self._full(), Path(path)
        if os.fspath(path).endswith((os.sep, "/")):
            target.mkdir(parents=True, exist_ok=True)
        return save_in(target, full) if target.is_dir() else full.save(target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameIndex:
        return cls(Index.load(path))


IndexChoice = FrameIndex | str | os.PathLike[str] | bool | None


def unwrap(choice: Any) -> Any:
    """A FrameIndex's own `Index`. Anything else stays as it is."""
    return choice._inner if isinstance(choice, FrameIndex) else choice
