"""Supplying one video's lanes with NVDEC's sessions, and noting when they need the CPU."""

from __future__ import annotations

from typing import Any

from pydecode._devices.cuda.decoders import Shape
from pydecode._devices.cuda.eligibility import Eligibility, SequencePlan
from pydecode._devices.cuda.gpu import Gpu
from pydecode._ext.cuda.driver import CudaError, CudaMemoryError
from pydecode._ext.cuda.session import Session
from pydecode.index.stream import Stream


class Fallback:
    """It refers to none of the lanes, so they are freed without a cycle."""

    def __init__(self, gpu: Gpu, stream: Stream) -> None:
        self.gpu, self.eligibility = gpu, Eligibility(gpu, stream)
        self.kind = self.eligibility.kind
        # Why the stream belongs on the CPU from now on, if it does.
        self.obstacle = self.eligibility.find_obstacle()
        # Set between reads, so that lanes staffed for NVDEC never turn into CPU threads.
        self.on_cpu = bool(self.obstacle)
        # Why the latest run failed.
        self.failure = ""
        self.used_nvdec = self.used_cpu = False
        self.session_bytes = 0

    def choose_cpu(self, careful: bool) -> bool:
        """A careful run is the second try, and libavcodec can say which packet is at fault."""
        on_cpu = careful or self.on_cpu
        self.used_cpu |= on_cpu
        return on_cpu

    def expect_deinterlacing(self) -> None:
        if not self.obstacle and self.eligibility.may_be_interlaced:
            self.obstacle = "only libavcodec tells deinterlace=True which frames are interlaced"

    def note_failure(self, failure: str) -> None:
        self.failure = failure

    def note_obstacle(self, obstacle: str) -> None:
        self.obstacle = obstacle

    def plan_sequence(self, **header: Any) -> SequencePlan | None:
        if isinstance(plan := self.eligibility.plan_sequence(**header), str):
            self.obstacle = plan
            return None
        return plan

    def lease(self, shape: Shape) -> Session | None:
        try:
            session = self.gpu.lease(shape)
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
