"""Checks of what pydecode builds on the driver: its self-check, its fallback, loops and pools."""

from __future__ import annotations

import warnings

import numpy as np

from pydecode import FrameFormat, VideoReader, gpu
from pydecode._devices.cuda.device import GpuDevice
from pydecode.cli.reading import open_video

from .kit import (
    DEEP,
    FOR_THE_CPU,
    GEOMETRY,
    PLAIN,
    WITH_HIDDEN_FRAMES,
    WITH_SLICES,
    Kit,
    Steps,
    for_each,
    require,
    seconds,
)


def self_check(kit: Kit) -> Steps:
    """As users get it, the GPU path gives the CPU's bytes, and its self-check finds no fault."""
    kit.gpu.verdicts.known = {}
    warnings.simplefilter("ignore")
    yield {"ms for a first read": 1000 * seconds(lambda: kit.open(PLAIN)[19])}
    yield {"ms for a second": 1000 * seconds(lambda: kit.open(PLAIN)[19])}

    def check(name: str) -> None:
        frames = [0, 19, 42, 55]
        found = kit.open(name, format=DEEP)[frames]
        require(np.array_equal(found, kit.on_cpu(name, format=DEEP)[frames]), "the CPU's bytes")
        with open_video(str(kit.videos / name), False, None, "full") as video:
            device = video.check_device(gpu(kit.device))
        assert isinstance(device, GpuDevice)
        faults = [line for line in device.self_check.report if "the same bytes" not in line]
        require(not faults, f"no fault, not: {faults}")

    yield from for_each((*WITH_SLICES[::4], *WITH_HIDDEN_FRAMES, *GEOMETRY), check)


def fallback(kit: Kit) -> Steps:
    """What NVDEC cannot decode comes out on the GPU all the same, with one warning."""

    def check(name: str) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            frames = kit.open(name, format=DEEP)[::7]
        require(len(caught) == 1, f"one warning, not {len(caught)}")
        require(np.array_equal(frames, kit.on_cpu(name, format=DEEP)[::7]), "the CPU's bytes")

    yield from for_each(FOR_THE_CPU, check)


def loops(kit: Kit) -> Steps:
    """Loops, which are decoded ahead, and frames from the frame cache are exact."""
    small = FrameFormat(size=96)
    truth = kit.on_cpu(PLAIN, format=small)[:]

    def plain(reader: VideoReader) -> None:
        require(np.array_equal([each.asnumpy() for each in reader], truth), "the CPU's bytes")

    def batches(reader: VideoReader) -> None:
        found = np.concatenate([each.data.asnumpy() for each in reader.iter_batches(30)])
        require(np.array_equal(found, truth), "the CPU's bytes")

    def backwards(reader: VideoReader) -> None:
        found = [reader[n].asnumpy() for n in reversed(range(len(truth)))]
        require(np.array_equal(found, truth[::-1]), "the CPU's bytes")
        require(reader.stats.packets < 3 * len(truth), "the frame cache to save packets")

    checks = {each.__name__: each for each in (plain, batches, backwards)}
    yield from for_each(checks, lambda name: checks[name](kit.open(PLAIN, format=small)))


def memory(kit: Kit) -> Steps:
    """GPU memory stays flat while readers are opened, read and dropped."""
    free = []
    for number in range(kit.readers):
        kit.open(WITH_SLICES[number % len(WITH_SLICES)])[[3, 40]]
        free.append(kit.gpu.context.free_bytes())
    growth = (free[len(free) // 2] - free[-1]) / 2**20
    yield {f"MiB of growth over the last {kit.readers // 2} readers": growth}
    require(growth < 16, "no growth")
