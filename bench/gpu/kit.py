"""The kit's videos, and the ways in which the checks read them."""

from __future__ import annotations

import os
import shutil
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from pydecode import FrameFormat, VideoReader, gpu
from pydecode._devices.cuda.device import GpuDevice
from pydecode._devices.cuda.gpu import Gpu, get_gpu
from pydecode._read.session import DecodeSession

# Natural footage: 1080p H.264; HEVC as in ACCV-Lab's benchmark; and H.264 as in Kinetics.
LONG, CAMERA, CLIP = "long.mp4", "camera.mp4", "clip.mp4"
WITH_SLICES = (
    *("h264_bpyramid.mp4", "h264_open_gop.mp4", "h264_starts_on_open_gop.mkv", "ts_h264.ts"),
    *("h264_slices.mp4", "h264_deep_references.mkv", "h264_parameter_change.mp4"),
    *("hevc_open_gop.mp4", "hevc_starts_on_cra.mkv", "hevc_temporal_layers.mp4", "hevc_slices.mp4"),
    *("h264_mbaff.mp4", "h264_fake_interlaced.mp4"),
)
WITH_HIDDEN_FRAMES = ("vp8_altref.webm", "vp9_altref.webm", "vp9_repeats.webm")
AV1 = ("av1_hidden_frames.mp4", "av1_short_gop.mp4", "av1_grain.mp4")
GEOMETRY = (
    *("unaligned_width.mp4", "ts_resolution_change.ts", "hevc_10bit.mp4", "hevc_12bit.mp4"),
    *("hevc_444_odd.mp4", "hevc_444_10bit.mp4", "odd_size_420.webm", "vp9_odd_10bit.webm"),
    *("resolution_change.webm", "vp8_odd.webm", "h264_cropped.mp4", "h264_late_crop.h264"),
    "hevc_late_crop.hevc",
)
DAMAGED = (
    *("zeroed_mp4.mp4", "h264_flipped.mp4", "h264_tail_zeroed.mp4", "hevc_flipped.mp4"),
    *("hevc_hole.mp4", "vp8_zeroed.webm", "vp9_flipped.webm", "vp9_tail_zeroed.webm"),
)
# Deep enough that one step in any sample of a 12-bit picture shows.
DEEP = FrameFormat(dtype="uint16")

Findings = dict[str, Any]


class Failed(Exception):
    def __init__(self, reason: str, findings: Findings | None = None) -> None:
        super().__init__(reason)
        self.findings = findings or {}


class Skipped(Exception):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise Failed(f"expected {what}")


def for_each(names: Iterable[str], check: Callable[[str], object]) -> Findings:
    """Check them all, whichever fail. A check returns what it found, or None."""
    findings, failed = {}, []
    for name in names:
        try:
            findings[name] = check(name) or "right"
        except Exception as error:
            findings[name] = f"FAILED: {error!r:.300}"
            failed.append(name)
    if failed:
        raise Failed(f"{len(failed)} of {len(findings)} failed", findings)
    return findings


def without_kept_frames() -> AbstractContextManager[object]:
    """They would serve the repeats of a check or a timing, in place of the decoder."""
    return mock.patch.object(DecodeSession, "room_for_frames", return_value=0)


def limited_to(engines: int) -> AbstractContextManager[object]:
    return mock.patch.object(GpuDevice, "engines", engines)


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
    scratch: Path
    readers: int
    # Of each benchmark.
    rounds: int

    @property
    def gpu(self) -> Gpu:
        return get_gpu(self.device)

    def open(self, name: str, **options: Any) -> VideoReader:
        return VideoReader(self.videos / name, gpu(self.device), **{"index": False, **options})

    def copies(self, name: str, count: int) -> list[Path]:
        return [
            shutil.copyfile(self.videos / name, self.scratch / f"{n}_{name}") for n in range(count)
        ]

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
