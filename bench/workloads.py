"""The workloads of the speed suite: which video, which frames, and how they are asked for."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench import footage
from bench.jobs import SAMPLE_INTERVAL, Access
from bench.readers import OPENCV, OURS, RIVALS, STORED

Times = NDArray[np.float64]
# From the time of each frame to the lists of frames to ask for.
Picker = Callable[[Times], list[Sequence[int]]]

SIDE = 224


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    video: footage.Video
    pick: Picker
    access: Access = Access.BATCH
    side: int | None = None
    normalised: bool = False
    already_open: bool = False
    opens_once: bool = False
    tolerance: float = 0.0
    ours_only: bool = False
    bgr: bool = False
    by_format: bool = False
    copies: int = 0
    # OpenCV is a rival in loops too; and the only one for BGR.
    is_loop: bool = False
    # The workload whose rivals' times this one is compared with, where they cannot do the same.
    compared_with: str | None = None
    # The workload just before, on the same video, whose own time this one is compared with.
    timed_with: str | None = None

    @property
    def rivals(self) -> tuple[str, ...]:
        """Ratios are to the fastest of these."""
        return (OPENCV,) if self.bgr else (*RIVALS, OPENCV) if self.is_loop else RIVALS

    def is_read_by(self, reader: str) -> bool:
        if self.ours_only:
            return reader == STORED
        return not self.bgr or reader in (*OURS, OPENCV)


def spread_indices(length: int, count: int) -> list[int]:
    return [int(index) for index in np.linspace(0, length - 1, count).round()]


def spread(count: int) -> Picker:
    return lambda times: [spread_indices(len(times), count)]


def shuffled(count: int) -> Picker:
    return lambda times: [random.Random(0).choices(range(len(times)), k=count)]


def clips(number: int, frames: int, stride: int) -> Picker:
    """Clips at seeded random places. Many short ones average out where the keyframes fall."""

    def pick(times: Times) -> list[Sequence[int]]:
        span, generator = min((frames - 1) * stride + 1, len(times)), random.Random(0)
        starts = [generator.randrange(len(times) - span + 1) for _ in range(number)]
        return [range(start, start + span, stride) for start in starts]

    return pick


def windows(number: int, frames: int, stride: int, step: int) -> Picker:
    def pick(times: Times) -> list[Sequence[int]]:
        [whole] = clips(1, (frames - 1) * stride + (number - 1) * step + 1, 1)(times)
        return [whole[at * step :: stride][:frames] for at in range(number)]

    return pick


def walk_back(count: int) -> Picker:
    return lambda times: [clips(1, count, 1)(times)[0][::-1]]


def every_frame_shuffled(times: Times) -> list[Sequence[int]]:
    return [random.Random(0).sample(range(len(times)), len(times))]


def at_intervals(times: Times) -> list[Sequence[int]]:
    moments = np.arange(0, times[-1] + 1e-4, SAMPLE_INTERVAL)
    return [(np.searchsorted(times, moments + 1e-4) - 1).tolist()]


_WORKLOADS = [
    Workload("spread", "32 spread frames, 720p H.264", footage.H264_720P, spread(32)),
    Workload("spread-224", "the same at 224x224", footage.H264_720P, spread(32), side=SIDE),
    Workload(
        "clip",
        "16 frames at stride 4, 256p H.264; 10 clips, each with an open",
        footage.H264_256P,
        clips(10, 16, 4),
    ),
    Workload("spread-hevc", "16 spread frames, 720p HEVC", footage.HEVC_720P, spread(16)),
    Workload("spread-av1", "16 spread frames, 720p SVT-AV1", footage.AV1_720P, spread(16)),
    Workload(
        "random-singles",
        "8 random single frames, 720p H.264",
        footage.H264_720P,
        shuffled(8),
        Access.SINGLES,
    ),
    Workload(
        "consecutive",
        "300 consecutive frames in one batch, 720p H.264",
        footage.H264_720P,
        clips(1, 300, 1),
    ),
    Workload(
        "ascending-singles",
        "32 spread frames, one at a time, 720p H.264",
        footage.H264_720P,
        spread(32),
        Access.SINGLES,
    ),
    Workload(
        "consecutive-singles",
        "600 consecutive frames, one at a time, 720p H.264 to 224x224",
        footage.H264_720P,
        clips(1, 600, 1),
        Access.SINGLES,
        side=SIDE,
        is_loop=True,
    ),
    Workload(
        "format-singles",
        "the same with FrameFormat(size=224), where the one above has width= and height=",
        footage.H264_720P,
        clips(1, 600, 1),
        Access.SINGLES,
        side=SIDE,
        by_format=True,
        is_loop=True,
    ),
    Workload(
        "small-clips",
        "32 consecutive frames of 256p H.264 to normalised 224x224; 20 clips, each with an open",
        footage.H264_256P,
        clips(20, 32, 1),
        side=SIDE,
        normalised=True,
        by_format=True,
    ),
    Workload(
        "av1-gop2",
        "4 frames at stride 5, 480p AV1 with a GOP of 2; 25 batches from an open reader",
        footage.AV1_GOP2,
        clips(25, 4, 5),
        already_open=True,
    ),
    Workload(
        "sliding-windows",
        "30 windows of 16 frames at stride 2, each 2 frames on; 720p H.264 to 224x224",
        footage.H264_720P,
        windows(30, 16, 2, 2),
        side=SIDE,
        opens_once=True,
    ),
    Workload(
        "backward-steps",
        "40 single frames backwards; the same",
        footage.H264_720P,
        walk_back(40),
        Access.SINGLES,
        side=SIDE,
    ),
    Workload(
        "shuffled-singles",
        "every frame of 10 s of 256p H.264, shuffled, one at a time, to 224x224",
        footage.H264_256P,
        every_frame_shuffled,
        Access.SINGLES,
        side=SIDE,
    ),
    Workload(
        "full-size-singles",
        "300 consecutive frames, one at a time, 720p H.264; all are kept",
        footage.H264_720P,
        clips(1, 300, 1),
        Access.SINGLES,
        is_loop=True,
    ),
    Workload(
        "bgr-singles",
        "the same as BGR",
        footage.H264_720P,
        clips(1, 300, 1),
        Access.SINGLES,
        bgr=True,
        is_loop=True,
    ),
    Workload(
        "full-size-loop",
        "300 consecutive frames, one at a time, 720p H.264; one in 13 is kept",
        footage.H264_720P,
        lambda times: [clips(1, 300, 1)(times)[0][::13]],
        Access.LOOP,
        is_loop=True,
    ),
    Workload(
        "av1-pairs",
        "100 random pairs of frames, 480p AV1 with a GOP of 2",
        footage.AV1_GOP2,
        clips(100, 2, 1),
        opens_once=True,
    ),
    Workload(
        "av1-cameras",
        "a pair from each of 12 such files, to 224x224; 10 calls of read_clips, or open readers",
        footage.AV1_GOP2,
        clips(120, 2, 1),
        side=SIDE,
        by_format=True,
        copies=12,
    ),
    Workload(
        "1080p-uint8",
        "16 spread frames, 1080p H.264 to 224x224",
        footage.H264_1080P,
        spread(16),
        side=SIDE,
        ours_only=True,
    ),
    Workload(
        "1080p-float",
        "the same as normalised float32 CHW; peers resize, then use torch",
        footage.H264_1080P,
        spread(16),
        side=SIDE,
        normalised=True,
        timed_with="1080p-uint8",
    ),
    Workload(
        "every-10s",
        "one frame every 10 s, 720p H.264",
        footage.H264_3MIN,
        at_intervals,
        Access.BY_TIME,
    ),
    Workload(
        "every-10s-approximate",
        "the same with tolerance=5: other frames than the peers' exact read",
        footage.H264_3MIN,
        at_intervals,
        Access.BY_TIME,
        tolerance=SAMPLE_INTERVAL / 2,
        ours_only=True,
        compared_with="every-10s",
    ),
    Workload(
        "forwards",
        "iter() over 19 s of 720p H.264",
        footage.H264_19S,
        spread(16),
        Access.FORWARDS,
        ours_only=True,
    ),
    Workload(
        "backwards",
        "reversed() over the same",
        footage.H264_19S,
        spread(16),
        Access.BACKWARDS,
        ours_only=True,
        timed_with="forwards",
    ),
]
WORKLOADS = {workload.name: workload for workload in _WORKLOADS}
