"""The memory suite: a read's peak, on a short and a long video; and what idle readers hold."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import re
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import footage
from bench.options import Options
from bench.probe import run_program
from bench.readers import OURS, STORED, TORCHCODEC
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, progress
from bench.worker import Worker, WorkerError
from bench.workloads import spread_indices

STATUS = Path("/proc/self/status")
READS = ("forward", "sparse")
VIDEOS: dict[str, footage.Video] = {"short": footage.H264_19S, "long": footage.H264_3MIN}
CASES = (("short", 1), ("long", 1), ("short", 2))
# Where two peaks should be equal: room for a longer index and for the allocator's whims.
SLACK = 1.1
IDLE_COUNTS = 200, 2000

# By read, reader, video and threads.
Peaks = dict[tuple[str, str, str, int], int]


def run(options: Options) -> Report:
    report = Report()
    if not STATUS.exists():
        report.notes.append("The memory suite needs Linux.")
        return report
    paths = {length: options.footage.path(video) for length, video in VIDEOS.items()}
    # The targets name only torchcodec, and a reader that decodes ahead could fill the machine.
    names = [name for name in options.readers if name in (STORED, TORCHCODEC)]
    peaks: Peaks = {}

    def measure(name: str) -> None:
        progress(f"memory: {name}")
        with Worker(name, options.scratch) as worker:
            try:
                for path in paths.values():
                    worker.call_in_fork(_store_index, path)
                for read in READS:
                    for length, threads in CASES:
                        peak = worker.call_in_fork(_peak, paths[length], read, threads)
                        peaks[read, name, length, threads] = peak
            except WorkerError as error:
                report.remark(f"{name}: {error}", fault=name in OURS)

    # Nothing here is timed, so the readers may run side by side.
    with ThreadPoolExecutor() as pool:
        list(pool.map(measure, names))
    report.tables.append(_table(peaks, names))
    report.targets += _targets(peaks)
    _idle(report, names, options)
    for key, peak in sorted(peaks.items()):
        fields = ("read", "reader", "video", "threads", "bytes")
        report.measurements.append(dict(zip(fields, (*key, peak), strict=True)))
    return report


def _store_index(adapter: type[Reader], path: Path) -> None:
    adapter(path, Settings()).close()


def process_status() -> dict[str, int]:
    return {key: int(kb) * 1024 for key, kb in re.findall(r"(\w+):\s+(\d+) kB", STATUS.read_text())}


def _peak(adapter: type[Reader], path: Path, read: str, threads: int) -> int:
    gc.collect()
    # Heap that the imports freed would be reused unseen. Only glibc has this call.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = process_status()
    reader = adapter(path, Settings(threads))
    if read == "sparse":
        output = reader.batch(spread_indices(len(reader), 32))
    else:
        frames = reader.forwards()
        output = next(frames)
        time.sleep(0.5)  # A slow caller shows up a reader that decodes ahead without a bound.
        for frame in frames:
            output = frame
    after = process_status()
    # Library code is paged in when it first runs, and belongs to the imports.
    code = after["RssFile"] - before["RssFile"]
    return after["VmHWM"] - before["VmRSS"] - code - adapter.as_numpy(output).nbytes


def _idle(report: Report, names: list[str], options: Options) -> None:
    path, rows = options.scratch / "small.mp4", []
    source = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=s=320x240:d=1"]
    run_program([*source, "-preset", "veryfast", str(path)])
    held: dict[tuple[str, int], tuple[int, int]] = {}
    for name in names:
        progress(f"memory of idle readers: {name}")
        with Worker(name, options.scratch) as worker:
            for count in IDLE_COUNTS:
                try:
                    size, threads = held[name, count] = worker.call_in_fork(_held, path, count)
                except WorkerError as error:
                    report.remark(f"{name}, {count} idle readers: {error}", fault=name in OURS)
                    continue
                rows.append([name, f"{count:,}", f"{size / 2**20:.0f}", str(threads)])
                measured = {"reader": name, "idle": count, "bytes": size, "threads": threads}
                report.measurements.append(measured)
    title = "Open readers of 320x240 H.264, each read once on 2 threads."
    report.tables.append(Table(title, ["reader", "how many", "MiB", "threads"], rows))
    few, many = (held.get((STORED, count)) for count in IDLE_COUNTS)
    if few and many:
        growth = many[1] / few[1]
        report.targets.append(Target("threads at 10x the idle readers", growth, "at most", SLACK))
    if many and (rival := held.get((TORCHCODEC, IDLE_COUNTS[-1]))):
        report.targets.append(
            Target("idle readers over torchcodec", many[0] / rival[0], "at most", 0.1)
        )


def _held(adapter: type[Reader], path: Path, count: int) -> tuple[int, int]:
    """Resident bytes and threads."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    memory, threads = process_status()["VmRSS"], len(os.listdir("/proc/self/task"))
    readers = [adapter(path, Settings(2)) for _ in range(count)]
    for reader in readers:
        reader.frame(20)
    return process_status()["VmRSS"] - memory, len(os.listdir("/proc/self/task")) - threads


def _table(peaks: Peaks, names: list[str]) -> Table:
    def cell(read: str, name: str, length: str, threads: int) -> str:
        peak = peaks.get((read, name, length, threads))
        return "fails" if peak is None else f"{peak / 2**20:.1f}"

    rows = [
        [f"{read}, {name}", *(cell(read, name, *case) for case in CASES)]
        for read in READS
        for name in names
    ]
    header = ["read", "short video", "10x as long", "short, 2 threads"]
    return Table("Peak memory beyond the imports and the output, in MiB.", header, rows)


def _targets(peaks: Peaks) -> Iterator[Target]:
    for read in READS:
        short, long, two_threads = (peaks.get((read, STORED, *case)) for case in CASES)
        rival_short, rival_long, _ = (peaks.get((read, TORCHCODEC, *case)) for case in CASES)
        for description, above, below, bound in (
            ("long video over short", long, short, SLACK),
            ("over torchcodec, short video", short, rival_short, 1),
            ("over torchcodec, long video", long, rival_long, 1),
            ("2 threads over 1", two_threads, short, 2 * SLACK),
        ):
            if above and below:
                yield Target(f"{read} read: {description}", above / below, "at most", bound)
