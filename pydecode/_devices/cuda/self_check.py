"""Holding a GPU's frames against the CPU's, which must have the very same bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pydecode._devices.cpu import CpuDevice
from pydecode._devices.cuda.fallback import NO_VERDICT, Fallback
from pydecode._devices.cuda.verdicts import Case, parts
from pydecode._devices.interface import Device, Trial
from pydecode._ext.cuda.nvdec import Trait
from pydecode._ext.waiting import Event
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
# Another reader's check may be stuck in its file.
PATIENCE_SECONDS = 5.0


class Request(NamedTuple):
    trial: Trial
    # Where to look, in turn, for frames that can show a fault.
    rows: Sequence[int]
    uses_cache: bool
    # Whether earlier verdicts are ignored, and replaced.
    again: bool


class SelfCheck:
    """For one video. `on_trial` makes a device like the video's, with the given fallback."""

    def __init__(self, fallback: Fallback, on_trial: Callable[[Fallback], Device]) -> None:
        self.fallback, self.on_trial = fallback, on_trial
        self.gpu, self.stream = fallback.gpu, fallback.eligibility.stream
        picture = self.stream.picture
        self.pictures = f"{'HDR ' * bool(self.stream.hdr)}{picture.pixel_format} pictures"
        self.has_seen_kernel = False
        # For `pydecode doctor`.
        self.report: list[str] = []

    @property
    def is_due(self) -> bool:
        fallback, verdicts = self.fallback, self.gpu.verdicts
        is_settled = verdicts.known.get(self.pictures) or fallback.kernel_problem
        return bool(fallback.unchecked or not (is_settled or self.has_seen_kernel))

    def run(self, request: Request) -> None:
        """Settle all doubts, each where it arose if that is known."""
        fallback, verdicts = self.fallback, self.gpu.verdicts
        _, _, uses_cache, again = request
        with self._in_turn():
            if again:
                fallback.doubt_everything()
            if not self.gpu.kernel_problem:
                verdicts.load(self.pictures, uses_cache)
                if again or (verdicts.lacks(self.pictures) and not self.has_seen_kernel):
                    self._check_kernel(request)
                if verdicts.known.get(self.pictures) is False:
                    self.gpu.kernel_problem = WRONG_KERNEL.format(self.pictures)
                self.has_seen_kernel = True
            fallback.obstacle = fallback.kernel_problem or fallback.obstacle
            while fallback.unchecked and not fallback.obstacle:
                case, row = next(iter(fallback.unchecked.items()))
                for each in parts(case):
                    verdicts.load(each, uses_cache)
                if again or fallback.needs_check(case, row):
                    self._check_nvdec(request, case, row)
                del fallback.unchecked[case]
            fallback.unchecked.clear()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Readers that start together would each check the same."""
        verdicts, mine = self.gpu.verdicts, Event()
        try:
            earlier, verdicts.latest = verdicts.latest, mine
            if earlier:
                earlier.wait(PATIENCE_SECONDS)
            yield
        finally:
            mine.set()

    def _conversions(self) -> list[Conversion]:
        can_map = self.stream.dolby_vision != DOLBY_ONLY
        formats = (replace(each, tone_map=each.tone_map and can_map) for each in FORMATS)
        return [self.stream.plan_conversion(each, (-1, -1)) for each in formats]

    def _on_cpu(self, trial: Trial, row: int, conversions: list[Conversion]) -> bytes | None:
        return trial(CpuDevice(0, self.stream, ""), row, conversions)

    def _check_kernel(self, request: Request) -> None:
        trial, rows, uses_cache, _ = request
        conversions, uploading = self._conversions(), Fallback(self.gpu, self.stream)
        uploading.on_cpu = uploading.is_on_trial = True
        verdicts, finding = self.gpu.verdicts, NO_VERDICT
        for row in dict.fromkeys(rows):
            wanted = self._on_cpu(trial, row, conversions)
            if wanted and (found := trial(self.on_trial(uploading), row, conversions)):
                finding = _compare(found, wanted)
                if found != wanted or _has_detail(wanted, conversions):
                    verdicts.put(self.pictures, found == wanted, uses_cache)
                    break
        else:
            self.fallback.is_kernel_unchecked = finding == NO_VERDICT
            verdicts.vague[self.pictures] += finding != NO_VERDICT
        self.report.append(f"The kernel on {self.pictures}: {finding}")

    def _check_nvdec(self, request: Request, case: Case, its_row: int) -> None:
        trial, rows, uses_cache, again = request
        conversions, verdicts, has_gap = self._conversions()[:1], self.gpu.verdicts, False
        for row in dict.fromkeys(rows if its_row < 0 else (its_row, *rows)):
            if not (wanted := self._on_cpu(trial, row, conversions)):
                has_gap = True
                continue
            tried = Fallback(self.gpu, self.stream)
            tried.obstacle, tried.on_cpu = "", False
            tried.is_on_trial, tried.forces_resize = True, bool(case.traits & Trait.RESIZE)
            if not (found := trial(self.on_trial(tried), row, conversions)):
                # The stream may be damaged there, so only several such speak for others.
                if tried.failure and not tried.obstacle:
                    verdicts.failures.setdefault(case, []).append(tried.failure)
                return self._give_up(case, tried.obstacle or tried.failure or NO_VERDICT)
            # A session that was resized for an earlier run has got over it.
            met = [its for its in tried.met if tried.forces_resize or ~its.traits & Trait.RESIZE]
            self.report += [f"NVDEC on {each}: {_compare(found, wanted)}" for each in met]
            if found != wanted:
                # The last has the most traits. Streams without those may still be right.
                verdicts.put(wrong := (met or [case])[-1].stream, False, uses_cache)
                return self.fallback.distrust(wrong)
            if _has_detail(wanted, conversions):
                for each in met:
                    verdicts.load(each, uses_cache)
                    # A fault may spoil only some frames, so a mismatch stands.
                    if again or each not in verdicts.known:
                        verdicts.put(each, True, uses_cache)
                if case in met or its_row < 0:
                    has_gap = False
                    break
        if has_gap:
            return self._give_up(case, NO_VERDICT)
        verdicts.vague[case] += case not in verdicts.known

    def _give_up(self, case: Case, obstacle: str) -> None:
        self.fallback.obstacle = obstacle
        self.report.append(f"NVDEC on {case}: {obstacle}")


def _has_detail(data: bytes, conversions: Sequence[Conversion]) -> bool:
    """Frames of one colour, as in a fade from black, hide most faults."""
    count = len(data) // sum(each.frame_bytes for each in conversions)
    samples = np.frombuffer(data, np.uint16, count * conversions[0].frame_bytes // 2)
    pixels = samples.reshape(count, -1, 3)
    return bool((pixels != pixels[:, :1]).any())


def _compare(found: bytes, wanted: bytes) -> str:
    if found == wanted:
        return "the same bytes as on the CPU"
    unlike = np.frombuffer(found, np.uint8) != np.frombuffer(wanted, np.uint8)
    return (
        f"WRONG: {unlike.sum():,} of {len(unlike):,} bytes differ, from byte {unlike.argmax():,} on"
    )
