"""The GPU benchmark. Each time is the median of three, after a read that warms the pools."""

from __future__ import annotations

import itertools
import random
import statistics
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode._devices.cuda import probe

from .kit import CAMERA, CLIP, LONG, WITH_SLICES, Findings, Kit, require, seconds
from .peers import PEERS, Opener

SPARSE_FRAMES = 32
CHUNK = 64
CAMERAS = 6
# What NVIDIA publishes for ACCV-Lab on an H200, in frames a second.
ACCV_LAB = 402
CLIPS, CLIP_FRAMES, STRIDE, SIDE = 16, 16, 4, 224
# The first pass warms the caches, and the second takes its place.
THREADS = 1, 1, 2, 4, 8, 16
# A mean difference beyond this is another frame, not another conversion.
MOST_LEVELS = 4

# Takes a way to open a video and one to map over videos. The job returns its last frames.
PeerJob = Callable[[Opener, Callable[..., Any]], Callable[[], Any]]


def _median_seconds(work: Callable[[], object]) -> float:
    work()
    return statistics.median(seconds(work) for _ in range(3))


def _against(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x; the target of {target:g}x is {'met' if ratio >= target else 'missed'}"


def _time_ours(job: Callable[[], Any]) -> tuple[float, Any]:
    with warnings.catch_warnings():
        # The fallback warns.
        warnings.simplefilter("error")
        return _median_seconds(job), job().asnumpy()


def _time_peer(kit: Kit, job: Callable[[], Any], truth: Any) -> float:
    import torch

    levels = np.abs(job().cpu().numpy().astype(np.float32) - truth).mean()
    require(levels < MOST_LEVELS, f"the same frames, not {levels:.1f} levels off")
    return _median_seconds(lambda: (job(), torch.cuda.synchronize(kit.device)))


def _beside_peers(
    kit: Kit,
    ours: tuple[float, Any],
    make_job: PeerJob,
    targets: Mapping[str, float],
    threads: bool,
) -> Findings:
    """With `threads`, a peer may also read a video on each engine."""
    findings: Findings = {}
    with ThreadPoolExecutor(probe().gpus[kit.device].engines) as pool:
        ways: dict[str, Callable[..., Any]] = {"in a loop": map}
        ways |= {"on threads": pool.map} if threads else {}
        for peer, openers in PEERS.items():
            times = {}
            for (setting, opener), (way, spread) in itertools.product(
                openers.items(), ways.items()
            ):
                try:
                    times[f"{setting}, {way}"] = _time_peer(kit, make_job(opener, spread), ours[1])
                # A peer that is missing or broken must not cost us the other figures.
                except Exception as error:
                    findings[f"{peer}, {setting}, {way}"] = f"not measured: {error!r:.200}"
            if times:
                best = min(times, key=times.__getitem__)
                findings[f"{peer}, {best}"] = _against(times[best] / ours[0], targets.get(peer, 1))
    return findings


def cameras(kit: Kit) -> Findings:
    """ACCV-Lab's workload: one random frame from each of six open HEVC files, at full size."""
    paths, rng = kit.copies(CAMERA, CAMERAS), random.Random(0)
    readers = [VideoReader(path, gpu(kit.device)) for path in paths]
    steps = [[rng.randrange(len(readers[0])) for _ in paths] for _ in range(kit.rounds)]

    def job(read_step: Callable[[Sequence[int]], Any]) -> Callable[[], Any]:
        return lambda: deque(map(read_step, steps), 1)[0]

    def ours(sources: Sequence[Any]) -> tuple[float, Any]:
        return _time_ours(
            job(lambda step: read_clips(map(Clip, sources, zip(step)), gpu(kit.device)))
        )

    def peer(opener: Opener, spread: Callable[..., Any]) -> Callable[[], Any]:
        import torch

        reads = [opener(path, kit.device) for path in paths]
        return job(lambda step: torch.stack([*spread(lambda read, n: read([n]), reads, step)]))

    kept_open, by_path = ours(readers), ours(paths)
    rate = CAMERAS * kit.rounds / kept_open[0]
    return {
        "frames a second": rate,
        "ACCV-Lab's published rate": _against(rate / ACCV_LAB, 1),
        "frames a second, opening each time": CAMERAS * kit.rounds / by_path[0],
        **_beside_peers(kit, kept_open, peer, {}, True),
    }


def sparse(kit: Kit) -> Findings:
    """Open a 1080p H.264 file, with no stored index, and read frames from all over it."""
    frames = sorted(random.Random(0).sample(range(len(kit.open(LONG))), SPARSE_FRAMES))
    ours = _time_ours(lambda: kit.open(LONG)[frames][-1])

    def peer(opener: Opener, spread: object) -> Callable[[], Any]:
        return lambda: opener(kit.videos / LONG, kit.device)(frames)[-1]

    return {
        "frames a second": SPARSE_FRAMES / ours[0],
        **_beside_peers(kit, ours, peer, {"torchcodec": 3}, False),
    }


def training(kit: Kit) -> Findings:
    """Open 16 videos with no stored index, and read a clip of each, with its own crop and flip."""
    rng, probed, clips = random.Random(0), kit.open(CLIP), []
    height, width, _ = probed[0].shape
    for path in kit.copies(CLIP, CLIPS):
        first, side = (
            rng.randrange(len(probed) - CLIP_FRAMES * STRIDE),
            rng.randint(height // 2, height),
        )
        region = rng.randint(0, height - side), rng.randint(0, width - side), side, side
        chosen = FrameFormat(size=SIDE, region=region, flip=rng.random() < 0.5)
        clips.append(Clip(path, range(first, first + CLIP_FRAMES * STRIDE, STRIDE), chosen))
    ours = _time_ours(lambda: read_clips(clips, gpu(kit.device), index=False))

    def read(opener: Opener, clip: Any) -> Any:
        from torch.nn.functional import interpolate

        top, left, tall, wide = clip.format.region
        frames = opener(clip.source, kit.device)(clip.indices)
        part = frames[:, top : top + tall, left : left + wide].permute(0, 3, 1, 2).float()
        part = interpolate(part, SIDE, mode="bilinear", antialias=True).round().byte()
        return (part.flip(3) if clip.format.flip else part).permute(0, 2, 3, 1)

    def peer(opener: Opener, spread: Callable[..., Any]) -> Callable[[], Any]:
        import torch

        return lambda: torch.stack([*spread(partial(read, opener), clips)])

    return {
        "clips a second": CLIPS / ours[0],
        **_beside_peers(kit, ours, peer, {"torchcodec": 5}, True),
    }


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


def threads(kit: Kit) -> Findings:
    """Read on the CPU with 1 to 16 threads: frames or clips a second, and the gain over one."""
    small, long, paths = FrameFormat(size=SIDE), kit.videos / LONG, kit.copies(CLIP, 2 * CLIPS)
    length = len(VideoReader(long))
    spread, loop = range(0, length, -(-length // SPARSE_FRAMES)), range(min(length, 250))
    clips = [Clip(path, range(n, n + 2 * CLIP_FRAMES)) for n, path in enumerate(paths)]

    def jobs(count: int) -> dict[str, Callable[[], Any]]:
        opened = partial(VideoReader, long, format=small, num_threads=count)
        return {
            "a 1080p loop": lambda: [len(each) for each in map(opened().__getitem__, loop)],
            "spread 1080p frames": lambda: opened()[spread],
            "small clips": lambda: read_clips(clips, format=small, num_threads=count),
        }

    rates: dict[str, dict[int, float]] = {}
    for count in THREADS:
        for name, job in jobs(count).items():
            start = time.perf_counter()
            rates.setdefault(name, {})[count] = len(job()) / (time.perf_counter() - start)
    return {
        name: ", ".join(f"{n}: {rate:.0f} ({rate / its[1]:.1f}x)" for n, rate in its.items())
        for name, its in rates.items()
    }


def memory(kit: Kit) -> Findings:
    """GPU memory stays flat while readers are opened, read and dropped."""
    free = []
    for number in range(kit.readers):
        kit.open(WITH_SLICES[number % len(WITH_SLICES)])[[3, 40]]
        free.append(kit.gpu.context.free_bytes())
    growth = (free[len(free) // 2] - free[-1]) / 2**20
    require(growth < 16, f"no growth over the second half, not {growth:.0f} MiB")
    return {"readers": kit.readers, "MiB of growth over the second half": growth}
