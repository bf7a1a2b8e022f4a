"""What pydecode refuses, and how much of the machine it may use."""

from __future__ import annotations

import functools
import math
import os
import re
import sys
import warnings
from pathlib import Path

# Four times 8K.
MAX_PIXELS = 2**27
# Nearly four days at 60 frames a second.
MAX_PACKETS = 20_000_000

SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMGT]?)(?:I?B?)")


def _cgroup_numbers(*names: str) -> list[int]:
    """Read this container's limits. The list is empty where there is none."""
    try:
        texts = [Path("/sys/fs/cgroup", name).read_text() for name in names]
        numbers = [int(word) for text in texts for word in text.split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


@functools.cache
def memory_limit() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([physical, *limits])


@functools.cache
def _cpu_quota() -> int:
    limits = _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return math.ceil(limits[0] / limits[1]) if len(limits) == 2 else sys.maxsize


def sibling_workers() -> int:
    """How many DataLoader workers share the machine with this one, itself included."""
    find_worker = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    worker = find_worker() if find_worker else None
    return worker.num_workers if worker else 1


def usable_cpus() -> int:
    """The CPUs that this process may use, shared out among DataLoader workers."""
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(min(cpus, _cpu_quota()) // sibling_workers(), 1)


def size_in_variable(name: str) -> int | None:
    """Bytes, from an environment variable such as "512M"."""
    if not (text := os.environ.get(name, "").strip()):
        return None
    if match := SIZE.fullmatch(text.upper()):
        return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    warnings.warn(f"{name}={text!r} is no size such as 500M", stacklevel=2)
    return None
