"""Batches for libraries that give one frame at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.readers.base import Reader


class FramewiseReader(Reader):
    def batch(self, indices: Sequence[int]) -> Any:
        frames = None
        for slot in np.argsort(indices):
            frame = self.frame(indices[slot])
            if frames is None:
                frames = np.empty((len(indices), *frame.shape), np.uint8)
            frames[slot] = frame
        return frames
