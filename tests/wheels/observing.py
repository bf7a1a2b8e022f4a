"""What a reader makes of a video, in a form that is the same on every system."""

import dataclasses
import json
import platform
import zlib

import numpy as np

from pydecode import FrameFormat, PydecodeError, VideoReader

MACHINE = {"amd64": "x86_64", "arm64": "aarch64"}.get(
    platform.machine().lower(), platform.machine()
)
FOR_A_MODEL = FrameFormat(size=(40, 56), dtype="float32", layout="CHW")


def checksums(frames):
    return [zlib.crc32(np.ascontiguousarray(frame)) for frame in frames]


def outcomes(reader):
    """For each frame its checksum, or the name of its error."""
    for number in range(len(reader)):
        try:
            yield checksums([reader[number]])[0]
        except PydecodeError as error:
            yield type(error).__name__


def observe(path):
    try:
        reader = VideoReader(path, index=False, num_threads=1, format=FOR_A_MODEL)
    except PydecodeError as error:
        return {"error": type(error).__name__}
    index = reader.frame_index
    found = {name: getattr(index, name).tolist() for name in ("times", "sizes", "keyframes")}
    found |= {"metadata": dataclasses.asdict(reader.metadata), "frames": list(outcomes(reader))}
    return json.loads(json.dumps(found, default=str))
