"""Ask ffprobe and ffmpeg what a file holds."""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tests.corpus.drawing import (
    SIZE,
    read_counter,
)
from tests.corpus.encoding import (
    ffmpeg,
    quote,
    run,
)

TS_PACKET = 188
TS_CLOCK = 90_000
TS_WRAP = 2**33

H264_IDR, H264_SPS, H264_PPS = 5, 7, 8
HEVC_RASL, HEVC_CRA = {8, 9}, 21


def require(condition: object, claim: str) -> None:
    if not condition:
        raise RuntimeError(f"expected {claim}")


def probe(path: Path, options: str) -> Any:
    return json.loads(run(f"ffprobe -v error -of json {options} {quote(path)}").stdout)


def streams(path: Path) -> Any:
    return probe(path, "-show_streams")["streams"]


def packets(path: Path, options: str = "") -> Any:
    return probe(path, f"{options} -select_streams V:0 -show_packets")["packets"]


def payloads(path: Path) -> list[bytes]:
    data = ffmpeg(f"-i {quote(path)} -map 0:V:0 -c copy -f rawvideo", None)
    ends = np.cumsum([0] + [int(packet["size"]) for packet in packets(path)])
    return [data[start:end] for start, end in pairwise(ends)]


def keyframes(path: Path, options: str = "") -> list[int]:
    return [i for i, packet in enumerate(packets(path, options)) if "K" in packet["flags"]]


def timestamps(path: Path, kind: str = "pts", options: str = "") -> list[int]:
    return [packet[kind] for packet in packets(path, options) if kind in packet]


def frame_values(path: Path, key: str) -> list[Any]:
    frames = probe(path, f"-select_streams V:0 -show_entries frame={key}")["frames"]
    return [frame[key] for frame in frames]


def syntax(path: Path, element: str) -> list[int]:
    """Return every value that a bitstream syntax element takes, in order."""
    log = run(f"ffmpeg -i {quote(path)} -map 0:V:0 -c copy -bsf:v trace_headers -f null -").stderr
    return [int(v) for v in re.findall(rf" {element} +[01]+ = (-?\d+)", log.decode())]


def counters(path: Path) -> list[int | None]:
    """Return the number on each frame of a sequential decode."""
    width, height = SIZE
    options = f"-map 0:V:0 -fps_mode passthrough -s {width}x{height} -pix_fmt gray -f rawvideo"
    data = ffmpeg(f"-threads 1 -noautorotate -i {quote(path)} {options}", None)
    return [read_counter(f) for f in np.frombuffer(data, np.uint8).reshape(-1, height, width)]


def checksums(path: Path) -> list[bytes]:
    """Return a checksum of each frame of a sequential decode."""
    options = "-map 0:V:0 -fps_mode passthrough -f framecrc"
    lines = ffmpeg(f"-threads 1 -i {quote(path)} {options}", None).splitlines()
    return [line.split()[-1] for line in lines if not line.startswith(b"#")]


def has_leading_frames(path: Path) -> bool:
    """Tell whether a frame follows a keyframe in the file but is shown before it."""
    return any(
        "K" in a["flags"] and "pts" in a and "pts" in b and b["pts"] < a["pts"]
        for a, b in pairwise(packets(path))
    )


def require_stream(path: Path, **expected: object) -> None:
    found = probe(path, "-show_streams -show_entries format=format_name")
    stream = found["streams"][0] | found["format"]
    for key, value in expected.items():
        require(stream.get(key) == value, f"{key}={value}, not {stream.get(key)}")
