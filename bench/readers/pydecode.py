"""pydecode with its default index handling, before and after its cache knows the video."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pydecode
from bench.readers.base import MEAN, STD, Reader, Settings

NORMALISED: dict[str, Any] = {"dtype": "float32", "layout": "CHW", "mean": MEAN, "std": STD}


def format_for(settings: Settings) -> pydecode.FrameFormat:
    return pydecode.FrameFormat(
        size=settings.side if settings.by_format else None,
        channels="bgr" if settings.bgr else "rgb",
        **(NORMALISED if settings.normalised else {}),
    )


class StoredIndex(Reader):
    def __init__(self, path: Path | str, settings: Settings) -> None:
        side = -1 if settings.by_format else settings.side or -1
        self._video = pydecode.VideoReader(
            path, width=side, height=side, num_threads=settings.threads, format=format_for(settings)
        )

    @classmethod
    def open_many(cls, paths: Sequence[Path], settings: Settings) -> Any:
        """Nothing is kept open: each call opens its paths."""
        return paths

    @classmethod
    def read_many(cls, opened: Any, settings: Settings, requests: Sequence[Sequence[int]]) -> Any:
        clips = map(pydecode.Clip, opened, requests)
        return pydecode.read_clips(clips, format=format_for(settings), num_threads=settings.threads)

    @classmethod
    def version(cls) -> str:
        return pydecode.__version__

    def __len__(self) -> int:
        return len(self._video)

    def frame(self, index: int) -> Any:
        return self._video[index]

    def batch(self, indices: Sequence[int]) -> Any:
        return self._video.get_batch(indices)

    def normalised_batch(self, indices: Sequence[int]) -> Any:
        return self._video.get_batch(indices)

    def sample(self, every: float, tolerance: float, exact: Sequence[int]) -> tuple[Any, Any]:
        frames = self._video.sample(every=every, tolerance=tolerance)
        return frames.indices, frames.data

    def forwards(self) -> Iterator[Any]:
        return iter(self._video)

    def backwards(self) -> Iterator[Any]:
        return reversed(self._video)

    def packets_decoded(self) -> int:
        return int(self._video.stats.packets)

    def close(self) -> None:
        self._video.close()


class ColdIndex(StoredIndex):
    """Each open indexes the video and stores its index, as a user's first open does."""

    @classmethod
    def prepare(cls, settings: Settings) -> None:
        # Found through the benchmark's own variable, so this cannot empty a user's cache.
        for path in Path(os.environ["BENCH_INDEX_CACHE"]).rglob("*"):
            if path.is_file():
                path.unlink()
