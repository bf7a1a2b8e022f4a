"""Tell whether a picture is a given frame, in a way that forgives rounding and scalers."""

from __future__ import annotations

import hashlib
import importlib
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.footage import CACHE

Thumbnails = NDArray[np.float32]

GRID = 16  # Divides the usual picture sizes, so that blocks line up across them.
COLOUR_LIMIT = 4.0  # Mean difference of block averages, in 8-bit levels.
NEIGHBOUR_MARGIN = 0.5  # How much better a neighbouring frame may match.


def sequential_decode(path: Path, **options: object) -> NDArray[np.uint8]:
    """Return every frame from the ffmpeg program, by the same oracle that the tests use."""
    return np.asarray(importlib.import_module("tests.oracle").reference_frames(path, **options))


def thumbnail(frame: NDArray[Any]) -> Thumbnails:
    """Average over a fixed grid, which hides rounding but not motion or damage."""
    height, width = frame.shape[:2]
    ys, xs = (np.unique(np.arange(GRID + 1) * size // GRID) for size in (height, width))
    bands = [frame[top:end].mean(0, np.float32) for top, end in pairwise(ys)]
    return np.asarray(np.add.reduceat(bands, xs[:-1], 1) / np.diff(xs)[:, None], np.float32)


def reference_thumbnails(path: Path) -> Thumbnails:
    """Return a thumbnail of each frame of a long video, and keep them for the next run."""
    status = path.stat()
    key = repr((path.name, status.st_size, status.st_mtime_ns, GRID)).encode()
    kept = CACHE / "thumbnails" / f"{hashlib.sha256(key).hexdigest()[:16]}.npy"
    if not kept.exists():
        small = sequential_decode(path, size=(6 * GRID, 6 * GRID), interpolation="area")
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(".part.npy")
        np.save(partial, np.stack([thumbnail(frame) for frame in small]))
        partial.replace(kept)
    return np.asarray(np.load(kept))


def difference(found: Thumbnails, index: int, reference: Thumbnails) -> str | None:
    """Say how a thumbnail fails to be frame `index` of the reference, if it does."""
    first = max(index - 2, 0)
    distances = np.abs(reference[first : index + 3] - found).mean((1, 2, 3))
    own = distances[index - first]
    if own > distances.min() + NEIGHBOUR_MARGIN:
        return f"frame {index} looks more like frame {first + distances.argmin()}"
    if not own <= COLOUR_LIMIT:
        return f"frame {index} is {own:.1f} levels from ffmpeg's"
    return None
