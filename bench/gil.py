"""The GIL suite: the share of a read's CPU time that holds the GIL, and so has only one core."""

from __future__ import annotations

import ctypes
import os
import random
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from bench import footage
from bench.compiling import load_c
from bench.options import Options
from bench.readers.pydecode import NORMALISED
from bench.report import Report, Table, Target, progress
from pydecode import Clip, FrameFormat, VideoReader, read_clips

# The system samples a few hundred times a second.
SECONDS_PER_REPEAT = 4
SMALL, FLOATS = FrameFormat(size=224), FrameFormat(size=224, **NORMALISED)
FRAME_BOUND, CLIP_BOUND = 0.02, 0.05

# It reads for a while, and returns how many frames or clips that was.
Job = Callable[[], int]


def _loop(path: Path, threads: int, frame_format: FrameFormat | None) -> Job:
    return lambda: sum(1 for _ in VideoReader(path, num_threads=threads, format=frame_format))


def _clips(path: Path, length: int, frame_format: FrameFormat) -> Job:
    """Under several names, so that each clip is opened by itself."""
    count, generator = len(VideoReader(path)), random.Random(0)
    names = [f"{path.parent}{'/.' * n}/{path.name}" for n in range(12)]

    def job() -> int:
        starts = (generator.randrange(max(count - length, 1)) for _ in names)
        frames = (range(count)[start : start + length] for start in starts)
        return len(read_clips(map(Clip, names, frames), format=frame_format, num_threads=1))

    return job


def run(options: Options) -> Report:
    report, rows, path = Report(), [], options.footage.path
    sampler = load_c(__file__, options.scratch)
    sampler.stop.restype = ctypes.c_double
    with mock.patch.dict(os.environ, PYDECODE_CACHE_DIR=str(options.scratch)):
        large, small, av1 = map(path, (footage.H264_720P, footage.H264_256P, footage.AV1_GOP2))
        jobs = {
            "a frame of a 720p loop": (_loop(large, 1, None), FRAME_BOUND),
            "the same to 224x224": (_loop(large, 1, SMALL), FRAME_BOUND),
            "the same, decoded ahead on 2 threads": (_loop(large, 2, SMALL), FRAME_BOUND),
            "a clip of 32 frames of 256p, with its open": (_clips(small, 32, FLOATS), CLIP_BOUND),
            "a pair of 480p AV1 frames, with its open": (_clips(av1, 2, SMALL), CLIP_BOUND),
        }
        for name, (job, bound) in jobs.items():
            progress(f"gil: {name}")
            job()
            count, start = 0, time.process_time()
            sampler.start()
            while (seconds := time.process_time() - start) < SECONDS_PER_REPEAT * options.repeats:
                count += job()
            share = sampler.stop()
            rows.append([name, f"{1e6 * share * seconds / count:.0f}", f"{share:.1%}"])
            report.measurements.append({"job": name, "share": share, "seconds": seconds / count})
            report.targets.append(
                Target(f"percent for {name}", 100 * share, "at most", 100 * bound)
            )
    title = "The time that holds the GIL, by sampling."
    report.tables.append(Table(title, ["for", "microseconds", "of the CPU time"], rows))
    return report
