"""The assumptions about NVIDIA's driver that the stand-in cannot confirm."""

from __future__ import annotations

import json
import os
import statistics
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from pydecode import Clip, FrameFormat, gpu, read_clips
from pydecode._devices.cuda import probe

from .kit import (
    AV1,
    DAMAGED,
    DEEP,
    GEOMETRY,
    HDR,
    LONG,
    PLAIN,
    WITH_HIDDEN_FRAMES,
    WITH_SLICES,
    Findings,
    Kit,
    Skipped,
    Steps,
    for_each,
    limited_to,
    require,
    seconds,
)

NORMALISED = FrameFormat(size=(100, 96), layout="CHW", dtype="float32", mean=0.45, std=0.225)
KERNEL_CASES = {
    "full size": (PLAIN, DEEP),
    "8 bits": (PLAIN, FrameFormat(size=77, channels="bgr", flip=True)),
    "float32": (PLAIN, NORMALISED),
    "float16, bicubic": (PLAIN, replace(NORMALISED, dtype="float16", interpolation="bicubic")),
    "1080p": (LONG, FrameFormat(short_side=224, crop=224)),
    "4:4:4": ("hevc_444_10bit.mp4", DEEP),
    "tone mapping": (HDR, replace(NORMALISED, tone_map=True)),
}


def h0(kit: Kit) -> Steps:
    """The libraries load, the PTX runs, and the kernel gives the CPU's bytes."""
    (kit.scratch / "details/abilities.txt").write_text(str(found := probe()))
    yield {"CUDA": found.cuda_version, "engines": kit.engines or kit.gpu.sessions.problem}
    require(not kit.gpu.kernel_problem, f"the kernel to load: {kit.gpu.kernel_problem}")

    def check(case: str) -> None:
        name, chosen = KERNEL_CASES[case]
        truth = kit.on_cpu(name, format=chosen)[:4].astype(float)
        worst = np.abs(kit.by_libavcodec(name, slice(4), format=chosen) - truth).max()
        require(worst == 0, f"the same values, not {worst:g} off")

    yield from for_each(KERNEL_CASES, check)


def h1(kit: Kit) -> Steps:
    """A session serves new parsers, other files and other sizes, and each of those is cheap."""
    kit.need_nvdec()
    kit.by_libavcodec(PLAIN, 0)
    with kit.open(PLAIN) as reader:
        cold = seconds(lambda: reader[0])
        keys = reader.get_key_indices()[::-1] * 10
        warm = statistics.median(seconds(partial(reader.__getitem__, key)) for key in keys)
    yield {"ms with a new session": 1000 * cold, "ms with a new parser alone": 1000 * warm}
    kit.open(LONG)[0], kit.open("unaligned_width.mp4")[0]
    kit.gpu.sessions.wait_for_stock()
    sessions, times = list(kit.gpu.sessions.idle), []

    def check(name: str) -> None:
        with kit.open(name) as reader:
            times.append(seconds(lambda: reader[0]))
            require(np.array_equal(reader[5], kit.by_libavcodec(name, 5)), "the same samples")
        require(sessions and kit.gpu.sessions.idle == sessions, "the same session to serve it")

    names = PLAIN, "unaligned_width.mp4", "h264_open_gop.mp4", LONG, "ts_h264.ts"
    yield from for_each(names, check)
    yield {"ms with a resized session": 1000 * statistics.median(times)}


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
        (kit.scratch / f"details/{name}.trace.json").write_text(json.dumps(trace))
    return events


def h2(kit: Kit) -> Steps:
    """H.264, with MBAFF, and HEVC give one decode callback for each packet, at once."""
    kit.need_nvdec()

    def check(name: str) -> None:
        pictures = _traced(kit, name)["picture"]
        require(len(pictures) >= len(kit.open(name)), "a callback for each frame")
        require(set(pictures.values()) == {1}, "no second callback for a packet")

    yield from for_each(WITH_SLICES, check)


def h3(kit: Kit) -> Steps:
    """Each coded frame of VP8 and VP9 gives a decode callback, and a repeat finds its surface."""
    kit.need_nvdec()

    def check(name: str) -> Findings:
        found = {kind: each.total() for kind, each in _traced(kit, name).items()}
        frames = len(kit.open(name))
        require(found["picture"] + found["repeat"] > frames, "hidden frames")
        require(found["repeat"] or "repeats" not in name, "repeated frames")
        return {"frames": frames, **found}

    yield from for_each(WITH_HIDDEN_FRAMES, check)


def _count_skipped(kit: Kit, name: str) -> int:
    trace = kit.gpu.trace = []
    skipping = kit.open(name, format=DEEP)
    with mock.patch.dict(os.environ, PYDECODE_NVDEC_SKIP="0"):
        thorough = kit.open(name, format=DEEP)
    for step in (3, 7, 19):
        require(np.array_equal(skipping[step::step], thorough[step::step]), "the same frames")
    require(skipping.stats.decoder == thorough.stats.decoder == "nvdec", "NVDEC alone to decode")
    return sum(event == "skip" for event, _, _ in trace)


