"""The frameworks suite: their own loaders, on torchcodec and after `alias_as_torchcodec`."""

from __future__ import annotations

import os
import statistics
import sys
import time
import types
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bench import footage
from bench.options import Options
from bench.readers import COLD, TORCHCODEC
from bench.readers.base import Reader, Settings
from bench.report import Report, Table, Target, milliseconds, progress, times
from bench.worker import Worker, WorkerError
from bench.workloads import spread_indices

FRAMES, DECODERS = 32, 16
# `make bench` puts SGLang here, without the GPU libraries that it requires.
SERVERS = Path(__file__).parents[1] / "build/clients/servers"

Loader = Callable[[Path], Callable[[], Any]]


def _transformers(path: Path) -> Callable[[], Any]:
    from transformers import VideoMAEVideoProcessor

    processor, options = VideoMAEVideoProcessor(), {"do_sample_frames": True, "num_frames": FRAMES}
    return lambda: processor(videos=[str(path)], return_tensors="pt", **options)["pixel_values"]


def _sglang(path: Path) -> Callable[[], Any]:
    # Its packages would import the whole engine, and its budget needs a running server.
    for name in ("sglang", "sglang.srt", "sglang.srt.utils", "sglang.srt.multimodal"):
        module = sys.modules.setdefault(name, types.ModuleType(name))
        module.__path__ = [str(SERVERS.joinpath(*name.split(".")))]
    budget: Any = types.SimpleNamespace(check_decoded_bytes=int)
    sys.modules["sglang.srt.multimodal.media_budget"] = budget
    from sglang.srt.utils.video_decoder import VideoDecoderWrapper

    data = path.read_bytes()

    def load() -> Any:
        wrapper = VideoDecoderWrapper(data, num_decode_threads=DECODERS)
        return wrapper.get_frames_as_tensor(spread_indices(len(wrapper), FRAMES))

    return load


JOBS: dict[str, tuple[Loader, float]] = {
    "a transformers processor": (_transformers, 1.5),
    f"SGLang with {DECODERS} decoders": (_sglang, 2.0),
}


def _time(adapter: type[Reader], loader: Loader, path: Path, is_ours: bool) -> tuple[float, int]:
    os.environ["HF_HUB_OFFLINE"] = "1"
    if is_ours:
        import pydecode

        pydecode.alias_as_torchcodec()
        adapter.prepare(Settings())
    load, start = loader(path), time.perf_counter()
    result = load()
    return time.perf_counter() - start, zlib.crc32(np.asarray(result).tobytes())


def run(options: Options) -> Report:
    report, rows, path = Report(), [], options.footage.path(footage.H264_720P)
    with ExitStack() as stack:
        workers = {n: stack.enter_context(Worker(n, options.scratch)) for n in (COLD, TORCHCODEC)}
        for job, (loader, bound) in JOBS.items():
            progress(f"frameworks: {job}")
            try:
                rounds = [
                    [
                        worker.call(_time, loader, path, name == COLD)
                        for name, worker in workers.items()
                    ]
                    for _ in range(options.repeats + 1)
                ][1:]
            except WorkerError as error:
                report.faults.append(f"{job}: {error}")
                continue
            if len({checksum for each in rounds for _, checksum in each}) > 1:
                report.faults.append(f"{job}: the results differ")
                continue
            own, theirs = (
                statistics.median(s for s, _ in way) for way in zip(*rounds, strict=True)
            )
            rows.append([job, milliseconds(own), milliseconds(theirs), times(theirs / own)])
            report.measurements.append({"job": job, COLD: own, TORCHCODEC: theirs})
            report.targets.append(Target(job, theirs / own, "at least", bound))
    title = f"{FRAMES} spread frames of {path.name}, end to end, with an empty cache; in ms."
    report.tables.append(Table(title, ["job", "pydecode", "torchcodec", "ratio"], rows))
    return report
