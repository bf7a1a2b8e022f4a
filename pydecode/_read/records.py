"""Reading what a decoder has besides frames. The device and format of the settings have no say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pydecode._devices.planes import PLANES, Planes, planes_conversion, upright_planes
from pydecode._devices.vectors import VECTOR_TYPE, VECTORS, WHOLE_PICTURE, ends_without_vectors
from pydecode._read.bounds import check_memory
from pydecode._read.settings import Settings
from pydecode._read.video import Video


def read_vectors(video: Video, frames: Sequence[int], settings: Settings) -> list[NDArray[np.void]]:
    conversion = video.index.stream.plan_conversion(WHOLE_PICTURE, (-1, -1))
    found = video.read(frames, replace(settings, ctx=VECTORS, conversion=conversion), "numpy")
    blank = len(video) - 1 if ends_without_vectors(video.index) else -1
    return [
        np.frombuffer(bytearray(b"" if frame == blank else its or b""), VECTOR_TYPE)
        for frame, its in zip(frames, found, strict=True)
    ]


def read_planes(video: Video, frames: Sequence[int], settings: Settings) -> list[Planes]:
    stream = video.index.stream
    settings = replace(settings, ctx=PLANES, conversion=planes_conversion(stream))
    check_memory(video.name, video.limits, len(frames), settings)
    # Each record is let go as it is copied.
    found = video.read(frames, settings, "numpy")[::-1]
    return [upright_planes(found.pop(), stream) for _ in frames]
