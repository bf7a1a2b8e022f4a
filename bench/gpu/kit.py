"""The kit's videos, and the ways in which the checks read them."""

from __future__ import annotations

import os
import shutil
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from pydecode import FrameFormat, VideoReader, gpu
from pydecode._devices.cuda import probe
from pydecode._devices.cuda.device import GpuDevice
from pydecode._devices.cuda.gpu import Gpu, get_gpu
from pydecode._read.session import DecodeSession

# Natural footage: 1080p H.264; HEVC as in ACCV-Lab's benchmark; and H.264 as in Kinetics.
LONG, CAMERA, CLIP = "long.mp4", "camera.mp4", "clip.mp4"
CLIP_SIZES = CLIP, "clip_small.mp4", "clip_upright.mp4"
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
FOR_THE_CPU = "mpeg4_bframes.mp4", "h264_422.mp4"
PLAIN, HDR = WITH_SLICES[0], "hevc_hdr.mp4"
# Deep enough that one step in any sample of a 12-bit picture shows.
DEEP = FrameFormat(dtype="uint16", converter="pydecode")
RIGHT = "right"

Findings = dict[str, Any]
# A step yields what it finds as it goes, so that a hang or a crash loses none of it.
Steps = Iterator[Findings]


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise Failed(f"expected {what}")


def for_each(names: Iterable[str], check: Callable[[str], object]) -> Steps:
    """Check them all, whichever fail. A check returns what it found, or None."""
    failures = 0
    for name in names:
        yield {name: "FAILED: the step ended here"}
        try:
            yield {name: check(name) or RIGHT}
        except Exception as error:
            failures += 1
            yield {name: f"FAILED: {error!r:.300}"}
    require(not failures, f"no failure, not {failures}")


def without_kept_frames() -> AbstractContextManager[object]:
    """They would serve the repeats of a check or a timing, in place of the decoder."""
    return mock.patch.object(DecodeSession, "room_for_frames", return_value=0)


class Trust(dict[object, bool]):
    """In place of a GPU's known verdicts: no check is made, and NVDEC's own frames are returned."""

    def get(self, subject: object, default: object = None) -> bool:
        return True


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
    scratch: Path
    readers: int
    # Of each benchmark.
    rounds: int

    @cached_property
    def gpu(self) -> Gpu:
        found = get_gpu(self.device)
        # The self-check would hide what the steps look for.
        found.verdicts.known = Trust()
        return found

    @property
    def engines(self) -> int:
        return probe().gpus[self.device].engines

    def need_nvdec(self) -> None:
        if not self.engines:
            raise Skipped(self.gpu.sessions.problem)

    def cuda_torch(self) -> Any:
        try:
            import torch
        except ImportError:
            raise Skipped("torch is not installed") from None
        if not torch.cuda.is_available():
            raise Skipped("this torch cannot use CUDA")
        torch.cuda.set_device(self.device)
        return torch

    def on_cpu(self, name: str, **options: Any) -> VideoReader:
        return VideoReader(self.videos / name, index=False, **options)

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
