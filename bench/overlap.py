"""The overlap suite: how much of a loop's time is left to a caller who works between frames."""

from __future__ import annotations

import statistics
import time
from pathlib import Path

from bench import footage
from bench.options import Options
from bench.readers import DECORD, OPENCV, OURS, STORED, TORCHCODEC
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, progress
from bench.worker import Worker, WorkerError
from bench.workloads import SIDE
from pydecode._base.resources import usable_cpus

FRAMES, BOUND = 600, 0.92
READERS = STORED, DECORD, TORCHCODEC, OPENCV


def _loop(adapter: type[Reader], path: Path, threads: int, pause: float) -> tuple[float, float]:
    """The loop's seconds for each frame, and the share of them that it sleeps."""
    settings = Settings(threads or usable_cpus(), SIDE, normalised=True, by_format=True)
    adapter.prepare(settings)
    reader, slept = adapter(path, settings), 0.0
    count, start = min(FRAMES, len(reader)), time.perf_counter()
    for frame in range(count):
        reader.normalised_batch([frame])
        if pause:
            before = time.perf_counter()
            time.sleep(pause)
            slept += time.perf_counter() - before
    seconds = time.perf_counter() - start
    reader.close()
    return seconds / count, slept / seconds


def run(options: Options) -> Report:
    report, path, rows = Report(), options.footage.path(footage.H264_720P), []
    footage.read_into_page_cache(path)
    with Worker(STORED, options.scratch) as worker:
        pause = min(worker.call(_loop, path, 1, 0)[0] for _ in range(2))
    for name in (name for name in READERS if name in options.readers):
        progress(f"overlap: {name}")
        try:
            with Worker(name, options.scratch) as worker:
                runs = [worker.call(_loop, path, 0, pause) for _ in range(options.repeats + 1)]
        except WorkerError as error:
            report.remark(f"{name}: {error}", fault=name in OURS)
            continue
        share = statistics.median(share for _, share in runs[1:])
        rows.append([name, f"{share:.2f}"])
        report.measurements.append({"reader": name, "pause": pause, "share": share})
        if name == STORED:
            report.targets.append(
                Target("the sleeps' time over the loop's", share, "at least", BOUND)
            )
    title = (
        f"Frames of {path.name} as normalised {SIDE}x{SIDE} floats, on all CPUs. After each comes a"
        f" sleep of {1000 * pause:.2f} ms, which is what pydecode takes for it on one thread."
    )
    report.tables.append(Table(title, ["reader", "share of the time asleep"], rows))
    return report
