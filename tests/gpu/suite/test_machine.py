"""The reader's state machine, on the GPU."""

import pytest
from hypothesis import settings
from hypothesis.stateful import rule, run_state_machine_as_test

from pydecode._devices.cuda.gpu import get_gpu
from tests.gpu.suite.helpers import (
    ALL_CODECS,
    allowing_fallback,
    distance,
    gpu_for,
    open_gpu,
    open_without_nvdec,
)
from tests.machine import PARTS, ReaderMachine, run_part


class GpuMachine(ReaderMachine):
    may_fork = False

    def __init__(self):
        super().__init__()
        self.device = gpu_for("av1") or 0

    def open(self, path, **options):
        scan = "quick" if options["num_threads"] % 2 else "full"
        return open_gpu(path, self.device, index=False, scan=scan, **options)

    def expected_frames(self, path):
        frames = open_without_nvdec(path)[:].asnumpy()
        assert distance(frames, super().expected_frames(path)[-len(frames) :]) < 2.5
        return frames

    @rule()
    def lose_the_session(self):
        get_gpu(self.device).trim()


@pytest.fixture(autouse=True)
def any_decoder(monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", ALL_CODECS)
    # The machine's own invariant notices a run that had to be done again.
    with allowing_fallback():
        yield


def test_a_few_ways_to_a_frame_give_its_bytes():
    run_state_machine_as_test(GpuMachine, settings=settings(max_examples=2, stateful_step_count=25))


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_every_way_to_a_frame_gives_its_bytes(part):
    run_part(GpuMachine, part, examples=40, steps=25)
