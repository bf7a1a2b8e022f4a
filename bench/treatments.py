"""The treatments suite: what tone mapping and deinterlacing add to a read."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench import footage
from bench.options import Options
from bench.probe import frame_times
from bench.readers import COLD
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, milliseconds, progress, times
from bench.worker import Worker, WorkerError
from bench.workloads import SIDE, spread_indices

FRAMES, TONE_MAP_BOUND = 16, 1.2
CASES = [
    ("tone_map", footage.PQ_1080P),
    ("tone_map", footage.HLG_1080P),
    ("deinterlace", footage.H264_1080I),
]


def _read(adapter: type[Reader], path: Path, frames: Sequence[int], option: str, on: bool) -> float:
    from pydecode import FrameFormat, VideoReader

    adapter.prepare(Settings())
    switch: dict[str, Any] = {option: on}
    reader = VideoReader(path, format=FrameFormat(size=SIDE, **switch), num_threads=1)
    start = time.perf_counter()
    reader.get_batch(frames)
    return time.perf_counter() - start


def run(options: Options) -> Report:
    report, rows = Report(), []
    try:
        with Worker(COLD, options.scratch) as worker:
            for option, video in CASES:
                progress(f"treatments: {video.name}")
                count = len(frame_times(path := options.footage.path(video)))
                reads = {"spread": spread_indices(count, FRAMES), "all": range(count)}
                for read, frames in reads.items():
                    rounds = [
                        [worker.call(_read, path, frames, option, on) for on in (False, True)]
                        for _ in range(options.repeats + 1)
                    ][1:]
                    plain, treated = map(statistics.median, zip(*rounds, strict=True))
                    job, ratio = f"{option}, {video.name}, {read}", treated / plain
                    rows.append([job, milliseconds(plain), milliseconds(treated), times(ratio)])
                    report.measurements.append({"job": job, "plain": plain, "treated": treated})
                    if option == "tone_map":
                        report.targets.append(Target(job, ratio, "at most", TONE_MAP_BOUND))
    except WorkerError as error:
        report.faults.append(f"{COLD}: {error}")
    title = f"{FRAMES} spread frames, and all frames, at {SIDE}x{SIDE} on one thread; in ms."
    report.tables.append(Table(title, ["job", "plain", "treated", "ratio"], rows))
    return report
