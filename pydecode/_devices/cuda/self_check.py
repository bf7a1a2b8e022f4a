"""Holding a GPU's frames against the CPU's, which must have the very same bytes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pydecode._base.forks import lock_for
from pydecode._devices.cpu import CpuDevice
from pydecode._devices.cuda.fallback import NO_VERDICT, Fallback
from pydecode._devices.cuda.verdicts import Case
from pydecode._devices.interface import Device, Trial
from pydecode._ext.cuda.nvdec import Trait
from pydecode.format import Conversion, FrameFormat
from pydecode.index.stream import DOLBY_ONLY

WRONG_KERNEL = "the kernel gave other bytes than the CPU in a check on {}"
# In the first, one step of any sample shows. The others take the kernel's other ways.
FORMATS = (
    FrameFormat(dtype="uint16", converter="pydecode"),
    FrameFormat(size=(45, 61), channels="bgr", flip=True),
    FrameFormat(37, 32, "bicubic", dtype="float16", layout="CHW", mean=0.4, std=0.3),
    FrameFormat(size=29, dtype="float32", tone_map=True),
)


class SelfCheck:
    """For one video. `on_trial` makes a device like the video's, with the given fallback."""

    def __init__(self, fallback: Fallback, on_trial: Callable[[Fallback], Device]) -> None:
        self.fallback, self.on_trial = fallback, on_trial
        self.gpu, self.stream = fallback.gpu, fallback.eligibility.stream
        picture = self.stream.picture
        self.pictures = f"{'HDR ' * bool(self.stream.hdr)}{picture.pixel_format} pictures"
        # For `pydecode doctor`.
        self.report: list[str] = []

    @property
    def is_due(self) -> bool:
        is_settled = self.gpu.verdicts.known.get(self.pictures) or self.fallback.kernel_problem
        return bool(self.fallback.unchecked or not is_settled)

    def run(self, trial: Trial, row: int, uses_cache: bool, again: bool = False) -> None:
        """Settle all doubts, near `row` unless they arose elsewhere. `again` ignores verdicts."""
        fallback, verdicts = self.fallback, self.gpu.verdicts
        # Readers that start together would each check the same.
        with lock_for(self.gpu):
            if again:
                fallback.doubt_everything()
            if not self.gpu.kernel_problem:
                is_right = None if again else verdicts.get(self.pictures, uses_cache)
                if is_right is None:
                    is_right = self._check_kernel(trial, row, uses_cache)
                if is_right is False:
                    self.gpu.kernel_problem = WRONG_KERNEL.format(self.pictures)
                fallback.is_kernel_unchecked = is_right is None
            fallback.obstacle = fallback.kernel_problem or fallback.obstacle
            while fallback.unchecked and not fallback.obstacle:
                case, its_row = next(iter(fallback.unchecked.items()))
                is_right = None if again else verdicts.get(case, uses_cache)
                if is_right is None:
                    self._check_nvdec(trial, case, row if its_row < 0 else its_row, uses_cache)
                elif not is_right:
                    fallback.distrust(case)
                fallback.settle(case)
            fallback.unchecked.clear()

    def _conversions(self) -> list[Conversion]:
        can_map = self.stream.dolby_vision != DOLBY_ONLY
        formats = (replace(each, tone_map=each.tone_map and can_map) for each in FORMATS)
        return [self.stream.plan_conversion(each, (-1, -1)) for each in formats]

    def _on_cpu(self, trial: Trial, row: int, conversions: list[Conversion]) -> bytes | None:
        return trial(CpuDevice(0, self.stream, ""), row, conversions)

    def _check_kernel(self, trial: Trial, row: int, uses_cache: bool) -> bool | None:
        conversions, uploading = self._conversions(), Fallback(self.gpu, self.stream)
        uploading.on_cpu = uploading.is_on_trial = True
        wanted = self._on_cpu(trial, row, conversions)
        if not (found := wanted and trial(self.on_trial(uploading), row, conversions)):
            self.report.append(f"The kernel on {self.pictures}: {NO_VERDICT}")
            return None
        self.gpu.verdicts.put(self.pictures, found == wanted, uses_cache)
        self.report.append(f"The kernel on {self.pictures}: {_compare(found, wanted)}")
        return found == wanted

    def _check_nvdec(self, trial: Trial, case: Case, row: int, uses_cache: bool) -> None:
        conversions, tried = self._conversions()[:1], Fallback(self.gpu, self.stream)
        tried.obstacle, tried.on_cpu = "", False
        tried.is_on_trial, tried.forces_resize = True, bool(case.traits & Trait.RESIZE)
        wanted = self._on_cpu(trial, row, conversions)
        if not (found := wanted and trial(self.on_trial(tried), row, conversions)):
            # The stream may be damaged there, so this says nothing of others.
            self.fallback.obstacle = tried.obstacle or tried.failure or NO_VERDICT
            return self.report.append(f"NVDEC on {case}: {self.fallback.obstacle}")
        met = tried.met or [case]
        if found == wanted:
            for each in met:
                self.gpu.verdicts.put(each, True, uses_cache)
        else:
            # The last has the most traits. Streams without those may still be right.
            self.gpu.verdicts.put(met[-1].stream, False, uses_cache)
            self.fallback.distrust(met[-1].stream)
        self.report += [f"NVDEC on {each}: {_compare(found, wanted)}" for each in met]


def _compare(found: bytes, wanted: bytes) -> str:
    if found == wanted:
        return "the same bytes as on the CPU"
    unlike = np.frombuffer(found, np.uint8) != np.frombuffer(wanted, np.uint8)
    return (
        f"WRONG: {unlike.sum():,} of {len(unlike):,} bytes differ, from byte {unlike.argmax():,} on"
    )
