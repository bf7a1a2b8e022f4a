"""The assumptions about NVIDIA's driver that the stand-in cannot confirm."""

from __future__ import annotations

import json
import os
import statistics
import warnings
from collections import Counter
from functools import partial
from unittest import mock

import numpy as np

from pydecode import FrameFormat, VideoReader
from pydecode._devices.cuda import probe

from .kit import (
    DAMAGED,
    DEEP,
    GEOMETRY,
    LONG,
    WITH_DISPLAYS,
    WITH_SLICES,
    Findings,
    Kit,
    Skipped,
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
    """A session serves new parsers and other files, and a new parser is cheap."""
    kit.by_libavcodec(PLAIN, 0)
    with kit.open(PLAIN) as reader:
        cold = seconds(lambda: reader[0])
        keys = reader.get_key_indices()[::-1] * 10
        warm = statistics.median(seconds(partial(reader.__getitem__, key)) for key in keys)
    sessions = list(kit.gpu.sessions.idle)
    for name in ("ts_h264.ts", "h264_open_gop.mp4", PLAIN):
        with kit.open(name) as reader:
            require(np.array_equal(reader[5], kit.by_libavcodec(name, 5)), f"{name} to be exact")
    require(sessions and kit.gpu.sessions.idle == sessions, "one session to serve all four readers")
    return {"ms with a new session": 1000 * cold, "ms with a new parser alone": 1000 * warm}


def _traced(kit: Kit, name: str) -> tuple[Counter[int], Counter[int], int]:
    """Read a whole file on one lane. Return its decode and display callbacks by packet."""
    trace = kit.gpu.trace = []
    with mock.patch.object(kit.gpu, "affordable_lanes", return_value=1):
        count = len(kit.open(name)[:])
        pictures, displays = (
            Counter(packet for event, packet, _ in trace if event == kind)
            for kind in ("picture", "display")
        )
        try:
            kit.require_exact(name)
        finally:
            (kit.output / f"{name}.trace.json").write_text(json.dumps(trace))
    return pictures, displays, count


def h2(kit: Kit) -> Findings:
    """H.264 and HEVC give one decode callback for each packet, at once."""
    for name in WITH_SLICES:
        pictures, _, count = _traced(kit, name)
        require(len(pictures) >= count, f"a callback for each frame of {name}")
        require(set(pictures.values()) == {1}, f"no second callback for a packet of {name}")
    return {"files": len(WITH_SLICES)}


def h3(kit: Kit) -> Findings:
    """Hidden frames give only a decode callback, and repeated ones only a display callback."""
    findings = {}
    for name in WITH_DISPLAYS:
        pictures, displays, count = _traced(kit, name)
        require(displays.total() == count, f"a display callback for each frame of {name}")
        findings[name] = {"frames": count, "decodes": pictures.total()}
    require(findings["vp9_altref.webm"]["decodes"] > 100, "hidden frames in vp9_altref.webm")
    require(set(displays) - set(pictures), f"frames without a decode in {name}")
    return findings


def h4(kit: Kit) -> Findings:
    """Leaving out the unneeded pictures changes no wanted frame."""
    trace = kit.gpu.trace = []
    for name in WITH_SLICES:
        skipping = kit.open(name, format=DEEP)
        with mock.patch.dict(os.environ, PYDECODE_NVDEC_SKIP="0"):
            thorough = kit.open(name, format=DEEP)
        for step in (3, 7, 19):
            same = np.array_equal(skipping[step::step], thorough[step::step])
            require(same and skipping.stats.decoder == "nvdec", f"the same frames of {name}")
    skipped = sum(event == "skip" for event, _, _ in trace)
    require(skipped, "some pictures to be skipped")
    return {"pictures skipped": skipped}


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
    for name in GEOMETRY:
        kit.require_exact(name)
    return {"files": len(GEOMETRY)}


def h7(kit: Kit) -> Findings:
    """Damaged input neither hangs NVDEC nor spoils later reads."""
    findings = {}
    for name in DAMAGED:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader = kit.open(name, on_error="black")
            frames = reader[:].asnumpy()
        truth = kit.by_libavcodec(name, on_error="black")
        unlike = (frames != truth).any(axis=(1, 2, 3))
        require(
            not unlike[:20].any() and not unlike[-10:].any(), f"{name} exact outside its damage"
        )
        findings[name] = f"{reader.stats.decoder}; {unlike.sum()} frames unlike libavcodec's"
    kit.require_exact(PLAIN)
    return findings


def h8(kit: Kit) -> Findings:
    """Any number of lanes gives the same bytes. Their speed and memory are only reported."""
    reader, gpu = kit.open(LONG, width=224, height=224), kit.gpu
    frames = [key - 1 for key in reader.get_key_indices()[1:43]]
    engines = probe().gpus[kit.device].engines
    free, rates, results = gpu.context.free_bytes(), {}, []
    for lanes in sorted({1, min(2, engines), engines}):
        with mock.patch.object(gpu, "affordable_lanes", return_value=lanes):
            results.append(reader[frames].asnumpy())
            packets = reader.stats.packets
            elapsed = seconds(lambda: reader[frames])
        rates[lanes] = round((reader.stats.packets - packets) / elapsed)
    require(all(np.array_equal(results[0], each) for each in results), "the same bytes on any lane")
    require(reader.stats.decoder == "nvdec", "NVDEC alone to decode them")
    reader.close()
    return {
        "packets a second, by lanes": rates,
        "MiB a session": (free - gpu.context.free_bytes()) / len(gpu.sessions.idle) / 2**20,
        "MiB estimated": gpu.sessions.idle[0].shape.surface_bytes / 2**20,
    }


def h9(kit: Kit) -> Findings:
    """Results are right beside a busy torch stream, when handed over and when freed."""
    try:
        import torch
    except ImportError:
        raise Skipped("torch is not installed") from None
    if not torch.cuda.is_available():
        raise Skipped("this torch cannot use CUDA")
    torch.cuda.set_device(kit.device)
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
                load @ load
                out = direct.get_batch(frames, out=torch.full_like(copy, 7))
                for what, result in (("freed", copy), ("recycled", recycled), ("out=", out)):
                    require(torch.equal(result, truth[frames]), f"{what} memory to be right")
    return {"torch": str(torch.__version__), "rounds": 2 * rounds}
