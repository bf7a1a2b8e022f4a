"""What the workers do: index and split videos, then decode the pieces. Needs no Ray."""

from __future__ import annotations

import logging
import pickle
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from pydecode.context import cpu
from pydecode.errors import LostFrameError, OpenError, TimeError
from pydecode.format import FrameFormat, Orientation, plan_conversion
from pydecode.ray.split import split_at_entry_points
from pydecode.sampling import Sampling
from pydecode.source.listing import shown
from pydecode.source.remote.outage import is_shortage, patiently
from pydecode.video import VideoReader

POLICIES = ("raise", "skip", "repeat", "black")

logger = logging.getLogger("pydecode.ray")

# Columns by name.
Batch = dict[str, Any]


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


def plan_videos(videos: Batch, job: Job) -> Iterator[Batch]:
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


def _plan(path: str, location: str, job: Job) -> list[bytes]:
    try:
        options = {**job.reader_options, "ctx": cpu()}
        with patiently(partial(VideoReader, location, **options)) as reader:
            index = reader.frame_index
        frames = job.sampling.frames(index, shown(path))
    except TimeError as error:
        logger.warning("No frames from %s: %s", shown(path), error)
        return []
    except ValueError as error:
        raise ValueError(f"{shown(path)}: {error}") from error
    # The index travels with each piece. An object that this worker owned would die with it.
    packed = pickle.dumps(index)
    pieces = split_at_entry_points(index._table, frames, job.packets_per_task)
    return [pickle.dumps((path, location, packed, piece)) for piece in pieces]


def decode_pieces(pieces: Batch, job: Job) -> Iterator[Batch]:
    """From rows of "piece" to rows of frames, the same ones if Ray runs it again."""
    for piece in pieces["piece"]:
        path, location, packed, frames = pickle.loads(piece)
        index = pickle.loads(packed)
        on_error = "black" if job.on_error == "skip" else job.on_error
        options = {**job.reader_options, "index": index, "on_error": on_error, "output": "numpy"}
        # The video opened once, so a failure now is this node's, and no policy may hide it.
        with patiently(partial(VideoReader, location, **options)) as reader:
            size = max(job.batch_bytes // _frame_bytes(reader, options), 1)
            for at in range(0, len(frames), size):
                yield from _read(reader, path, frames[at : at + size], job.on_error)
            if lost := reader.stats.substituted:
                logger.warning(
                    "%s: %d frames from %d to %d are damaged (on_error=%r)",
                    shown(path),
                    len(lost),
                    lost[0],
                    lost[-1],
                    job.on_error,
                )


def _frame_bytes(reader: VideoReader, options: Mapping[str, Any]) -> int:
    upright = reader.metadata.height, reader.metadata.width
    asked = options.get("height", -1), options.get("width", -1)
    frame_format = options.get("format") or FrameFormat()
    return plan_conversion(frame_format, Orientation(), upright, asked).frame_bytes


def _read(reader: VideoReader, path: str, frames: Any, on_error: str) -> Iterator[Batch]:
    try:
        pixels = np.asarray(patiently(partial(reader.get_batch, frames)))
    except LostFrameError as error:
        if on_error == "raise":
            raise
        logger.warning("Skipping frames %d to %d: %s", frames[0], frames[-1], error)
        return
    if on_error == "skip" and (lost := np.isin(frames, reader.stats.substituted)).any():
        pixels, frames = pixels[~lost], frames[~lost]
    if len(frames):
        yield {
            "frame": pixels,
            "path": np.full(len(frames), path, object),
            "frame_index": frames,
            "time": reader.frame_index.times[frames],
        }
