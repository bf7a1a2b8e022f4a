"""The GPU benchmark. Each time is the median of three, after a read that warms the pools."""

from __future__ import annotations

import random
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pydecode import VideoReader

from .kit import LONG, WITH_SLICES, Findings, Kit, require, seconds

SPARSE_FRAMES = 32
CHUNK = 64


def _median_seconds(work: Callable[[], object]) -> float:
    work()
    return statistics.median(seconds(work) for _ in range(3))


def _against(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x; the target of {target:g}x is {'met' if ratio >= target else 'missed'}"


def _torchcodec(kit: Kit, frames: list[int]) -> Any:
    import torch
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(kit.videos / LONG, device=f"cuda:{kit.device}", dimension_order="NHWC")
    batch = decoder.get_frames_at(frames).data
    torch.cuda.synchronize(kit.device)
    require(not decoder.cpu_fallback, "torchcodec to use NVDEC")
    return batch[-1]


def _pynvvideocodec(kit: Kit, frames: list[int]) -> Any:
    import PyNvVideoCodec  # type: ignore[import-not-found]
    import torch

    rgb = PyNvVideoCodec.OutputColorType.RGB
    decoder = PyNvVideoCodec.SimpleDecoder(
        str(kit.videos / LONG), kit.device, output_color_type=rgb
    )
    last = torch.from_dlpack(decoder.get_batch_frames_by_index(frames)[-1]).clone()
    torch.cuda.synchronize(kit.device)
    return last


def sparse(kit: Kit) -> Findings:
    """Open a 1080p H.264 file, with no stored index, and read frames from all over it."""
    reader = kit.open(LONG)
    frames = sorted(random.Random(0).sample(range(len(reader)), SPARSE_FRAMES))
    last = reader[frames][-1].asnumpy().astype(float)
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    ours = _median_seconds(lambda: kit.open(LONG)[frames])
    findings: Findings = {"frames a second": SPARSE_FRAMES / ours}
    for name, read, target in (
        ("torchcodec", _torchcodec, 5),
        ("PyNvVideoCodec", _pynvvideocodec, 1),
    ):
        try:
            levels = np.abs(read(kit, frames).cpu().numpy() - last).mean()
            ratio = _median_seconds(partial(read, kit, frames)) / ours
        # A peer that is missing or broken must not cost us the other figures.
        except Exception as error:
            findings[name] = f"not measured: {error!r:.200}"
        else:
            findings[name] = f"{_against(ratio, target)}; its last frame is {levels:.1f} levels off"
    return findings


def consecutive(kit: Kit) -> Findings:
    """Read a 1080p H.264 file from its start, in chunks, on the GPU and on one CPU thread."""

    def rate(reader: VideoReader, most: int) -> float:
        count = min(len(reader), most)
        chunks = [range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
        return count / _median_seconds(lambda: [len(reader.get_batch(chunk)) for chunk in chunks])

    reader = kit.open(LONG)
    # The footage repeats every 250 frames.
    on_gpu = rate(reader, 1500)
    on_cpu = rate(VideoReader(kit.videos / LONG, num_threads=1, index=False), 250)
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    return {"frames a second": on_gpu, "one CPU thread": _against(on_gpu / on_cpu, 7)}


def memory(kit: Kit) -> Findings:
    """GPU memory stays flat while readers are opened, read and dropped."""
    free = []
    for number in range(kit.readers):
        kit.open(WITH_SLICES[number % len(WITH_SLICES)])[[3, 40]]
        free.append(kit.gpu.context.free_bytes())
    growth = (free[len(free) // 2] - free[-1]) / 2**20
    require(growth < 16, f"no growth over the second half, not {growth:.0f} MiB")
    return {"readers": kit.readers, "MiB of growth over the second half": growth}
