"""A failure of the file gives an error or the exact frames, on every engine."""

import pytest

from pydecode import gpu
from tests.failures import ERRORS, FAILURES, check_failing_opens, check_failing_reads
from tests.gpu.suite.helpers import expected

CONTAINERS = [
    "ts_h264",
    *(pytest.param(n, marks=pytest.mark.slow) for n in ("h264_plain", "mkv_piped")),
]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_failure_at_any_point_of_a_read(name, failure):
    errors = check_failing_reads(name, failure, expected(name), ctx=gpu(0))
    assert errors or failure not in ERRORS


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_failure_at_any_point_of_an_open(name, tmp_path, monkeypatch):
    check_failing_opens(name, "disk", expected(name), tmp_path, monkeypatch, ctx=gpu(0))
