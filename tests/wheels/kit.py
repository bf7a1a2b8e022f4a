"""Write the videos that a wheel is checked on, and what it must make of them. Argument: a folder.

The ffmpeg program and pydecode's FFmpeg must both be of the version that the wheel has.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from pydecode import VideoReader
from tests.corpus import CASES, video
from tests.sound import reference_samples, sweeps, write_audio
from tests.test_corpus import expected_frames
from tests.wheels.observing import MACHINE, checksums, observe

# Their frames are kept whole, for CPUs on which swscale rounds differently.
MAIN_CASES = [
    *("h264_bpyramid", "h264_open_gop", "h264_10bit", "hevc_open_gop", "hevc_10bit"),
    *("av1_hidden_frames", "vp9_altref", "vp8_altref", "ts_mpeg2", "avi_xvid_packed"),
    *("mjpeg", "rotate_90"),
]
SOUNDS = ["aac.m4a", "mp3.mp3", "opus.opus", "flac.flac"]


def record(name, folder):
    path = Path(shutil.copy(video(name), folder))
    found = {"file": path.name, "is_main": name in MAIN_CASES, "observed": observe(path)}
    if not CASES[name].damaged:
        found["ffmpeg"] = checksums(frames := expected_frames(name))
        VideoReader(path, index=False).frame_index.save(path.with_suffix(".pdx"))
        if name in MAIN_CASES:
            np.savez_compressed(path.with_suffix(".npz"), frames)
    return found


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in SOUNDS:
        path = write_audio(folder / name, sweeps(2, 48000), 48000)
        np.save(path.with_suffix(".npy"), reference_samples(path))
    videos = {name: record(name, folder) for name in CASES}
    contents = {"machine": MACHINE, "sounds": SOUNDS, "videos": videos}
    (folder / "kit.json").write_text(json.dumps(contents))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
