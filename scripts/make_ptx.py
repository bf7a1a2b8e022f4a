"""Compile the conversion kernel to the PTX that pydecode ships, or check the shipped PTX."""

from __future__ import annotations

import argparse
import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "pydecode/_ext/kernel/cuda.cu"
HEADERS = [SOURCE.with_name(name) for name in ("job.h", "pixel.h")]
PTX = ROOT / "pydecode/_devices/cuda/kernel.ptx"
# The compiler's version sets the oldest driver that can load its output: 11.8 needs release 520.
NVRTC_VERSION = (11, 8)
OPTIONS = (b"--gpu-architecture=compute_50", b"--fmad=false")
ARCHITECTURES = ("sm_75", "sm_90", "sm_120")


def compile_kernel(tools: Path) -> bytes:
    folder = tools / "nvidia/cuda_nvrtc/lib"
    # NVRTC opens this by name, from a folder that the loader does not search.
    ctypes.CDLL(str(folder / "libnvrtc-builtins.so.11.8"))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so.11.2"))
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) != NVRTC_VERSION:
        sys.exit(f"error: {folder} holds NVRTC {major.value}.{minor.value}, not {NVRTC_VERSION}")

    def strings(*values: bytes) -> ctypes.Array[ctypes.c_char_p]:
        return (ctypes.c_char_p * len(values))(*values)

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    program = ctypes.c_void_p()
    texts = strings(*(header.read_bytes() for header in HEADERS))
    names = strings(*(header.name.encode() for header in HEADERS))
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), SOURCE.read_bytes(), SOURCE.name.encode(), len(HEADERS), texts, names
    )
    if nvrtc.nvrtcCompileProgram(program, len(OPTIONS), strings(*OPTIONS)):
        sys.exit(fetch("ProgramLog").decode())
    return fetch("PTX").rstrip() + b"\n"


def check(tools: Path) -> None:
    if PTX.read_bytes() != compile_kernel(tools):
        sys.exit(f"error: {PTX.name} is not what {SOURCE.name} compiles to; run `make ptx`")
    ptxas = tools / "nvidia/cuda_nvcc/bin/ptxas"
    with tempfile.TemporaryDirectory() as folder:
        for architecture in ARCHITECTURES:
            command = [str(ptxas), f"-arch={architecture}", "-o", f"{folder}/cubin", str(PTX)]
            if subprocess.run(command, check=False).returncode:
                sys.exit(f"error: ptxas refuses {PTX.name} for {architecture}")
    print(f"{PTX.name} matches {SOURCE.name} and assembles for {', '.join(ARCHITECTURES)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder that holds NVIDIA's pinned compilers")
    parser.add_argument("--check", action="store_true", help="compare and assemble; write nothing")
    arguments = parser.parse_args()
    if arguments.check:
        check(arguments.tools)
    else:
        PTX.write_bytes(compile_kernel(arguments.tools))


if __name__ == "__main__":
    main()
