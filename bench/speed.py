"""The speed suite: every reader does every workload in turn, and its frames are checked."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path

import numpy as np

from bench import jobs, probe, speed_targets
from bench.footage import read_into_page_cache
from bench.likeness import Thumbnails, difference, reference_thumbnails
from bench.options import Options
from bench.readers import COLD, OURS, STORED
from bench.readers.base import Settings
from bench.report import Report, Table, milliseconds, progress, thread_count, times
from bench.timings import Timings
from bench.worker import Worker, WorkerError
from bench.workloads import WORKLOADS, Times, Workload


@dataclass(frozen=True)
class Truth:
    """What ffmpeg and ffprobe say of a video."""

    shape: tuple[int, ...]
    times: Times
    thumbnails: Thumbnails


def run(options: Options) -> Report:
    workloads = [WORKLOADS[name] for name in options.workloads]
    # All encoding is over before the first timing.
    paths = {workload.video: options.footage.path(workload.video) for workload in workloads}
    truths = {
        path: Truth(probe.frame_shape(path), probe.frame_times(path), reference_thumbnails(path))
        for path in set(paths.values())
    }
    all_timings = [Timings(threads) for threads in options.threads]
    with ExitStack() as stack:
        workers = {n: stack.enter_context(Worker(n, options.scratch)) for n in options.readers}
        # Workloads that are compared with each other take turns too, as a machine's speed drifts.
        for name, together in groupby(workloads, lambda w: w.timed_with or w.name):
            progress(f"speed: {name}")
            group = list(together)
            path = paths[group[0].video]
            read_into_page_cache(path)
            for timings, repeat, workload in product(all_timings, range(options.repeats), group):
                chosen = {n: w for n, w in workers.items() if workload.is_read_by(n)}
                job = job_for(workload, path, truths[path].times, timings.threads, options.scratch)
                _measure(workload, job, truths[path], chosen, repeat, timings)
    return _report(all_timings, options)


def job_for(workload: Workload, path: Path, times: Times, threads: int, scratch: Path) -> jobs.Job:
    copies = [scratch / f"{path.stem}-{n}{path.suffix}" for n in range(workload.copies)]
    for copy in copies:
        if not copy.exists():
            shutil.copy(path, copy)
    return jobs.Job(
        path,
        Settings(threads, workload.side, workload.normalised, workload.bgr, workload.by_format),
        workload.access,
        workload.pick(times),
        workload.already_open,
        workload.tolerance,
        workload.opens_once,
        copies,
    )


def _measure(
    workload: Workload,
    job: jobs.Job,
    truth: Truth,
    workers: dict[str, Worker],
    repeat: int,
    timings: Timings,
) -> None:
    names = list(workers)
    # A different reader leads each round, so none always follows the same other.
    for name in np.roll(names, repeat).tolist():
        samples = timings.samples[workload.name, name]
        if samples.error:
            continue
        try:
            if repeat == 0:
                samples.method = workers[name].call(jobs.warm_up, job)
            outcome = workers[name].call(jobs.run, job)
        except WorkerError as error:
            samples.error = str(error)
            continue
        samples.seconds.append(outcome.seconds)
        samples.cpu_seconds.append(outcome.cpu_seconds)
        samples.packets = outcome.packets
        samples.wrong_frames = samples.wrong_frames or _wrong_frames(job, outcome, truth)


def _wrong_frames(job: jobs.Job, outcome: jobs.Outcome, truth: Truth) -> str | None:
    asked = [index for request in job.requests for index in request]
    side = job.settings.side
    shape = (side, side, 3) if side else truth.shape
    if outcome.shapes != {shape}:
        return f"frames of shape {sorted(outcome.shapes)}, not {shape}"
    if len(outcome.indices) != len(asked):
        return f"{len(outcome.indices)} frames, not {len(asked)}"
    if job.tolerance:
        moments = np.arange(len(asked)) * jobs.SAMPLE_INTERVAL
        if np.abs(truth.times[outcome.indices] - moments).max() > job.tolerance + 1e-4:
            return "a frame outside the tolerance"
        if len(set(outcome.indices)) < len(set(asked)):
            return "one frame for two times"
    elif outcome.indices != asked:
        return "other indices than those asked for"
    pairs = zip(outcome.thumbnails, outcome.indices, strict=True)
    return next(filter(None, (difference(*pair, truth.thumbnails) for pair in pairs)), None)


def _report(all_timings: Sequence[Timings], options: Options) -> Report:
    report = Report()
    for timings in all_timings:
        report.tables.append(_table(timings, options))
        report.targets += speed_targets.targets(timings)
        for (workload, reader), samples in timings.samples.items():
            key = {"workload": workload, "reader": reader, "threads": timings.threads}
            derived = {"median": samples.median, "speedup": timings.speedup(workload, reader)}
            report.measurements.append(key | vars(samples) | derived)
            if samples.method:
                report.remark(f"{reader}, {workload}: {samples.method}")
            if problem := samples.error or samples.wrong_frames:
                report.remark(f"{reader}, {workload}: {problem}", fault=reader in OURS)
    return report


def _table(timings: Timings, options: Options) -> Table:
    def time_cell(workload: str, reader: str) -> str:
        samples = timings.of(workload, reader)
        if samples.error:
            return "fails"
        return milliseconds(samples.median) + (" (wrong)" if samples.wrong_frames else "")

    rows = [
        [
            workload,
            *(time_cell(workload, reader) for reader in options.readers),
            str(timings.of(workload, STORED).packets or "-"),
            *(times(timings.speedup(workload, reader)) for reader in (STORED, COLD)),
        ]
        for workload in options.workloads
    ]
    for label, group in (
        ("sparse, geometric mean", speed_targets.SPARSE),
        ("sparse with AV1, geometric mean", speed_targets.SPARSE_WITH_AV1),
    ):
        means = [timings.mean_speedup(group, reader) for reader in (STORED, COLD)]
        if any(means):
            rows.append([label, *[""] * (len(options.readers) + 1), *map(times, means)])
    title = (
        f"Speed with {thread_count(timings.threads)}: milliseconds, median of {options.repeats}."
        " Ratios are the fastest of decord, torchcodec and, in loops, OpenCV over pydecode."
    )
    return Table(title, ["workload", *options.readers, "packets", "ratio", "ratio, cold"], rows)
