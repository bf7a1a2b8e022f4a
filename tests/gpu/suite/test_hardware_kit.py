"""The kit that is carried to a GPU does run, and fails when the driver is not as assumed."""

import json
import subprocess
import sys

import pytest

from bench.gpu.prepare import write_kit
from tests.corpus import encode, x264
from tests.gpu import standin
from tests.gpu.suite.helpers import ON_HARDWARE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(ON_HARDWARE, reason="needs the stand-in")]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    encode(folder / "stands_for_1080p.mp4", x264(), count=200)
    write_kit(folder, folder / "stands_for_1080p.mp4")
    return folder


def run_kit(kit, *arguments, **variables):
    command = [sys.executable, "-m", "gpu_check", "--patience", "10", *arguments]
    variables = standin.environment() | {"PYTHONPATH": str(standin.ROOT), **variables}
    code = subprocess.run(command, cwd=kit, env=variables, check=False).returncode
    outcomes = json.loads((kit / "results/results.json").read_text())
    return code, {name: outcome["result"] for name, outcome in outcomes.items()}


def test_every_step_that_needs_no_cuda_torch_passes_on_the_stand_in(kit):
    code, results = run_kit(kit, "--readers", "44")
    assert results.pop("H9") == "skipped"
    assert (code, len(results), set(results.values())) == (0, 12, {"passed"})
    assert json.loads((kit / "results/vp9_repeats.webm.trace.json").read_text())


def test_a_quiet_fallback_fails_the_checks(kit):
    code, results = run_kit(kit, "--only", "H2", "H3", "H5", "H6", PYDECODE_NVDEC_CODECS="")
    assert (code, set(results.values())) == (1, {"FAILED"})
