"""Check a cross-built wheel under qemu-user. Arguments: the wheel, its machine, and the cache."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from pydecode import VideoReader
from tests.corpus import video
from tests.helpers import ROOT
from tests.oracle import reference_frames
from vendor.ffmpeg import toolchain
from vendor.ffmpeg.pins import TOOLCHAIN

CASES = [
    *("h264_bpyramid", "h264_open_gop", "h264_10bit", "hevc_open_gop", "hevc_10bit"),
    *("av1_hidden_frames", "vp9_altref", "vp8_altref", "ts_mpeg2", "avi_xvid_packed"),
    *("mjpeg", "rotate_90"),
]


def main(wheel, machine, cache):
    tools = toolchain.choose("conda", Path(cache).resolve(), machine)
    layouts = [tools.folder / tools.program("g++"), "-std=c++17", "-fsyntax-only", "-DCHECK_CUVID"]
    layouts += [ROOT / "tests/gpu/abi_check.cpp", f"-I{ROOT / 'vendor'}", "-idirafter/usr/include"]
    subprocess.run(layouts, check=True)
    print(f"The cuvid structs have NVIDIA's layouts on {machine}.", flush=True)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        numpy = ["numpy", "--only-binary", ":all:", "--platform", tools.platform_tag]
        numpy += ["--python-version", TOOLCHAIN["python"], "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *numpy], check=True)
        for name in CASES:
            np.save(Path(folder, name), reference_frames(video(name)))
            VideoReader(video(name), index=False).frame_index.save(Path(folder, f"{name}.pdx"))
        shutil.copytree(ROOT / "tests/converter", Path(folder, "tests/converter"))
        probe = Path(__file__).with_name("probe.py").read_text()
        command = [*tools.python(), "-c", probe, machine, *map(video, CASES)]
        return subprocess.run(command, cwd=folder, check=False).returncode


sys.exit(main(*sys.argv[1:]))
