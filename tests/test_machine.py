"""Real decoding, driven by Hypothesis."""

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from pydecode._read import plan
from tests.machine import PARTS, QuickMachine, ReaderMachine, run_part


@pytest.mark.parametrize("part", range(PARTS))
def test_every_way_to_a_frame_gives_its_bytes(part):
    run_part(ReaderMachine, part, examples=70, steps=25)


@pytest.mark.parametrize("part", range(PARTS))
def test_so_does_every_way_through_a_quick_index(part):
    run_part(QuickMachine, part, examples=35, steps=15)


def test_the_machine_notices_a_planner_that_drops_a_needed_packet(monkeypatch):
    honest = plan._needed

    def careless(table, start, rows):
        needed = bytearray(honest(table, start, rows))
        for at in range(len(needed) - 1, 0, -1):
            if needed[at] and start + at not in rows:
                needed[at] = False
                break
        return bytes(needed)

    class PixelsOnly(ReaderMachine):
        def nothing_needed_recovery(self):
            pass

    monkeypatch.setattr(plan, "_needed", careless)
    quick = settings(max_examples=50, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError):
        run_state_machine_as_test(PixelsOnly, settings=quick)
