"""The quick part of the suite, against the stand-in."""

from tests.gpu.launch import STAND_IN, SUITE, run_suite


def test_the_gpu_path_on_the_stand_in():
    result = run_suite(STAND_IN, SUITE, "-q", "-m", "not slow", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
