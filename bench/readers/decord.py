"""decord. Its arrays are left as they come, because `asnumpy` copies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import decord
import numpy as np
from numpy.typing import NDArray

from bench.readers.base import Reader, Settings


class Decord(Reader):
    def __init__(self, path: Path | str, settings: Settings) -> None:
        side = settings.side or -1
        self._video = decord.VideoReader(
            str(path), width=side, height=side, num_threads=settings.threads
        )

    @classmethod
    def version(cls) -> str:
        return str(decord.__version__)

    def __len__(self) -> int:
        return len(self._video)

    def frame(self, index: int) -> Any:
        return self._video[index]

    def batch(self, indices: Sequence[int]) -> Any:
        return self._video.get_batch(indices)

    @staticmethod
    def as_numpy(frames: Any) -> NDArray[Any]:
        return np.asarray(frames.asnumpy() if hasattr(frames, "asnumpy") else frames)

    @staticmethod
    def as_tensor(frames: Any) -> Any:
        return decord.bridge.torchdl.to_torch(frames)
