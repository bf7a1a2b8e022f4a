"""The serving suite: from an upload's bytes to a vision-language model's tensor."""

from __future__ import annotations

import os
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench import footage
from bench.memory import process_status
from bench.options import Options
from bench.readers import COLD, TORCHCODEC
from bench.readers.base import Reader
from bench.report import Report, Table, Target, milliseconds, progress, times
from bench.worker import Worker, WorkerError

VIDEO = footage.Repeated("h264_1080p_1min", footage.H264_1080P, 6)
PAGE = Path(__file__).parents[1] / "docs/serving.md"
FPS, MAX_PIXELS = 2, 768 * 28 * 28
# In normalised values, of which a level is about 0.015.
MAX_MEAN_DIFFERENCE = 0.03


def _on_torchcodec(data: bytes, processor: Any, seek_mode: str) -> Any:
    """What the processor does with a path."""
    from torchcodec.decoders import VideoDecoder
    from transformers.video_utils import VideoMetadata

    decoder = VideoDecoder(data, seek_mode=seek_mode, num_ffmpeg_threads=0)
    about = VideoMetadata(decoder.metadata.num_frames, decoder.metadata.average_fps)
    frames = decoder.get_frames_at(processor.sample_frames(about, fps=FPS)).data.contiguous()
    size = {"shortest_edge": 56 * 56, "longest_edge": MAX_PIXELS}
    return processor(videos=[frames], do_sample_frames=False, size=size, cap_pixels_per_frame=False)


def _load(adapter: type[Reader], small: Path, path: Path, way: str) -> tuple[float, int, int, Any]:
    """The seconds, the memory at the peak, the result's bytes, and a sample of the result."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    from transformers import Qwen2VLVideoProcessor

    names: dict[str, Any] = {}
    exec(PAGE.read_text().split("```py\n")[-1].split("```")[0], names)
    data, processor = path.read_bytes(), Qwen2VLVideoProcessor()

    def load(data: bytes) -> Any:
        if way == COLD:
            return names["video_inputs"](data, processor, FPS, MAX_PIXELS)
        return _on_torchcodec(data, processor, way)

    # A server has had other requests, and a processor's first call loads much of torch.
    load(small.read_bytes())
    Path("/proc/self/clear_refs").write_text("5")
    before, start = process_status()["VmRSS"], time.perf_counter()
    result = np.asarray(load(data)["pixel_values_videos"])
    seconds = time.perf_counter() - start
    return seconds, process_status()["VmHWM"] - before, result.nbytes, result[::101].copy()


def run(options: Options) -> Report:
    report, path = Report(), options.footage.path(VIDEO)
    ways = {COLD: COLD, "exact": TORCHCODEC, "approximate": TORCHCODEC}
    runs: dict[str, list[tuple[float, int, int, Any]]] = {way: [] for way in ways}
    try:
        for way in [*ways] * options.repeats:
            progress(f"serving: {way}")
            with Worker(ways[way], options.scratch) as worker:
                runs[way].append(
                    worker.call(_load, options.footage.path(footage.H264_256P), path, way)
                )
    except WorkerError as error:
        report.faults.append(f"serving: {error}")
        return report
    ours, theirs = runs[COLD][0][3], runs["exact"][0][3]
    if ours.shape != theirs.shape or np.abs(ours - theirs).mean() > MAX_MEAN_DIFFERENCE:
        report.faults.append("serving: the tensors differ")
        return report
    seconds, peak = (
        {way: statistics.median(each[column] for each in runs[way]) for way in ways}
        for column in (0, 1)
    )
    size, ratio = runs[COLD][0][2], min(seconds["exact"], seconds["approximate"]) / seconds[COLD]
    rows = [
        [
            way if way == COLD else f"torchcodec, {way}",
            milliseconds(seconds[way]),
            times(seconds[way] / seconds[COLD]),
            f"{peak[way] / 1e6:,.0f}",
        ]
        for way in ways
    ]
    title = f"{FPS} fps of {path.name}, to a Qwen2-VL tensor of {size / 1e6:,.0f} MB."
    report.tables.append(Table(title, ["decoder", "ms", "ratio", "peak in MB"], rows))
    report.measurements += [
        {"way": way, "seconds": seconds[way], "peak": peak[way]} for way in ways
    ]
    report.targets.append(Target("from bytes to the model's tensor", ratio, "at least", 2.2))
    beyond = (peak[COLD] - size) / 150e6
    report.targets.append(Target("memory beyond the result, over 150 MB", beyond, "at most", 1))
    return report
