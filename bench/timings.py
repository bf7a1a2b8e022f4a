"""The speed suite's samples, and the ratios that follow from them."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.readers import APPROXIMATE
from bench.workloads import WORKLOADS


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    packets: int | None = None
    method: str | None = None
    error: str | None = None
    wrong_frames: str | None = None

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds and not self.error else None


class Timings:
    """The samples at one thread count, by workload and reader."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.samples: dict[tuple[str, str], Samples] = defaultdict(Samples)

    def of(self, workload: str, reader: str) -> Samples:
        return self.samples.get((workload, reader), Samples())

    def speedup(self, workload: str, reader: str, rivals: Sequence[str] = ()) -> float | None:
        """The fastest rival's time over this reader's.

        Wrong frames earn no ratio, nor does a run that left a rival out. The approximate mode
        counts where its frames were right, and the rivals that promise them count always.
        """
        baseline = WORKLOADS[workload].compared_with or workload
        rivals = rivals or WORKLOADS[baseline].rivals
        if not all((baseline, rival) in self.samples for rival in rivals):
            return None
        counted = [r for r in rivals if r != APPROXIMATE or not self.of(baseline, r).wrong_frames]
        medians = [median for rival in counted if (median := self.of(baseline, rival).median)]
        own = self.of(workload, reader)
        return (
            min(medians) / own.median if medians and own.median and not own.wrong_frames else None
        )

    def speedups(self, workloads: Sequence[str], reader: str) -> list[float]:
        """Empty unless all were measured, because a mean or a minimum of a part would flatter."""
        ratios = [ratio for name in workloads if (ratio := self.speedup(name, reader))]
        return ratios if len(ratios) == len(workloads) else []

    def mean_speedup(self, workloads: Sequence[str], reader: str) -> float | None:
        ratios = self.speedups(workloads, reader)
        return statistics.geometric_mean(ratios) if ratios else None
