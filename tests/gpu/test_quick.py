"""The quick part of the suite, against the stand-in."""

import pytest

from tests.gpu.launch import STAND_IN, SUITE, run_suite

# Each part is a process, which takes a second or two to start.
PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_the_gpu_path_on_the_stand_in(part):
    files = sorted(SUITE.glob("test_*.py"))[part::PARTS]
    result = run_suite(STAND_IN, *files, "-q", "-m", "not slow", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
