"""The assumptions about NVIDIA's driver that the stand-in cannot confirm."""

from __future__ import annotations

import json
import os
import statistics
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode._devices.cuda import probe

from .kit import (
    AV1,
    DAMAGED,
    DEEP,
    GEOMETRY,
    LONG,
    WITH_HIDDEN_FRAMES,
    WITH_SLICES,
    Findings,
    Kit,
    Skipped,
    for_each,
    limited_to,
    require,
    seconds,
)

PLAIN = WITH_SLICES[0]


def h0(kit: Kit) -> Findings:
    """The libraries load, the GPU reports its abilities, and the PTX runs."""
    found = probe()
    require(found.usable, f"a usable GPU: {found}")
    halves = FrameFormat(100, 96, "bicubic", "bgr", "float16", "CHW", 0.5, 1 / 255)
    worst = 0.0
    for chosen in (FrameFormat(), halves):
        on_cpu = VideoReader(kit.videos / PLAIN, format=chosen, index=False)[:8]
        difference = kit.by_libavcodec(PLAIN, slice(8), format=chosen).astype(float) - on_cpu
        worst = max(worst, np.abs(difference).mean())
    require(worst < 2.5, f"the kernel within 2.5 levels of swscale, not {worst:.1f}")
    return {"report": str(found).splitlines(), "levels from swscale": round(worst, 2)}


def h1(kit: Kit) -> Findings:
    """A session serves new parsers, other files and other sizes, and each of those is cheap."""
    kit.by_libavcodec(PLAIN, 0)
    with kit.open(PLAIN) as reader:
        cold = seconds(lambda: reader[0])
        keys = reader.get_key_indices()[::-1] * 10
        warm = statistics.median(seconds(partial(reader.__getitem__, key)) for key in keys)
    kit.open(LONG)[0], kit.open("unaligned_width.mp4")[0]
    sessions, times = list(kit.gpu.sessions.idle), []

    def check(name: str) -> None:
        with kit.open(name) as reader:
            times.append(seconds(lambda: reader[0]))
            require(np.array_equal(reader[5], kit.by_libavcodec(name, 5)), "the same samples")
        require(sessions and kit.gpu.sessions.idle == sessions, "the same session to serve it")

    findings = for_each(
        (PLAIN, "unaligned_width.mp4", "h264_open_gop.mp4", LONG, "ts_h264.ts"), check
    )
    return {
        **findings,
        "ms with a new session": 1000 * cold,
        "ms with a resized session": 1000 * statistics.median(times),
        "ms with a new parser alone": 1000 * warm,
    }


def _traced(kit: Kit, name: str) -> dict[str, Counter[int]]:
    """Read a whole file on one lane. Return each kind of event, counted by packet."""
    trace = kit.gpu.trace = []
    try:
        with limited_to(1):
            kit.open(name)[:]
        events = {
            kind: Counter(packet for event, packet, _ in trace if event == kind)
            for kind in ("picture", "repeat")
        }
        kit.require_exact(name)
    finally:
        (kit.output / f"{name}.trace.json").write_text(json.dumps(trace))
    return events


def h2(kit: Kit) -> Findings:
    """H.264, with MBAFF, and HEVC give one decode callback for each packet, at once."""

    def check(name: str) -> None:
        pictures = _traced(kit, name)["picture"]
        require(len(pictures) >= len(kit.open(name)), "a callback for each frame")
        require(set(pictures.values()) == {1}, "no second callback for a packet")

    return for_each(WITH_SLICES, check)


def h3(kit: Kit) -> Findings:
    """Each coded frame of VP8 and VP9 gives a decode callback, and a repeat finds its surface."""

    def check(name: str) -> Findings:
        found = {kind: each.total() for kind, each in _traced(kit, name).items()}
        frames = len(kit.open(name))
        require(found["picture"] + found["repeat"] > frames, "hidden frames")
        require(found["repeat"] or "repeats" not in name, "repeated frames")
        return {"frames": frames, **found}

    return for_each(WITH_HIDDEN_FRAMES, check)


