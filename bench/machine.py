"""The hardware and the versions that a run's figures belong to."""

from __future__ import annotations

import os
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.probe import run_program
from bench.readers.base import Reader
from bench.worker import Worker, WorkerError


def describe(readers: Sequence[str]) -> dict[str, str]:
    """Also ends the run if a reader is missing, since ratios without it would flatter."""
    described = {
        "CPU": f"{_processor()}, {os.cpu_count()} logical cores",
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "FFmpeg": run_program(["ffmpeg", "-version"]).split()[2],
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name in readers:
            try:
                with Worker(name, Path(scratch)) as worker:
                    described[name] = worker.call(_version)
            except WorkerError as error:
                sys.exit(f"error: cannot load {name} (`make bench` sets it up): {error}")
    return described


def _version(adapter: type[Reader]) -> str:
    return adapter.version()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
