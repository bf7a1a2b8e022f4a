"""Make a kit: a folder to carry to a GPU, where `python -m gpu_check` runs it."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from bench.footage import H264_1080P, Footage, Repeated
from tests.corpus import VP9, encode, quote, video, x264, x265

from .kit import DAMAGED, GEOMETRY, LONG, WITH_DISPLAYS, WITH_SLICES

# The corpus has these tools only in sizes below NVDEC's minimum.
ENCODED = {
    "hevc_slices.mp4": (x265("slices=2", "wpp=1", "ctu=32").replace("none", "2"), (192, 144)),
    "h264_cropped.mp4": (x264("crop-rect=6,4,10,2"), (192, 144)),
    "hevc_12bit.mp4": (x265(pix_fmt="yuv420p12le"), (202, 150)),
    "hevc_444_odd.mp4": (x265(pix_fmt="yuv444p"), (201, 151)),
    "hevc_444_10bit.mp4": (x265(pix_fmt="yuv444p10le"), (201, 151)),
    "vp9_odd_10bit.webm": (f"{VP9} -pix_fmt yuv420p10le", (201, 151)),
}
REPEATING = "vp9_repeats.webm"


def write_small_videos(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*WITH_SLICES, *WITH_DISPLAYS, *GEOMETRY, *DAMAGED):
        if name in ENCODED:
            encode(folder / name, *ENCODED[name], 60)
        elif name != REPEATING:
            shutil.copyfile(video(Path(name).stem), folder / name)
    layered = f"{VP9} -cpu-used 2 -auto-alt-ref 6 -lag-in-frames 25"
    layered += f" -passlogfile {quote(folder / 'pass')}"
    encode(None, f"{layered} -pass 1 -f null", count=60)
    encode(folder / REPEATING, f"{layered} -pass 2", count=60)
    for log in folder.glob("pass*"):
        log.unlink()


def write_kit(folder: Path, long_video: Path) -> None:
    write_small_videos(folder / "videos")
    shutil.copyfile(long_video, folder / "videos" / LONG)
    leave_out = shutil.ignore_patterns("prepare.py", "__pycache__")
    shutil.copytree(
        Path(__file__).parent, folder / "gpu_check", ignore=leave_out, dirs_exist_ok=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    write_kit(folder, Footage().path(Repeated("h264_1080p_2min", H264_1080P, 12)))
    print(f"Copy {folder} and a wheel to the GPU's machine, and run there: python -m gpu_check")


if __name__ == "__main__":
    main()
