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


def attempt(variables, prelude="", name="h264_plain"):
    """Return the error, and the report."""
    output = run_python(textwrap.dedent(prelude) + ATTEMPT, video(name), env=variables)
    error, report = output.split("usable: False\n")
    assert video(name).name in error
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


def test_without_nvcuvid_even_a_codec_of_the_cpu_is_refused(tmp_path):
    for text in attempt(without("libnvcuvid.so.1", tmp_path), name="mjpeg"):
        assert "libnvcuvid.so.1" in text
        assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video" in text


@pytest.mark.parametrize(
    ("call", "code", "cure"),
    [
        ("cuInit", 3, "'spawn'"),
        ("cuInit", 100, "CUDA_VISIBLE_DEVICES"),
        ("cuModuleLoadData", 221, "libnvidia-ptxjitcompiler"),
        ("cuModuleLoadData", 222, "release 520"),
        ("cuModuleLoadData", 223, "CUDA_DISABLE_PTX_JIT"),
        ("cuvidGetDecoderCaps", 100, "MIG"),
        ("cuvidGetDecoderCaps", 100, "only some of the machine's GPUs"),
    ],
)
def test_a_driver_that_fails_is_explained(call, code, cure):
    prelude = f"from tests.gpu.standin import Control; Control().fail({call!r}, {code}, times=99)"
    for text in attempt(standin.environment(), prelude):
        assert cure in text


def test_a_gpu_without_engines_is_reported_and_falls_back():
    program = """
        import sys, warnings
        from tests.gpu.standin import Control
        Control()["no engines"] = 1
        import pydecode, pydecode._devices.cuda
        with warnings.catch_warnings(record=True) as caught:
            reader = pydecode.VideoReader(sys.argv[1], "cuda:0")
        print(reader[3].shape, reader.stats.decoder, caught[0].message)
        print(pydecode._devices.cuda.probe())
    """
    output = run_python(program, video("h264_plain"), env=standin.environment())
    assert output.startswith("(144, 192, 3) cpu")
    assert "cannot decode 8-bit 4:2:0 h264" in output
    assert "MIG" in output


def test_the_report_lists_what_each_gpu_decodes():
    program = "from pydecode._devices.cuda import probe; assert probe().usable; print(probe())"
    hopper, ada = run_python(program, env=standin.environment()).split("gpu(1)")
    assert "CUDA 12.4" in hopper
    assert "decode engines: 7" in hopper
    assert "12-bit 4:4:4 hevc: 144x144 to 8192x8192" in hopper
    assert "av1" not in hopper
    assert "10-bit 4:2:0 av1: 128x128 to 8192x8192 (off; name it in PYDECODE_NVDEC_CODECS)" in ada
