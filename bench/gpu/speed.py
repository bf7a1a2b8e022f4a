"""The GPU benchmark. Each time is the median of three, after a read that warms the pools."""

from __future__ import annotations

import itertools
import random
import statistics
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips

from .kit import CAMERA, CLIP, CLIP_SIZES, LONG, Findings, Kit, Skipped, Steps, require, seconds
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


def _time_ours(kit: Kit, job: Callable[[], Any]) -> tuple[float, Any]:
    with warnings.catch_warnings():
        # The fallback warns. Without NVDEC, it is what users get.
        warnings.simplefilter("error" if kit.engines else "ignore")
        return _median_seconds(job), job().asnumpy()


def _rate(kit: Kit, unit: str, rate: float) -> Findings:
    return {f"{unit} a second{'' if kit.engines else ', on the fallback'}": rate}


def _beside_cpu(ours: float, job: Callable[[], object]) -> Findings:
    """The baseline that every machine has. Its frames are not uploaded."""
    return {"times pydecode on every CPU core": _median_seconds(job) / ours}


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
) -> Steps:
    """With `threads`, a peer may also read a video on each engine."""
    with ThreadPoolExecutor(kit.engines or 1) as pool:
        ways: dict[str, Callable[..., Any]] = {"in a loop": map}
        ways |= {"on threads": pool.map} if threads else {}
        for peer, openers in PEERS.items():
            if not find_spec(peer):
                continue
            times = {}
            for (setting, opener), (way, spread) in itertools.product(
                openers.items(), ways.items()
            ):
                try:
                    times[f"{setting}, {way}"] = _time_peer(kit, make_job(opener, spread), ours[1])
                # A peer that is broken must not cost us the other figures.
                except Exception as error:
                    yield {f"{peer}, {setting}, {way}": f"not measured: {error!r:.200}"}
            if times:
                best = min(times, key=times.__getitem__)
                yield {f"{peer}, {best}": _against(times[best] / ours[0], targets.get(peer, 1))}


def cameras(kit: Kit) -> Steps:
    """ACCV-Lab's workload: one random frame from each of six open HEVC files, at full size."""
    paths, rng, ctx = kit.copies(CAMERA, CAMERAS), random.Random(0), gpu(kit.device)
    length, frames = len(kit.on_cpu(CAMERA)), CAMERAS * kit.rounds
    steps = [[rng.randrange(length) for _ in paths] for _ in range(kit.rounds)]

    def job(read_step: Callable[[Sequence[int]], Any]) -> Callable[[], Any]:
        return lambda: deque(map(read_step, steps), 1)[0]

    def ours(sources: Sequence[Any], ctx: Any) -> Callable[[], Any]:
        return job(lambda step: read_clips(map(Clip, sources, zip(step)), ctx))

    def peer(opener: Opener, spread: Callable[..., Any]) -> Callable[[], Any]:
        import torch

        reads = [opener(path, kit.device) for path in paths]
        return job(lambda step: torch.stack([*spread(lambda read, n: read([n]), reads, step)]))

    kept_open = _time_ours(kit, ours([VideoReader(path, ctx) for path in paths], ctx))
    yield _rate(kit, "frames", frames / kept_open[0])
    yield {"ACCV-Lab's published rate": _against(frames / kept_open[0] / ACCV_LAB, 1)}
    yield _rate(kit, "opening each time, frames", frames / _time_ours(kit, ours(paths, ctx))[0])
    yield _beside_cpu(kept_open[0], ours([VideoReader(path) for path in paths], "cpu"))
    yield from _beside_peers(kit, kept_open, peer, {}, True)


def sparse(kit: Kit) -> Steps:
    """Open a 1080p H.264 file, with no stored index, and read frames from all over it."""
    frames = sorted(random.Random(0).sample(range(len(kit.on_cpu(LONG))), SPARSE_FRAMES))
    ours = _time_ours(kit, lambda: kit.open(LONG)[frames][-1])

    def peer(opener: Opener, spread: object) -> Callable[[], Any]:
        return lambda: opener(kit.videos / LONG, kit.device)(frames)[-1]

    yield _rate(kit, "frames", SPARSE_FRAMES / ours[0])
    yield _beside_cpu(ours[0], lambda: kit.on_cpu(LONG)[frames])
    yield from _beside_peers(kit, ours, peer, {"torchcodec": 3}, False)


