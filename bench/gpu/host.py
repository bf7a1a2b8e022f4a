"""The host's time for each picture of a GPU read, on a stand-in that decodes nothing.

It includes the stand-in's own bookkeeping, and not the time that NVIDIA's driver takes on the host.
"""

from __future__ import annotations

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

from bench.footage import Footage
from bench.gpu.kit import CAMERA, CLIP, LONG, Trust, without_kept_frames
from bench.gpu.prepare import FOOTAGE
from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode._devices.cuda.gpu import get_gpu
from tests.gpu import standin

TARGET = 10_000
CORES = 2
SECONDS = 1.0
REPEATS = 5

Job = Callable[[], object]


def _jobs(folder: Path) -> dict[str, tuple[Path, Job]]:
    paths, rng = {name: Footage().path(each) for name, each in FOOTAGE.items()}, random.Random(0)

    def copies(name: str, count: int) -> list[Path]:
        return [shutil.copyfile(paths[name], folder / f"{n}_{name}") for n in range(count)]

    long = VideoReader(paths[LONG], gpu(0), format=FrameFormat(size=224))
    cameras, clips = [VideoReader(path, gpu(0)) for path in copies(CAMERA, 6)], copies(CLIP, 16)

    def train(index: bool) -> None:
        batch = []
        for path in clips:
            first, side = rng.randrange(186), rng.randint(128, 256)
            chosen = FrameFormat(size=224, region=(0, rng.randrange(200), side, side))
            batch.append(Clip(path, range(first, first + 64, 4), chosen))
        read_clips(batch, gpu(0), index="auto" if index else False)

    def look() -> None:
        read_clips([Clip(reader, [rng.randrange(len(reader))]) for reader in cameras], gpu(0))

    return {
        "32 random frames of 1080p": (paths[LONG], lambda: long[rng.sample(range(len(long)), 32)]),
        "every frame of it, in batches of 64": (
            paths[LONG],
            lambda: [long[start : start + 64] for start in range(0, len(long), 64)],
        ),
        "a frame from each of 6 open HEVC files": (paths[CAMERA], look),
        "16 clips, opened with stored indexes": (paths[CLIP], lambda: train(True)),
        "16 clips, opened with none": (paths[CLIP], lambda: train(False)),
    }


def _rate(job: Job, driver: standin.Control) -> float:
    pictures, start = driver["cuvidDecodePicture"], time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        job()
    return (driver["cuvidDecodePicture"] - pictures) / (time.perf_counter() - start)


def measure() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    warnings.simplefilter("error")
    driver = standin.Control()
    driver["decodes nothing"] = 1
    # The self-check would rightly refuse a driver that decodes nothing.
    get_gpu(0).verdicts.known = Trust()
    print(f"| Job | Pictures a second | Target of {TARGET:,} |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, without_kept_frames():
        os.environ["PYDECODE_CACHE_DIR"] = folder
        for name, (path, job) in _jobs(Path(folder)).items():
            driver["hollow height"], driver["hollow width"], _ = VideoReader(path)[0].shape
            job()
            rate = statistics.median(_rate(job, driver) for _ in range(REPEATS))
            print(f"| {name} | {rate:,.0f} | {'met' if rate >= TARGET else 'missed'} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--on-the-stand-in"]:
        measure()
    else:
        command = [sys.executable, "-m", "bench.gpu.host", "--on-the-stand-in"]
        sys.exit(subprocess.run(command, env=standin.environment(), check=False).returncode)
