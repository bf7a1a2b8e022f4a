"""Runs under emulation, in a folder with the unpacked wheel, ffmpeg's frames and saved indexes."""

import importlib
import platform
import random
import sys
from pathlib import Path

import numpy as np

import pydecode
from pydecode import VideoReader
from pydecode._devices import cpu
from pydecode._ext.converting.kernel import VERSIONS
from tests.converter.recorded import mismatches

# swscale rounds differently on each kind of CPU, and in each version.
MEAN_ERROR_LIMIT = 2.0

machine, *paths = sys.argv[1:]
assert platform.machine() == machine
assert Path(pydecode.__file__).resolve().is_relative_to(Path.cwd().resolve())
for extension in Path().glob("pydecode/**/*.abi3.so"):
    importlib.import_module(".".join(extension.parts).removesuffix(".abi3.so"))
for path in map(Path, paths):
    wanted = np.load(f"{path.stem}.npy")
    frames = np.stack(list(VideoReader(path, index=False, num_threads=1)))
    assert frames.shape == wanted.shape, path.name
    errors = np.abs(frames.astype(np.int16) - wanted).mean(axis=(1, 2, 3))
    assert errors.max() <= MEAN_ERROR_LIMIT, (path.name, errors.max())
    shifted = np.abs(frames[1:].astype(np.int16) - wanted[:-1]).mean(axis=(1, 2, 3))
    assert (errors[1:] <= shifted).all(), path.name
    picks = random.Random(0).choices(range(len(frames)), k=12)
    for options in {"index": f"{path.stem}.pdx"}, {"index": False, "scan": "quick"}:
        reader = VideoReader(path, num_threads=3, **options)
        assert np.array_equal(reader[picks], frames[picks]), path.name
        assert np.array_equal([reader[pick] for pick in picks], frames[picks]), path.name
    print(f"{path.name}: exact, and within {errors.max():.2f} levels of ffmpeg", flush=True)
assert VERSIONS == ("neon", "c")
for cpu.KERNEL_VERSION in VERSIONS:
    assert mismatches() == [], (cpu.KERNEL_VERSION, mismatches())
print("The converter's recorded checksums hold, in NEON and in plain C.")