def _mixed_videos(kit: Kit, count: int) -> list[Path]:
    copies = [kit.copies(name, -(-count // len(CLIP_SIZES))) for name in CLIP_SIZES]
    return list(itertools.chain(*zip(*copies, strict=True)))[:count]


def _training_clips(kit: Kit) -> list[Clip]:
    rng, clips, span = random.Random(0), [], CLIP_FRAMES * STRIDE
    for path in _mixed_videos(kit, CLIPS):
        probed = VideoReader(path, index=False)
        height, width, _ = probed[0].shape
        first, most = rng.randrange(len(probed) - span), min(height, width)
        side = rng.randint(most // 2, most)
        region = rng.randint(0, height - side), rng.randint(0, width - side), side, side
        chosen = FrameFormat(size=SIDE, region=region, flip=rng.random() < 0.5)
        clips.append(Clip(path, range(first, first + span, STRIDE), chosen))
    return clips


def training(kit: Kit) -> Steps:
    """Open 16 videos of three sizes, and read a clip of each, with its own crop and flip."""
    clips = _training_clips(kit)
    ours = _time_ours(kit, lambda: read_clips(clips, gpu(kit.device), index=False))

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

    yield _rate(kit, "clips", CLIPS / ours[0])
    yield _beside_cpu(ours[0], lambda: read_clips(clips, index=False))
    yield from _beside_peers(kit, ours, peer, {"torchcodec": 5}, True)


def consecutive(kit: Kit) -> Steps:
    """Read a 1080p H.264 file from its start, in chunks and frame by frame."""

    def rate(reader: VideoReader, most: int) -> float:
        count = min(len(reader), most)
        chunks = [range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
        return count / _median_seconds(lambda: [len(reader.get_batch(chunk)) for chunk in chunks])

    reader = kit.open(LONG)
    yield _rate(kit, "frames", on_gpu := rate(reader, 1500))
    count = min(len(reader), 1000)
    loop = _median_seconds(lambda: deque(map(reader.__getitem__, range(count)), 0))
    yield _rate(kit, "in a plain loop, frames", count / loop)
    require(reader.stats.decoder == "nvdec" or not kit.engines, "NVDEC alone to decode them")
    # The footage repeats every 250 frames.
    yield {"one CPU thread": _against(on_gpu / rate(kit.on_cpu(LONG, num_threads=1), 250), 7)}
    yield {"times pydecode on every CPU core": on_gpu / rate(kit.on_cpu(LONG), 250)}


def formats(kit: Kit) -> Steps:
    """Read 64 consecutive frames of 1080p H.264 in each kind of format."""
    floats = FrameFormat(short_side=SIDE, crop=SIDE, dtype="float32", layout="CHW", mean=0.45)
    kinds = {
        "full size": FrameFormat(),
        "full size, float32": FrameFormat(dtype="float32"),
        "224x224, float32": floats,
        "224x224, bicubic": replace(floats, interpolation="bicubic"),
    }
    for name, chosen in kinds.items():
        read = partial(kit.open(LONG, format=chosen).get_batch, range(CHUNK))
        yield _rate(kit, f"{name}: frames", CHUNK / _median_seconds(read))


def dataset(kit: Kit) -> Steps:
    """Draw batches of 16 clips from a `ClipDataset`, whose frames must equal the CPU's."""
    if not find_spec("torch"):
        raise Skipped("torch is not installed")
    from pydecode.data import ClipDataset, RandomResizedCrop, make_clip_sampler

    videos: list[Any] = [(path, {}) for path in _mixed_videos(kit, CLIPS)]

    def draw(ctx: str) -> Callable[[], Any]:
        clips = ClipDataset(
            videos,
            make_clip_sampler("random", 2.0),
            decode_audio=False,
            num_frames=CLIP_FRAMES,
            seed=0,
            ctx=ctx,
            format=RandomResizedCrop(FrameFormat(size=SIDE, dtype="float32", layout="CHW")),
        )
        return lambda: [each["video"] for each in clips.__getitems__(range(CLIPS))]

    on_cpu = draw("cpu")
    yield {"clips a second on every CPU core": CLIPS / _median_seconds(on_cpu)}
    torch, on_gpu = kit.cuda_torch(), draw(f"cuda:{kit.device}")
    yield _rate(kit, "clips", CLIPS / _median_seconds(on_gpu))
    require(torch.equal(torch.stack(on_gpu()).cpu(), torch.stack(on_cpu())), "the CPU's values")


def busy(kit: Kit) -> Steps:
    """Read the training job's clips while matrix products keep the GPU busy."""
    torch, clips = kit.cuda_torch(), _training_clips(kit)
    load, stop = torch.ones(8192, 8192, device="cuda", dtype=torch.bfloat16), threading.Event()
    read = partial(read_clips, clips, gpu(kit.device), output="torch")

    def step() -> None:
        for _ in range(20):
            load @ load
        torch.cuda.current_stream().synchronize()

    def train() -> float:
        torch.cuda.set_device(kit.device)
        times = [seconds(step)]
        while not stop.is_set():
            times.append(seconds(step))
        return statistics.median(times)

    step_alone = _median_seconds(step)
    yield _rate(kit, "on an idle GPU, clips", CLIPS / _median_seconds(read))
    with ThreadPoolExecutor(1) as pool:
        steps = pool.submit(train)
        try:
            beside = statistics.median(seconds(read) for _ in range(kit.rounds))
        finally:
            stop.set()
    yield _rate(kit, "on a busy GPU, clips", CLIPS / beside)
    yield {"a step's time, over its time alone": steps.result() / step_alone}


def threads(kit: Kit) -> Steps:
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
            its = rates[name]
            yield {name: ", ".join(f"{n}: {its[n]:.0f} ({its[n] / its[1]:.1f}x)" for n in its)}
