"""The training suite: clips a second through a DataLoader, and its workers' memory."""

from __future__ import annotations

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import footage, pipelines
from bench.likeness import Thumbnails, difference, sequential_decode, thumbnail
from bench.memory import SLACK
from bench.options import Options
from bench.pipelines import CROP, FRAMES, STRIDE, Clip, Pipeline
from bench.probe import frame_shape, frame_times
from bench.readers import COLD, OURS, STORED
from bench.readers.base import MEAN, STD, Reader
from bench.report import Report, Table, Target, progress, times
from bench.worker import Worker, WorkerError

WORKERS, BATCH, CLIPS = 2, 4, 192
CHECKED = 8
PYTORCHVIDEO, DECORD = "pytorchvideo", "decord"
# Each with the reader that its process loads.
PIPELINES: dict[str, tuple[Pipeline, str]] = {
    STORED: (pipelines.pydecode_stored, STORED),
    COLD: (pipelines.pydecode_cold, COLD),
    PYTORCHVIDEO: (pipelines.pytorchvideo, "pyav"),
    DECORD: (pipelines.plain_decord, DECORD),
}
RIVALS = PYTORCHVIDEO, DECORD
# By the clips that each video gives.
BOUNDS = {1: {PYTORCHVIDEO: 3, DECORD: 1.3}, 4: {DECORD: 3.2}}


@dataclass
class Epoch:
    seconds: float = 0.0
    numbers: list[int] = field(default_factory=list)
    # Of each frame of the first CHECKED clips, by the clip's number.
    thumbnails: dict[int, list[Thumbnails]] = field(default_factory=dict)
    # By worker: its bytes at each of its clips.
    memory: dict[int, list[int]] = field(default_factory=dict)

    def held(self, quarter: int) -> float:
        """The mean over the workers of their median in one quarter of the epoch."""
        quarters = (np.array_split(series, 4)[quarter] for series in self.memory.values())
        return statistics.mean(float(np.median(part)) for part in quarters)


def run(options: Options) -> Report:
    report = Report()
    for each in BOUNDS:
        _run(report, options, each)
    return report


def _run(report: Report, options: Options, each: int) -> None:
    path = options.footage.path(footage.H264_256P)
    footage.read_into_page_cache(path)
    size, clips = frame_shape(path)[:2], _choose_clips(path, options.scratch, each)
    if not clips:
        report.notes.append(f"{path.name} is too short for a clip.")
        return
    reference = _reference(path, size)
    epochs: dict[str, list[Epoch]] = defaultdict(list)
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(Worker(reader, options.scratch))
            for name, (_, reader) in PIPELINES.items()
        }
        # The round before the first pays for the imports, and lets pydecode store its indexes.
        for repeat in range(-1, options.repeats):
            for name, worker in list(workers.items()):
                progress(f"training: {name}")
                listed = clips if repeat >= 0 or name == STORED else clips[:CHECKED]
                try:
                    epoch = worker.call(_epoch, PIPELINES[name][0], listed, size, repeat < 0)
                except WorkerError as error:
                    report.remark(f"{name}: {error}", fault=name in OURS)
                    del workers[name]
                    continue
                if mistake := _mistake(epoch, listed, reference):
                    report.remark(f"{name}: {mistake}", fault=name in OURS)
                if repeat >= 0:
                    epochs[name].append(epoch)
    _summarise(report, epochs, path, each)


def _choose_clips(path: Path, scratch: Path, each: int) -> list[Clip]:
    """So many random clips from each of many names for the video."""
    starts, span = frame_times(path), (FRAMES - 1) * STRIDE + 1
    if len(starts) <= span:
        return []
    # Halfway between frames, where no library's rounding matters.
    edges = np.concatenate([[0], (starts[:-1] + starts[1:]) / 2 - starts[0]])
    generator, clips = random.Random(0), []
    for number in range(CLIPS):
        name = scratch / f"{each}-{number // each}{path.suffix}"
        first = generator.randrange(len(starts) - span)
        if not number % each:
            name.symlink_to(path.resolve())
        clips.append(Clip(number, name, first, float(edges[first]), float(edges[first + span])))
    return clips


