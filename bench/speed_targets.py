"""The project's speed targets. Those whose workloads did not run are left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from bench.readers import APPROXIMATE as APPROXIMATE_MODE
from bench.readers import COLD, DECORD, STORED, TORCHCODEC
from bench.report import Target, thread_count
from bench.timings import Timings

SPARSE = ("spread", "spread-224", "clip", "spread-hevc")
SPARSE_WITH_AV1 = (*SPARSE, "spread-av1")
BASIC = (*SPARSE, "random-singles", "consecutive")
EVERY_FRAME_SINGLY = "consecutive-singles"
OTHERS = (*BASIC, "spread-av1", "ascending-singles", "av1-gop2", "1080p-float", "every-10s")
APPROXIMATE = "every-10s-approximate"

# By thread count.
SPARSE_COLD_BOUNDS = {1: 1.35, 2: 1.7}
SPARSE_STORED_BOUNDS = {1: 1.7, 2: 2.2}
AV1_BOUNDS = {1: 4.0}
# With a cold index.
DECODE_ONCE_BOUNDS = {
    "sliding-windows": {1: 8.0},
    "backward-steps": {1: 10.0},
    "shuffled-singles": {1: 10.0},
    EVERY_FRAME_SINGLY: {2: 1.3},
}
# Where every reader decodes the same packets: the thread count, the bound, and any named rivals.
DENSE_BOUNDS = {
    "bgr-singles": (1, 1.0, ()),
    "full-size-singles": (1, 1.05, (TORCHCODEC, APPROXIMATE_MODE)),
    "full-size-loop": (1, 1.05, (TORCHCODEC, APPROXIMATE_MODE)),
    "format-singles": (2, 1.2, (DECORD,)),
    "small-clips": (1, 2.2, ()),
    "av1-cameras": (1, 1.6, (TORCHCODEC, APPROXIMATE_MODE)),
    "av1-pairs": (1, 1.05, ()),
}

Row = tuple[str, float | None, Literal["at least", "at most"], float | None]


def targets(timings: Timings) -> Iterator[Target]:
    for description, ratio, direction, bound in (*_against_rivals(timings), *_own_costs(timings)):
        if ratio is not None and bound is not None:
            yield Target(f"{thread_count(timings.threads)}: {description}", ratio, direction, bound)


def _against_rivals(timings: Timings) -> Iterator[Row]:
    def single(description: str, workload: str, bound: float | None) -> Row:
        return description, timings.speedup(workload, STORED), "at least", bound

    def mean(description: str, names: Sequence[str], reader: str, bounds: dict[int, float]) -> Row:
        ratio = timings.mean_speedup(names, reader)
        return f"{description}, geometric mean", ratio, "at least", bounds.get(timings.threads)

    def worst(description: str, names: Sequence[str], reader: str, bound: float) -> Row:
        ratios = timings.speedups(names, reader)
        ratio, name = min(zip(ratios, names, strict=False), default=(None, ""))
        return f"{description} ({name})", ratio, "at least", bound

    yield mean("sparse batches, cold index", SPARSE, COLD, SPARSE_COLD_BOUNDS)
    yield mean("sparse batches with AV1", SPARSE_WITH_AV1, STORED, SPARSE_STORED_BOUNDS)
    yield single("spread frames of AV1", "spread-av1", AV1_BOUNDS.get(timings.threads))
    yield worst("worst sparse, random or consecutive read, cold index", BASIC, COLD, 1.0)
    yield worst("worst of all, cold index", (*OTHERS, EVERY_FRAME_SINGLY), COLD, 0.9)
    yield single("every frame read singly", EVERY_FRAME_SINGLY, 1.0)
    yield worst("worst of the others", OTHERS, STORED, 1.2)
    yield single("normalised float batch", "1080p-float", 1.0)
    yield single("approximate read against the peers' exact one", APPROXIMATE, 10)
    for name, bounds in DECODE_ONCE_BOUNDS.items():
        ratio = timings.speedup(name, COLD)
        yield f"{name}, cold index", ratio, "at least", bounds.get(timings.threads)
    for name, (threads, bound, rivals) in DENSE_BOUNDS.items():
        if threads == timings.threads:
            description = f"{name} beside {rivals[0]}" if rivals else name
            yield description, timings.speedup(name, STORED, rivals), "at least", bound


def _own_costs(timings: Timings) -> Iterator[Row]:
    def ratio(measure: str, first: str, second: str) -> float | None:
        pair = [timings.of(workload, STORED) for workload in (first, second)]
        if any(samples.wrong_frames for samples in pair):
            return None
        above, below = (getattr(samples, measure) for samples in pair)
        return float(above / below) if above and below else None

    packets = ratio("packets", "every-10s", APPROXIMATE)
    yield "packets of the exact read over the approximate one's", packets, "at least", 10
    floats = ratio("median", "1080p-float", "1080p-uint8")
    yield "time of the float batch over the uint8 one's", floats, "at most", 1.15
    backwards = ratio("median", "backwards", "forwards")
    yield "time of reversed() over a forward pass", backwards, "at most", 3