def _count_skipped(kit: Kit, name: str) -> int:
    trace = kit.gpu.trace = []
    skipping = kit.open(name, format=DEEP)
    with mock.patch.dict(os.environ, PYDECODE_NVDEC_SKIP="0"):
        thorough = kit.open(name, format=DEEP)
    for step in (3, 7, 19):
        require(np.array_equal(skipping[step::step], thorough[step::step]), "the same frames")
    require(skipping.stats.decoder == thorough.stats.decoder == "nvdec", "NVDEC alone to decode")
    return sum(event == "skip" for event, _, _ in trace)


def h4(kit: Kit) -> Findings:
    """Leaving out the unneeded pictures changes no wanted frame."""
    findings = for_each(WITH_SLICES, lambda name: {"skipped": _count_skipped(kit, name)})
    require(any(each["skipped"] for each in findings.values()), "some pictures to be skipped")
    return findings


def h5(kit: Kit) -> Findings:
    """NVDEC's pictures of natural footage are libavcodec's, bit for bit."""
    reader = kit.open(LONG, format=DEEP)
    frames = list(range(len(reader)))[:500:23]
    truth = kit.by_libavcodec(LONG, frames, format=DEEP)
    require(np.array_equal(reader[frames], truth), "the same samples")
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    return {"frames": len(frames), "size": truth.shape[2:0:-1]}


def h6(kit: Kit) -> Findings:
    """Pitch, plane offsets, crops, odd sizes and deep samples are as assumed."""

    def check(name: str) -> None:
        # With a session made for this size alone, so that a failure is not the resizing's.
        kit.gpu.trim()
        kit.require_exact(name)

    return for_each(GEOMETRY, check)


def h7(kit: Kit) -> Findings:
    """Damaged input neither hangs NVDEC nor spoils later reads."""

    def check(name: str) -> str:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader = kit.open(name, on_error="black")
            frames = reader[:].asnumpy()
        unlike = (frames != kit.by_libavcodec(name, on_error="black")).any(axis=(1, 2, 3))
        require(not unlike[:20].any() and not unlike[-10:].any(), "it exact outside its damage")
        require(
            np.array_equal(kit.open(PLAIN)[9], kit.by_libavcodec(PLAIN, 9)), "a sound next read"
        )
        return f"{reader.stats.decoder}; {unlike.sum()} frames unlike libavcodec's"

    return for_each(DAMAGED, check)


def h8(kit: Kit) -> Findings:
    """Any number of lanes gives the same bytes. Their speed and memory are only reported."""
    reader, shared = kit.open(LONG, width=224, height=224), kit.gpu
    frames = [key - 1 for key in reader.get_key_indices()[1:43]]
    engines = probe().gpus[kit.device].engines
    free, rates, results = shared.context.free_bytes(), {}, []
    for lanes in sorted({1, min(2, engines), engines}):
        with limited_to(lanes):
            results.append(reader[frames].asnumpy())
            packets = reader.stats.packets
            elapsed = seconds(lambda: reader[frames])
        rates[lanes] = round((reader.stats.packets - packets) / elapsed)
    require(all(np.array_equal(results[0], each) for each in results), "the same bytes on any lane")
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    reader.close()
    return {
        "packets a second, by lanes": rates,
        "MiB a session": (free - shared.context.free_bytes()) / len(shared.sessions.idle) / 2**20,
        "MiB estimated": shared.sessions.idle[0].room.surface_bytes / 2**20,
    }


def _cuda_torch(kit: Kit) -> Any:
    try:
        import torch
    except ImportError:
        raise Skipped("torch is not installed") from None
    if not torch.cuda.is_available():
        raise Skipped("this torch cannot use CUDA")
    torch.cuda.set_device(kit.device)
    return torch


