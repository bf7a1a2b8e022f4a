"""The clips suite: `read_clips` on two threads, beside a loop over readers on one."""

from __future__ import annotations

import shutil
import statistics
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench import footage
from bench.options import Options
from bench.probe import frame_times
from bench.readers import COLD
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, milliseconds
from bench.worker import Worker, WorkerError
from bench.workloads import SIDE, clips

VIDEOS, THREADS, BOUND = 64, 2, 0.55
WAYS = {"a loop on 1 thread": False, f"read_clips on {THREADS} threads": True}


def _read(
    adapter: type[Reader], wanted: Sequence[tuple[Path, range]], at_once: bool
) -> tuple[float, int]:
    from pydecode import Clip, FrameFormat, VideoReader, read_clips

    adapter.prepare(Settings())
    square, start = FrameFormat(size=SIDE), time.perf_counter()
    if at_once:
        batch = read_clips([Clip(*each) for each in wanted], format=square, num_threads=THREADS)
    else:
        batch = np.empty((len(wanted), len(wanted[0][1]), SIDE, SIDE, 3), np.uint8)
        for (path, frames), out in zip(wanted, batch, strict=True):
            VideoReader(path, format=square, num_threads=1).get_batch(frames, out)
    return time.perf_counter() - start, zlib.crc32(batch)


def run(options: Options) -> Report:
    report, path = Report(), options.footage.path(footage.H264_256P)
    copies = [shutil.copy(path, options.scratch / f"{n}{path.suffix}") for n in range(VIDEOS)]
    wanted = list(zip(copies, clips(VIDEOS, 16, 4)(frame_times(path)), strict=True))
    try:
        with Worker(COLD, options.scratch) as worker:
            rounds = [
                [worker.call(_read, wanted, at_once) for at_once in WAYS.values()]
                for _ in range(options.repeats + 1)
            ][1:]
    except WorkerError as error:
        report.faults.append(f"{COLD}: {error}")
        return report
    if len({checksum for each in rounds for _, checksum in each}) > 1:
        report.faults.append("read_clips and the loop give different frames")
    medians = [
        statistics.median(seconds for seconds, _ in way) for way in zip(*rounds, strict=True)
    ]
    rows = [[name, milliseconds(median)] for name, median in zip(WAYS, medians, strict=True)]
    title = f"16 frames at stride 4 from each of {VIDEOS} copies of {path.name}, with no index."
    report.tables.append(Table(title, ["way", "ms"], rows))
    report.measurements.append(dict(zip(WAYS, medians, strict=True)))
    report.targets.append(
        Target("time of read_clips over the loop's", medians[1] / medians[0], "at most", BOUND)
    )
    return report
