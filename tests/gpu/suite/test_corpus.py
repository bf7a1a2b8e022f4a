"""Every video of the corpus, whichever decoder it gets."""

import random

import numpy as np
import pytest

from pydecode import PydecodeError, VideoReader
from tests.corpus import CASES, video
from tests.gpu.suite.helpers import (
    ALL_CODECS,
    allowing_fallback,
    distance,
    expected,
    gpu_for,
    open_gpu,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("any_size")]


def blocks(frames):
    """Means of 8x8 pixels. At the corpus's saturated edges, the devices' chroma filters differ."""
    count, height, width, _ = frames.shape
    whole = frames[:, : height // 8 * 8, : width // 8 * 8]
    # An axis at a time is many times as fast.
    strips = whole.reshape(count, height // 8, 8, -1).sum(axis=2, dtype=np.uint16)
    return strips.reshape(count, height // 8, width // 8, 8, 3).sum(axis=3) / 64


def open_on_cpu(name):
    return VideoReader(video(name), num_threads=1, on_error="black")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.damaged])
def test_sound_files(name, monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", ALL_CODECS)
    # A few of these lose frames, by being cut off or spliced.
    on_cpu = open_on_cpu(name)
    truth, rng = expected(name), random.Random(name)
    # swscale interpolates chroma that is this coarse, where the kernel repeats it.
    limit = 4 if on_cpu.metadata.pixel_format == "yuv410p" else 2.5
    assert distance(blocks(truth), blocks(on_cpu[:])) < limit
    with allowing_fallback():
        reader = open_gpu(name, gpu_for("av1") or 0, on_error="black")
    chosen = reader.stats.decoder
    with allowing_fallback():
        assert np.array_equal(reader[:], truth)
    for frame in [*range(min(30, len(truth))), *rng.choices(range(len(truth)), k=15)]:
        assert np.array_equal(reader[frame], truth[frame]), frame
    batch = rng.choices(range(len(truth)), k=12)
    assert np.array_equal(reader[batch], truth[batch])
    assert reader.stats.substituted == on_cpu.stats.substituted
    # Fields show only in the slices.
    assert reader.stats.decoder == chosen or on_cpu.stats.recoveries or name.startswith("paff")


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if case.original and case.damaged]
)
def test_damaged_files(name, monkeypatch):
    """Outside the damage, frames are the original's; a loss is the same loss as on the CPU."""
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", ALL_CODECS)
    case, on_cpu = CASES[name], open_on_cpu(name)
    wanted = on_cpu[:]
    with allowing_fallback():
        reader = open_gpu(name, gpu_for("av1") or 0, on_error="black")
        frames = reader[:].asnumpy()
    intact = sorted(set(range(case.spoiled.start)) - set(on_cpu.stats.substituted))
    assert np.array_equal(frames[intact], expected(case.original)[intact])
    assert distance(frames[-10:], wanted[-10:]) < 2.5
    assert reader.stats.substituted == on_cpu.stats.substituted
    for frame in reader.stats.substituted[:1]:
        with allowing_fallback(), pytest.raises(PydecodeError, match=name):
            open_gpu(name)[frame]