def h9(kit: Kit) -> Findings:
    """Results are right beside a busy torch stream, when handed over and when freed."""
    torch = _cuda_torch(kit)
    truth = torch.from_numpy(kit.by_libavcodec(PLAIN)).cuda()
    native, direct = kit.open(PLAIN), kit.open(PLAIN, output="torch")
    load, rounds = torch.ones(8192, 8192, device="cuda"), 10
    torch.cuda.synchronize()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            for start in range(rounds):
                frames = [start, 50 + start]
                # Each of these is queued behind a long product, and so runs after our next read.
                shared = torch.from_dlpack(native[frames])
                load @ load
                copy = shared.clone()
                del shared
                native[[98, 99]]
                load @ load
                torch.empty_like(copy).fill_(7)
                recycled = direct[frames]
                late = direct[frames]
                load @ load
                early = late.clone()
                del late
                direct[[98, 99]]
                load @ load
                out = direct.get_batch(frames, out=torch.full_like(copy, 7))
                results = {"freed": copy, "recycled": recycled, "let go": early, "out=": out}
                for what, result in results.items():
                    require(torch.equal(result, truth[frames]), f"{what} memory to be right")
    return {"torch": str(torch.__version__), "rounds": 2 * rounds}


def h10(kit: Kit) -> Findings:
    """A read on another thread neither waits for torch's queued work nor spoils a graph."""
    torch = _cuda_torch(kit)
    truth, reader = kit.by_libavcodec(PLAIN), kit.open(PLAIN, output="torch")
    load = torch.ones(8192, 8192, device="cuda")

    def beside_a_step(pool: ThreadPoolExecutor) -> None:
        pool.submit(reader.get_batch, [3, 60]).result()
        for _ in range(50):
            load @ load
        pool.submit(reader.get_batch, [4, 61]).result()
        require(not torch.cuda.current_stream().query(), "the read to end before the step")

    def beside_a_capture(pool: ThreadPoolExecutor) -> None:
        graph, cold = torch.cuda.CUDAGraph(), "hevc_open_gop.mp4"
        with torch.cuda.graph(graph):
            doubled = load * 2
            frames = pool.submit(lambda: kit.open(cold)[[5, 70]].asnumpy()).result()
            tensor = pool.submit(reader.get_batch, [5, 70, 71]).result()
        graph.replay()
        require(doubled[0, 0].item() == 2, "the graph to run")
        require(np.array_equal(frames, kit.by_libavcodec(cold, [5, 70])), "the right frames")
        require(np.array_equal(tensor.cpu(), truth[[5, 70, 71]]), "the right tensor")

    checks = {"step": beside_a_step, "capture": beside_a_capture}
    with ThreadPoolExecutor(1) as pool:
        return for_each(checks, lambda name: checks[name](pool))


def h11(kit: Kit) -> Findings:
    """One `read_clips` of many sizes and codecs is exact, and a second creates no session."""
    formats = [FrameFormat(size=64, region=(n, n, 99, 120), flip=n % 2 > 0) for n in range(40)]
    names = dict(
        zip((*WITH_SLICES, *WITH_HIDDEN_FRAMES, *GEOMETRY[:3], LONG), formats, strict=False)
    )
    clips = [Clip(kit.videos / name, [3, 4, 40], chosen) for name, chosen in names.items()]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        read_clips(clips, gpu(kit.device))
        sessions = set(kit.gpu.sessions.live)
        batch = dict(zip(names, read_clips(clips, gpu(kit.device)).asnumpy(), strict=True))

    def check(name: str) -> None:
        truth = kit.by_libavcodec(name, [3, 4, 40], format=names[name])
        require(np.array_equal(batch[name], truth), "the same samples")

    findings = for_each(names, check)
    require(set(kit.gpu.sessions.live) == sessions, "no new session")
    return {**findings, "sessions": len(sessions)}


def h12(kit: Kit) -> Findings:
    """AV1 is exact, with film grain too, when only the needed pictures are decoded."""
    if not any(kind.codec == "av1" for kind in probe().gpus[kit.device].decodes):
        raise Skipped("this GPU does not decode AV1")

    def check(name: str) -> Findings:
        _traced(kit, name)
        return {"skipped": _count_skipped(kit, name)}

    with mock.patch.dict(os.environ, PYDECODE_NVDEC_CODECS="av1"):
        return for_each(AV1, check)
