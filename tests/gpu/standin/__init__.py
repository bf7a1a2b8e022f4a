"""A stand-in for NVIDIA's driver: real shared libraries that decode and convert on the CPU.

It holds pydecode to our reading of NVIDIA's contract, and logs every breach. It cannot show that
the reading is right.
"""

import ctypes
import fcntl
import hashlib
import os
import shlex
import subprocess
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
ROOT = SOURCES.parents[2]
KERNEL = ROOT / "pydecode/_ext/kernel"
LIBRARIES = {
    "libcuda.so.1": ("control", "devices", "memory", "streams", "kernel"),
    "libnvcuvid.so.1": ("decoder", "parser"),
}
SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize=enum", "-fno-sanitize-recover=all")


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def _compile(folder, library, flags):
    # One translation unit compiles in a third of the time.
    source = "".join(f'#include "{name}.cpp"\n' for name in LIBRARIES[library])
    command = ["g++", "-std=c++17", "-O2", "-Wall", "-Wno-unknown-pragmas", "-Wno-parentheses"]
    command += ["-ffp-contract=off", "-shared", "-fPIC", "-pthread", f"-I{SOURCES}", f"-I{KERNEL}"]
    command += [f"-Wl,-soname,{library}", "-o", folder / "draft", "-xc++", "-", "-xnone", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    (folder / "draft").replace(folder / library)


@cache
def build(sanitized=False):
    """Return the folder of the two libraries. Its name changes with their sources."""
    packages = "libavcodec", "libavutil", "dav1d"
    ffmpeg = shlex.split(_output("pkg-config", "--cflags", "--libs", *packages))
    ffmpeg += [f"-Wl,-rpath,{flag[2:]}" for flag in ffmpeg if flag.startswith("-L")]
    flags = [*SANITIZE, "-O1"] if sanitized else []
    digest = hashlib.sha256(repr((flags, ffmpeg)).encode())
    for source in sorted([*SOURCES.glob("*.*"), *KERNEL.glob("*")]):
        digest.update(source.read_bytes())
    folder = ROOT / "build" / "standin" / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "libnvcuvid.so.1").exists():
            _compile(folder, "libcuda.so.1", flags)
            _compile(folder, "libnvcuvid.so.1", [*flags, folder / "libcuda.so.1", *ffmpeg])
    return folder


def environment(sanitized: bool = False) -> dict[str, str]:
    """For a process whose loader finds the stand-in where it looks for the driver."""
    search = [str(build(sanitized)), os.environ.get("LD_LIBRARY_PATH")]
    variables = {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, search))}
    if sanitized:
        runtimes = [
            _output("g++", f"-print-file-name={name}.so") for name in ("libasan", "libstdc++")
        ]
        variables |= {"LD_PRELOAD": ":".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    return variables


class Control:
    """The stand-in's numbers by name: counts of calls and of live objects, and its settings."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.library.standin_get.restype = ctypes.c_long
        self.changed, self.failing = set(), set()

    def __getitem__(self, name):
        return self.library.standin_get(name.encode())

    def __setitem__(self, name, value):
        self.changed.add(name)
        self.library.standin_set(name.encode(), ctypes.c_long(value))

    def fail(self, call, code, after=0, times=1):
        """Make a function return `code` a number of times, once it has succeeded `after` times."""
        self.failing.add(call)
        self.library.standin_fail(call.encode(), ctypes.c_long(after), ctypes.c_long(times), code)

    def reset(self):
        for name in list(self.changed):
            self[name] = 0
        for call in list(self.failing):
            self.fail(call, 0, times=0)
