"""The kit's videos, and the ways in which the checks read them."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from pydecode import FrameFormat, VideoReader, gpu
from pydecode._devices.cuda.gpu import Gpu, get_gpu

LONG = "long.mp4"
WITH_SLICES = (
    *("h264_bpyramid.mp4", "h264_open_gop.mp4", "h264_starts_on_open_gop.mkv", "ts_h264.ts"),
    *("h264_slices.mp4", "h264_deep_references.mkv", "h264_parameter_change.mp4"),
    *("hevc_open_gop.mp4", "hevc_starts_on_cra.mkv", "hevc_temporal_layers.mp4", "hevc_slices.mp4"),
)
WITH_DISPLAYS = ("vp8_altref.webm", "vp9_altref.webm", "vp9_repeats.webm")
GEOMETRY = (
    *("unaligned_width.mp4", "ts_resolution_change.ts", "hevc_10bit.mp4", "hevc_12bit.mp4"),
    *("hevc_444_odd.mp4", "hevc_444_10bit.mp4", "odd_size_420.webm", "vp9_odd_10bit.webm"),
    # The crop is the likeliest to fail, and a check stops at its first failure.
    *("resolution_change.webm", "h264_cropped.mp4"),
)
DAMAGED = (
    *("zeroed_mp4.mp4", "h264_flipped.mp4", "h264_tail_zeroed.mp4", "hevc_flipped.mp4"),
    *("hevc_hole.mp4", "vp8_zeroed.webm", "vp9_flipped.webm", "vp9_tail_zeroed.webm"),
)
# Deep enough that one step in any sample of a 12-bit picture shows.
DEEP = FrameFormat(dtype="uint16")

Findings = dict[str, Any]


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise Failed(f"expected {what}")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Kit:
    videos: Path
    device: int
    # For the callback traces.
    output: Path
    readers: int

    @property
    def gpu(self) -> Gpu:
        return get_gpu(self.device)

    def open(self, name: str, **options: Any) -> VideoReader:
        return VideoReader(self.videos / name, gpu(self.device), **{"index": False, **options})

    def by_libavcodec(self, name: str, frames: Any = slice(None), **options: Any) -> Any:
        """The frames that NVDEC must match: decoded on the CPU, converted by the same kernel."""
        with warnings.catch_warnings(), mock.patch.dict(os.environ, PYDECODE_NVDEC_CODECS=""):
            warnings.simplefilter("ignore")
            return self.open(name, **options)[frames].asnumpy()

    def require_exact(self, name: str) -> None:
        """In order, and from every entry point."""
        truth, reader = self.by_libavcodec(name, format=DEEP), self.open(name, format=DEEP)
        require(np.array_equal(reader[:], truth), f"{name}, in order, to equal libavcodec's")
        for frame in range(len(reader) - 1, -1, -5):
            require(np.array_equal(reader[frame], truth[frame]), f"{name}[{frame}] to be exact")
        require(reader.stats.decoder == "nvdec", f"NVDEC alone to decode {name}")
