"""Opening and reading a video for a command, with progress bars."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.limits import MAX_PIXELS
from pydecode._read.core import Video
from pydecode._read.filling import Settings
from pydecode._read.prefetch import map_ahead
from pydecode.cli.terminal import UsageError, complain, counted, progress
from pydecode.index.store import IndexChoice
from pydecode.source.listing import base_name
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


def file_name(video: Video) -> PurePath:
    return PurePath(base_name(video.name))


def prepare(video: Video, arguments: Namespace, width: int, height: int, on_error: str) -> Settings:
    if width * height > MAX_PIXELS:
        raise UsageError(f"{width}x{height} passes the limit of {MAX_PIXELS:,} pixels")
    return video.prepare(arguments.device, size=(height, width), on_error=on_error)


def split(frames: NDArray[np.int64], width: int, height: int) -> Iterator[list[int]]:
    size = min(max(BATCH_BYTES // (3 * width * height), 1), MAX_BATCH_FRAMES)
    return (frames[at : at + size].tolist() for at in range(0, len(frames), size))


def read_frames(
    video: Video, settings: Settings, frames: NDArray[np.int64]
) -> Generator[Any, None, None]:
    """Yield the frames one by one, in bounded memory."""
    batches = split(frames, settings.conversion.width, settings.conversion.height)
    with progress("Reading", len(frames), " frames") as bar:
        for batch in map_ahead(partial(video.read, settings=settings, output="numpy"), batches):
            for frame in np.asarray(batch):
                yield frame
                bar.update()


def describe_loss(lost: list[int]) -> str:
    """Such as "5 frames lost to damage (3, 10-13)"."""
    runs = np.split(lost, np.flatnonzero(np.diff(lost) > 1) + 1)
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:5]]
    listing = ", ".join(names + ["..."] * (len(runs) > 5))
    return f"{counted(len(lost), 'frame')} lost to damage ({listing})"


def warn_of_substitutes(video: Video) -> None:
    if lost := sorted(video.substituted):
        complain(f"{video.name}: substituted for {describe_loss(lost)}")
