"""Ask FFmpeg's programs about a video, so that no reader under test is taken at its word."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def run_program(command: list[str]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"error: the benchmarks need the {command[0]} program")
    if result.returncode:
        sys.exit(f"error: {Path(command[0]).name} failed:\n{result.stderr.strip()}")
    return result.stdout


def _ffprobe(path: Path, entries: str) -> Any:
    options = ["-v", "error", "-select_streams", "V:0", "-show_entries", entries, "-of", "json"]
    return json.loads(run_program(["ffprobe", *options, f"file:{path}"]))


def duration(path: Path) -> float:
    return float(frame_times(path)[-1])


def frame_shape(path: Path) -> tuple[int, int, int]:
    """Return the shape of an upright RGB frame."""
    stream = _ffprobe(path, "stream=width,height:stream_side_data=rotation")["streams"][0]
    turned = any(data.get("rotation", 0) % 180 == 90 for data in stream.get("side_data_list", ()))
    height, width = stream["height"], stream["width"]
    return (width, height, 3) if turned else (height, width, 3)


def frame_times(path: Path) -> NDArray[np.float64]:
    """Return each frame's seconds from the first."""
    packets = _ffprobe(path, "packet=pts_time,flags").get("packets", ())
    shown = [packet for packet in packets if "D" not in packet["flags"]]
    if len(shown) < 2 or not all("pts_time" in packet for packet in shown):
        sys.exit(f"error: {path} is no video with timestamps; put it in MP4 or Matroska")
    times = np.sort([float(packet["pts_time"]) for packet in shown])
    return np.asarray(times - times[0])