def _reference(path: Path, size: tuple[int, int]) -> Thumbnails:
    frames = sequential_decode(path, size=pipelines.resized(*size)[::-1])
    centres = pipelines.cropped(frames.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    return np.stack([thumbnail(frame) for frame in centres])


def _epoch(
    _: type[Reader], pipeline: Pipeline, clips: Sequence[Clip], size: tuple[int, int], look: bool
) -> Epoch:
    """The time includes starting the workers. With `look`, it also includes the thumbnails."""
    import torch

    loader = torch.utils.data.DataLoader(
        pipeline(clips, size), BATCH, num_workers=WORKERS, multiprocessing_context="fork"
    )
    epoch, start = Epoch(), time.perf_counter()
    for batch in loader:
        videos = batch["video"]
        if videos.shape[1:] != (3, FRAMES, CROP, CROP) or videos.dtype != torch.float32:
            raise TypeError(f"a batch is {videos.dtype} of shape {tuple(videos.shape)}")
        columns = (batch[name].tolist() for name in ("number", "worker", "memory"))
        for video, number, worker, memory in zip(videos, *columns, strict=True):
            epoch.numbers.append(number)
            epoch.memory.setdefault(worker, []).append(memory)
            if look and number < CHECKED:
                frames = (video.permute(1, 2, 3, 0).numpy() * STD + MEAN) * 255
                epoch.thumbnails[number] = [thumbnail(frame) for frame in frames]
    epoch.seconds = time.perf_counter() - start
    return epoch


def _mistake(epoch: Epoch, clips: Sequence[Clip], reference: Thumbnails) -> str | None:
    if sorted(epoch.numbers) != list(range(len(clips))):
        return f"an epoch gave {len(epoch.numbers)} clips, and not each of {len(clips)} once"
    for number, thumbnails in epoch.thumbnails.items():
        for found, index in zip(thumbnails, clips[number].indices, strict=True):
            if mistake := difference(found, index, reference):
                return mistake
    return None


def _summarise(report: Report, epochs: dict[str, list[Epoch]], path: Path, each: int) -> None:
    rates = {
        name: statistics.median(len(epoch.numbers) / epoch.seconds for epoch in runs)
        for name, runs in epochs.items()
    }
    rows = []
    for name, runs in epochs.items():
        early, late = (statistics.median(epoch.held(q) for epoch in runs) for q in (0, 3))
        ratios = {rival: rates[name] / rates[rival] for rival in RIVALS if rival in rates}
        cells = [f"{rates[name]:.1f}", *(times(ratios.get(rival)) for rival in RIVALS)]
        rows.append([name, *cells, *(f"{n / 2**20:.0f}" if n else "-" for n in (early, late))])
        seconds = [epoch.seconds for epoch in runs]
        report.measurements.append(
            {
                "pipeline": name,
                "clips": CLIPS,
                "each": each,
                "seconds": seconds,
                "worker_bytes": [early, late],
            }
        )
        # Wrong frames earn no ratio.
        if name == STORED and not report.faults:
            for rival in ratios.keys() & BOUNDS[each].keys():
                description = f"{each} from each video: clips a second over {rival}"
                report.targets.append(
                    Target(description, ratios[rival], "at least", BOUNDS[each][rival])
                )
            if early:
                description = "worker memory, an epoch's last quarter over its first"
                report.targets.append(Target(description, late / early, "at most", SLACK))
    title = (
        f"{CLIPS} clips of {path.name}, {each} from each open, through {WORKERS} workers of one"
        f" thread: {FRAMES} frames at stride {STRIDE}, {CROP}x{CROP}, normalised float32."
    )
    header = ["pipeline", "clips/s", *(f"over {rival}" for rival in RIVALS)]
    report.tables.append(Table(title, [*header, "worker MiB, early", "late"], rows))
