"""Compile the Cython extensions against the FFmpeg that pkg-config finds."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The versions that shipped in FFmpeg 5.1.
LIBRARIES = {
    "libavformat": "59.27",
    "libavcodec": "59.37",
    "libswscale": "6.7",
    "libswresample": "4.7",
    "libavutil": "57.28",
}
SOURCES = Path("pydecode/_ext")
HOW_TO_INSTALL = """
pydecode needs pkg-config and the development files of FFmpeg 5.1 or later.

  Debian, Ubuntu:  apt install pkg-config libavformat-dev libavcodec-dev libswscale-dev \\
                       libswresample-dev
  Fedora:          dnf install pkgconf ffmpeg-free-devel
  macOS:           brew install pkg-config ffmpeg
  conda:           conda install -c conda-forge pkg-config ffmpeg

For an FFmpeg in another place, set PKG_CONFIG_PATH to its lib/pkgconfig folder.
"""


def pkg_config(*arguments: str) -> list[str]:
    command = [os.environ.get("PKG_CONFIG", "pkg-config"), *arguments]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"error: cannot run {command[0]}: {error.strerror}\n{HOW_TO_INSTALL}")
    if result.returncode:
        sys.exit(f"error: {result.stderr.strip()}\n{HOW_TO_INSTALL}")
    return shlex.split(result.stdout)


class BuildWithFFmpeg(build_ext):  # type: ignore[misc]
    """Looks FFmpeg up, and runs Cython, only when compiling: an sdist needs neither."""

    def run(self) -> None:
        wanted = [f"{name} >= {version}" for name, version in LIBRARIES.items()]
        compile_flags = pkg_config("--print-errors", "--cflags", *wanted)
        link_flags = pkg_config("--libs", *wanted)
        # pkg-config leaves out the system's folders, so any -L is one that the loader lacks.
        link_flags += [f"-Wl,-rpath,{flag[2:]}" for flag in link_flags if flag.startswith("-L")]
        if self.plat_name.startswith("linux"):
            link_flags.append("-ldl")  # Before glibc 2.34, dlopen is there.
        self.parallel = os.cpu_count()
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
            nthreads=self.parallel,
        )
        for extension, translation in zip(self.extensions, translated, strict=True):
            # In place, because setuptools has already noted things on each extension.
            vars(extension).update(vars(translation))
            extension.extra_compile_args = extension.extra_compile_args + compile_flags
            extension.extra_link_args = extension.extra_link_args + link_flags
        super().run()


def extension(source: Path) -> Extension:
    kernel = sorted(SOURCES.glob("kernel/*.c")) if source.stem == "kernel" else []
    headers = SOURCES.glob("kernel/*.h" if kernel else "kernel/job.h")
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(each) for each in (source, *kernel)],
        include_dirs=[str(SOURCES), "vendor"],
        depends=[str(header) for header in (*SOURCES.glob("*.h"), *headers)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=[
            *([] if "-O" in os.environ.get("CFLAGS", "") else ["-O2"]),
            "-g0",
            # The parsers do arithmetic on whatever numbers a file holds.
            "-fwrapv",
            # Fused operations round differently, and only some CPUs have them.
            "-ffp-contract=off",
            "-fvisibility=hidden",
            # A function outside the limited API would only warn, and then crash at run time.
            "-Werror=implicit-function-declaration",
        ],
    )


# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(
        ext_modules=[extension(source) for source in sorted(SOURCES.rglob("*.pyx"))],
        cmdclass={"build_ext": BuildWithFFmpeg},
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )
