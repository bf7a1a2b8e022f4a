"""Machines that lack something, each in a process of its own."""

import os
import shutil
import textwrap

import pytest

from tests.corpus import video
from tests.gpu import standin
from tests.helpers import run_python

ATTEMPT = """
import sys
import pydecode
from pydecode._devices.cuda import probe
try:
    pydecode.VideoReader(sys.argv[1], pydecode.gpu(0))
except pydecode.PydecodeError as error:
    assert isinstance(error, RuntimeError)
    print(error)
print("usable:", probe().usable)
print(probe())
"""
FALL_BACK = """
import sys, warnings
import numpy as np
from pydecode import FrameFormat, VideoReader
from pydecode._devices.cuda import probe
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("default")
    for path in sys.argv[1:]:
        reader = VideoReader(path, "cuda:0", format=FrameFormat(size=50))
        frames = reader[3:9]
        assert frames.__cuda_array_interface__ and reader.stats.decoder == "cpu"
        assert np.array_equal(frames.asnumpy(), VideoReader(path, format=FrameFormat(size=50))[3:9])
[warning] = caught
print(warning.message)
print(probe())
"""
CONTROL = "from tests.gpu.standin import Control; Control()"


def attempt(variables, prelude=""):
    """Return the error, and the report."""
    output = run_python(textwrap.dedent(prelude) + ATTEMPT, video("h264_plain"), env=variables)
    error, report = output.split("usable: False\n")
    assert video("h264_plain").name in error
    assert "CUDA not enabled. Requested context GPU(0)." in error
    return error, report


def without(library, folder):
    """An unreadable library hides the real one too, on a machine that has it."""
    shutil.copytree(standin.build(), folder, dirs_exist_ok=True)
    (folder / library).write_bytes(b"")
    return {**os.environ, "LD_LIBRARY_PATH": str(folder)}


def test_importing_and_naming_a_gpu_load_no_driver():
    program = """
        import pydecode, pydecode._devices.cuda
        pydecode.gpu(3)
        print(open("/proc/self/maps").read())
        assert pydecode.gpu(1).exist and not pydecode.gpu(2).exist
    """
    libraries = run_python(program, env=standin.environment())
    assert "cuda/nvdec" in libraries
    assert "libcuda" not in libraries
    assert "libnvcuvid" not in libraries


def test_without_a_driver(tmp_path):
    prelude = "import pydecode; assert not pydecode.gpu(0).exist"
    for text in attempt(without("libcuda.so.1", tmp_path), prelude):
        assert "libcuda.so.1" in text
        assert "install NVIDIA's driver" in text


@pytest.mark.parametrize(("code", "cure"), [(3, "'spawn'"), (100, "CUDA_VISIBLE_DEVICES")])
def test_a_driver_that_does_not_start_is_explained(code, cure):
    for text in attempt(standin.environment(), f"{CONTROL}.fail('cuInit', {code}, times=99)"):
        assert cure in text


def fall_back(variables, prelude=""):
    """Return the one warning, and the report."""
    paths = video("h264_plain"), video("hevc_open_gop")
    return run_python(prelude + FALL_BACK, *paths, env=variables).split("\n", 1)


def test_without_nvcuvid_frames_still_come_on_the_gpu(tmp_path):
    for text in fall_back(without("libnvcuvid.so.1", tmp_path)):
        assert "libnvcuvid.so.1" in text
        assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video" in text


@pytest.mark.parametrize(
    ("fault", "cures"),
    [
        (".fail('cuModuleLoadData', 221, times=99)", ["libnvidia-ptxjitcompiler"]),
        (".fail('cuModuleLoadData', 222, times=99)", ["release 520"]),
        (".fail('cuModuleLoadData', 223, times=99)", ["CUDA_DISABLE_PTX_JIT"]),
        (".fail('cuvidGetDecoderCaps', 100, times=999)", ["MIG", "some of the machine's GPUs"]),
        ("['no engines'] = 1", ["MIG"]),
    ],
)
def test_without_a_kernel_or_an_engine_frames_still_come_on_the_gpu(fault, cures):
    for text in fall_back(standin.environment(), CONTROL + fault):
        assert all(cure in text for cure in cures)


def test_the_report_lists_what_each_gpu_decodes():
    program = "from pydecode._devices.cuda import probe; assert probe().usable; print(probe())"
    hopper, ada = run_python(program, env=standin.environment()).split("gpu(1)")
    assert "CUDA 12.4" in hopper
    assert "decode engines: 7" in hopper
    assert "12-bit 4:4:4 hevc: 144x144 to 8192x8192" in hopper
    assert "av1" not in hopper
    assert "10-bit 4:2:0 av1: 128x128 to 8192x8192 (off; name it in PYDECODE_NVDEC_CODECS)" in ada
