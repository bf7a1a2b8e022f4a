"""The exactness suite: how many ordinary files of the test corpus each reader gets right.

A file is exact if the length is ffmpeg's, every frame read in order looks like ffmpeg's frame of
that number, and every other way of reaching a frame gives the reader's own pixels again.
Where a file ends inside a picture that ffmpeg patches up, a reader may leave that one out.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.likeness import Thumbnails, difference, sequential_decode, thumbnail
from bench.options import Options
from bench.readers import COLD, OURS
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, progress
from bench.worker import Worker, WorkerError

EXACT = "exact"
FAILURES = ERROR, LENGTH, IN_ORDER, RANDOM_ACCESS = ("error", "length", "in order", "random access")
SHUFFLED_READS = 20
ROUNDING = 2  # Levels by which a reader's own conversions of one picture may differ.


@dataclass(frozen=True)
class Truth:
    path: Path
    shape: tuple[int, ...]
    thumbnails: Thumbnails
    # The frames that a file which was cut short has, and its original has not.
    patched: list[int]


@dataclass(frozen=True)
class Verdict:
    kind: str
    detail: str = ""


class MismatchError(Exception):
    """Carries the kind and the detail of a verdict."""


def run(options: Options) -> Report:
    progress("exactness: making the corpus")
    truths = [_truth(*paths) for paths in _corpus(options.scratch / "corpus")]
    # The first open of each file is a cold one anyway.
    names = [name for name in options.readers if name != COLD]

    def judge(name: str) -> list[Verdict]:
        progress(f"exactness: {name}")
        with Worker(name, options.scratch) as worker:
            return [_verdict(worker, truth, options.timeout) for truth in truths]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = dict(zip(names, pool.map(judge, names), strict=True))
    return _report([truth.path.name for truth in truths], verdicts)


def _corpus(folder: Path) -> list[tuple[Path, Path | None]]:
    command = [sys.executable, "-m", "tests.corpus", str(folder)]
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
        sys.exit("error: cannot make the test corpus")
    manifest = json.loads((folder / "manifest.json").read_text())
    return [
        (folder / case["path"], case["original"] and folder / case["original"])
        for case in manifest.values()
        if case["group"] == "ordinary"
    ]


def _truth(path: Path, original: Path | None) -> Truth:
    frames, patched = sequential_decode(path), []
    if original:
        whole = {frame.tobytes() for frame in sequential_decode(original)}
        patched = [i for i, frame in enumerate(frames) if frame.tobytes() not in whole]
    return Truth(path, frames.shape[1:], np.stack([thumbnail(frame) for frame in frames]), patched)


def _verdict(worker: Worker, truth: Truth, timeout: float) -> Verdict:
    try:
        return worker.call_in_fork(_check, truth, timeout=timeout)
    except WorkerError as error:
        return Verdict(ERROR, str(error))


def _check(adapter: type[Reader], truth: Truth) -> Verdict:
    if truth.patched and len(adapter(truth.path, Settings())) < len(truth.thumbnails):
        truth = replace(truth, thumbnails=np.delete(truth.thumbnails, truth.patched, axis=0))
    try:
        _check_random_access(adapter, truth, _read_in_order(adapter, truth))
    except MismatchError as mismatch:
        return Verdict(*mismatch.args)
    return Verdict(EXACT)


def _read_in_order(adapter: type[Reader], truth: Truth) -> list[NDArray[Any]]:
    reader = adapter(truth.path, Settings())
    if len(reader) != len(truth.thumbnails):
        raise MismatchError(LENGTH, f"{len(reader)} frames, ffmpeg has {len(truth.thumbnails)}")
    frames = []
    for index in range(len(reader)):
        frame = adapter.as_numpy(reader.frame(index))
        # Where the size changes midway, a reader may keep the new size or scale to the first.
        if index == 0 and frame.shape != truth.shape:
            raise MismatchError(IN_ORDER, f"frame {index} is {frame.shape}, not {truth.shape}")
        if problem := difference(thumbnail(frame), index, truth.thumbnails):
            raise MismatchError(IN_ORDER, problem)
        frames.append(frame.astype(np.int16))
    return frames


def _check_random_access(adapter: type[Reader], truth: Truth, frames: list[NDArray[Any]]) -> None:
    def expect(index: int, frame: NDArray[Any], how: str) -> None:
        if frame.shape == frames[index].shape:
            same = np.abs(frame - frames[index]).max() <= ROUNDING
        else:
            same = not difference(thumbnail(frame), index, truth.thumbnails)
        if not same:
            raise MismatchError(RANDOM_ACCESS, f"frame {index} differs {how}")

    path = truth.path
    count, generator = len(frames), random.Random(path.name)
    picks = [0, count - 1, *generator.sample(range(count), min(SHUFFLED_READS, count))]
    for index in picks[:8]:
        expect(index, adapter.as_numpy(adapter(path, Settings()).frame(index)), "in a new reader")
    for threads in (1, 4):
        reader = adapter(path, Settings(threads))
        generator.shuffle(picks)
        for index in picks:
            expect(index, adapter.as_numpy(reader.frame(index)), f"shuffled, threads={threads}")
        for size in (3, 12):
            batch = generator.choices(range(count), k=size)
            for index, frame in zip(batch, adapter.as_numpy(reader.batch(batch)), strict=True):
                expect(index, frame, f"in a batch, threads={threads}")


def _report(files: list[str], verdicts: dict[str, list[Verdict]]) -> Report:
    report = Report()
    by_file = [[file, *(v[i].kind for v in verdicts.values())] for i, file in enumerate(files)]
    failed = [row for row in by_file if set(row[1:]) - {EXACT}]
    report.tables.append(Table("Files that some reader gets wrong.", ["file", *verdicts], failed))
    rows = []
    for name, found in verdicts.items():
        counts = Counter(verdict.kind for verdict in found)
        rows.append([name, *(str(counts[kind]) for kind in (EXACT, *FAILURES))])
        for file, verdict in zip(files, found, strict=True):
            report.measurements.append({"reader": name, "file": file, **vars(verdict)})
            if name in OURS and verdict.kind != EXACT:
                report.faults.append(f"{name}, {file}: {verdict.detail}")
    title = f"Of {len(files)} ordinary files: those read exactly, and the rest by first failure."
    report.tables.append(Table(title, ["reader", EXACT, *FAILURES], rows))
    if "pyav" in verdicts:
        report.notes.append("PyAV has no frame numbers: its count is that of seeking by timestamp.")
    return report
