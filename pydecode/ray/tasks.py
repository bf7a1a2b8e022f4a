"""What the workers do: index and split videos, then decode the pieces. Needs no Ray."""

from __future__ import annotations

import logging
import pickle
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from pydecode._base.arguments import lenient_integer
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import as_context, cpu
from pydecode.errors import LostFrameError, OpenError, TimeError
from pydecode.index.frame_index import IndexChoice
from pydecode.index.index import Index
from pydecode.ray.split import split_at_entry_points
from pydecode.sampling import Sampling
from pydecode.source.listing import shown
from pydecode.source.remote.outage import is_shortage, patiently

POLICIES = ("raise", "skip", "repeat", "black")

logger = logging.getLogger("pydecode.ray")

# Columns by name.
RowBatch = dict[str, Any]


class Job:
    """No dataclass: Ray would write its fields, credentials included, into its event log."""

    def __init__(
        self,
        sampling: Sampling,
        on_error: str,
        packets_per_task: int,
        batch_bytes: int,
        reader_options: Mapping[str, Any],
    ) -> None:
        self.sampling, self.on_error = sampling, on_error
        self.packets_per_task, self.batch_bytes = packets_per_task, batch_bytes
        self.reader_options = reader_options


def plan_videos(videos: RowBatch, job: Job) -> Iterator[RowBatch]:
    """From rows of "path" and "location" to rows of "piece"."""
    for path, location in zip(videos["path"], videos["location"], strict=True):
        try:
            pieces = _plan(str(path), str(location), job)
        except OpenError as error:
            if job.on_error == "raise" or is_shortage(error):
                raise
            logger.warning("Skipping %s: %s", shown(path), error)
            continue
        if pieces:
            # As objects, because NumPy's own bytes type drops zeros at the end.
            yield {"piece": np.array(pieces, object)}


def _open(location: str, job: Job, index: IndexChoice | Index) -> Video:
    options = {k: v for k, v in job.reader_options.items() if k in ("storage_options", "scan")}
    return patiently(partial(Video.open, location, index, **options))


def _prepare(video: Video, job: Job, ctx: Any) -> Settings:
    options, on_error = job.reader_options, "black" if job.on_error == "skip" else job.on_error
    height, width = (lenient_integer(side, options.get(side, -1)) for side in ("height", "width"))
    threads = options.get("num_threads", 0)
    return video.prepare(as_context(ctx), options.get("format"), (height, width), threads, on_error)


def _plan(path: str, location: str, job: Job) -> list[bytes]:
    try:
        with _open(location, job, job.reader_options.get("index", "auto")) as video:
            _prepare(video, job, cpu())
            frames = job.sampling.frames(video)
        index = video.index
    except TimeError as error:
        logger.warning("No frames from %s: %s", shown(path), error)
        return []
    except ValueError as error:
        raise ValueError(f"{shown(path)}: {error}") from error
    # The index travels with each piece. An object that this worker owned would die with it.
    packed = index.to_bytes(), index.name, index.uses_cache
    pieces = split_at_entry_points(index.table, frames, job.packets_per_task)
    return [pickle.dumps((path, location, packed, piece)) for piece in pieces]


def decode_pieces(pieces: RowBatch, job: Job) -> Iterator[RowBatch]:
    """From rows of "piece" to rows of frames, the same ones if Ray runs it again."""
    for piece in pieces["piece"]:
        path, location, (data, name, uses_cache), frames = pickle.loads(piece)
        index = Index.from_bytes(data, name)
        index.uses_cache = uses_cache
        # The video opened once, so a failure now is this node's, and no policy may hide it.
        with _open(location, job, index) as video:
            settings = _prepare(video, job, job.reader_options.get("ctx", cpu()))
            size = max(job.batch_bytes // settings.conversion.frame_bytes, 1)
            for at in range(0, len(frames), size):
                yield from _read(video, settings, path, frames[at : at + size], job.on_error)
            if lost := sorted(video.substituted):
                logger.warning(
                    "%s: %d frames from %d to %d are damaged (on_error=%r)",
                    shown(path),
                    len(lost),
                    lost[0],
                    lost[-1],
                    job.on_error,
                )


class PieceDecoder:
    """`decode_pieces` as an actor."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self, pieces: RowBatch) -> Iterator[RowBatch]:
        yield from decode_pieces(pieces, self.job)


def _read(
    video: Video, settings: Settings, path: str, frames: Any, on_error: str
) -> Iterator[RowBatch]:
    try:
        pixels = np.asarray(patiently(partial(video.read, frames.tolist(), settings, "numpy")))
    except LostFrameError as error:
        if on_error == "raise":
            raise
        logger.warning("Skipping frames %d to %d: %s", frames[0], frames[-1], error)
        return
    if on_error == "skip" and (lost := np.isin(frames, list(video.substituted))).any():
        pixels, frames = pixels[~lost], frames[~lost]
    if len(frames):
        yield {
            "frame": pixels,
            "path": np.full(len(frames), path, object),
            "frame_index": frames,
            "time": video.index.times[frames],
        }
