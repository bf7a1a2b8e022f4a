"""One timed piece of reading, as it runs inside a reader's process."""

from __future__ import annotations

import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.likeness import Thumbnails, thumbnail
from bench.readers.base import MEAN, STD, Reader, Settings

SAMPLE_INTERVAL = 10.0


class Access(Enum):
    BATCH = auto()
    SINGLES = auto()
    BY_TIME = auto()  # One frame every SAMPLE_INTERVAL seconds.
    # From the first requested frame to the last, one at a time. It keeps only those requested.
    LOOP = auto()
    # These two go through the whole video, and keep only the requested frames.
    FORWARDS = auto()
    BACKWARDS = auto()


@dataclass(frozen=True)
class Job:
    path: Path | str  # Or a URL.
    settings: Settings
    access: Access
    requests: Sequence[Sequence[int]]
    already_open: bool = False  # Otherwise each request opens the video, on the clock.
    tolerance: float = 0.0
    opens_once: bool = False  # On the clock, for all the requests.
    # Copies of the video, which take the requests in turn; one call reads from them all.
    copies: Sequence[Path] = ()


@dataclass
class Outcome:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    packets: int | None = None
    # Of each frame returned, in order.
    indices: list[int] = field(default_factory=list)
    shapes: set[tuple[int, ...]] = field(default_factory=set)
    thumbnails: list[Thumbnails] = field(default_factory=list)


def warm_up(adapter: type[Reader], job: Job) -> str | None:
    """Pay for lazy imports and first calls, let pydecode store its index, and tune the reader."""
    adapter.prepare(job.settings)
    if job.settings.normalised:
        import torch

        torch.set_num_threads(job.settings.threads)
    reader = adapter(job.path, job.settings)
    _batch(reader, job.settings, [0])
    reader.close()
    if job.copies:
        opened = adapter.open_many(job.copies, job.settings)
        adapter.read_many(opened, job.settings, [[0]] * len(job.copies))
    return adapter.tune(job.path, job.settings)


def run(adapter: type[Reader], job: Job) -> Outcome:
    """Time a job. Closing the video and looking at the frames are off the clock."""
    if job.copies:
        return _run_many(adapter, job)
    outcome = Outcome()
    groups = (
        [job.requests]
        if job.already_open or job.opens_once
        else [[request] for request in job.requests]
    )
    for requests in groups:
        adapter.prepare(job.settings)
        gc.collect(1)
        opened = adapter(job.path, job.settings) if job.already_open else None
        start, cpu_start = time.perf_counter(), time.process_time()
        reader = adapter(job.path, job.settings) if opened is None else opened
        answers = [_read(reader, job, request) for request in requests]
        outcome.seconds += time.perf_counter() - start
        outcome.cpu_seconds += time.process_time() - cpu_start
        if (packets := reader.packets_decoded()) is not None:
            outcome.packets = (outcome.packets or 0) + packets
        reader.close()
        del reader, opened
        for indices, frames in answers:
            _describe(outcome, indices, _pixels(adapter, job.settings, frames))
    return outcome


def _run_many(adapter: type[Reader], job: Job) -> Outcome:
    adapter.prepare(job.settings)
    outcome, opened = Outcome(), adapter.open_many(job.copies, job.settings)
    for first in range(0, len(job.requests), len(job.copies)):
        requests = job.requests[first : first + len(job.copies)]
        start, cpu_start = time.perf_counter(), time.process_time()
        batches = adapter.read_many(opened, job.settings, requests)
        outcome.seconds += time.perf_counter() - start
        outcome.cpu_seconds += time.process_time() - cpu_start
        for indices, frames in zip(requests, batches, strict=True):
            _describe(outcome, indices, _pixels(adapter, job.settings, frames))
    return outcome


def _batch(reader: Reader, settings: Settings, indices: Sequence[int]) -> Any:
    return reader.normalised_batch(indices) if settings.normalised else reader.batch(indices)


def _read(reader: Reader, job: Job, request: Sequence[int]) -> tuple[Sequence[int], Any]:
    match job.access:
        case Access.BATCH:
            return request, _batch(reader, job.settings, request)
        case Access.SINGLES:
            return request, [reader.frame(index) for index in request]
        case Access.BY_TIME:
            return reader.sample(SAMPLE_INTERVAL, job.tolerance, request)
        case Access.LOOP:
            span = range(request[0], request[-1] + 1)
            numbered = zip(span, map(reader.frame, span), strict=True)
        case Access.FORWARDS:
            numbered = zip(range(len(reader)), reader.forwards(), strict=True)
        case Access.BACKWARDS:
            numbered = zip(reversed(range(len(reader))), reader.backwards(), strict=True)
    kept = {index: frame for index, frame in numbered if index in request}
    return request, [kept[index] for index in request]


def _pixels(adapter: type[Reader], settings: Settings, frames: Any) -> Sequence[NDArray[Any]]:
    """Return HWC frames in 8-bit levels."""
    if isinstance(frames, list):
        return [adapter.as_numpy(frame)[..., :: -1 if settings.bgr else 1] for frame in frames]
    batch = adapter.as_numpy(frames)
    wanted = np.dtype(np.float32 if settings.normalised else np.uint8)
    if batch.dtype != wanted:
        raise TypeError(f"the batch is {batch.dtype}, not {wanted}")
    if settings.normalised:
        batch = (batch.transpose(0, 2, 3, 1) * STD + MEAN) * 255
    return list(batch)


def _describe(outcome: Outcome, indices: Sequence[int], frames: Sequence[NDArray[Any]]) -> None:
    for index, frame in zip(indices, frames, strict=True):
        outcome.indices.append(int(index))
        outcome.shapes.add(frame.shape)
        outcome.thumbnails.append(thumbnail(frame))
