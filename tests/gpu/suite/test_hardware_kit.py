"""The kit that is carried to a GPU does run, and fails when the driver is not as assumed."""

import json
import subprocess
import sys

import pytest

from bench.gpu.kit import CAMERA, CLIP, GEOMETRY, LONG
from bench.gpu.prepare import write_kit
from tests.corpus import encode, x264, x265
from tests.gpu import standin
from tests.gpu.suite.helpers import ON_HARDWARE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(ON_HARDWARE, reason="needs the stand-in")]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    encode(folder / "natural.mp4", x264(), count=120)
    encode(folder / "camera.mp4", x265("bframes=0"), count=30)
    footage = dict.fromkeys((LONG, CLIP), folder / "natural.mp4")
    write_kit(folder, {**footage, CAMERA: folder / "camera.mp4"})
    return folder


def run_kit(kit, *arguments, **variables):
    command = [sys.executable, "-m", "gpu_check", "--patience", "10", *arguments]
    variables = standin.environment() | {"PYTHONPATH": str(standin.ROOT), **variables}
    code = subprocess.run(command, cwd=kit, env=variables, check=False).returncode
    outcomes = json.loads((kit / "results/results.json").read_text())
    return code, {name: outcome["result"] for name, outcome in outcomes.items()}, outcomes


def test_every_step_that_needs_no_cuda_torch_passes_on_the_stand_in(kit):
    code, results, outcomes = run_kit(kit, "--gpu", "1", "--readers", "26", "--rounds", "2")
    assert results.pop("H9") == results.pop("H10") == "skipped"
    assert (code, len(results), set(results.values())) == (0, 17, {"passed"}), outcomes
    assert json.loads((kit / "results/vp9_repeats.webm.trace.json").read_text())


def test_a_quiet_fallback_fails_the_checks(kit):
    steps = "H3", "H5", "H11", "cameras"
    code, results, _ = run_kit(kit, "--only", *steps, PYDECODE_NVDEC_CODECS="")
    assert (code, results) == (1, dict.fromkeys(steps, "FAILED"))


def test_a_file_that_fails_does_not_cost_the_others_their_results(kit):
    _, results, outcomes = run_kit(kit, "--only", "H6", PYDECODE_NVDEC_CODECS="h264,hevc,vp8")
    right = {name for name, found in outcomes["H6"]["findings"].items() if found == "right"}
    assert results == {"H6": "FAILED"}
    assert set(GEOMETRY) - right == {
        "odd_size_420.webm",
        "vp9_odd_10bit.webm",
        "resolution_change.webm",
    }
