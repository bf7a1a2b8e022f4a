"""What the command line chose, as the suites see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.footage import Footage


@dataclass(frozen=True)
class Options:
    footage: Footage
    readers: Sequence[str]
    workloads: Sequence[str]
    threads: Sequence[int]
    repeats: int
    timeout: float  # For each file of the exactness suite.
    scratch: Path  # Removed after the suite.
