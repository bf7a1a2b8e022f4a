"""Supplying one video's lanes with NVDEC's sessions, and noting when they need the CPU."""

from __future__ import annotations

from typing import Any

from pydecode._devices.cuda.decoders import Shape
from pydecode._devices.cuda.eligibility import Eligibility, SequencePlan
from pydecode._devices.cuda.gpu import Gpu
from pydecode._devices.cuda.verdicts import MAX_TRIES, Case, parts
from pydecode._ext.cuda.driver import CudaError, CudaMemoryError
from pydecode._ext.cuda.nvdec import Trait, size_traits
from pydecode._ext.cuda.session import Session
from pydecode.index.stream import Stream

# Each failed run costs a session, which is 50 ms or more.
MAX_FAILURES = 2
NO_VERDICT = "the frames for a check of the GPU could not be decoded"


class Fallback:
    """It refers to none of the lanes, so they are freed without a cycle."""

    def __init__(self, gpu: Gpu, stream: Stream) -> None:
        self.gpu, self.eligibility = gpu, Eligibility(gpu, stream)
        self.kind = self.eligibility.kind
        # Why the stream belongs on the CPU from now on, if it does.
        self.obstacle = self.eligibility.find_obstacle()
        # Why the latest run failed.
        self.failure, self.failures = "", 0
        self.used_nvdec = self.used_cpu = False
        self.session_bytes = 0
        # All that NVDEC has been given; and what of it awaits a check, with a row, or -1 for any.
        self.met: list[Case] = []
        self.unchecked: dict[Case, int] = {}
        self.is_on_trial = self.forces_resize = self.is_kernel_unchecked = False
        if not self.obstacle:
            self._doubt(self._first_case, -1)
        # Set between reads, so that lanes staffed for NVDEC never turn into CPU threads.
        self.on_cpu = bool(self.obstacle)

    @property
    def _first_case(self) -> Case:
        picture = self.eligibility.stream.picture
        return Case(self.kind, self.eligibility.profile, size_traits(picture.width, picture.height))

    @property
    def kernel_problem(self) -> str:
        """Why pictures are converted on the CPU too, if they are."""
        return self.gpu.kernel_problem or NO_VERDICT * self.is_kernel_unchecked

    def doubt_everything(self) -> None:
        self.obstacle, first = self.eligibility.find_obstacle(), self._first_case
        if not self.obstacle:
            self.unchecked = {first: -1, first._replace(traits=first.traits | Trait.RESIZE): -1}

    def vouches_for(self, shape: Shape, traits: int) -> bool:
        """Whether checks have found such pictures right. If so, NVDEC may now give them."""
        cases = parts(Case(shape.kind, self.eligibility.profile, traits))
        if self.is_on_trial or not all(map(self.gpu.verdicts.known.get, cases)):
            return False
        self.met += [case for case in cases if case not in self.met]
        return True

    def note_traits(self, shape: Shape, traits: int, row: int, skipped_row: int) -> bool:
        """NVDEC is about to give a picture. Return False if it is known to get such ones wrong."""
        for case in parts(Case(shape.kind, self.eligibility.profile, traits)):
            if case not in self.met:
                if not self.is_on_trial:
                    self._doubt(case, skipped_row + 1 if case.traits & Trait.SKIP else row)
                # Only now may another lane take it for dealt with.
                self.met.append(case)
        return not self.obstacle

    def _doubt(self, case: Case, row: int) -> None:
        if self.needs_check(case, row):
            self.unchecked.setdefault(case, row)

    def needs_check(self, case: Case, row: int) -> bool:
        """If earlier checks speak against NVDEC, this notes the obstacle instead."""
        verdicts = self.gpu.verdicts
        if verdicts.known.get(case.stream) is False:
            self.distrust(case.stream)
        elif verdicts.lacks(case):
            if len(failures := verdicts.failures.get(case, [])) < MAX_TRIES:
                # What an open expects may never come, as when only the parser tells of a trait.
                return row >= 0 or not verdicts.vague[case]
            self.obstacle = f"{failures[-1]}, in several videos"
        return False

    def heed_others(self) -> None:
        """Take up what the checks of other videos have found since."""
        for case in self.met:
            if not self.obstacle and self.gpu.verdicts.known.get(case) is False:
                self.distrust(case)
        self.obstacle = self.kernel_problem or self.obstacle

    def distrust(self, case: Case) -> None:
        self.obstacle = (
            f"NVDEC gave other frames than the CPU in a check of {case};"
            " `pydecode doctor VIDEO` prints a report"
        )

    def choose_cpu(self, careful: bool) -> bool:
        """A careful run is the second try, and libavcodec can say which packet is at fault."""
        on_cpu = careful or self.on_cpu
        self.used_cpu |= on_cpu
        return on_cpu

    def expect_deinterlacing(self) -> None:
        if not self.obstacle and self.eligibility.may_be_interlaced:
            self.obstacle = "only libavcodec tells deinterlace=True which frames are interlaced"

    def note_failure(self, failure: str) -> None:
        """Of a run."""
        self.failure, self.failures = failure, self.failures + 1
        if self.failures >= MAX_FAILURES and not self.obstacle:
            self.obstacle = f"{failure}, more than once"

    def note_obstacle(self, obstacle: str) -> None:
        self.obstacle = obstacle

    def plan_sequence(self, **header: Any) -> SequencePlan | None:
        if isinstance(plan := self.obstacle or self.eligibility.plan_sequence(**header), str):
            self.obstacle = plan
            return None
        return plan

    def lease(self, shape: Shape) -> Session | None:
        try:
            session = self.gpu.lease(shape)
            if self.forces_resize:
                session.resize(*self.gpu.sessions.other_size(session))
                session.resize(shape.width, shape.height)
        except CudaMemoryError:
            raise
        except CudaError as error:
            self.obstacle = str(error)
            return None
        self.used_nvdec, self.session_bytes = True, session.room.surface_bytes
        return session

    def give_back(self, session: Session, sound: bool) -> None:
        if sound:
            self.gpu.sessions.give_back(session)
