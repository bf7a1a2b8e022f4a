"""video_reader-rs, left to choose between seeking and decoding straight through."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.readers.base import Reader, Settings

DISTRIBUTION = importlib.metadata.distribution("video-reader-rs")


def _load_bundled_libraries() -> None:
    """The wheel's libraries cannot find each other, so load each once its own needs are in."""
    waiting = set(Path(str(DISTRIBUTION.locate_file("video_reader_rs.libs"))).glob("*.so*"))
    for _ in range(len(waiting)):
        for library in sorted(waiting):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(library))
                waiting.remove(library)


_load_bundled_libraries()
video_reader = importlib.import_module("video_reader")


class VideoReaderRs(Reader):
    def __init__(self, path: Path | str, settings: Settings) -> None:
        self._video = video_reader.PyVideoReader(
            str(path),
            threads=settings.threads,
            target_width=settings.side,
            target_height=settings.side,
        )

    @classmethod
    def version(cls) -> str:
        return DISTRIBUTION.version

    def __len__(self) -> int:
        return len(self._video)

    def frame(self, index: int) -> Any:
        return self._video[index]

    def batch(self, indices: Sequence[int]) -> Any:
        return self._video.get_batch(list(indices))
