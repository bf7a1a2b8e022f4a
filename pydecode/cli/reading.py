"""Opening and reading a video for a command, with progress bars."""

from __future__ import annotations

import sys

import numpy as np
from numpy.typing import NDArray

from pydecode._read.loops import Batches
from pydecode._read.video import Video
from pydecode.cli.terminal import counted, progress
from pydecode.index.frame_index import IndexChoice
from pydecode.source.opening import Source, open_source

BATCH_BYTES = 2**26
MAX_BATCH_FRAMES = 256


def open_video(
    uri: str | Source, index: IndexChoice, stream: int | None, scan: str, shows_bar: bool = True
) -> Video:
    if not (shows_bar and sys.stderr.isatty()):
        return Video.open(uri, index, stream, scan=scan)
    source = open_source(uri)
    with progress("Scanning", source.storage.size, "B", unit_scale=True) as bar:

        def advance(count: int) -> None:
            bar.update(min(count, source.storage.size - bar.n))

        return Video.open(source, index, stream, scan=scan, progress=advance)


def split(frames: NDArray[np.int64], width: int, height: int, jobs: int = 1) -> Batches:
    """Into batches. The `jobs` that run at once share the memory for one."""
    size = min(max(BATCH_BYTES // (3 * width * height * jobs), 1), MAX_BATCH_FRAMES)
    return Batches(frames, size)


def describe_loss(lost: list[int]) -> str:
    """Such as "5 frames lost to damage (3, 10-13)"."""
    runs = np.split(lost, np.flatnonzero(np.diff(lost) > 1) + 1)
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:5]]
    listing = ", ".join(names + ["..."] * (len(runs) > 5))
    return f"{counted(len(lost), 'frame')} lost to damage ({listing})"
