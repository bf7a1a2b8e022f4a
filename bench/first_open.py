"""The first-open suite: an open and one read of an hour of MP4, on disk and behind a slow link."""

from __future__ import annotations

import statistics
from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from bench import footage, jobs, server
from bench.likeness import Thumbnails, difference, reference_thumbnails
from bench.options import Options
from bench.readers import APPROXIMATE, COLD, OURS, STORED, TORCHCODEC
from bench.readers.base import Settings
from bench.report import Report, Table, Target, milliseconds, progress, thread_count, times
from bench.worker import Worker, WorkerError
from bench.workloads import SIDE, Picker, clips, spread

READERS = COLD, STORED, APPROXIMATE, TORCHCODEC
MAX_CLIP_SHARE = 0.01


class Case(NamedTuple):
    name: str
    is_remote: bool
    pick: Picker
    threads: int
    bound: float


class Sample(NamedTuple):
    seconds: float
    requests: int
    sent: int


CASES = [
    Case("URL, 16 frames at stride 4", True, clips(1, 16, 4), 2, 1.0),
    Case("URL, 16 spread frames", True, spread(16), 2, 2.0),
    Case("local, 16 frames at stride 4", False, clips(1, 16, 4), 1, 1.1),
]


def run(options: Options) -> Report:
    video, report, rows = footage.H264_HOUR, Report(), []
    path = options.footage.path(video)
    footage.read_into_page_cache(path)
    reference = np.tile(
        reference_thumbnails(options.footage.path(video.original)), (video.times, 1, 1, 1)
    )
    with ExitStack() as stack:
        link = stack.enter_context(server.Link(path))
        names = [name for name in READERS if name in options.readers]
        workers = {name: stack.enter_context(Worker(name, options.scratch)) for name in names}
        for case in CASES:
            progress(f"first-open: {case.name}")
            requests = case.pick(np.zeros(len(reference)))
            source, settings = link.url if case.is_remote else path, Settings(case.threads, SIDE)
            job = jobs.Job(source, settings, jobs.Access.BATCH, requests)
            samples = _measure(report, job, workers, link, reference, options.repeats)
            rows += _summarise(report, case, samples, path.stat().st_size)
    title = (
        f"An open and one read of {path.name} ({path.stat().st_size / 1e6:.0f} MB)"
        f" at {SIDE}x{SIDE}. The link takes {server.LATENCY_SECONDS * 1000:g} ms a request,"
        f" and carries {server.BYTES_PER_SECOND / 1e6:g} MB/s."
    )
    header = ["job", "reader", "ms", "MB", "requests", "fastest torchcodec over this"]
    report.tables.append(Table(title, header, rows))
    return report


def _measure(
    report: Report,
    job: jobs.Job,
    workers: dict[str, Worker],
    link: server.Link,
    reference: Thumbnails,
    repeats: int,
) -> dict[str, list[Sample]]:
    """Leaves out a reader that fails, or whose frames are wrong."""
    samples, failed = defaultdict(list), set()
    for repeat in range(repeats):
        for name in [name for name in workers if name not in failed]:
            try:
                if not repeat:
                    workers[name].call(jobs.warm_up, job)
                link.take_counts()
                outcome = workers[name].call(jobs.run, job)
                samples[name].append(Sample(outcome.seconds, *link.take_counts()))
                pairs = zip(outcome.thumbnails, job.requests[0], strict=True)
                problem = next(filter(None, (difference(*pair, reference) for pair in pairs)), None)
            except WorkerError as error:
                problem = str(error)
            if problem:
                report.remark(f"{name}: {problem}", fault=name in OURS)
                failed.add(name)
    return {name: found for name, found in samples.items() if name not in failed}


def _summarise(
    report: Report, case: Case, samples: dict[str, list[Sample]], size: int
) -> list[list[str]]:
    medians = {
        name: Sample(*map(statistics.median, zip(*found, strict=True)))
        for name, found in samples.items()
    }
    rival = min((median.seconds for name, median in medians.items() if name not in OURS), default=0)
    label, rows = f"{case.name}, {thread_count(case.threads)}", []
    for name, (seconds, requests, sent) in medians.items():
        traffic = [f"{sent / 1e6:.1f}", f"{requests:g}"] if case.is_remote else ["-", "-"]
        rows.append([label, name, milliseconds(seconds), *traffic, times(rival / seconds or None)])
        report.measurements.append({"job": label, "reader": name, "samples": samples[name]})
    if COLD in medians and APPROXIMATE in medians:
        report.targets.append(Target(label, rival / medians[COLD].seconds, "at least", case.bound))
    if COLD in medians and case is CASES[0]:
        share = medians[COLD].sent / size / MAX_CLIP_SHARE
        report.targets.append(Target(f"{label}: bytes over 1% of the file", share, "at most", 1))
    return rows
