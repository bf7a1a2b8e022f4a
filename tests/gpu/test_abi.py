"""Our declarations of NVIDIA's and DLPack's interfaces, against published headers."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.gpu.standin import ROOT

CHECK = Path(__file__).with_name("abi_check.cpp")


def compile_check(part, *folders):
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-DCHECK_{part}", CHECK]
    command += [f"-I{folder}" for folder in (*folders, ROOT / "vendor")]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_cuvid():
    assert not compile_check("CUVID")


def test_the_cuda_driver():
    headers = ROOT / "build/gpu/tools/nvidia/cuda_runtime/include"
    if not headers.exists():
        pytest.skip("`make check-ptx` installs CUDA's headers")
    assert not compile_check("CUDA", headers)


def test_dlpack():
    torch = importlib.util.find_spec("torch")
    if not torch:
        pytest.skip("DLPack's header comes with torch")
    assert not compile_check("DLPACK", Path(torch.origin).with_name("include"))


def test_the_check_notices_a_misplaced_field(tmp_path):
    header = shutil.copytree(ROOT / "vendor/abi", tmp_path / "abi") / "cuvid.h"
    header.write_text(header.read_text().replace("slot, is_field;", "is_field, slot;"))
    assert "static assertion failed" in compile_check("CUVID", tmp_path)
