"""The motion vectors that a reader must return, from libavcodec and none of our code."""

import subprocess
from pathlib import Path

import numpy as np

FIELDS = [
    *("source", "w", "h", "src_x", "src_y", "dst_x", "dst_y"),
    *("motion_scale", "motion_x", "motion_y"),
]


def build(folder):
    query = ["pkg-config", "--cflags", "--libs", "libavformat", "libavcodec", "libavutil"]
    flags = subprocess.check_output(query, text=True).split()
    flags += [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
    source = Path(__file__).with_name("sequential.c")
    subprocess.run(["cc", source, "-o", folder / "sequential", *flags], check=True)
    return folder / "sequential"


def exported(program, path):
    """Each frame's type, such as "B", and its vectors as rows of FIELDS."""
    output = subprocess.run([program, path], capture_output=True, check=True).stdout
    rows, frames = np.frombuffer(output, np.int32).reshape(-1, len(FIELDS)), []
    while len(rows):
        kind, count = rows[0, :2]
        frames.append((chr(kind), rows[1 : 1 + count]))
        rows = rows[1 + count :]
    return frames


def as_rows(vectors):
    return np.stack([vectors[name] for name in FIELDS], axis=1)
