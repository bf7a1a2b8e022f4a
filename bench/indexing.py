"""The index suite: how its costs grow with the video, and what opening an hour of MP4 takes."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from pathlib import Path

from bench import footage
from bench.options import Options
from bench.readers import APPROXIMATE, COLD, OURS, STORED, TORCHCODEC
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, milliseconds, progress, times
from bench.worker import Worker, WorkerError

# Ten times the cost for ten times the length, and a quarter more for noise and CPU caches.
LINEAR = 12.5
COSTS = {"scan_seconds": "scan, ms", "load_seconds": "load, ms", "bytes": "stored size, bytes"}


def run(options: Options) -> Report:
    short, long = (options.footage.path(v) for v in (footage.H264_6MIN, footage.H264_HOUR))
    for path in (short, long):
        footage.read_into_page_cache(path)
    report = Report()
    if STORED in options.readers:
        progress("index: growth")
        try:
            _growth(report, short, long, options)
        except WorkerError as error:
            report.faults.append(f"{STORED}: {error}")
    progress("index: opening")
    _opening(report, long, options)
    return report


def _growth(report: Report, short: Path, long: Path, options: Options) -> None:
    saved = options.scratch / "saved.index"
    samples = defaultdict(list)
    with Worker(STORED, options.scratch) as worker:
        worker.call(_index_costs, short, saved)  # Warms up.
        for _ in range(options.repeats):
            for path in (short, long):
                costs = worker.call(_index_costs, path, saved)
                samples[path].append(costs)
                report.measurements.append({"video": path.name, "reader": STORED, **costs})
    rows = []
    for cost, label in {"frames": "frames", **COSTS}.items():
        pair = [statistics.median(sample[cost] for sample in samples[p]) for p in (short, long)]
        cells = [milliseconds(v) if cost.endswith("seconds") else f"{v:.0f}" for v in pair]
        growth = pair[1] / pair[0]
        rows.append([label, *cells, times(growth)])
        if cost in COSTS:
            description = f"{label.split(',')[0]} at 10x the length"
            report.targets.append(Target(description, growth, "at most", LINEAR))
    report.tables.append(Table("pydecode's index.", ["", "1x", "10x the length", "growth"], rows))
    report.remark("Both videos repeat one clip, so their indexes pack smaller than a film's would.")


def _index_costs(_: type[Reader], path: Path, saved: Path) -> dict[str, float]:
    from pydecode import FrameIndex, VideoReader

    start = time.perf_counter()
    with VideoReader(path, num_threads=1, index=False, scan="full") as video:
        len(video)
        scan = time.perf_counter() - start
        saved.unlink(missing_ok=True)
        video.frame_index.save(saved)
    start = time.perf_counter()
    # Loading alone leaves the table packed.
    frames = len(FrameIndex.load(saved).times)
    load = time.perf_counter() - start
    size = saved.stat().st_size
    return {"frames": frames, "scan_seconds": scan, "load_seconds": load, "bytes": size}


def _opening(report: Report, path: Path, options: Options) -> None:
    samples: dict[str, list[float]] = {name: [] for name in options.readers}
    lengths = {}
    # The round before the first lets pydecode store its index.
    for repeat in range(-1, options.repeats):
        for name in [name for name in samples if repeat >= 0 or name == STORED]:
            try:
                with Worker(name, options.scratch) as worker:
                    seconds, lengths[name] = worker.call(_open, path)
            except WorkerError as error:
                report.remark(f"{name}: {error}", fault=name in OURS)
                del samples[name]
                continue
            if repeat >= 0:
                samples[name].append(seconds)
    medians = {name: statistics.median(seconds) for name, seconds in samples.items()}
    ratios, approximate = (
        {name: medians[rival] / median for name, median in medians.items() if rival in medians}
        for rival in (TORCHCODEC, APPROXIMATE)
    )
    rows = [
        [
            n,
            str(lengths[n]),
            milliseconds(medians[n]),
            times(ratios.get(n)),
            times(approximate.get(n)),
        ]
        for n in medians
    ]
    title = f"Opening {path.name} in a new process, up to len(); the imports are not timed."
    header = ["reader", "frames", "ms", "torchcodec over this", "approximate over this"]
    report.tables.append(Table(title, header, rows))
    for name, seconds_list in samples.items():
        report.measurements.append({"video": path.name, "reader": name, "open": seconds_list})
    for name, description, bound in ((STORED, "reopening", 50), (COLD, "first open", 0.8)):
        if name in ratios:
            description += " against torchcodec's exact mode"
            report.targets.append(Target(description, ratios[name], "at least", bound))


def _open(adapter: type[Reader], path: Path) -> tuple[float, int]:
    settings = Settings()
    adapter.prepare(settings)
    start = time.perf_counter()
    reader = adapter(path, settings)
    length = len(reader)
    seconds = time.perf_counter() - start
    reader.close()
    return seconds, length
