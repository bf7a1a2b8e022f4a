"""The kit that is carried to a GPU does run, and fails when the driver is not as assumed."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from bench.gpu.kit import CAMERA, CLIP_SIZES, GEOMETRY, LONG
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
    footage = dict.fromkeys((LONG, *CLIP_SIZES), folder / "natural.mp4")
    write_kit(folder, {**footage, CAMERA: folder / "camera.mp4"})
    return folder


@pytest.fixture
def run_kit(kit, tmp_path, capfd):
    def run(*arguments, **variables):
        """Return the exit code, each step's result, and all that was found."""
        command = [sys.executable, "-m", "gpu_check", "--output", tmp_path / "out"]
        command += ["--patience", "10", "--readers", "26", "--rounds", "2", *arguments]
        variables = standin.environment() | {"PYTHONPATH": str(standin.ROOT), **variables}
        code = subprocess.run(command, cwd=kit, env=variables, check=False).returncode
        steps = json.loads((tmp_path / "out/results.json").read_text())
        summary = re.sub("Running .*\n", "", capfd.readouterr().out)
        assert summary.count("\n") < 100
        assert len(summary) < 12_000
        assert "Ran on " in summary.splitlines()[-1]
        assert sorted(os.listdir(tmp_path / "out")) == ["details.zip", "results.json"]
        return code, {name: step["result"] for name, step in steps.items()}, steps

    return run


def test_every_check_that_needs_no_cuda_torch_passes_on_the_stand_in(run_kit, tmp_path):
    code, results, steps = run_kit("checks", "--gpu", "1")
    assert results.pop("H9") == results.pop("H10") == "skipped"
    assert (code, len(results), set(results.values())) == (0, 15, {"passed"}), steps
    with zipfile.ZipFile(tmp_path / "out/details.zip") as archive:
        [trace] = [name for name in archive.namelist() if "vp9_repeats.webm.trace" in name]
        assert json.loads(archive.read(trace))


def test_the_benchmark_runs_beside_the_cpu_on_the_stand_in(run_kit):
    code, results, steps = run_kit("bench")
    assert results.pop("dataset") == results.pop("busy") == "skipped"
    assert (code, len(results), set(results.values())) == (0, 6, {"passed"}), steps
    assert steps["sparse"]["findings"]["times pydecode on every CPU core"] > 0


def test_without_nvcuvid_the_kernel_and_the_fallback_are_checked(run_kit, tmp_path):
    shutil.copytree(standin.build(), tmp_path / "driver")
    (tmp_path / "driver/libnvcuvid.so.1").write_bytes(b"")
    names = "H0", "fallback", "loops", "sparse", "H2"
    code, results, steps = run_kit("--only", *names, LD_LIBRARY_PATH=str(tmp_path / "driver"))
    assert (code, results) == (0, dict.fromkeys(names, "passed") | {"H2": "skipped"}), steps
    assert "NVIDIA_DRIVER_CAPABILITIES" in steps["H2"]["reason"]
    assert "frames a second, on the fallback" in steps["sparse"]["findings"]


def test_a_quiet_fallback_fails_the_checks(run_kit):
    names = "H3", "H5", "H11", "cameras"
    code, results, _ = run_kit("--only", *names, PYDECODE_NVDEC_CODECS="")
    assert (code, results) == (1, dict.fromkeys(names, "FAILED"))


def test_a_file_that_fails_does_not_cost_the_others_their_results(run_kit):
    _, results, steps = run_kit("--only", "H6", PYDECODE_NVDEC_CODECS="h264,hevc,vp8")
    right = {name for name, found in steps["H6"]["findings"].items() if found == "right"}
    assert results == {"H6": "FAILED"}
    assert set(GEOMETRY) - right == {
        "odd_size_420.webm",
        "vp9_odd_10bit.webm",
        "resolution_change.webm",
    }


def test_a_peer_that_crashes_costs_neither_our_figure_nor_earlier_results(run_kit, tmp_path):
    for name in ("torchcodec", "torch"):
        (tmp_path / f"{name}.py").write_text("import os; print('{noise'); os._exit(9)")
    run_kit("--only", "H5")
    code, results, steps = run_kit("--only", "sparse", PYTHONPATH=f"{standin.ROOT}:{tmp_path}")
    assert (code, results) == (1, {"H5": "passed", "sparse": "FAILED"})
    assert steps["sparse"]["reason"] == "exit code 9; {noise"
    assert steps["sparse"]["findings"]["frames a second"] > 0
