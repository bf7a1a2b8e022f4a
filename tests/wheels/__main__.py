"""Install a wheel in a new environment, and check it against a kit.

A wheel for another system runs under Wine or qemu. Further arguments go to pytest.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from vendor.ffmpeg import toolchain, wine
from vendor.ffmpeg.commands import announce, run
from vendor.ffmpeg.pins import TOOLCHAIN

ROOT = Path(__file__).resolve().parents[2]
PIP = sys.executable, "-m", "pip"
# What the checks import. The packages' own __init__.py files need more than the wheel brings.
MODULES = ["wheels/*.py", "converter/noise.py", "converter/recorded.py", "corpus/mp4.py"]
MODULES += ["remote/server.py"]


def for_target(platform):
    return ["--platform", platform, "--python-version", TOOLCHAIN["python"], "--only-binary=:all:"]


def install_natively(wheel, folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    run(*PIP, "--python", python, "install", "--only-binary=:all:", wheel, "pytest")
    return [python]


def install_under_wine(wheel, folder, tools):
    # NumPy 2 needs a function that Wine 8 lacks. pip here misses what only Windows requires.
    packages = [wheel, "pytest", "numpy<2"]
    run(*PIP, "download", *for_target("win_amd64"), "--dest", folder, *packages, "colorama")
    run(*tools.python(), "-m", "venv", tools.path(folder))
    python = [*wine.command(tools.target_python), folder / "Scripts/python.exe"]
    offline = ["--no-index", "--find-links", tools.path(folder), "--no-compile"]
    run(*python, "-m", "pip", "install", *offline, tools.path(wheel), *packages[1:])
    return python


def install_under_qemu(wheel, folder, tools):
    run(*PIP, "install", *for_target(tools.platform_tag), "--target", folder, wheel, "pytest")
    # This script is its `sys.executable`, so that it can start others of its kind.
    script, (emulator, *rest) = folder / "python", tools.python()
    settings = [f"PYTHONHOME={tools.target_python}", f"PYTHONPATH={folder}"]
    start = shlex.join(["env", *settings, "WHEEL_MAIN_CASES_ONLY=1", emulator, "-0", str(script)])
    script.write_text(f'#!/bin/sh\nexec {start} {shlex.join(rest)} "$@"\n')
    script.chmod(0o755)
    return [script]


def check_layouts(tools):
    options = ["-std=c++17", "-fsyntax-only", "-DCHECK_CUVID", "-idirafter/usr/include"]
    check = ROOT / "tests/gpu/abi_check.cpp"
    run(tools.program("g++"), *options, f"-I{ROOT / 'vendor'}", check, env=tools.environment())
    announce(f"the cuvid structs have NVIDIA's layouts on {tools.platform_tag}")


def emulated_toolchain(wheel, cache):
    if sys.platform == "linux" and "win_amd64" in wheel.name:
        return toolchain.choose("conda", cache, system="windows")
    if "aarch64" in wheel.name and toolchain.MACHINE != "aarch64":
        return toolchain.choose("conda", cache, "aarch64")
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("kit", type=Path)
    parser.add_argument("--cache", type=Path, default=ROOT / "build/wheel")
    arguments, for_pytest = parser.parse_known_args()
    wheel, kit = arguments.wheel.resolve(), arguments.kit.resolve()
    with tempfile.TemporaryDirectory() as temporary:
        # In the checkout, Python would import the source.
        work, environment = Path(temporary, "work"), Path(temporary, "environment")
        for source in (path for pattern in MODULES for path in ROOT.glob(f"tests/{pattern}")):
            (copy := work / source.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
        (work / "tests/__init__.py").touch()
        announce(f"installing {wheel.name}")
        if tools := emulated_toolchain(wheel, arguments.cache.resolve()):
            check_layouts(tools)
            install = install_under_wine if tools.system == "windows" else install_under_qemu
            python, kit = install(wheel, environment, tools), tools.path(kit)
        else:
            python = install_natively(wheel, environment)
        checks = ["-q", "-ra", "-o", "python_files=check_*.py", "tests/wheels", *for_pytest]
        variables = os.environ | {"WHEEL_KIT": str(kit), "PYTHONPATH": ""}
        variables["PYDECODE_CACHE_DIR"] = "cache"
        # Under Wine, Python does not start if its output is a file.
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        command = [*python, "-m", "pytest", *checks]
        with subprocess.Popen(command, cwd=work, env=variables, **pipes) as process:
            while output := process.stdout.read1():
                os.write(sys.stdout.fileno(), output)
        return process.returncode


sys.exit(main())
