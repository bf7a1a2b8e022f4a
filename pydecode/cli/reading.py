"""Opening and reading a video for a command, with progress bars."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.storage import CallbackStorage
from pydecode._read.prefetch import map_ahead
from pydecode.cli.terminal import complain, counted, progress
from pydecode.index.frame_index import FrameIndex
from pydecode.index.store import IndexChoice, obtain_index
from pydecode.metadata import Metadata, describe
from pydecode.source.listing import base_name
from pydecode.source.opening import Source, Uri, open_source
from pydecode.video import VideoReader

BATCH_BYTES = 2**26
MAX_BATCH_FRAMES = 256


@dataclass(frozen=True)
class Video:
    """Indexed, so that a reader's size can depend on the metadata."""

    source: Source
    index: FrameIndex

    @property
    def metadata(self) -> Metadata:
        return describe(self.index._stream)

    @property
    def file_name(self) -> PurePath:
        return PurePath(base_name(self.source.name))

    def reader(self, **options: Any) -> VideoReader:
        """Readers share the file, so closing one closes it for all."""
        return VideoReader(cast(Uri, self.source), index=self.index, output="numpy", **options)


def index_source(
    source: Source, choice: IndexChoice, stream: int | None, shows_bar: bool
) -> FrameIndex:
    if not (shows_bar and sys.stderr.isatty()):
        return obtain_index(source, choice, stream)
    with progress("Scanning", source.storage.size, "B", unit_scale=True) as bar:

        def read_range(offset: int, count: int) -> bytes:
            data = source.storage.read(offset, count)
            bar.update(min(len(data), source.storage.size - bar.n))
            return data

        watched = replace(source, storage=CallbackStorage(read_range, source.storage.size))
        return obtain_index(watched, choice, stream)


@contextmanager
def open_video(uri: str, arguments: Namespace, shows_bar: bool = True) -> Iterator[Video]:
    source = open_source(uri)
    with closing(source.storage):
        yield Video(source, index_source(source, arguments.index, arguments.stream, shows_bar))


def split(frames: NDArray[np.int64], width: int, height: int) -> Iterator[NDArray[np.int64]]:
    size = min(max(BATCH_BYTES // (3 * width * height), 1), MAX_BATCH_FRAMES)
    return (frames[at : at + size] for at in range(0, len(frames), size))


def read_frames(
    reader: VideoReader, frames: NDArray[np.int64], width: int, height: int
) -> Generator[Any, None, None]:
    """Yield the frames one by one, in bounded memory."""
    with progress("Reading", len(frames), " frames") as bar:
        for batch in map_ahead(reader.get_batch, split(frames, width, height)):
            for frame in np.asarray(batch):
                yield frame
                bar.update()


def describe_loss(lost: tuple[int, ...]) -> str:
    """Such as "5 frames lost to damage (3, 10-13)"."""
    runs = np.split(lost, np.flatnonzero(np.diff(lost) > 1) + 1)
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:5]]
    listing = ", ".join(names + ["..."] * (len(runs) > 5))
    return f"{counted(len(lost), 'frame')} lost to damage ({listing})"


def warn_of_substitutes(video: Video, reader: VideoReader) -> None:
    if lost := reader.stats.substituted:
        complain(f"{video.source.name}: substituted for {describe_loss(lost)}")
