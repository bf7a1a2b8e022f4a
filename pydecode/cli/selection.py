"""Choosing frames by number, time or interval."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import numpy as np
from numpy.typing import NDArray

from pydecode._read.video import Video
from pydecode.cli import options
from pydecode.cli.terminal import UsageError, blaming_arguments
from pydecode.sampling import Sampling, frames_at

_PART = re.compile(r"-?\d+|(-?\d+)?:(-?\d+)?(:(-?0*[1-9]\d*)?)?")


def _numbers(text: str) -> list[int | slice]:
    parts = [part.strip() for part in text.split(",")]
    if not all(map(_PART.fullmatch, parts)):
        raise ArgumentTypeError(f"{text!r} is not a list such as 0,5,100:200:10,-1")
    return [
        slice(*(int(end) if end else None for end in part.split(":"))) if ":" in part else int(part)
        for part in parts
    ]


def _times(text: str) -> list[float]:
    return [options.time(part) for part in text.split(",")]


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("which frames", "A TIME is 90, 1:30 or 00:01:30.5.")
    one = group.add_mutually_exclusive_group().add_argument
    one("--numbers", type=_numbers, metavar="LIST", help="numbers and slices: 0,5,100:200:10,-1")
    one("--at", type=_times, metavar="TIMES", help="the frames on screen then: 10,1:30")
    one("--every", type=options.time, metavar="TIME", help="a frame at this interval")
    one("--fps", type=options.positive_number, help="so many frames a second")
    one("--count", type=options.positive_integer, metavar="N", help="so many, evenly spaced")
    one("--keyframes", action="store_true", default=None, help="those that need no other frame")
    for flag, meaning in [
        ("--start", "from this time on"),
        ("--end", "up to, but not including, this time"),
        ("--tolerance", "take the cheapest frame within this distance of each time"),
    ]:
        group.add_argument(flag, type=options.time, metavar="TIME", help=meaning)


def is_given(arguments: Namespace) -> bool:
    names = "numbers", "at", "every", "fps", "count", "keyframes", "start", "end"
    return any(getattr(arguments, name) is not None for name in names)


class Selection:
    """Made before the video is opened, so that bad arguments do not wait for a scan."""

    def __init__(self, arguments: Namespace, default_count: int | None = None) -> None:
        self.numbers, self.times = arguments.numbers, arguments.at
        if (self.numbers or self.times) and (arguments.start, arguments.end) != (None, None):
            raise UsageError("--start and --end do not go with --numbers or --at")
        self.takes_keyframes = arguments.keyframes
        if (self.numbers or self.takes_keyframes) and arguments.tolerance is not None:
            raise UsageError("--tolerance does not go with --numbers or --keyframes")
        self.is_default = (arguments.every, arguments.fps, arguments.count) == (None, None, None)
        count = default_count if self.is_default and not self.takes_keyframes else arguments.count
        span = arguments.start or 0, arguments.end, arguments.tolerance or 0
        with blaming_arguments():
            self.sampling = Sampling(arguments.every, arguments.fps, count, *span)

    @blaming_arguments()
    def frames(self, video: Video) -> NDArray[np.int64]:
        name = video.name
        if self.numbers:
            frames = np.concatenate([_expand(part, len(video), name) for part in self.numbers])
        elif self.times:
            frames = frames_at(video, self.times, self.sampling.tolerance)
        elif self.takes_keyframes:
            frames = np.intersect1d(video.frame_index.keyframes, self.sampling.frames(video))
        else:
            frames = self.sampling.frames(video)
            frames = np.unique(frames) if self.is_default else frames
        if not len(frames):
            raise UsageError(f"that selects no frame of {name}")
        return frames


def _expand(part: int | slice, count: int, name: str) -> NDArray[np.int64]:
    if isinstance(part, slice):
        return np.fromiter(range(count)[part], np.int64)
    if not -count <= part < count:
        raise UsageError(f"there is no frame {part} in {name}, whose last is {count - 1}")
    return np.array([part % count])
