"""The capture suite: the same calls on OpenCV's `VideoCapture` and on pydecode's."""

from __future__ import annotations

import importlib
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import footage
from bench.likeness import Thumbnails, difference, reference_thumbnails, thumbnail
from bench.options import Options
from bench.readers import COLD, OPENCV, OURS, STORED
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, milliseconds, progress, times
from bench.worker import Worker
from bench.workloads import spread_indices
from pydecode.opencv import CAP_PROP_FRAME_COUNT, CAP_PROP_POS_FRAMES

READERS = STORED, COLD, OPENCV
STRIDE = 15
# Of a loop's frames, one in so many is kept and checked.
CHECKED = 50

Numbered = Iterator[tuple[int, Any]]


def _spread(frames: int, capture: Any) -> Numbered:
    for number in spread_indices(int(capture.get(CAP_PROP_FRAME_COUNT)), frames):
        capture.set(CAP_PROP_POS_FRAMES, number)
        yield number, capture.read()[1]


def _stride(capture: Any) -> Numbered:
    for number in count():
        if not capture.grab():
            return
        if number % STRIDE == 0:
            yield number, capture.retrieve()[1]


def _loop(capture: Any) -> Numbered:
    for number in count():
        is_read, frame = capture.read()
        if not is_read:
            return
        if number % CHECKED == 0:
            yield number, frame


class Workload(NamedTuple):
    description: str
    read: Callable[[Any], Numbered]
    bound: float


WORKLOADS = [
    # OpenCV goes back to a keyframe for each, so the ratio grows with their number.
    Workload("set and read of 32 spread frames", partial(_spread, 32), 4.0),
    Workload("set and read of 100 spread frames", partial(_spread, 100), 4.0),
    Workload(f"grab at a stride of {STRIDE}", _stride, 1.3),
    Workload("a plain loop", _loop, 1.0),
]


class Outcome(NamedTuple):
    seconds: float
    cpu_seconds: float
    checksums: dict[int, int]
    thumbnails: dict[int, Thumbnails]


def _run(adapter: type[Reader], name: str, path: Path, workload: Workload) -> Outcome:
    """From the open to the release, with the library's default threads."""
    library = importlib.import_module("cv2" if name == OPENCV else "pydecode.opencv")
    if name in OURS:
        adapter.prepare(Settings())
    start, cpu_start = time.perf_counter(), time.process_time()
    capture = library.VideoCapture(str(path))
    frames = dict(workload.read(capture))
    capture.release()
    spent = time.perf_counter() - start, time.process_time() - cpu_start
    checksums = {number: zlib.crc32(frame) for number, frame in frames.items()}
    return Outcome(*spent, checksums, {n: thumbnail(f[..., ::-1]) for n, f in frames.items()})


def run(options: Options) -> Report:
    report, path = Report(), options.footage.path(footage.H264_720P)
    reference, names = reference_thumbnails(path), [n for n in READERS if n in options.readers]
    footage.read_into_page_cache(path)
    outcomes: dict[tuple[Workload, str], list[Outcome]] = defaultdict(list)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(name, options.scratch)) for name in names}
        for name, worker in workers.items():
            worker.call(_run, name, path, WORKLOADS[0])
        for workload, repeat in product(WORKLOADS, range(options.repeats)):
            progress(f"capture: {workload.description}")
            for name in np.roll(names, repeat).tolist():
                outcomes[workload, name].append(workers[name].call(_run, name, path, workload))
    rows = []
    for workload in WORKLOADS:
        medians = {}
        for name in names:
            runs = outcomes[workload, name]
            seconds, cpu_seconds = [each[0] for each in runs], [each[1] for each in runs]
            key = {"workload": workload.description, "reader": name}
            report.measurements.append(key | {"seconds": seconds, "cpu_seconds": cpu_seconds})
            problem = _problem(runs, reference, outcomes[workload, OPENCV])
            if problem:
                report.remark(f"{name}, {workload.description}: {problem}", fault=name in OURS)
            else:
                medians[name] = statistics.median(seconds)
        ratios = [
            medians[OPENCV] / medians[name] if {OPENCV, name} <= medians.keys() else None
            for name in (STORED, COLD)
        ]
        cells = [milliseconds(medians.get(name)) for name in names]
        rows.append([workload.description, *cells, *map(times, ratios)])
        if ratios[1]:
            description = f"{workload.description}, cold index"
            report.targets.append(Target(description, ratios[1], "at least", workload.bound))
    title = (
        f"VideoCapture on {path.name}, with default threads: milliseconds from open to release,"
        f" median of {options.repeats}. Ratios are OpenCV over pydecode."
    )
    report.tables.append(Table(title, ["workload", *names, "ratio", "ratio, cold"], rows))
    return report


def _problem(runs: list[Outcome], reference: Thumbnails, opencvs: list[Outcome]) -> str | None:
    def misreading(outcome: Outcome) -> str | None:
        found = (difference(its, number, reference) for number, its in outcome.thumbnails.items())
        return next(filter(None, found), None)

    for outcome in runs:
        if problem := misreading(outcome):
            return problem
        if any(its.checksums != outcome.checksums and not misreading(its) for its in opencvs[:1]):
            return "other bytes than OpenCV's"
    return None