def h4(kit: Kit) -> Steps:
    """Leaving out the unneeded pictures changes no wanted frame."""
    kit.need_nvdec()
    skipped: list[int] = []
    yield from for_each(WITH_SLICES, lambda name: skipped.append(_count_skipped(kit, name)))
    yield {"pictures skipped": sum(skipped)}
    require(any(skipped), "some pictures to be skipped")


def h5(kit: Kit) -> Steps:
    """NVDEC's pictures of natural footage are libavcodec's, bit for bit."""
    kit.need_nvdec()
    reader = kit.open(LONG, format=DEEP)
    frames = list(range(len(reader)))[:500:23]
    truth = kit.by_libavcodec(LONG, frames, format=DEEP)
    require(np.array_equal(reader[frames], truth), "the same samples")
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    yield {"frames": len(frames), "size": truth.shape[2:0:-1]}


def h6(kit: Kit) -> Steps:
    """Pitch, plane offsets, crops, odd sizes and deep samples are as assumed."""
    kit.need_nvdec()

    def check(name: str) -> None:
        # With a session made for this size alone, so that a failure is not the resizing's.
        kit.gpu.trim()
        kit.require_exact(name)

    yield from for_each(GEOMETRY, check)


def h7(kit: Kit) -> Steps:
    """Damaged input neither hangs NVDEC nor spoils later reads."""
    kit.need_nvdec()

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

    yield from for_each(DAMAGED, check)


def h8(kit: Kit) -> Steps:
    """Any number of lanes gives the same bytes. Their speed and memory are only reported."""
    kit.need_nvdec()
    reader, shared = kit.open(LONG, width=224, height=224), kit.gpu
    frames = [key - 1 for key in reader.get_key_indices()[1:43]]
    engines, free, results = kit.engines, shared.context.free_bytes(), []
    for lanes in sorted({1, min(2, engines), engines}):
        with limited_to(lanes):
            results.append(reader[frames].asnumpy())
            packets = reader.stats.packets
            elapsed = seconds(lambda: reader[frames])
        yield {f"packets a second, {lanes} at once": (reader.stats.packets - packets) / elapsed}
    require(all(np.array_equal(results[0], each) for each in results), "the same bytes on any lane")
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    reader.close()
    shared.sessions.wait_for_stock()
    yield {
        "MiB a session": (free - shared.context.free_bytes()) / len(shared.sessions.idle) / 2**20,
        "MiB estimated": shared.sessions.idle[0].room.surface_bytes / 2**20,
    }


def h9(kit: Kit) -> Steps:
    """Results are right beside a busy torch stream, when handed over and when freed."""
    torch = kit.cuda_torch()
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
    yield {"torch": str(torch.__version__), "rounds": 2 * rounds}


def h10(kit: Kit) -> Steps:
    """A read on another thread neither waits for torch's queued work nor spoils a graph."""
    torch = kit.cuda_torch()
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
        yield from for_each(checks, lambda name: checks[name](pool))


def h11(kit: Kit) -> Steps:
    """One `read_clips` of many sizes and codecs is exact, and a second creates no session."""
    kit.need_nvdec()
    formats = [FrameFormat(size=64, region=(n, n, 99, 120), flip=n % 2 > 0) for n in range(40)]
    names = dict(
        zip((*WITH_SLICES, *WITH_HIDDEN_FRAMES, *GEOMETRY[:3], LONG), formats, strict=False)
    )
    clips = [Clip(kit.videos / name, [3, 4, 40], chosen) for name, chosen in names.items()]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        read_clips(clips, gpu(kit.device))
        kit.gpu.sessions.wait_for_stock()
        sessions = set(kit.gpu.sessions.live)
        batch = dict(zip(names, read_clips(clips, gpu(kit.device)).asnumpy(), strict=True))

    def check(name: str) -> None:
        truth = kit.by_libavcodec(name, [3, 4, 40], format=names[name])
        require(np.array_equal(batch[name], truth), "the same samples")

    yield {"sessions": len(sessions)}
    yield from for_each(names, check)
    require(set(kit.gpu.sessions.live) <= sessions, "no new session")


def h12(kit: Kit) -> Steps:
    """AV1 is exact, with film grain too, when only the needed pictures are decoded."""
    if not any(kind.codec == "av1" for kind in probe().gpus[kit.device].decodes):
        raise Skipped("this GPU does not decode AV1")

    def check(name: str) -> Findings:
        _traced(kit, name)
        return {"skipped": _count_skipped(kit, name)}

    with mock.patch.dict(os.environ, PYDECODE_NVDEC_CODECS="av1"):
        yield from for_each(AV1, check)
