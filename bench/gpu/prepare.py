"""Make a kit: a folder to carry to a GPU, where `python -m gpu_check` runs it."""

from __future__ import annotations

import argparse
import shutil
from collections.abc import Mapping
from pathlib import Path

from bench.footage import H264_256P, H264_1080P, Encoded, Footage, Repeated, Video
from tests.corpus import AV1 as AV1_OPTIONS
from tests.corpus import VP8, VP9, encode, quote, video, x264, x265

from .kit import (
    AV1,
    CAMERA,
    CLIP,
    CLIP_SIZES,
    DAMAGED,
    FOR_THE_CPU,
    GEOMETRY,
    HDR,
    LONG,
    WITH_HIDDEN_FRAMES,
    WITH_SLICES,
)

PQ = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"
# The corpus has these tools only in sizes below NVDEC's minimum.
ENCODED = {
    "hevc_slices.mp4": (x265("slices=2", "wpp=1", "ctu=32").replace("none", "2"), (192, 144)),
    "h264_cropped.mp4": (x264("crop-rect=6,4,10,2"), (192, 144)),
    "hevc_12bit.mp4": (x265(pix_fmt="yuv420p12le"), (202, 150)),
    "hevc_444_odd.mp4": (x265(pix_fmt="yuv444p"), (201, 151)),
    "hevc_444_10bit.mp4": (x265(pix_fmt="yuv444p10le"), (201, 151)),
    "vp9_odd_10bit.webm": (f"{VP9} -pix_fmt yuv420p10le", (201, 151)),
    "vp8_odd.webm": (VP8, (191, 143)),
    "h264_fake_interlaced.mp4": (x264("fake-interlaced=1"), (192, 144)),
    HDR: (f"{x265(pix_fmt='yuv420p10le')} {PQ}", (192, 144)),
    "av1_grain.mp4": (f"{AV1_OPTIONS}:film-grain=10", (192, 144)),
}
# A plain part, and then a larger one that is cropped at the top.
LATE_CROPS = {
    "h264_late_crop.h264": (x264(), x264("crop-rect=0,8,0,0")),
    "hevc_late_crop.hevc": (x265(), f"{x265()} -bsf:v hevc_metadata=crop_top=8"),
}
CAMERA_PARAMETERS = "keyint=30:min-keyint=30:scenecut=0:bframes=0:log-level=error"
FOOTAGE: dict[str, Video] = {
    LONG: Repeated("h264_1080p_1min", H264_1080P, 6),
    CAMERA: Encoded(
        "hevc_900p_gop30", "libx265", 1600, 900, 12, ("-x265-params", CAMERA_PARAMETERS)
    ),
    CLIP: H264_256P,
    CLIP_SIZES[1]: Encoded("h264_240p_10s", "libx264", 320, 240, 10),
    CLIP_SIZES[2]: Encoded("h264_upright_10s", "libx264", 256, 456, 10),
}
REPEATING = "vp9_repeats.webm"


def write_small_videos(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*WITH_SLICES, *WITH_HIDDEN_FRAMES, *GEOMETRY, *DAMAGED, *AV1, *FOR_THE_CPU, HDR):
        if name in ENCODED:
            encode(folder / name, *ENCODED[name], 60)
        elif name in LATE_CROPS:
            parts = zip(LATE_CROPS[name], ((192, 144), (256, 192)), strict=True)
            raw = f"-f {Path(name).suffix[1:]}"
            data = b"".join(encode(None, f"{options} {raw}", size, 30) for options, size in parts)
            (folder / name).write_bytes(data)
        elif name != REPEATING:
            shutil.copyfile(video(Path(name).stem), folder / name)
    layered = f"{VP9} -cpu-used 2 -auto-alt-ref 6 -lag-in-frames 25"
    layered += f" -passlogfile {quote(folder / 'pass')}"
    encode(None, f"{layered} -pass 1 -f null", count=60)
    encode(folder / REPEATING, f"{layered} -pass 2", count=60)
    for log in folder.glob("pass*"):
        log.unlink()


def write_kit(folder: Path, footage: Mapping[str, Path]) -> None:
    write_small_videos(folder / "videos")
    for name, path in footage.items():
        shutil.copyfile(path, folder / "videos" / name)
    leave_out = shutil.ignore_patterns("prepare.py", "host.py", "__pycache__")
    shutil.copytree(
        Path(__file__).parent, folder / "gpu_check", ignore=leave_out, dirs_exist_ok=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    write_kit(folder, {name: Footage().path(each) for name, each in FOOTAGE.items()})
    print(f"Copy {folder} and a wheel to the GPU's machine, and run there: python -m gpu_check")


if __name__ == "__main__":
    main()
