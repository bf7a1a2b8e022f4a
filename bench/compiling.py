"""Building the C half of a suite."""

from __future__ import annotations

import ctypes
import subprocess
from pathlib import Path


def load_c(module_file: str, folder: Path, *flags: str) -> ctypes.CDLL:
    """The .c file beside a module, compiled into `folder`."""
    source = Path(module_file).with_suffix(".c")
    target = folder / f"{source.stem}.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", target, *flags], check=True)
    return ctypes.CDLL(str(target))
