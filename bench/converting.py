"""The converter suite: one picture's conversion alone, by pydecode's converter and by swscale."""

from __future__ import annotations

import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import footage
from bench.options import Options
from bench.readers.pydecode import NORMALISED
from bench.report import Report, Table, Target, times
from pydecode import FrameFormat, VideoReader
from pydecode._devices import cpu
from pydecode._read.plan import Run
from pydecode.video import core_of

ROUNDS, BOUND = 200, 3
VIDEOS = footage.H264_256P, footage.AV1_GOP2, footage.H264_720P, footage.H264_1080P
FORMATS = {
    "uint8": FrameFormat(size=224),
    "BGR": FrameFormat(size=224, channels="bgr"),
    "normalised CHW": FrameFormat(size=224, **NORMALISED),
}


def _medians(path: Path, frame_format: FrameFormat) -> list[float]:
    """A lane keeps its last picture, so asking for that again only converts."""
    reader = VideoReader(path, num_threads=1, format=frame_format, index=False)
    out, (video, settings) = np.array(reader[0]), core_of(reader)
    lane = video.session(settings.ctx).lanes[0]
    again, samples = Run(lane.next_row, b"", (0,), True), list[list[float]]()
    both = settings.conversion, replace(settings.conversion, converter="swscale")
    for _ in range(ROUNDS):
        samples.append([])
        for conversion in both:
            start = time.perf_counter()
            lane.run(again, {0: {conversion: out.ctypes.data}}, True)
            samples[-1].append(time.perf_counter() - start)
    return list(map(statistics.median, zip(*samples, strict=True)))


def run(options: Options) -> Report:
    report, rows, ratios = Report(), [], []
    for video in VIDEOS:
        rows.append([video.name])
        for name, frame_format in FORMATS.items():
            ours, theirs = _medians(options.footage.path(video), frame_format)
            rows[-1].append(f"{1000 * ours:.3f}, {1000 * theirs:.3f}, {times(theirs / ours)}")
            ratios.append(theirs / ours)
            report.measurements.append(
                {"video": video.name, "format": name, "seconds": ours, "swscale_seconds": theirs}
            )
    title = f"To 224x224: milliseconds in {cpu.KERNEL_VERSION}, those of swscale, and the ratio."
    report.tables.append(Table(title, ["video", *FORMATS], rows))
    report.targets.append(
        Target("swscale's time over ours, at worst", min(ratios), "at least", BOUND)
    )
    return report
